"""Scores `cnp predict general` on generated data: curves beside straight lines, and Friedman's functions
beside a Gaussian process with a length for each column. Needs numpy, pandas and scikit-learn.

Usage: benches/peers/generated.py [PATH/TO/cnp]
"""

import io
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import make_friedman1, make_friedman2
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

Floats: TypeAlias = NDArray[np.float64]
CNP = sys.argv[1] if len(sys.argv) > 1 else "target/release/cnp"
SIZES = [30, 100, 1000, 10_000, 100_000, 1_000_000]


def predict(x: Floats, y: Floats, known: int) -> tuple[Floats, NDArray[np.bool_]]:
    """From the first `known` rows: the others' errors, and whether each is inside the 90% band."""
    table = pd.DataFrame(x.reshape(len(y), -1)).add_prefix("x").assign(y=y)
    with tempfile.TemporaryDirectory() as folder:
        observed, at = Path(folder, "observed.csv"), Path(folder, "at.csv")
        table[:known].to_csv(observed, index=False)
        table[known:].to_csv(at, index=False)
        flags = ["--x", ",".join(table.columns[:-1]), "--quantiles", "0.05,0.95", "--device", "cpu", "-q"]
        text = subprocess.check_output([CNP, "predict", "general", observed, "--at", at, *flags], text=True)
    found = pd.read_csv(io.StringIO(text))
    return (found.y_mean - found.y).to_numpy(), found.y.between(found["y_q0.05"], found["y_q0.95"]).to_numpy()


def curve(kind: str, x: Floats, random: np.random.Generator) -> Floats:
    if kind == "random walk":
        order = np.argsort(x)
        return np.cumsum(random.normal(size=len(x)) * np.sqrt(np.diff(x[order], prepend=0)))[
            np.argsort(order)
        ]
    waves = random.normal(size=8) @ np.sin(
        np.outer(10 * random.normal(size=8), x) + random.normal(size=(8, 1))
    )
    return waves / 2 + random.normal(size=len(x)) * (0.05 if kind == "smooth, with noise" else 0)


def against_lines(kind: str, known: int) -> str:
    random, errors, lines, inside = np.random.default_rng(known + 1000), [], [], []
    series = max(1, min(40, 4000 // known))
    for _ in range(series):
        x = random.uniform(size=known + 4000 // series)
        x[known:] = x[:known].min() + x[known:] * np.ptp(x[:known])
        y, order = curve(kind, x, random), np.argsort(x[:known])
        error, held = predict(x, y, known)
        errors.append(error)
        inside.append(held)
        lines.append(np.interp(x[known:], x[order], y[order]) - y[known:])
    return f"{rmse(np.concatenate(errors)) / rmse(np.concatenate(lines)):.2f} ({np.mean(inside):.0%})"


def against_gp(x: Floats, y: Floats) -> list[float]:
    known = 1000
    standard = (x - x[:known].mean(0)) / x[:known].std(0)
    kernel = 1.0 * RBF(np.full(x.shape[1], 3.0)) + WhiteKernel(0.05)
    with warnings.catch_warnings(action="ignore"):  # An idle column's length runs to its bound.
        gp = GaussianProcessRegressor(kernel, normalize_y=True).fit(standard[:known], y[:known])
    errors, inside = predict(x, y, known)
    rescaled, _ = predict(x * np.r_[1000, np.ones(x.shape[1] - 1)], y, known)
    return [rmse(gp.predict(standard[known:]) - y[known:]), rmse(errors), rmse(rescaled), inside.mean()]


def rmse(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def main() -> None:
    print("RMSE over that of straight lines (inside the 90% band), at", SIZES, "points")
    for kind in ("random walk", "smooth, with noise", "smooth, exact"):
        print("|", kind, "|", " | ".join(against_lines(kind, known) for known in SIZES), "|", flush=True)
    print("RMSE of a GP, of general, and with one column in other units; the share inside the 90% band")
    for make, noise in ((make_friedman1, 1), (make_friedman2, 20)):
        runs = [against_gp(*make(3000, noise=noise, random_state=seed)) for seed in range(3)]
        print(make.__name__, np.round(np.mean(runs, axis=0), 3), "by seed", np.round(runs, 3).tolist())


if __name__ == "__main__":
    main()
