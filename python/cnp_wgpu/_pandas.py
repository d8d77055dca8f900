"""pandas frames. An index that has a name or holds times counts among the columns."""

import contextlib
import datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionDtype

from . import _columns
from ._columns import EXACT, Array, Column, Content, encode, objects
from ._frames import Frame
from ._use import Use


class Pandas(Frame[pd.Series]):
    def __init__(self, title: str, use: Use, given: pd.DataFrame | pd.Series) -> None:
        self.frame = frame = given.to_frame() if isinstance(given, pd.Series) else given
        # The levels of the index are keyed by their labels as columns.
        self.levels = {}
        for number, name in enumerate(frame.index.names):
            level = frame.index.get_level_values(number)
            label = name if name is not None else "index" if frame.index.nlevels == 1 else f"level_{number}"
            is_time = level.dtype.kind in "mM" or isinstance(level, pd.PeriodIndex)
            is_wanted = name is not None or is_time or label in [*use.inputs, *use.series]
            if is_wanted and label not in list(frame.columns):
                self.levels[label] = number
        levels = [(label, frame.index.get_level_values(number)) for label, number in self.levels.items()]
        super().__init__(
            title, use, [(label, _series(values)) for label, values in [*levels, *frame.items()]]
        )

    def content(self, column: pd.Series) -> Content:
        dtype = column.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            return self.content(_series(dtype.categories))
        cell = cell_type(dtype)
        if dtype.kind in "fiu" or cell is Decimal:
            return "numbers"
        if dtype.kind == "m":
            return _columns.content(_times(column))
        if dtype.kind == "M" or cell in (pd.Period, datetime.time):
            return "times"
        if cell is str:
            return "text"
        if cell in (list, dict, bytes, None) or dtype.kind != "O":
            return "other"
        return _columns.content(_cells(column))

    def is_codes(self, column: pd.Series) -> bool:
        return isinstance(column.dtype, pd.CategoricalDtype) and self.content(column) == "numbers"

    def encode(self, column: pd.Series) -> Column:
        column = _plain(column)
        kind = column.dtype.kind
        if kind in "mM":
            zone = _zone_of(column)
            return encode(_times(column), _zone_name(zone) if zone else None)
        if isinstance(column.dtype, pd.StringDtype):
            # Labels repeat, and so each becomes an object once. A missing one has the code -1.
            codes, labels = column.factorize()
            return Column("text", np.array([*labels.tolist(), ""], object)[codes].tolist())
        if kind in "fiu":
            is_short = kind == "f" and _size(column) == 4
            numbers = column.to_numpy(np.float32 if is_short else np.float64, na_value=np.nan)
            if kind == "f" or not (np.abs(numbers) >= EXACT).any():
                return encode(numbers)
        return encode(_cells(column))

    def factorize(self, column: pd.Series) -> Array:
        if column.dtype != object:
            with contextlib.suppress(TypeError, NotImplementedError):
                return column.factorize()[0] + 1
        return _columns.factorize(column.tolist())

    def decimal_places(self, column: pd.Series) -> int | None:
        if column.dtype.type is Decimal:
            return _arrow_type(column).scale
        return _columns.scale_of(_cells(column)) if column.dtype.kind == "O" else None

    def limits(self, column: pd.Series) -> tuple[Any, Any] | None:
        if column.dtype.type is Decimal:
            return _columns.decimal_limits(_arrow_type(column).precision, _arrow_type(column).scale)
        if column.dtype.kind not in "iu":
            return None
        limits = np.iinfo(f"{column.dtype.kind}{_size(column)}")
        return limits.min, limits.max

    def make(self, values: Array) -> pd.Series:
        return pd.Series(values, copy=False)

    def make_like(self, values: Array, source: pd.Series, is_filled: bool) -> pd.Series:
        column, dtype = self.make(values), source.dtype
        if values.dtype.kind == "M" and _plain(source).dtype.kind == "M":
            if zone := _zone_of(_plain(source)):
                column = column.dt.tz_localize("UTC").dt.tz_convert(zone)
            elif dtype == np.dtype(object) and column.equals(column.dt.normalize()):
                return column.dt.date if pd.api.types.infer_dtype(source) == "date" else column
        if dtype.kind == values.dtype.kind == "f":
            return self.make(_columns.within_floats(values, _size(source))).astype(dtype)
        if isinstance(dtype, pd.CategoricalDtype):
            return column.astype(dtype) if column.dropna().isin(dtype.categories).all() else column
        if not (values.dtype.kind == "f" and (is_filled or dtype.kind == "O")):
            with contextlib.suppress(TypeError, ValueError):
                cast = column.astype(dtype)
                if cast.astype(column.dtype).equals(column):
                    return cast
        return column.astype(_widened(dtype)) if dtype.kind in "iu" and values.dtype.kind == "f" else column

    def make_exact(self, cells: list[Decimal], source: pd.Series) -> pd.Series:
        is_whole = self.decimal_places(source) is None
        column = pd.Series(objects(map(int, cells) if is_whole else cells), dtype=object)
        dtype = source.dtype
        if isinstance(dtype, pd.CategoricalDtype) and not column.isin(dtype.categories).all():
            return column
        return column.astype(dtype)

    def copy(self, source: pd.Series) -> pd.Series:
        return source.copy()

    def take(self, source: pd.Series, rows: Array) -> pd.Series:
        if source.dtype.kind in "iub" and isinstance(source.dtype, np.dtype | pd.SparseDtype):
            # These types have no missing value.
            source = pd.Series(source.to_numpy()).convert_dtypes() if (rows < 0).any() else source
        try:
            taken = source.array.take(rows, allow_fill=True)
        except NotImplementedError:
            # Arrow cannot take rows of some types, such as views of text.
            cells = [*_cells(source), None]
            return pd.Series([cells[row] for row in rows], dtype=source.dtype)
        return _series(taken)

    def concat(self, first: pd.Series, second: pd.Series) -> pd.Series:
        return pd.concat([first if first.dtype == second.dtype else first.astype(object), second])

    def build(self, columns: dict[Any, Any], rows: Array | None) -> pd.DataFrame:
        levels = {number: columns.pop(label) for label, number in self.levels.items() if label in columns}
        result = pd.DataFrame(dict(enumerate(columns.values())), copy=False)
        result.columns = _header(list(columns), self.frame.columns)
        if (index := self._index(levels, columns, rows)) is not None:
            result.index = index
        result.attrs = self.frame.attrs
        # A forecast of several series repeats its times.
        allows_duplicates = self.frame.flags["allows_duplicate_labels"] or not result.index.is_unique
        result.flags["allows_duplicate_labels"] = allows_duplicates
        return result

    def _index(
        self, levels: dict[int, pd.Series], columns: dict[Any, pd.Series], rows: Array | None
    ) -> pd.Index | None:
        """Returns the index, or None to number the rows. `levels` are the result's columns for it."""
        index = self.frame.index
        if rows is not None and np.array_equal(rows, np.arange(len(index))):
            return index
        if rows is not None and (rows >= 0).all() and len(np.unique(rows)) == len(rows):
            return index.take(rows)
        for number, name in enumerate(index.names):
            level = _series(index.get_level_values(number))
            if name in columns and str(name) in self.columns and level.equals(self.columns[str(name)]):
                levels[number] = columns[name]
            elif number not in levels and rows is not None and (name is not None or level.dtype.kind != "i"):
                levels[number] = self.take(level, rows)
        arrays = [
            pd.Index(values.array, dtype=values.dtype, name=index.names[number], tupleize_cols=False)
            for number, values in sorted(levels.items())
        ]
        if len(arrays) != 1:
            return pd.MultiIndex.from_arrays(arrays) if arrays else None
        if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
            # It fails where the result has other steps.
            with contextlib.suppress(ValueError):
                arrays[0].freq = index.freq  # type: ignore[attr-defined]
        return arrays[0]


def cell_type(dtype: np.dtype[Any] | ExtensionDtype) -> type | None:
    """Returns the type of a cell, or None for an Arrow type that pandas does not know."""
    try:
        return dtype.type
    except NotImplementedError:
        return None


def _header(labels: list[Any], like: pd.Index) -> pd.Index:
    """Returns an index of column labels with the name of `like`, and its type if that holds them."""
    if isinstance(like, pd.MultiIndex):
        padding = ("",) * (like.nlevels - 1)
        tuples = [label if isinstance(label, tuple) else (label, *padding) for label in labels]
        return pd.MultiIndex.from_tuples(tuples, names=like.names)
    header = pd.Index(labels, dtype=object, name=like.name, tupleize_cols=False)
    if isinstance(dtype := like.dtype, pd.CategoricalDtype):
        added = [label for label in labels if label not in dtype.categories]
        return header.astype(pd.CategoricalDtype([*dtype.categories, *added], dtype.ordered))
    return header.astype(dtype) if dtype.type is str or header.isin(like).all() else header


def _series(values: Any) -> pd.Series:  # noqa: ANN401
    """Returns a column, index or array as a Series of the same type, with no index."""
    array = getattr(values, "array", values)
    is_numpy = type(array) is pd.arrays.NumpyExtensionArray
    return pd.Series(array, dtype=array.dtype.numpy_dtype if is_numpy else array.dtype, copy=False)


def _cells(column: pd.Series) -> Array:
    """Returns the cells as objects, with None for each that is missing."""
    cells = column.to_numpy(object, copy=True) if column.dtype == object else objects(column.tolist())
    cells[column.isna().to_numpy()] = None
    return cells


def _size(column: pd.Series) -> int:
    """Returns the size of each number in bytes."""
    return getattr(getattr(column.dtype, "subtype", column.dtype), "itemsize", 8)


def _arrow_type(column: pd.Series) -> Any:  # noqa: ANN401
    """Returns the column's Arrow type if it has one, and else its dtype."""
    return getattr(column.dtype, "pyarrow_dtype", column.dtype)


def _widened(dtype: np.dtype[Any] | ExtensionDtype) -> np.dtype[Any] | ExtensionDtype:
    """Returns the type that a column has once it is filled."""
    if dtype.kind not in "iu":
        return dtype
    if isinstance(dtype, np.dtype):
        return np.dtype(float)
    return pd.api.types.pandas_dtype("float64[pyarrow]" if isinstance(dtype, pd.ArrowDtype) else "Float64")


def _plain(column: pd.Series) -> pd.Series:
    """Returns the column with its numbers or times in a type that is made for them."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = _series(column.dtype.categories)
        if categories.dtype.kind in "iub":
            categories = categories.convert_dtypes()
        column = _series(categories.array.take(column.cat.codes.to_numpy(), allow_fill=True))
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype.kind == "O" and pd.api.types.infer_dtype(column) in ("date", "datetime"):
        # Stamps of several offsets stay text, which the library reads.
        with contextlib.suppress(TypeError, ValueError):
            return pd.to_datetime(column)
    return column


def _times(column: pd.Series) -> Array:
    """Returns dates in UTC, or durations. Python's own times have a shorter range, so none is made."""
    if isinstance(column.array, pd.arrays.ArrowExtensionArray):
        return np.asarray(column.array.__arrow_array__())  # type: ignore[attr-defined]
    return (column.dt.tz_convert(None) if _zone_of(column) else column).to_numpy()


def _zone_of(column: pd.Series) -> datetime.tzinfo | None:
    return column.dt.tz if getattr(_arrow_type(column), "tz", None) else None


def _zone_name(zone: datetime.tzinfo) -> str:
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    # Any other zone that changes for summer has no name to go by.
    return datetime.time(tzinfo=zone).strftime("%z") or "UTC"
