"""Runs `cnp bench` and the peers, and brings their output into one form."""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from timing import Shape

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Result:
    runner: str
    device: str
    setup: str
    shape: Shape
    median: float
    # Half the range between the quartiles, as a share of the median. One sample has none.
    spread: float | None

    def cell(self) -> str:
        return duration(self.median) + ("" if self.spread is None else f" ±{self.spread:.0%}")


@dataclass(frozen=True)
class Ours(Result):
    workload: str
    operations: int
    device_bytes: int | None


def duration(seconds: float) -> str:
    unit, scale = ("s", 1.0) if seconds >= 0.9995 else ("ms", 1e3) if seconds >= 0.9995e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(cells) + " |")
    print(flush=True)


def summarise(runner: str, device: str, setup: str, shape: str, seconds: list[float]) -> Result:
    median, spread = statistics.median(seconds), None
    if len(seconds) > 1:
        low, _, high = statistics.quantiles(seconds, n=4, method="inclusive")
        spread = (high - low) / 2 / median
    return Result(runner, device, setup, Shape.parse(shape), median, spread)


@dataclass(frozen=True)
class Runs:
    cnp: Path
    seconds: float
    cap: float

    def ours(self, device: str, *arguments: str, aggregate: str = "mean") -> list[Ours]:
        command = [
            str(self.cnp),
            "bench",
            "--json",
            "--device",
            device,
            "--aggregate",
            aggregate,
            "--seconds",
            str(self.seconds),
        ]
        print("running", *command, *arguments, file=sys.stderr)
        report = json.loads(subprocess.run([*command, *arguments], check=True, stdout=subprocess.PIPE).stdout)
        setup = f"cnp {report['version']}, f32, {report['threads']} threads"
        return [
            Ours(
                runner="cnp",
                device=row["device"],
                setup=setup,
                shape=Shape.parse(row["shape"]),
                median=row["median_seconds"],
                spread=row["spread"],
                workload=row["workload"],
                operations=row["operations"],
                device_bytes=row["device_bytes"],
            )
            for row in report["results"]
        ]

    def peer(self, command: list[str], shapes: list[Shape]) -> list[Result]:
        """What the peer measured before it ended or reached the cap."""
        print("running", *command, *shapes, file=sys.stderr)
        with tempfile.TemporaryFile() as output:
            with contextlib.suppress(subprocess.TimeoutExpired):
                subprocess.run([*command, *map(str, shapes)], check=True, stdout=output, timeout=self.cap)
            output.seek(0)
            return [summarise(**json.loads(line)) for line in output]

    def python(self, script: str, shapes: list[Shape], *arguments: str) -> list[Result]:
        return self.peer(
            [sys.executable, str(HERE / script), "--seconds", str(self.seconds), *arguments], shapes
        )
