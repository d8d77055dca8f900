#!/usr/bin/env python3
"""Measures the time and peak memory of `cnp` on large generated tables, and its time on a small one.

Usage: scripts/streaming.py [PATH/TO/cnp]. With no path it builds the binary. Linux only; needs 600 MB of
temporary disk.
"""

import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TRAIN = ["--series", "series", "--x", "x", "--y", "y", "--steps", "20"]


def write_table(path: Path, rows: int, series: int, seed: int) -> Path:
    """Each row goes to a random series, so the series are shuffled."""
    rng = random.Random(seed)
    with path.open("w") as file:
        file.write("series,x,y\n")
        for _ in range(rows):
            name, x = rng.randrange(series), rng.uniform(-2, 2)
            file.write(f"s{name},{x:.6f},{math.sin(2 * x + name) + rng.gauss(0, 0.05):.5f}\n")
    return path


def write_field(path: Path, rows: int, seed: int) -> Path:
    rng = random.Random(seed)
    with path.open("w") as file:
        file.write("east,north,y\n")
        for _ in range(rows):
            east, north = rng.uniform(0, 100), rng.uniform(0, 100)
            file.write(
                f"{east:.5f},{north:.5f},{math.sin(east) * math.cos(north) + rng.gauss(0, 0.05):.4f}\n"
            )
    return path


def general(cnp: str | Path, observed: Path, targets: Path) -> None:
    predict = [cnp, "predict", "general", observed, "--x", "east,north", "--at", targets]
    for rows, runs in ((100, 21), (1_000_000, 1), (10_000_000, 1)):
        for seed, path in enumerate((observed, targets)):
            write_field(path, rows, seed)
        seconds, megabytes = sorted(measure(*predict) for _ in range(runs))[runs // 2]
        print(
            f"general, {rows:,} points and targets on a map: {seconds:.3f} s, {megabytes:.0f} MB", flush=True
        )


def measure(*command: str | Path) -> tuple[float, float]:
    """Seconds and peak megabytes of one run on the CPU back end."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        child = subprocess.Popen([*command, "--device", "cpu"], stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            errors.seek(0)
            sys.exit(errors.read())
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    if len(sys.argv) == 1:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    cnp = sys.argv[1] if len(sys.argv) > 1 else ROOT / "target/release/cnp"
    with tempfile.TemporaryDirectory() as name:
        observed, targets, model = (Path(name) / file for file in ("observed.csv", "targets.csv", "model"))
        measure(cnp, "train", write_table(observed, 2000, 100, 0), *TRAIN, "-o", model)

        write_table(observed, 10, 1, 0)
        runs = [measure(cnp, "predict", model, observed, "--grid", "-2:2:400")[0] for _ in range(21)]
        print(f"predict, 10 points and 400 targets, start to result: {1000 * statistics.median(runs):.1f} ms")

        for label, rows_a_series in (("one series", 2_000_000), ("shuffled series of 10", 10)):
            times = []
            for rows in (200_000, 2_000_000):
                for seed, path in enumerate((observed, targets)):
                    write_table(path, rows, max(1, rows // rows_a_series), seed)
                runs_here = [measure(cnp, "predict", model, observed, "--at", targets) for _ in range(3)]
                seconds, megabytes = sorted(runs_here)[1]
                times.append(seconds)
                print(f"predict, {rows:,} points and targets, {label}: {seconds:.2f} s, {megabytes:.0f} MB")
            print(f"  ten times the rows took {times[1] / times[0]:.1f} times as long", flush=True)

        write_table(observed, 10_000_000, 200_000, 0)
        seconds, megabytes = measure(cnp, "train", observed, *TRAIN, "-o", model)
        print(f"train, 20 steps on 10,000,000 rows in 200,000 series: {seconds:.1f} s, {megabytes:.0f} MB")
        general(cnp, observed, targets)


if __name__ == "__main__":
    main()
