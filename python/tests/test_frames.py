"""A frame comes back as the kind it was, with its index, time zone and other columns."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pytest
from pandas.testing import assert_frame_equal, assert_index_equal

import cnp_wgpu


def with_other_columns(log: pd.DataFrame) -> pd.DataFrame:
    rows = np.arange(len(log))
    return log.assign(
        key=2**60 + rows,
        note=np.where(rows % 2, "=1+1", None),
        kind=pd.Categorical(np.where(rows < 100, "007", "7")),
        checked=rows % 3 == 0,
    )


def test_only_the_gaps_change(log: pd.DataFrame) -> None:
    frame = with_other_columns(log).astype({"level": "float32"}).sample(frac=1, random_state=0)
    before, gap = frame.copy(), frame["level"].isna()
    filled = cnp_wgpu.fill(frame)
    assert_frame_equal(frame, before)
    assert_frame_equal(
        filled.drop(columns="level_sd").assign(level=filled["level"].mask(gap)), frame, check_exact=True
    )
    assert filled["level_sd"].notna().equals(gap)
    truth = 10 + 2 * np.sin(frame.index[gap] * np.pi / 12)
    assert np.abs(filled["level"][gap] - truth).max() < 0.4


def test_every_kind_of_frame_gives_the_same_numbers(log: pd.DataFrame) -> None:
    expected = cnp_wgpu.fill(log)["level"].to_numpy()
    utc = log["time"].dt.tz_convert(None).to_numpy()
    for frame in [
        log.set_index("time"),
        log.set_index("time").rename_axis(None),
        log.convert_dtypes(),
        log.convert_dtypes(dtype_backend="pyarrow"),
        log.assign(time=log["time"].astype(str)),
        pl.from_pandas(log),
        {"time": utc, "level": log["level"].to_numpy()},
    ]:
        filled = cnp_wgpu.fill(frame)
        assert type(filled) is type(frame)
        np.testing.assert_array_equal(np.asarray(filled["level"]), expected)
        if isinstance(frame, pd.DataFrame):
            assert_index_equal(filled.index, frame.index)
            assert filled.dtypes[:-1].equals(frame.dtypes)


def test_polars_keeps_its_types(log: pd.DataFrame) -> None:
    frame = pl.from_pandas(with_other_columns(log)).with_columns(nested=pl.concat_list("key"))
    polars.testing.assert_frame_equal(cnp_wgpu.fill(frame).drop("level", "level_sd"), frame.drop("level"))
    whole = cnp_wgpu.fill(frame.filter(pl.col("level").is_not_null()), every="1h", y="level")
    assert whole.drop("level_sd").schema == frame.schema
    assert whole["time"].equals(frame["time"])
    assert whole["key"].null_count() == 20


def test_added_rows_join_the_index_and_keep_whole_numbers_exact(log: pd.DataFrame) -> None:
    frame = with_other_columns(log).set_index("time")
    filled = cnp_wgpu.fill(frame.dropna(subset="level"), every="1h", y="level")
    assert_index_equal(filled.index, frame.index)
    assert filled["key"].dropna().tolist() == frame["key"][frame["level"].notna()].tolist()
    assert filled["kind"].dtype == frame["kind"].dtype


def test_a_forecast_of_days_keeps_the_local_time_when_the_clocks_change() -> None:
    index = pd.date_range("2025-02-01 09:00", "2025-04-02 09:00", freq="D", tz="Europe/Oslo")
    frame = pd.DataFrame({"level": np.cos(np.arange(len(index)))}, index=index)
    assert_index_equal(cnp_wgpu.forecast(frame[:-6], 6).index, index[-6:], check_freq=False)


def test_series_in_an_index_stay_there(log: pd.DataFrame) -> None:
    frame = pd.concat({3: log, 12: log}, names=["site", None]).droplevel(1).set_index("time", append=True)
    ahead = cnp_wgpu.forecast(frame, 2, series="site")
    assert ahead.index.names == ["site", "time"]
    assert ahead.index.get_level_values("site").tolist() == [3, 3, 12, 12]


def test_dates_and_labels_that_are_no_text_stay_so() -> None:
    dates = [datetime.date(2024, 1, 1) + datetime.timedelta(days) for days in range(42)]
    frame = pd.DataFrame({0: dates[:40], 1: pd.array(np.arange(40) % 7, dtype="Int64")})
    assert cnp_wgpu.forecast(frame, 2)[0].tolist() == dates[40:]
    frame.loc[20, 1] = None
    assert cnp_wgpu.fill(frame).dtypes.astype(str).to_dict() == {0: "object", 1: "Float64", "1_sd": "float64"}


def test_what_is_no_frame_is_refused(log: pd.DataFrame) -> None:
    with pytest.raises(TypeError, match="pandas or polars"):
        cnp_wgpu.fill("log.csv")
    with pytest.raises(ValueError, match="two columns called 'level'"):
        cnp_wgpu.fill(log[["time", "level", "level"]])
    with pytest.raises(ValueError, match="rows"):
        cnp_wgpu.fill({"x": [1, 2, 3], "y": [1, 2]})


def test_codes_are_not_filled_and_a_constant_date_is_not_the_time(log: pd.DataFrame) -> None:
    others = {
        "state": pd.Categorical([101, 205, None, 307] * 125),
        "zip": ["00501", "00544", None, "01001"] * 125,
    }
    frame = pd.concat([pd.DataFrame({"installed": pd.Timestamp("2020"), **others}), log], axis=1)
    frame.attrs["unit"] = "m"
    with pytest.warns(cnp_wgpu.DataWarning, match="leading zeros"):
        filled = cnp_wgpu.fill(frame)
    assert_frame_equal(filled.iloc[:, :4], frame.iloc[:, :4])
    assert np.abs(filled["level"] - cnp_wgpu.fill(log)["level"]).max() < 0.1
    assert filled.attrs == frame.attrs


def test_a_second_fill_redoes_the_first(log: pd.DataFrame) -> None:
    log.loc[7, "level"] = np.nan
    first = cnp_wgpu.fill(log, max_gap=2)
    second = cnp_wgpu.fill(first.drop(index=50), every=pd.offsets.Hour())
    pd.testing.assert_frame_equal(second, cnp_wgpu.fill(log.drop(index=50), every=pd.offsets.Hour()))
    assert list(cnp_wgpu.forecast(first, "1D").columns) == ["time", "level_mean", "level_sd"]


def test_a_forecast_asks_for_a_time_that_it_cannot_tell(log: pd.DataFrame) -> None:
    with pytest.raises(ValueError, match="x="):
        cnp_wgpu.forecast(log[["level"]], 2)
    assert cnp_wgpu.forecast(log[["level"]], 2, x="index").index.tolist() == [500, 501]


def test_uneven_dates_are_continued_by_whole_days() -> None:
    frame = pd.DataFrame({"v": np.sin(np.arange(60))}, pd.date_range("2015", periods=60, freq="BME"))
    assert cnp_wgpu.forecast(frame, 3).index.is_normalized


def test_a_polars_name_is_no_pattern(log: pd.DataFrame) -> None:
    frame = pl.from_pandas(log.rename(columns={"level": "^a$"}))
    assert cnp_wgpu.fill(frame).columns == ["time", "^a$", "^a$_sd"]
