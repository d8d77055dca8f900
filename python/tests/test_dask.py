"""Two worker processes give the results of one process, also when one is killed."""

import os
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

import cnp_wgpu

DECIMALS = pd.ArrowDtype(pa.decimal128(5, 2))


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
        result.sort_values(["site", "time"], ignore_index=True)
        for result in (found, cnp_wgpu.fill(sparse, **options))
    ]
    assert_frame_equal(*ordered, check_exact=True)


def assert_as_one_process(frame: pd.DataFrame, partitions: int, **options: object) -> pd.DataFrame:
    lazy = cnp_wgpu.dask.fill(dd.from_pandas(frame, partitions), series="site", **options)
    parts, expected = dask.compute(*lazy.to_delayed()), cnp_wgpu.fill(frame, series="site", **options)
    found = pd.concat(parts)
    assert_frame_equal(found.sort_values(["site", "t"], ignore_index=True), expected, check_exact=True)
    assert all(part.dtypes.equals(expected.dtypes) for part in parts)
    assert lazy.dtypes.equals(expected.dtypes)
    return expected


@pytest.fixture
def small() -> pd.DataFrame:
    """Three series of 12 days, of which the first has a gap."""
    site, day = np.divmod(np.arange(36), 12)
    level = np.where((site == 0) & (day == 5), np.nan, 10.0 * site + day)
    return pd.DataFrame({"site": site, "t": pd.Timestamp("2025") + pd.to_timedelta(day, "D"), "level": level})


@pytest.mark.filterwarnings("ignore::cnp_wgpu.DataWarning")
def test_fill_leaves_codes_and_redoes_earlier_fills(small: pd.DataFrame) -> None:
    small["batch_id"] = np.where(np.arange(36) == 5, np.nan, np.arange(36) * 7)
    first = assert_as_one_process(small, 3)
    assert list(first.columns) == [*small.columns, "level_sd"]
    assert_frame_equal(assert_as_one_process(first, 3), first)


@pytest.mark.parametrize("option", [{"together": True}, {"categorical": "site"}])
def test_fill_refuses_what_needs_other_partitions(small: pd.DataFrame, option: dict[str, object]) -> None:
    with pytest.raises(ValueError, match=next(iter(option))):
        cnp_wgpu.dask.fill(dd.from_pandas(small, 2), series="site", **option)


def test_fill_keeps_an_instruments_column_of_sds(small: pd.DataFrame) -> None:
    sds = np.where(small["t"].dt.day == 2, np.nan, np.arange(36) / 8)
    filled = assert_as_one_process(small.assign(level_sd=sds), 3)
    assert list(filled.columns) == ["site", "t", "level", "level_sd.1", "level_sd"]
    np.testing.assert_array_equal(filled["level_sd.1"], sds)


@pytest.mark.filterwarnings("ignore::cnp_wgpu.DataWarning")
def test_fill_adds_rows_to_a_series_with_no_readings(small: pd.DataFrame) -> None:
    frame = small.assign(level=small["level"].where(small["site"] == 0))
    assert len(assert_as_one_process(frame.drop(index=[15, 30]), 7, y="level", every="1d")) == 36


@pytest.mark.filterwarnings("ignore::cnp_wgpu.DataWarning")
@pytest.mark.parametrize("partitions", [1, 7])
def test_types_that_depend_on_the_data_are_those_of_one_process(small: pd.DataFrame, partitions: int) -> None:
    """Only the first series has a gap or lacks a row, and only the last has numbers past 2^53."""
    count = small["level"].astype("Int64")
    frame = small.assign(
        site=pd.array([Decimal(10**20 + site) for site in small["site"]], pd.ArrowDtype(pa.decimal128(38))),
        count=count,
        large=count * np.where(small["site"] == 2, 2**55 + 1, 1),
        price=pd.array([Decimal(level) / 4 for level in small["level"].fillna(5)], DECIMALS),
        height=100 * small["site"],
        row=np.arange(36),
    )
    frame = frame.drop(index=8).reset_index(drop=True)
    filled = assert_as_one_process(frame, partitions, y=["count", "large", "price"], every="1d")
    types = filled.dtypes[["count", "large", "price", "height", "row"]].tolist()
    assert types == ["Float64", "Int64", DECIMALS, "int64", "Int64"]
    assert filled["large"][[5, 8, 35]].tolist() == [5, 8, 31 * (2**55 + 1)]
    assert assert_as_one_process(frame, partitions, y="row")["row"].dtype == "int64"


@pytest.mark.parametrize("killed", [False, True])
def test_predict(survey: pd.DataFrame, tmp_path: Path, killed: bool) -> None:
    fitted = cnp_wgpu.load("general").fit(survey, x=["east", "north"], y="depth")
    at = pd.DataFrame(np.random.default_rng(7).uniform(-1, 7, (3000, 2)), columns=["east", "north"])
    lazy = cnp_wgpu.dask.predict(fitted, dd.from_pandas(at, npartitions=6), quantiles=[0.1])
    found = (killing_once(lazy, tmp_path / "killed") if killed else lazy).compute()
    assert_frame_equal(found, fitted.predict(at, quantiles=[0.1]), check_exact=True)
    assert (tmp_path / "killed").exists() == killed
