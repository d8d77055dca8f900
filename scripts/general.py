#!/usr/bin/env python3
"""Trains the built-in model `general`, in about 40 minutes of two cores.

Usage: scripts/general.py PATH/TO/cnp OUT.safetensors
"""

import json
import math
import struct
import subprocess
import sys
from pathlib import Path

KERNELS = 8
SHARE, NOISE = 2, 3
# Fields with no noise reward a kernel that has none without end, so training leaves none that is smooth and
# a little noisy. Without one, the band on a clean sensor is too narrow.
# These were chosen on generated curves.
REVIVED = {(NOISE, 3): 3e-4, (SHARE, 6): 0.02, (NOISE, 6): 3e-4}


def revive(model: Path) -> None:
    data = bytearray(model.read_bytes())
    (length,) = struct.unpack_from("<Q", data)
    first = 8 + length + json.loads(data[8 : 8 + length])["kernels.settings"]["data_offsets"][0]
    for (setting, kernel), value in REVIVED.items():
        struct.pack_into("<f", data, first + 4 * (setting * KERNELS + kernel), math.log(value) / 10)
    model.write_bytes(data)


def main() -> None:
    cnp, model = sys.argv[1:]
    train = [cnp, "train", "--gp", "fields", "--device", "cpu", "-o", model]
    subprocess.run(train, check=True)
    subprocess.run([*train, "--init", model, "--steps", "10000", "--seed", "1"], check=True)
    revive(Path(model))


if __name__ == "__main__":
    main()
