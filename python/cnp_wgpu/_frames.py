"""A user's frame as the library's table, and a result as the same kind of frame.

A cell that a call did not compute is never converted back: it is taken from the frame's own column.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

import numpy as np

from . import _columns, _native
from ._columns import Array, Column, Content, decode, floats, is_blank, objects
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
    """The adapter for one kind of frame. It keeps the columns in their types, keyed by their names."""

    def __init__(self, title: str, use: Use, columns: list[tuple[Any, C]]) -> None:
        self.title, self.use = title, use
        self.labels = {str(label): label for label, _ in columns}
        self.columns = {str(label): column for label, column in columns}
        # In a partition of a larger frame, this has what `scale` gives for the whole.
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
        """Returns a stand-in that tells only which cells are equal."""
        codes = self.factorize(column)
        labels = objects(f"label {code}" for code in range(codes.max(initial=0) + 1))
        return Column("text", labels[codes].tolist())

    def restore(self, result: _native.Table) -> AnyFrame:
        """Returns a result as this kind of frame, with each copied cell taken from this frame."""
        columns, names, source_names = {}, result.names(), list(self.columns)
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
                source, rows = source_names[traced[0]], np.frombuffer(traced[1], np.int64)
                is_class = any(other.startswith(f"{name.strip()}_p_") for other in made)
                is_filled = self.use.fills and (is_class or f"{name.strip()}_sd" in made)
                if origins is not None and not is_filled:
                    rows = np.where(origins < 0, rows, origins)
                if (rows < 0).any() or (origins is not None and (origins < 0).any()):
                    column = self._merged(source, rows, origins, decode(result, name), is_filled)
                else:
                    column = self._taken(self.columns[source], rows)
                columns[self.labels[source]] = column
            else:
                columns[name] = self.make(decode(result, name))
        return self.build(columns, origins)

    def fresh(self, table: _native.Table) -> AnyFrame:
        """Returns a table that copies no cell as this kind of frame."""
        return self.build({name: self.make(decode(table, name)) for name in table.names()}, None)

    def scale(self, column: C) -> int | None:
        """Returns the decimal places that a filled column keeps, or None if floats will do."""
        if self.content(column) != "numbers":
            return None
        scale = self.decimal_places(column)
        return 0 if scale is None and self.encode(column).kind == "text" else scale

    def _taken(self, source: C, rows: Array) -> C:
        is_all = len(rows) == len(source) and np.array_equal(rows, np.arange(len(rows)))
        return self.copy(source) if is_all else self.take(source, rows)

    def _merged(self, name: str, rows: Array, origins: Array | None, values: Array, is_filled: bool) -> C:
        """Returns the column's cells at `rows`, and the result's `values` where those are -1."""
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
        """Returns whether the column's numbers stand for categories."""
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
        """Returns the scale of a column of decimals, and None for any other."""

    @abstractmethod
    def limits(self, column: C) -> tuple[Any, Any] | None:
        """Returns the least and greatest value of its type of whole numbers or decimals."""

    @abstractmethod
    def make(self, values: Array) -> C: ...

    @abstractmethod
    def make_like(self, values: Array, source: C, is_filled: bool) -> C:
        """Returns the values in the source's type if that holds them. Filled whole numbers become floats."""

    @abstractmethod
    def make_exact(self, cells: list[Decimal], source: C) -> C:
        """Returns the cells in the source's type of whole numbers or decimals, which must hold them."""

    @abstractmethod
    def copy(self, source: C) -> C: ...

    @abstractmethod
    def take(self, source: C, rows: Array) -> C:
        """Returns the cells of these rows, with a blank for each row that is -1."""

    @abstractmethod
    def concat(self, first: C, second: C) -> C: ...

    @abstractmethod
    def build(self, columns: dict[Any, Any], rows: Array | None) -> AnyFrame:
        """Returns a frame of the columns. `rows` has each row's origin in this frame, or -1 if it is new."""


def spare_name(name: str, taken: Collection[str]) -> str:
    """Returns a free name for a frame's column whose name the result uses."""
    return next(f"{name}.{n}" for n in itertools.count(1) if f"{name}.{n}" not in taken)
