"""Time against n + m for prediction, a training step and an exact GP, and when training has paid."""

import math
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from runs import Result, Runs, duration, print_table
from step_cost import operations
from timing import Shape

# At this n + m the exact GP takes seconds and half a gigabyte; at ten times it, an hour and 50 GB.
LARGEST_GP = 10_000
# Below this n + m, the cost of a call hides the cost of a point.
FIT_FROM = 1_000
NOTEBOOK_STEPS = 200_000
TIMED_STEPS = 5_000
# That recipe's 64 curves have 6 context points and 11.5 targets on average.
NOTEBOOK_OPERATIONS = NOTEBOOK_STEPS * statistics.mean(operations(Shape("train", 64, 6, m)) for m in (11, 12))


def points(result: Result) -> int:
    return result.shape.context + result.shape.targets


def slope(curve: Sequence[Result]) -> float:
    """The exponent k of a least-squares fit of time = c (n + m)^k."""
    logs = [(math.log(points(row)), math.log(row.median)) for row in curve if points(row) >= FIT_FROM]
    return statistics.linear_regression([x for x, _ in logs], [y for _, y in logs]).slope


def notebook_seconds(cnp: Path) -> float:
    """The time to train gp-notebook on the CPU, from its first steps: later ones cost the same."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(cnp), "train", "--gp", "notebook", "--device", "cpu", "--steps", str(TIMED_STEPS)]
        start = time.perf_counter()
        subprocess.run([*command, "-o", f"{folder}/model"], check=True, capture_output=True)
        return (time.perf_counter() - start) * NOTEBOOK_STEPS / TIMED_STEPS


def break_even(training: float, ours: float, gp: float) -> str:
    """The predictions after which training has paid, from three costs in one unit."""
    return f"{math.ceil(float(f'{training / (gp - ours):.2g}')):,}" if gp > ours else "never"


def gp_operations(shape: Shape) -> float:
    """The factorisation, and a triangular solve for each target."""
    return shape.context**3 / 3 + shape.context**2 * shape.targets


def plot(curves: dict[str, Sequence[Result]], path: Path) -> None:
    from matplotlib import pyplot, rc_context  # Only this part needs it.

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "cnp"}):
        figure, axes = pyplot.subplots(figsize=(7, 4.2), layout="constrained")
        for name, curve in curves.items():
            label = f"{name}: slope {slope(curve):.2f}"
            axes.loglog([points(row) for row in curve], [row.median for row in curve], "o-", label=label)
        axes.set(xlabel="points, n + m (with n = m)", ylabel="seconds")
        axes.grid(alpha=0.3)
        axes.legend(title=f"slopes fitted from {FIT_FROM:,} points")
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def cost_curve(runs: Runs, path: Path) -> None:
    ours = runs.ours("cpu", "--curve")
    predict, train = ([row for row in ours if row.shape.task == task] for task in ("predict", "train"))
    gp = runs.python("exact_gp.py", [row.shape for row in predict if points(row) <= LARGEST_GP])
    training = notebook_seconds(runs.cnp)
    curves: dict[str, Sequence[Result]] = {"prediction": predict, "training step": train, "exact GP": gp}

    rows = []
    for prediction, step in zip(predict, train, strict=True):
        exact = next((row for row in gp if row.shape == prediction.shape), None)
        times = [duration(row.median) if row else "not run" for row in (prediction, step, exact)]
        by_time = break_even(training, prediction.median, exact.median) if exact else ""
        by_count = break_even(NOTEBOOK_OPERATIONS, prediction.operations, gp_operations(prediction.shape))
        rows.append([f"{points(prediction):,}", *times, by_time, by_count])
    rows.append([f"slope from {FIT_FROM:,}", *(f"{slope(curve):.2f}" for curve in curves.values()), "", ""])
    print_table(["n + m", *curves, "predictions to break even, by time", "by operations"], rows)
    print(f"gp-notebook trains in {training:.0f} s, scaled from {TIMED_STEPS:,} steps.")
    print(f"{ours[0].setup}; exact GP: {gp[0].setup}.\n")
    plot(curves, path)
    print(f"![Time against n + m](images/{path.name})\n")
