"""pandas frames. An index that has a name or holds times counts among the columns."""

import contextlib
import datetime
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionDtype

from ._columns import EXACT, Array, Column, encode
from ._frames import Frame

_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal")


class Pandas(Frame[pd.Series]):
    def __init__(self, title: str, given: pd.DataFrame | pd.Series, wanted: list[str]) -> None:
        self.frame = frame = given.to_frame() if isinstance(given, pd.Series) else given
        # By the label that each has as a column.
        self.levels = {}
        for number, name in enumerate(frame.index.names):
            level = frame.index.get_level_values(number)
            label = name if name is not None else "index" if frame.index.nlevels == 1 else f"level_{number}"
            is_time = level.dtype.kind in "mM" or isinstance(level, pd.PeriodIndex)
            if (name is not None or is_time or label in wanted) and label not in frame.columns:
                self.levels[label] = level
        columns: list[tuple[Any, Any]] = [*self.levels.items(), *frame.items()]
        super().__init__(
            title, [(label, pd.Series(own.array, dtype=own.dtype, copy=False)) for label, own in columns]
        )

    def encode(self, column: pd.Series) -> Column:
        column = _plain(column)
        kind = column.dtype.kind
        if kind == "M":
            times = pd.DatetimeIndex(column)
            return (
                encode(times.tz_convert(None).to_numpy(), _zone(times.tz))
                if times.tz
                else encode(times.to_numpy())
            )
        if kind == "m":
            return encode(pd.TimedeltaIndex(column).to_numpy())
        if isinstance(column.dtype, pd.StringDtype):
            # Labels repeat, and so each becomes an object once. A missing one has the code -1.
            codes, labels = column.factorize()
            return Column("text", np.array([*labels.tolist(), ""], object)[codes].tolist())
        if kind in "fiu":
            is_short = kind == "f" and getattr(column.dtype, "itemsize", 8) == 4
            numbers = column.to_numpy(np.float32 if is_short else np.float64, na_value=np.nan)
            if kind == "f" or not (np.abs(numbers) >= EXACT).any():
                return encode(numbers)
        return encode(np.where(column.isna(), None, column.astype(object)))  # type: ignore[call-overload]

    def codes(self) -> list[str]:
        return [
            name
            for name, column in self.columns.items()
            if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.categories.dtype.kind in "fiu"
        ]

    def make(self, values: Array) -> pd.Series:
        return pd.Series(values, copy=False)

    def make_like(self, values: Array, source: pd.Series, is_filled: bool) -> pd.Series:
        column, dtype = self.make(values), source.dtype
        if values.dtype.kind == "M" and _plain(source).dtype.kind == "M":
            if zone := pd.DatetimeIndex(_plain(source)).tz:
                column = column.dt.tz_localize("UTC").dt.tz_convert(zone)
            elif dtype == np.dtype(object) and column.equals(column.dt.normalize()):
                return column.dt.date if pd.api.types.infer_dtype(source) == "date" else column
        if dtype.kind == values.dtype.kind == "f":
            return column.astype(dtype)
        if isinstance(dtype, pd.CategoricalDtype):
            return column.astype(dtype) if column.dropna().isin(dtype.categories).all() else column
        if not (values.dtype.kind == "f" and (is_filled or dtype.kind == "O")):
            with contextlib.suppress(TypeError, ValueError):
                cast = column.astype(dtype)
                if cast.astype(column.dtype).equals(column):
                    return cast
        return column.astype(widened(dtype)) if dtype.kind in "iu" and values.dtype.kind == "f" else column

    def take(self, source: pd.Series, rows: Array) -> pd.Series:
        dtype = source.dtype
        if isinstance(dtype, np.dtype) and dtype.kind in "iub" and (rows < 0).any():
            source = source.convert_dtypes()
        taken = source.array.take(rows, allow_fill=True)
        return pd.Series(taken, dtype=source.dtype, copy=False)

    def choose(self, first: Array, one: pd.Series, other: pd.Series) -> pd.Series:
        return one.where(first, other)

    def build(self, columns: dict[Any, Any], rows: Array | None) -> pd.DataFrame:
        index, levels = self.frame.index, [label for label in self.levels if label in columns]
        arrays = [columns.pop(label) for label in levels]
        result = pd.DataFrame(columns, copy=False)
        result.columns.name = self.frame.columns.name
        if rows is not None and np.array_equal(rows, np.arange(len(index))):
            result.index = index
        elif levels:
            names = [self.levels[label].name for label in levels]
            result.index = (
                pd.MultiIndex.from_arrays(arrays, names=names)
                if levels[1:]
                else pd.Index(arrays[0]).rename(names[0])
            )
        elif rows is not None and len(np.unique(rows)) == len(rows):
            result.index = index.take(rows)
        result.attrs = self.frame.attrs
        return result


def widened(dtype: np.dtype[Any] | ExtensionDtype) -> np.dtype[Any] | ExtensionDtype:
    """The type that a column has once it is filled."""
    if dtype.kind not in "iu":
        return dtype
    if isinstance(dtype, np.dtype):
        return np.dtype(float)
    return pd.api.types.pandas_dtype("float64[pyarrow]" if isinstance(dtype, pd.ArrowDtype) else "Float64")


def _plain(column: pd.Series) -> pd.Series:
    """With numbers and times in their own types."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.dtype.categories
        column = column.astype(object if column.hasnans else categories.dtype)
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    content = pd.api.types.infer_dtype(column) if column.dtype.kind == "O" else None
    # Stamps of several offsets stay text, which the library reads.
    with contextlib.suppress(TypeError, ValueError):
        if content in _NUMBERS:
            return pd.to_numeric(column.astype(object))
        if content in ("date", "datetime"):
            return pd.to_datetime(column)
    return column


def _zone(zone: datetime.tzinfo) -> str:
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    # Any other that changes for summer has no name to go by.
    return datetime.time(tzinfo=zone).strftime("%z") or "UTC"
