"""Checks the formulas of docs/performance.md for a training step's operations and memory."""

import os
import subprocess
from dataclasses import replace

from runs import Runs, print_table
from timing import Shape

SHAPES = [Shape("train", 16, 128, 128), Shape("train", 64, 64, 128), Shape("train", 64, 256, 256)]
PARAMETER_BYTES = 4 * 86_544


def operations(shape: Shape) -> int:
    return shape.series * (197_632 * shape.context + 100_352 * shape.targets + 196_608)


def gpu_bytes(shape: Shape) -> int:
    context, targets = shape.series * shape.context, shape.series * shape.targets
    splits = min(64, max(context, targets) // 128)
    return (
        4 * (648 * context + 532 * targets + 1032 * shape.series) + (4 + splits) * PARAMETER_BYTES + 9 * 2**20
    )


def counted_operations(shape: Shape) -> int:
    """PyTorch's own count of the matrix products in a step of the model with both identities."""
    import torch  # Not before `peak_bytes` has run: a child's peak starts from its parent's.
    from pytorch import workload
    from torch.utils.flop_counter import FlopCounterMode

    step = workload(shape, form="identities", compiled=False, device=torch.device("cpu"))
    with FlopCounterMode(display=False) as counter:
        step()
    return counter.get_total_flops()


def peak_bytes(runs: Runs, shape: Shape) -> int:
    """The memory of a process that holds the points in f64, packs them, and takes a step on the CPU."""
    arguments = f"bench --quiet --device cpu --aggregate mean --seconds 0 --workload {shape}".split()
    child = subprocess.Popen([runs.cnp, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise subprocess.CalledProcessError(status, child.args)
    return usage.ru_maxrss * 1024


def step_cost(runs: Runs) -> None:
    small, large = (peak_bytes(runs, Shape("train", series, 256, 256)) for series in (512, 2048))
    on_gpu = replace(runs, seconds=0).ours("gpu", *(f"--workload={shape}" for shape in SHAPES))
    print_table(
        ["series x n x m", "operations", "counted by PyTorch", "GPU memory", "allocated"],
        [
            [
                f"{row.shape.series} x {row.shape.context} x {row.shape.targets}",
                *(
                    f"{count / 1e6:,.0f} million"
                    for count in (operations(row.shape), counted_operations(row.shape))
                ),
                *(
                    f"{size / 1e6:.1f} MB" if size else ""
                    for size in (gpu_bytes(row.shape), row.device_bytes)
                ),
            ]
            for row in on_gpu
        ],
    )
    print(f"CPU, peak memory at 262,144 and 1,048,576 points: {small / 1e6:.0f} MB and {large / 1e6:.0f} MB,")
    print(f"or {(large - small) / (1_048_576 - 262_144):.0f} bytes a point.\n")
