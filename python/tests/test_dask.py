"""Two worker processes give the results of one process, also when one is killed."""

import os
from collections.abc import Iterator
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

import cnp_wgpu


@pytest.fixture(scope="module", autouse=True)
def cluster() -> Iterator[None]:
    local = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with local, Client(local):
        yield


@pytest.fixture
def sites(log: pd.DataFrame) -> pd.DataFrame:
    """Series that differ in their decimals, their bounds and their gaps. The first has none."""
    random = np.random.default_rng(6)
    parts = []
    for site in range(8):
        level = (np.sin(np.arange(500) * np.pi / 12) + random.normal(site - 1, 0.2, 500)).round(site % 3 + 1)
        level = np.where(
            random.uniform(size=500) < 0.02 * site, np.nan, level.clip(0) if site == 1 else level
        )
        parts.append(log.assign(site=site, level=level, battery=random.integers(0, 9, 500)))
    return pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)


def killing_once(frame: dd.DataFrame, mark: Path) -> dd.DataFrame:
    """Ends the worker that first holds the third partition, and all that it has worked out."""

    def kill(part: pd.DataFrame, partition_info: dict[str, int] | None = None) -> pd.DataFrame:
        if partition_info and partition_info["number"] == 2 and not mark.exists():
            mark.touch()
            os._exit(1)
        return part

    return frame.map_partitions(kill, meta=frame._meta)


@pytest.mark.parametrize("killed", [False, True])
def test_fill(sites: pd.DataFrame, tmp_path: Path, killed: bool) -> None:
    lazy = cnp_wgpu.dask.fill(dd.from_pandas(sites, npartitions=5), series="site")
    found = (killing_once(lazy, tmp_path / "killed") if killed else lazy).compute()
    assert_frame_equal(found.sort_index(), cnp_wgpu.fill(sites, series="site"), check_exact=True)
    assert found.dtypes.equals(lazy.dtypes)
    assert (tmp_path / "killed").exists() == killed


def test_fill_adds_rows(sites: pd.DataFrame) -> None:
    sparse, options = sites.dropna(), {"series": "site", "y": "level", "every": "1h"}
    found = cnp_wgpu.dask.fill(dd.from_pandas(sparse, npartitions=12), **options).compute()
    ordered = [
        own.sort_values(["site", "time"], ignore_index=True)
        for own in (found, cnp_wgpu.fill(sparse, **options))
    ]
    assert_frame_equal(*ordered, check_exact=True)


@pytest.mark.parametrize("killed", [False, True])
def test_predict(survey: pd.DataFrame, tmp_path: Path, killed: bool) -> None:
    fitted = cnp_wgpu.load("general").fit(survey, x=["east", "north"], y="depth")
    at = pd.DataFrame(np.random.default_rng(7).uniform(-1, 7, (3000, 2)), columns=["east", "north"])
    lazy = cnp_wgpu.dask.predict(fitted, dd.from_pandas(at, npartitions=6), quantiles=[0.1])
    found = (killing_once(lazy, tmp_path / "killed") if killed else lazy).compute()
    assert_frame_equal(found, fitted.predict(at, quantiles=[0.1]), check_exact=True)
    assert (tmp_path / "killed").exists() == killed
