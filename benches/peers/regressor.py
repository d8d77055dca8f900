"""Times the Python package beside scikit-learn's GP and PyKrige, and its import and overhead.

Needs cnp-wgpu, scikit-learn, pykrige and pandas. Each measurement is a process of its own.
"""

import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from runs import duration, print_table

Array = NDArray[np.float64]
Method = Callable[[Array, Array, Array], tuple[Array, Array]]
TARGETS = 2000


def field(points: int) -> tuple[Array, Array]:
    """Close to a draw from a Matern 3/2 process of length 0.1 on the unit square, with noise of sd 0.1."""
    random = np.random.default_rng(0)
    waves = random.normal(size=(1000, 2)) / np.sqrt(random.chisquare(3, (1000, 1)) / 3) / 0.1
    phases, x = random.uniform(0, 2 * np.pi, 1000), random.uniform(size=(points, 2))
    y = sum(np.cos(x @ wave + phase) for wave, phase in zip(waves, phases, strict=True)) * np.sqrt(2 / 1000)
    return x, y + random.normal(0, 0.1, points)


def ours() -> Method:
    from cnp_wgpu import Regressor

    return lambda x, y, at: Regressor(device="cpu").fit(x, y).predict(at, return_std=True)


def scikit_learn() -> Method:
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import Matern, WhiteKernel

    def run(x: Array, y: Array, at: Array) -> tuple[Array, Array]:
        # The field's own kind of kernel. Fitting it to all of 10,000 points would take many times as long.
        model = GaussianProcessRegressor(1.0 * Matern(0.3, nu=1.5) + WhiteKernel(0.1)).fit(x[:1000], y[:1000])
        if len(x) > 1000:
            model = GaussianProcessRegressor(model.kernel_, optimizer=None).fit(x, y)
        return model.predict(at, return_std=True)

    return run


def pykrige() -> Method:
    from pykrige.ok import OrdinaryKriging

    def run(x: Array, y: Array, at: Array) -> tuple[Array, Array]:
        mean, variance = OrdinaryKriging(*x.T, y, variogram_model="exponential").execute("points", *at.T)
        return np.asarray(mean), np.sqrt(np.asarray(variance))

    return run


METHODS = {"`Regressor`": ours, "scikit-learn": scikit_learn, "PyKrige": pykrige}


def measure(name: str, points: int) -> list[str]:
    method, (x, y) = METHODS[name](), field(points + TARGETS)
    start = time.perf_counter()
    mean, sd = method(x[:points], y[:points], x[points:])
    seconds, error = time.perf_counter() - start, y[points:] - mean
    return [
        duration(seconds),
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6:,.0f} MB",
        f"{np.sqrt(np.mean(error**2)):.3f}",
        f"{np.mean(-0.5 * (np.log(2 * np.pi * sd**2) + (error / sd) ** 2)):.2f}",
        f"{np.mean(np.abs(error) < 1.6449 * sd):.0%}",
    ]


def overheads() -> None:
    """A whole call beside the part of it that the library's verbs take."""
    import pandas as pd

    import cnp_wgpu
    from cnp_wgpu import _native

    inside = [0.0]

    def timed(verb: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: object) -> object:
            start = time.perf_counter()
            result = verb(*arguments)
            inside[0] += time.perf_counter() - start
            return result

        return run

    for owner, name in [(_native, "fill"), (_native, "fit"), (_native.Fitted, "predict")]:
        setattr(owner, name, timed(getattr(owner, name)))
    random, rows = np.random.default_rng(0), 1_000_000
    level = np.sin(np.arange(rows) * np.pi / 72) + random.normal(0, 0.1, rows)
    times = pd.date_range("2005", periods=rows, freq="10min", tz="Europe/Oslo")
    log = pd.DataFrame(
        {"level": np.where(random.uniform(size=rows) < 0.1, np.nan, level), "site": "north"}, times
    )
    x = random.uniform(size=(rows, 2))
    regressor = cnp_wgpu.Regressor(device="cpu", progress=False)
    calls: dict[str, Callable[[], object]] = {
        "`fill`": lambda: cnp_wgpu.fill(log, device="cpu", progress=False),
        "`Regressor`": lambda: regressor.fit(x, np.sin(9 * x).sum(axis=1) + level / 9).predict(x[::-1] * 0.9),
    }
    for name, call in calls.items():
        inside[0], start = 0.0, time.perf_counter()
        call()
        whole = time.perf_counter() - start
        print(f"{name} on a million rows: {duration(whole)}, {whole / inside[0] - 1:.1%} over the library's")


def python(*arguments: str) -> str:
    return subprocess.check_output([sys.executable, *arguments], text=True).strip()


def main() -> None:
    if sys.argv[1:]:
        print("|".join(measure(sys.argv[1], int(sys.argv[2]))))
        return
    cases = [(points, name) for points in (1000, 10_000) for name in METHODS]
    print_table(
        ["points", "", "fit and predict", "peak memory", "RMSE", "log density", "inside the 90% band"],
        [[f"{points:,}", name, *python(__file__, name, str(points)).split("|")] for points, name in cases],
    )
    for statement in ["import cnp_wgpu", "from cnp_wgpu import Regressor, fill"]:
        program = f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
        print(f"{statement}: {duration(statistics.median(float(python('-c', program)) for _ in range(9)))}")
    overheads()


if __name__ == "__main__":
    main()
