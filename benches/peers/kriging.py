"""Scores and times `cnp predict general` beside kriging, from file to result, on the same cores.

Kriging is GPBoost as a user would first run it: a constant mean, the likelier of Matern 1/2 and 3/2, and
Vecchia's approximation with 20 neighbours above 2,000 points. Needs gpboost, numpy and pandas.
"""

import argparse
import io
import json
import statistics
import subprocess
import time
from pathlib import Path

import gpboost
import numpy as np
import pandas as pd

Z_90 = 1.6449


def krige(observed: Path, truth: Path, x: list[str], y: str) -> str:
    start = time.perf_counter()
    known, wanted = pd.read_csv(observed).dropna(subset=y), pd.read_csv(truth)
    approximation = {"gp_approx": "vecchia", "num_neighbors": 20} if len(known) > 2000 else {}
    models = [
        gpboost.GPModel(gp_coords=known[x], cov_function="matern", cov_fct_shape=shape, **approximation)
        for shape in (0.5, 1.5)
    ]
    for model in models:
        model.fit(y=known[y], X=np.ones((len(known), 1)))
    best = min(models, key=lambda model: model.get_current_neg_log_likelihood())
    fitted = time.perf_counter()
    found = best.predict(gp_coords_pred=wanted[x], X_pred=np.ones((len(wanted), 1)), predict_var=True)
    end = time.perf_counter()
    error, variance = wanted[y].to_numpy() - found["mu"], found["var"]
    density = np.mean(-0.5 * (np.log(2 * np.pi * variance) + error**2 / variance))
    inside = np.mean(np.abs(error) < Z_90 * np.sqrt(variance))
    scores = describe(density, np.sqrt(np.mean(error**2)), np.mean(np.abs(error)), inside)
    return f"{scores}; {end - start:.3g} s, of which {end - fitted:.3g} s to predict"


def general(cnp: str, observed: Path, truth: Path, x: list[str], y: str) -> str:
    def run(*words: str | Path) -> str:
        flags = ["--x", ",".join(x), "--y", y, "--device", "cpu", "--quiet"]
        return subprocess.run([cnp, *words, *flags], check=True, stdout=subprocess.PIPE, text=True).stdout

    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        text = run("predict", "general", observed, "--at", truth)
        seconds.append(time.perf_counter() - start)
    rows = pd.read_csv(io.StringIO(text))
    report = json.loads(run("eval", "general", truth, "--observed", observed, "--json"))
    model_scores = report["outputs"][0]["methods"]["model"]
    density, rmse, crps, inside = (
        model_scores[key]["value"] for key in ("log_likelihood", "rmse", "crps", "coverage_90")
    )
    scores = describe(density, rmse, (rows[y] - rows[f"{y}_mean"]).abs().mean(), inside)
    return f"{scores}, CRPS {crps:.4g}; {statistics.median(seconds):.3g} s"


def describe(density: float, rmse: float, mae: float, inside: float) -> str:
    return f"log density {density:.3f}, RMSE {rmse:.4g}, MAE {mae:.4g}, {inside:.1%} inside the 90% band"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("observed", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--x", required=True, type=lambda names: names.split(","))
    parser.add_argument("--y", required=True)
    parser.add_argument("--cnp", default="target/release/cnp")
    args = parser.parse_args()
    print("general:", general(args.cnp, args.observed, args.truth, args.x, args.y), flush=True)
    print("kriging:", krige(args.observed, args.truth, args.x, args.y))


if __name__ == "__main__":
    main()
