"""The command beside other programs' readers and writers."""

from collections.abc import Callable

import numpy as np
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
