"""The command beside other programs' readers and writers."""

import datetime as dt
from collections.abc import Callable
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

import cnp_wgpu

Command = Callable[..., pd.DataFrame]


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip", "brotli", "lz4", None])
def test_parquet_keeps_pandas_types_and_index(
    log: pd.DataFrame, cnp: Command, compression: str | None
) -> None:
    frame = log.assign(key=2**60 + log.index, kind=pd.Categorical(["007"] * 500), tags=[[1, 2]] * 500)
    frame = frame.astype({"level": "float32"}).set_index("time")
    frame.to_parquet("in.parquet", compression=compression)
    cnp("fill in.parquet -o out.parquet")
    assert_frame_equal(
        pd.read_parquet("out.parquet"), cnp_wgpu.fill(pd.read_parquet("in.parquet")), check_exact=True
    )


def test_parquet_keeps_polars_types_in_new_rows(log: pd.DataFrame, cnp: Command) -> None:
    frame = pl.from_pandas(log).with_columns(site=pl.lit(7, pl.UInt8))
    frame.write_parquet("in.parquet")
    cnp("predict general in.parquet --series site --x time --y level --horizon 3 -o out.parquet")
    found, expected = pl.read_parquet("out.parquet"), cnp_wgpu.forecast(frame, 3, series="site")
    assert found.schema == expected.schema
    assert found.equals(expected)
    assert found.schema["site"] == pl.UInt8


def test_text_becomes_typed_parquet(log: pd.DataFrame, cnp: Command) -> None:
    cnp("fill t.csv -o out.parquet", t=log.assign(count=3, code="007"))
    found = pd.read_parquet("out.parquet")
    assert found.dtypes.astype(str).tolist()[:3] == ["datetime64[us, UTC]", "float64", "int64"]
    assert found["time"].eq(log["time"]).all()
    assert set(found["code"]) == {"007"}


def test_a_workbook_reads_as_its_csv(log: pd.DataFrame, cnp: Command) -> None:
    frame = log.assign(time=log["time"].dt.tz_convert(None))
    with pd.ExcelWriter("book.xlsx") as book:
        frame.to_excel(book, sheet_name="Readings", index=False, startrow=2, startcol=1)
        frame[:210].to_excel(book, sheet_name="First days", index=False)
    found, expected = cnp("fill book.xlsx"), cnp("fill t.csv", t=frame)
    assert_frame_equal(found.drop(columns="time"), expected.drop(columns="time"), check_exact=True)
    np.testing.assert_array_equal(pd.to_datetime(found["time"]), frame["time"])
    assert len(cnp("fill book.xlsx --sheet readings")) == 500
    with pytest.raises(AssertionError, match="First days"):
        cnp("fill book.xlsx --sheet absent")


def test_a_pandas_index_comes_before_other_columns(log: pd.DataFrame, cnp: Command) -> None:
    by_time = log.assign(uploaded=log["time"].sample(frac=1, random_state=0).array).set_index("time")
    by_range = log[["level"]].assign(rising=np.arange(500.0) ** 2).set_axis(pd.RangeIndex(5, 505, name="n"))
    for frame in (by_time, by_time.rename_axis(None), by_range):
        frame.to_parquet("in.parquet")
        cnp("fill in.parquet -o out.parquet")
        assert_frame_equal(pd.read_parquet("out.parquet"), cnp_wgpu.fill(frame), check_exact=True)


@pytest.mark.parametrize("freq", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "W-WED", "D", "h", "15min"])
def test_periods_are_times(cnp: Command, freq: str) -> None:
    index = pd.period_range("1968-05-07", periods=43, freq=freq, name="when")
    pd.DataFrame({"v": np.sin(np.arange(40))}, index[:40]).to_parquet("in.parquet")
    command = "predict general in.parquet --x when --y v --horizon 3"
    assert pd.to_datetime(cnp(command)["when"]).tolist() == index[40:].to_timestamp().tolist()
    cnp(command + " -o out.parquet")
    assert pd.read_parquet("out.parquet").index.equals(index[40:])


def test_pandas_reads_no_false_notes(log: pd.DataFrame, cnp: Command) -> None:
    size = pd.Categorical(["large", "small"] * 250, ["small", "large"], ordered=True)
    frame = log.assign(size=size).set_axis([0, 1, 2], axis=1).drop([3, 4, 9])
    frame.to_parquet("in.parquet")
    cnp("fill in.parquet --x 0 --every 1h -o out.parquet")
    found = pd.read_parquet("out.parquet")
    assert list(found.columns) == ["0", "1", "2", "1_sd"]
    assert found.index.tolist() == list(range(500))
    assert found["2"].dtype == size.dtype
    assert found["2"].dropna().tolist() == frame[2].tolist()


def test_names_that_look_like_numbers_stay_text(log: pd.DataFrame, cnp: Command) -> None:
    frame = pd.concat([log.assign(site=site, phone="+4712") for site in ("1.1", "1.10")])
    cnp("fill t.csv --series site -o out.parquet", t=frame)
    found = pd.read_parquet("out.parquet")
    assert (set(found["site"]), set(found["phone"])) == ({"1.1", "1.10"}, {"+4712"})


def test_a_workbooks_numbers_and_formulas_are_not_misread(cnp: Command) -> None:
    book = openpyxl.Workbook()
    book.active.append(["t", "stored", "typed", "formula"])
    for t in range(8):
        book.active.append([t, None if t == 3 else t + 0.125, f"{t},5", "=50*2" if t == 3 else t])
    book.save("book.xlsx")
    found = cnp("fill book.xlsx")
    assert found["stored"][3] == pytest.approx(3.125, abs=0.1)
    assert "formula_sd" not in found
    with pytest.raises(AssertionError, match="not written with a decimal comma"):
        cnp("fill book.xlsx --decimal comma")


def test_a_workbooks_cells_come_back_as_they_show(cnp: Command) -> None:
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["date", "hour", "level", "share", "zip", "phone", "typed", "ok"])
    for row in range(24):
        day, level = dt.date(2025, 3, 1 + row // 4), None if row == 9 else row
        sheet.append([day, 6 * (row % 4), level, 1.125, 501, 5550123, "12", True])
        sheet.cell(row + 2, 3).number_format = "000"
        sheet.cell(row + 2, 5).number_format = "00000"
        sheet.cell(row + 2, 6).number_format = r"000\-0000"
    for first in range(2, 26, 4):
        sheet.merge_cells(f"A{first}:A{first + 3}")
    sheet["XFD1048576"] = " "
    book.save("book.xlsx")

    assert cnp("fill book.xlsx")["level"][9] == pytest.approx(9, abs=0.2)
    cnp("fill book.xlsx -o out.csv")
    assert Path("out.csv").read_text().splitlines()[1:3] == [
        f"2025-03-01,{6 * row},00{row},1.125,00501,555-0123,12,TRUE," for row in (0, 1)
    ]
    cnp("fill book.xlsx -o out.parquet")
    first = pl.read_parquet("out.parquet").row(0)
    assert first == (dt.date(2025, 3, 1), 0, 0, 1.125, "00501", "555-0123", "12", True, None)
