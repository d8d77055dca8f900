"""Counts how often the true total lies within 1.64 sd of `cnp total`, on generated records and fields.

Needs numpy and pandas.
"""

import argparse
import io
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from runs import HERE, print_table

Array = NDArray[np.float64]
Random = np.random.Generator
# The observed rows, and the true total.
Case = tuple[pd.DataFrame, float]
STEPS, HORIZON, SIDE = 1500, 48, 40


def matern(random: Random, shape: tuple[int, ...], length: float) -> Array:
    """A field of sd about 1 on a grid, with a roughness that is drawn too."""
    padded = [3 * side for side in shape]
    squares = sum(axis**2 for axis in np.meshgrid(*map(np.fft.fftfreq, padded), indexing="ij"))
    power = (1 + (2 * np.pi * length) ** 2 * squares) ** -(random.choice([0.5, 1, 1.5]) + len(shape) / 2)
    field = np.fft.ifftn(np.fft.fftn(random.normal(size=padded)) * np.sqrt(power / power.mean())).real
    return field[tuple(slice(side) for side in shape)]


def roughened(random: Random, values: Array) -> Array:
    """With noise, and one time in three with skew."""
    values = values + random.choice([0.05, 0.2, 0.6]) * random.normal(size=values.shape)
    return np.exp(values / 2) if random.random() < 1 / 3 else values


def record(random: Random) -> Array:
    cycle = random.choice([0, 1]) * np.sin(np.arange(STEPS) * np.pi / 12)
    return roughened(random, cycle + matern(random, (STEPS,), np.exp(random.uniform(1, 5))))


def gaps(random: Random) -> Case:
    truth, longest = record(random), random.choice([3, 20, 100])
    values = truth.copy()
    while np.isnan(values).mean() < 0.2:
        start = random.integers(1, STEPS - longest - 1)
        values[start : start + random.integers(1, longest + 1)] = np.nan
    return pd.DataFrame({"x": np.arange(STEPS), "z": values}), truth.sum()


def forecast(random: Random) -> Case:
    truth = record(random)
    return pd.DataFrame({"x": np.arange(STEPS), "z": truth})[:-HORIZON], truth[-HORIZON:].sum()


def field(random: Random) -> Case:
    truth = roughened(random, matern(random, (SIDE, SIDE), np.exp(random.uniform(0.7, 2.7))))
    x, y = np.divmod(np.arange(SIDE**2), SIDE)
    patches = np.exp(1.5 * matern(random, (SIDE, SIDE), 4)).ravel()
    # The readings are scattered, in clusters, or along lines.
    odds = [np.ones(SIDE**2), patches, 1.0 * (x % 8 == 4)][random.integers(3)]
    some = random.choice(SIDE**2, random.choice([60, 190]), replace=False, p=odds / odds.sum())
    return pd.DataFrame({"x": x[some], "y": y[some], "z": truth.ravel()[some]}), truth.sum()


KINDS: dict[str, tuple[Callable[[Random], Case], str]] = {
    "logs with a fifth missing": (gaps, "--x x"),
    "forecasts": (forecast, f"--x x --horizon {HORIZON}"),
    "fields": (field, f"--x x,y --grid 0:{SIDE - 1}:{SIDE},0:{SIDE - 1}:{SIDE}"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cnp", type=Path, default=HERE.parents[1] / "target/release/cnp")
    parser.add_argument("--cases", type=int, default=100, help="of each kind")
    args, rows = parser.parse_args(), []
    for kind, (make, flags) in KINDS.items():
        errors = []
        for seed in range(args.cases):
            observed, truth = make(np.random.default_rng(seed))
            with tempfile.NamedTemporaryFile(suffix=".csv") as file:
                observed.to_csv(file.name, index=False)
                command = [args.cnp, "total", "general", file.name, "--y", "z", "--quiet", *flags.split()]
                found = pd.read_csv(io.BytesIO(subprocess.check_output(command))).iloc[0]
            errors.append(abs(found["z_total"] - truth) / found["z_total_sd"])
        rows.append([kind, f"{np.mean(np.array(errors) < 1.645):.0%}", f"{np.median(errors):.2f}"])
    print_table(["totals of", "within 1.64 sd", "median error in sds (ideally 0.67)"], rows)


if __name__ == "__main__":
    main()
