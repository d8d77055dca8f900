"""polars frames."""

from typing import Any

import numpy as np
import polars as pl

from ._columns import EXACT, Array, Column, encode
from ._frames import Frame


class Polars(Frame[pl.Series]):
    def __init__(self, title: str, frame: pl.DataFrame) -> None:
        # Without their names, which a column's own methods may take for patterns.
        super().__init__(title, [(column.name, column.alias("")) for column in frame.get_columns()])

    def encode(self, column: pl.Series) -> Column:
        dtype = column.dtype
        if dtype == pl.Time:
            column = column.cast(pl.Int64).cast(pl.Duration("ns"))
        if dtype.is_temporal():
            return encode(column.to_numpy(), getattr(dtype, "time_zone", None))
        if dtype.is_numeric() or dtype == pl.Null:
            numbers = (column if dtype == pl.Float32 else column.cast(pl.Float64)).to_numpy()
            if not (dtype.is_integer() and (np.abs(numbers) >= EXACT).any()):
                return encode(numbers)
        return Column("text", ["" if cell is None else str(cell) for cell in column.to_list()])

    def make(self, values: Array) -> pl.Series:
        if values.dtype == object:
            return pl.Series(values.tolist(), dtype=pl.String)
        return pl.Series(values, nan_to_null=True)

    def make_like(self, values: Array, source: pl.Series, is_filled: bool) -> pl.Series:
        column, dtype = self.make(values), source.dtype
        if (zone := getattr(dtype, "time_zone", None)) and values.dtype.kind == "M":
            column = column.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        if dtype == pl.Time and values.dtype.kind == "m":
            cast = column.dt.total_nanoseconds().cast(pl.Time, strict=False)
            return cast if cast.null_count() == column.null_count() else column
        cast = column.cast(dtype, strict=False)
        is_whole = not (is_filled and dtype.is_numeric()) and cast.cast(column.dtype).equals(column)
        return cast if dtype.is_float() or is_whole else column

    def take(self, source: pl.Series, rows: Array) -> pl.Series:
        return source.gather(pl.Series(rows).replace(-1, None))

    def choose(self, first: Array, one: pl.Series, other: pl.Series) -> pl.Series:
        return one.zip_with(pl.Series(first), other)

    def build(self, columns: dict[Any, Any], rows: Array | None) -> pl.DataFrame:
        return pl.DataFrame(columns)
