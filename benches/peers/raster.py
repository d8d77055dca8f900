"""Times `cnp predict general` on a raster, from file to file, beside GPBoost's prediction alone.

The survey is generated. GPBoost is given a Matern 3/2 with fixed settings, and Vecchia's approximation with
20 neighbours. Needs gpboost, numpy and pandas.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import gpboost
import numpy as np
import pandas as pd

NOISE = 0.05


def field(places: np.ndarray) -> np.ndarray:
    random = np.random.default_rng(1)
    total = np.zeros(len(places))
    for frequency in np.geomspace(2, 80, 120):
        angle, phase = random.uniform(0, 2 * np.pi, 2)
        total += np.cos(frequency * (places @ [np.cos(angle), np.sin(angle)]) + phase) / frequency**0.8
    return total


def rmse(means: np.ndarray, places: np.ndarray) -> float:
    return float(np.sqrt(np.mean((means - field(places)) ** 2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=10_000)
    parser.add_argument("--side", type=int, default=1000, help="cells along each side")
    parser.add_argument("--cnp", default="target/release/cnp")
    args = parser.parse_args()

    random = np.random.default_rng(0)
    known = random.random((args.points, 2))
    values = field(known) + NOISE * random.normal(size=args.points)
    with tempfile.TemporaryDirectory() as folder:
        survey, raster = Path(folder, "survey.csv"), Path(folder, "raster.csv")
        pd.DataFrame({"x": known[:, 0], "y": known[:, 1], "z": values}).to_csv(survey, index=False)
        flags = ["--x", "x,y", "--y", "z", "--grid", str(args.side), "--device", "cpu", "--quiet"]
        seconds = []
        for _ in range(3):
            start = time.perf_counter()
            subprocess.run([args.cnp, "predict", "general", survey, *flags, "-o", raster], check=True)
            seconds.append(time.perf_counter() - start)
        cells = pd.read_csv(raster)
    places = cells[["x", "y"]].to_numpy()
    error = rmse(cells["z_mean"].to_numpy(), places)
    print(f"general: {statistics.median(seconds):.3g} s from file to file, RMSE {error:.4f}", flush=True)

    model = gpboost.GPModel(
        gp_coords=known, cov_function="matern", cov_fct_shape=1.5, gp_approx="vecchia", num_neighbors=20
    )
    settings = np.array([NOISE**2, values.var(), 0.2])
    start = time.perf_counter()
    found = model.predict(
        y=values - values.mean(), gp_coords_pred=places, cov_pars=settings, predict_var=True
    )
    elapsed = time.perf_counter() - start
    print(f"kriging: {elapsed:.3g} s to predict, RMSE {rmse(found['mu'] + values.mean(), places):.4f}")


if __name__ == "__main__":
    main()
