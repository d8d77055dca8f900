"""What the Python peers share: the workload syntax, the timing loop and the output."""

import argparse
import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

# Calls are grouped into samples this long, so that the wait for the device is not what is timed.
SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class Shape:
    """A workload's task and sizes, written `train:64x8x16` as `cnp bench --workload` takes them."""

    task: str
    series: int
    context: int
    targets: int

    @classmethod
    def parse(cls, text: str) -> "Shape":
        task, sizes = text.split(":")
        if task not in ("train", "predict"):
            raise ValueError(task)
        return cls(task, *map(int, sizes.split("x")))

    def __str__(self) -> str:
        return f"{self.task}:{self.series}x{self.context}x{self.targets}"


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("shapes", nargs="+", type=Shape.parse, metavar="TASK:SERIESxCONTEXTxTARGETS")
    parser.add_argument("--seconds", type=float, default=1.0, help="time to spend on each measurement")
    return parser


def measure(
    call: Callable[[], object], budget: float, wait: Callable[[], None] = lambda: None
) -> list[float]:
    """Seconds a call, one figure a sample. `wait` returns when the device is idle."""

    def sample(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) / calls

    sample(1)  # Compiles, and makes the optimiser's state.
    warm = sample(1)
    if warm < SAMPLE_SECONDS:
        warm = sample(4)  # CUDA graphs are recorded during the next few calls.
        warm = sample(4)
    calls = math.ceil(SAMPLE_SECONDS / warm)
    samples = [warm] if calls == 1 else []
    start = time.perf_counter()
    while len(samples) < 2 or time.perf_counter() - start < budget:
        samples.append(sample(calls))
    return samples


def report(runner: str, device: str, setup: str, shape: Shape, seconds: list[float]) -> None:
    """One JSON object a line, so that a run that is cut short keeps what it measured."""
    row = {"runner": runner, "device": device, "setup": setup, "shape": str(shape), "seconds": seconds}
    print(json.dumps(row), flush=True)
