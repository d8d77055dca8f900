"""polars frames."""

from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from . import _columns
from ._columns import EXACT, Array, Column, Content, encode, objects
from ._frames import Frame
from ._use import Use


class Polars(Frame[pl.Series]):
    def __init__(self, title: str, use: Use, frame: pl.DataFrame) -> None:
        # The columns lose their names, which polars may take for patterns.
        super().__init__(title, use, [(column.name, column.alias("")) for column in frame.get_columns()])

    def content(self, column: pl.Series) -> Content:
        dtype = column.dtype
        if dtype in (pl.String, pl.Categorical, pl.Enum):
            return "text"
        if dtype == pl.Duration:
            return _columns.content(column.to_numpy())
        return "numbers" if dtype.is_numeric() else "times" if dtype.is_temporal() else "other"

    def encode(self, column: pl.Series) -> Column:
        dtype = column.dtype
        if dtype == pl.Time:
            column = column.cast(pl.Int64).cast(pl.Duration("ns"))
        if dtype.is_temporal():
            return encode(column.to_numpy(), getattr(dtype, "time_zone", None))
        if dtype.is_numeric() or dtype == pl.Null:
            numbers = column if dtype == pl.Float32 else column.cast(pl.Float64)
            is_exact = dtype.is_float() or not (np.abs(numbers.to_numpy()) >= EXACT).any()
            if is_exact and dtype.is_decimal():
                is_exact = numbers.cast(pl.String).cast(dtype, strict=False).equals(column)
            if is_exact:
                return encode(numbers.to_numpy())
        if self.content(column) == "text":
            return Column("text", column.cast(pl.String).fill_null("").to_list())
        return encode(objects(column.to_list()))

    def factorize(self, column: pl.Series) -> Array:
        if column.dtype == pl.Object:
            return _columns.factorize(column.to_list())
        first_rows = column.to_frame("cell").with_row_index().select(pl.first("index").over("cell"))
        return first_rows.to_series().rank("dense").to_numpy()

    def decimal_places(self, column: pl.Series) -> int | None:
        return column.dtype.scale if isinstance(column.dtype, pl.Decimal) else None

    def limits(self, column: pl.Series) -> tuple[Any, Any]:
        if isinstance(dtype := column.dtype, pl.Decimal):
            return _columns.decimal_limits(dtype.precision or 38, dtype.scale)
        return column.lower_bound().item(), column.upper_bound().item()

    def make(self, values: Array) -> pl.Series:
        if values.dtype == object:
            return pl.Series(values.tolist(), dtype=pl.String)
        return pl.Series(values, nan_to_null=True)

    def make_like(self, values: Array, source: pl.Series, is_filled: bool) -> pl.Series:
        dtype = source.dtype
        if dtype.is_float() and values.dtype.kind == "f":
            values = _columns.within_floats(values, source.clear().to_numpy().itemsize)
        column = self.make(values)
        if (zone := getattr(dtype, "time_zone", None)) and values.dtype.kind == "M":
            column = column.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        if dtype == pl.Time and values.dtype.kind == "m":
            cast = column.dt.total_nanoseconds().cast(pl.Time, strict=False)
            return cast if cast.null_count() == column.null_count() else column
        cast = column.cast(dtype, strict=False)
        is_whole = not (is_filled and dtype.is_numeric()) and cast.cast(column.dtype).equals(column)
        return cast if dtype.is_float() or is_whole else column

    def make_exact(self, cells: list[Decimal], source: pl.Series) -> pl.Series:
        return pl.Series([f"{cell:f}" for cell in cells]).cast(source.dtype)

    def copy(self, source: pl.Series) -> pl.Series:
        return source.clone()

    def take(self, source: pl.Series, rows: Array) -> pl.Series:
        return source.gather(pl.Series(rows).replace(-1, None))

    def concat(self, first: pl.Series, second: pl.Series) -> pl.Series:
        return pl.concat([first, second])

    def build(self, columns: dict[Any, Any], rows: Array | None) -> pl.DataFrame:
        return pl.DataFrame(columns)
