"""A user's frame as the library's table, and a result as the same kind of frame.

A cell that a call did not compute is never converted back: it is taken from the frame's own column.
"""

import datetime
import itertools
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

import numpy as np

from . import _columns, _native
from ._columns import EXACT, Array, Column, Content, Kind, decode, floats, is_blank, objects
from ._use import Use

# A pandas or polars DataFrame, or a dict of arrays. Neither package need be installed.
AnyFrame: TypeAlias = Any


class Typed(Protocol):
    @property
    def dtype(self) -> object: ...
    def __len__(self) -> int: ...


# A frame's own type of column.
C = TypeVar("C", bound=Typed)


# The library refuses a greater reading.
_LARGEST = 1e100


class Frame(ABC, Generic[C]):
    """`columns` are by the names that the library sees, and of the frame's own type."""

    def __init__(self, title: str, use: Use, columns: list[tuple[Any, C]]) -> None:
        self.title, self.use = title, use
        self.labels = {str(label): label for label, _ in columns}
        self.columns = {str(label): column for label, column in columns}
        # For a partition of a larger frame, what `scale` gives for the whole.
        self.scales: Mapping[str, int | None] = {}
        if len(self.columns) < len(columns):
            names = [str(label) for label, _ in columns]
            twice = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"{title} has two columns called {twice!r}; rename one")

    def encoded(self) -> list[tuple[str, Column]]:
        named, compares = self.use.named(self.columns), self.use.compares(self.columns)

        def encoded(name: str, column: C) -> Column:
            if name in named:
                return self._with_mark(self.encode(column), column)
            if not compares:
                return Column("number", np.full(len(column), np.nan))
            return self._readable(column) or self._labels(column)

        return [(name, encoded(name, column)) for name, column in self.columns.items()]

    @cached_property
    def table(self) -> _native.Table:
        return _native.Table(self.title, self.encoded())

    def kinds(self) -> dict[str, Kind]:
        """What each column can be to a forecast. Whole numbers past 2^53 are IDs, and so text."""

        def kind(column: C) -> Kind:
            content = self.content(column)
            if content == "times" and (times := self._readable(column)):
                return times.kind
            if content != "numbers":
                return "text"
            cells = self.encode(column).values
            return "text" if isinstance(cells, list) and not any("." in own for own in cells) else "number"

        return {name: kind(column) for name, column in self.columns.items()}

    def _with_mark(self, encoded: Column, column: C) -> Column:
        """Gives numbers that are encoded as text the decimal mark that the call names."""
        is_comma = encoded.kind == "text" and self.use.options.get("decimal") == "comma"
        if is_comma and self.content(column) == "numbers":
            return Column("text", [cell.replace(".", ",") for cell in encoded.values])
        return encoded

    def _readable(self, column: C) -> Column | None:
        """Encodes a column that is not named, if the call may choose it and the library can take it."""
        use, content = self.use, self.content(column)
        if not use.reads(content) or (use.fills and self.is_codes(column)):
            return None
        try:
            encoded = self.encode(column)
            if isinstance(encoded.values, list):
                # The library takes only UTF-8, which has no lone surrogates.
                "".join(itertools.filterfalse(str.isascii, encoded.values)).encode()
            elif content == "times":
                # It checks their range and zone.
                _native.Table("", [("", encoded)])
        except (TypeError, ValueError, OverflowError):
            return None
        if content == "numbers" and use.fills:
            # An infinite value is an error in a column that is filled, but only rules out a helper.
            numbers = floats(encoded.values)
            may_have_gaps = use.adds_rows or use.options.get("na") is not None or np.isnan(numbers).any()
            if (use.outputs or not may_have_gaps) and (np.abs(numbers) > np.float64(_LARGEST)).any():
                return None
        return self._with_mark(encoded, column)

    def _labels(self, column: C) -> Column:
        """A stand-in that tells only which cells are equal."""
        codes = self.factorize(column)
        labels = objects(f"label {code}" for code in range(codes.max(initial=0) + 1))
        return Column("text", labels[codes].tolist())

    def restore(self, result: _native.Table) -> AnyFrame:
        """For a result whose targets, or else whose observed rows, were this frame's."""
        columns, names, own_names = {}, result.names(), list(self.columns)
        sources = result.source_rows()
        origins = None if sources is None else np.frombuffer(sources, np.uint32).astype(np.int64)
        if origins is not None and self.use.adds_rows:
            # A row that repeats its origin was added, and has none.
            origins[np.diff(origins, prepend=-1) == 0] = -1
        last = {name: place for place, name in enumerate(names)}
        traces = {name: result.trace(name, self.table) for name in last}
        made = {name for name, traced in traces.items() if not traced}
        for place, name in enumerate(names):
            if place < last[name] and origins is not None:
                columns[spare_name(name, names)] = self._taken(self.columns[name], origins)
            elif traced := traces[name]:
                own, rows = own_names[traced[0]], np.frombuffer(traced[1], np.int64)
                is_class = any(other.startswith(f"{name.strip()}_p_") for other in made)
                is_filled = self.use.fills and (is_class or f"{name.strip()}_sd" in made)
                if origins is not None and not is_filled:
                    rows = np.where(origins < 0, rows, origins)
                if (rows < 0).any() or (origins is not None and (origins < 0).any()):
                    column = self._merged(own, rows, origins, decode(result, name), is_filled)
                else:
                    column = self._taken(self.columns[own], rows)
                columns[self.labels[own]] = column
            else:
                columns[name] = self.make(decode(result, name))
        return self.build(columns, origins)

    def fresh(self, table: _native.Table) -> AnyFrame:
        """For a table that has nothing of this frame but its kind."""
        return self.build({name: self.make(decode(table, name)) for name in table.names()}, None)

    def scale(self, column: C) -> int | None:
        """The decimal places that a column of numbers keeps when it is filled, or None if floats will do."""
        if self.content(column) != "numbers":
            return None
        scale = self.decimal_places(column)
        return 0 if scale is None and self.encode(column).kind == "text" else scale

    def _taken(self, source: C, rows: Array) -> C:
        is_all = len(rows) == len(source) and np.array_equal(rows, np.arange(len(rows)))
        return self.copy(source) if is_all else self.take(source, rows)

    def _merged(self, name: str, rows: Array, origins: Array | None, values: Array, is_filled: bool) -> C:
        """The column's own cells at `rows`, and the result's `values` where those are -1."""
        source, blank = self.columns[name], is_blank(values)
        new = (rows < 0) & ~blank
        if origins is not None and not self.use.options.get("wide"):
            # An added row is null even if it follows NaN or empty text.
            rows = np.where(blank, origins, rows)
        if not new.any():
            return self._taken(source, rows)
        column = None
        if values.dtype.kind in "fO" and self.content(source) == "numbers":
            values = floats(values)
            if (scale := self.scales[name] if name in self.scales else self.scale(source)) is not None:
                cells = _columns.rounded(values[new], scale, self.limits(source))
                # A fill is made to fit the column's type, but a new x must not move.
                if is_filled or np.array_equal(np.array(cells, float), values[new]):
                    column = self.make_exact(cells, source)
        if column is None:
            column = self.make_like(values[new], source, is_filled)
            if column.dtype != source.dtype:
                return self.make_like(values, source, is_filled)
        return self.take(self.concat(source, column), np.where(new, len(source) + new.cumsum() - 1, rows))

    def is_codes(self, column: C) -> bool:
        """Whether its numbers are categories."""
        return False

    @abstractmethod
    def content(self, column: C) -> Content: ...

    @abstractmethod
    def encode(self, column: C) -> Column: ...

    @abstractmethod
    def factorize(self, column: C) -> Array:
        """Numbers the cells from 0, so that equal ones have equal numbers."""

    @abstractmethod
    def decimal_places(self, column: C) -> int | None:
        """None unless it holds decimals."""

    @abstractmethod
    def limits(self, column: C) -> tuple[Any, Any] | None:
        """The least and greatest value of its type of whole numbers or decimals."""

    @abstractmethod
    def make(self, values: Array) -> C: ...

    @abstractmethod
    def make_like(self, values: Array, source: C, is_filled: bool) -> C:
        """In the source's type if that holds the values. Whole numbers that were filled become floats."""

    @abstractmethod
    def make_exact(self, cells: list[Decimal], source: C) -> C:
        """In the source's type of whole numbers or decimals, which holds the cells."""

    @abstractmethod
    def copy(self, source: C) -> C: ...

    @abstractmethod
    def take(self, source: C, rows: Array) -> C:
        """Blank where the row is -1."""

    @abstractmethod
    def concat(self, first: C, second: C) -> C: ...

    @abstractmethod
    def build(self, columns: dict[Any, Any], rows: Array | None) -> AnyFrame:
        """`rows` are this frame's that the result's stand for, and -1 for those that were added."""


def spare_name(name: str, taken: Collection[str]) -> str:
    """What a frame's column is called where the result has one of its name."""
    return next(f"{name}.{n}" for n in itertools.count(1) if f"{name}.{n}" not in taken)


class Arrays(Frame[Array]):
    def __init__(self, title: str, use: Use, frame: Mapping[Any, Any]) -> None:
        super().__init__(title, use, [(label, self._array(label, values)) for label, values in frame.items()])

    @staticmethod
    def _array(label: object, values: Iterable[object]) -> Array:
        if isinstance(values, list | tuple):
            # NumPy would turn mixed cells into text, and long whole numbers into floats.
            types = set(map(type, values))
            is_plain = len(types) == 1 and np.isscalar(values[0])
            if not (is_plain or types <= {int, float}):
                return objects(values)
            array = np.asarray(values)
            is_rounded = int in types and array.dtype.kind == "f" and (np.abs(array) >= EXACT).any()
            return objects(values) if is_rounded else array
        array = values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
        if array.ndim != 1:
            raise ValueError(f"column {label!r} has the shape {array.shape}, and must have one dimension")
        return array

    @staticmethod
    def _unmasked(column: Array) -> Array:
        if not np.ma.is_masked(column):
            return np.asarray(column)
        return _with_blanks(np.asarray(column), np.ma.getmaskarray(column))

    def content(self, column: Array) -> Content:
        return _columns.content(self._unmasked(column))

    def encode(self, column: Array) -> Column:
        return _columns.encode(self._unmasked(column))

    def factorize(self, column: Array) -> Array:
        if column.dtype.kind in "bSU" and not np.ma.is_masked(column):
            return np.unique(np.asarray(column), return_inverse=True)[1]
        return _columns.factorize(column.tolist())

    def decimal_places(self, column: Array) -> int | None:
        return _columns.scale_of(column) if column.dtype == object else None

    def limits(self, column: Array) -> tuple[Any, Any] | None:
        return None if column.dtype == object else (np.iinfo(column.dtype).min, np.iinfo(column.dtype).max)

    def make(self, values: Array) -> Array:
        return values

    def make_like(self, values: Array, source: Array, is_filled: bool) -> Array:
        if source.dtype.kind == values.dtype.kind == "f":
            return _columns.within_floats(values, source.itemsize).astype(source.dtype)
        if is_filled or values.dtype == object or is_blank(values).any():
            return values
        is_days = values.dtype.kind == "M" and type(source[0]) is datetime.date
        cast = (values.astype("datetime64[D]") if is_days else values).astype(source.dtype)
        return cast if (cast.astype(values.dtype) == values).all() else values

    def make_exact(self, cells: list[Decimal], source: Array) -> Array:
        is_whole = self.decimal_places(source) is None
        return np.array([int(cell) for cell in cells] if is_whole else cells, source.dtype)

    def copy(self, source: Array) -> Array:
        return source.copy()

    def take(self, source: Array, rows: Array) -> Array:
        column, blank = source[rows], rows < 0
        if isinstance(column, np.ma.MaskedArray):
            column[blank] = np.ma.masked
            return column
        return _with_blanks(column, blank) if blank.any() else column

    def concat(self, first: Array, second: Array) -> Array:
        return (np.ma if isinstance(first, np.ma.MaskedArray) else np).concatenate([first, second])

    def build(self, columns: dict[Any, Any], rows: Array | None) -> dict[Any, Any]:
        return columns


def _with_blanks(array: Array, blank: Array) -> Array:
    """A copy in a type that has missing values and holds the others exactly."""
    kind = array.dtype.kind
    is_short = kind in "iu" and (np.abs(array.astype(float)) < EXACT).all()
    array = array.astype(array.dtype if kind in "fcmM" else float if is_short else object)
    array[blank] = np.nan if kind == "c" else None
    return array


def wrap(frame: object, title: str, use: Use) -> Frame[Any]:
    """pandas and polars are imported only by those who use them."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(frame, pandas.DataFrame | pandas.Series):
        from ._pandas import Pandas

        return Pandas(title, use, frame)
    if polars and isinstance(frame, polars.DataFrame):
        from ._polars import Polars

        return Polars(title, use, frame)
    if isinstance(frame, Mapping):
        return Arrays(title, use, frame)
    kind = type(frame)
    raise TypeError(
        f"{title} must be a pandas or polars DataFrame, an xarray object or a dict of arrays, "
        f"not {kind.__module__}.{kind.__name__}; read a file or collect a lazy frame first, "
        "and see Regressor for arrays and cnp_wgpu.dask for Dask"
    )
