import io
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

# Without it, scikit-learn skips one of its estimator checks.
os.environ["SCIPY_ARRAY_API"] = "1"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def log() -> pd.DataFrame:
    """Three weeks across a change of the clocks, with a daily cycle and one gap."""
    time = pd.date_range("2025-03-20", periods=500, freq="h", tz="Europe/Oslo")
    level = 10 + 2 * np.sin(np.arange(500) * np.pi / 12) + np.random.default_rng(1).normal(0, 0.1, 500)
    level[200:220] = np.nan
    return pd.DataFrame({"time": time, "level": level.round(2)})


@pytest.fixture
def survey() -> pd.DataFrame:
    random = np.random.default_rng(2)
    east, north = random.uniform(0, 6, (2, 600))
    depth = np.sin(east) * np.cos(north) + random.normal(0, 0.05, 600)
    return pd.DataFrame({"east": east, "north": north, "depth": depth})


@pytest.fixture
def days() -> pd.DataFrame:
    random = np.random.default_rng(3)
    day, hour = np.divmod(np.arange(40 * 12), 12)
    return pd.DataFrame({"day": day, "hour": hour, "temp": random.normal(0, 1, 40)[day] + np.sin(hour / 2)})


@pytest.fixture
def cnp() -> Callable[..., pd.DataFrame]:
    """Runs the installed command, with each frame saved as `<keyword>.csv`, and reads what it prints."""

    def run(arguments: str, **frames: pd.DataFrame) -> pd.DataFrame:
        for name, frame in frames.items():
            frame.to_csv(f"{name}.csv", index=False)
        done = subprocess.run(
            [Path(sys.executable).with_name("cnp"), *arguments.split()], capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        return pd.read_csv(io.BytesIO(done.stdout)) if done.stdout else pd.DataFrame()

    return run
