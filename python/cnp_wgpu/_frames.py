"""A user's frame as the library's table, and a result as the same kind of frame."""

import itertools
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

import numpy as np

from . import _native, _options
from ._columns import Array, Column, decode, encode, is_blank

# A pandas or polars DataFrame, or a dict of arrays. Neither package need be installed.
AnyFrame: TypeAlias = Any


class Typed(Protocol):
    @property
    def dtype(self) -> object: ...


# A frame's own type of column.
C = TypeVar("C", bound=Typed)


class Frame(ABC, Generic[C]):
    """`columns` are by the names that the library sees, and of the frame's own type."""

    def __init__(self, title: str, columns: list[tuple[Any, C]]) -> None:
        self.title = title
        # Columns that the library must not take for numbers.
        self.as_labels: set[str] = set()
        self.labels = {str(label): label for label, _ in columns}
        self.columns = {str(label): column for label, column in columns}
        if len(self.columns) < len(columns):
            names = [str(label) for label, _ in columns]
            twice = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"{title} has two columns called {twice!r}; rename one")

    def encoded(self) -> list[tuple[str, Column]]:
        columns = {name: self.encode(column) for name, column in self.columns.items()}
        for name in self.as_labels:
            columns[name] = Column("text", [f"code {value}" for value in columns[name].values])
        return list(columns.items())

    @cached_property
    def table(self) -> _native.Table:
        return _native.Table(self.title, self.encoded())

    def codes(self) -> list[str]:
        """The columns whose numbers are categories."""
        return []

    def restore(self, result: _native.Table) -> AnyFrame:
        """For a result whose targets, or else whose observed rows, were this frame's."""
        columns, names, own_names = {}, result.names(), list(self.columns)
        sources = result.source_rows()
        origins = None if sources is None else np.frombuffer(sources, np.uint32)
        last = {name: place for place, name in enumerate(names)}
        for place, name in enumerate(names):
            if place < last[name] and origins is not None:
                # The frame's own column makes way for the verb's. A row that repeats its origin was added.
                label = next(f"{name}.{n}" for n in itertools.count(1) if f"{name}.{n}" not in names)
                rows = np.where(np.diff(origins, prepend=-1) == 0, -1, origins.astype(np.int64))
                columns[label] = self.take(self.columns[name], rows)
            elif traced := result.trace(name, self.table):
                own, rows = own_names[traced[0]], np.frombuffer(traced[1], np.int64)
                is_filled = f"{name.strip()}_sd" in names and origins is not None
                columns[self.labels[own]] = self._merged(self.columns[own], rows, result, name, is_filled)
            else:
                columns[name] = self.make(decode(result, name))
        return self.build(columns, origins)

    def fresh(self, table: _native.Table) -> AnyFrame:
        """For a table that has nothing of this frame but its kind."""
        return self.build({name: self.make(decode(table, name)) for name in table.names()}, None)

    def _merged(self, source: C, rows: Array, result: _native.Table, name: str, is_filled: bool) -> C:
        changed = rows < 0
        if not changed.any():
            return self.take(source, rows)
        values = decode(result, name)
        if is_blank(values[changed]).all():
            return self.take(source, rows)
        column = self.make_like(values, source, is_filled)
        if changed.all() or column.dtype != source.dtype:
            return column
        return self.choose(changed, column, self.take(source, np.maximum(rows, 0)))

    @abstractmethod
    def encode(self, column: C) -> Column: ...

    @abstractmethod
    def make(self, values: Array) -> C: ...

    @abstractmethod
    def make_like(self, values: Array, source: C, is_filled: bool) -> C:
        """In the source's type if that holds the values. Whole numbers that were filled become floats."""

    @abstractmethod
    def take(self, source: C, rows: Array) -> C:
        """Blank where the row is -1."""

    @abstractmethod
    def choose(self, first: Array, one: C, other: C) -> C: ...

    @abstractmethod
    def build(self, columns: dict[Any, Any], rows: Array | None) -> AnyFrame:
        """`rows` are this frame's that the result's stand for or follow."""


class Arrays(Frame[Array]):
    def __init__(self, title: str, frame: Mapping[Any, Any]) -> None:
        super().__init__(title, [(label, self._array(label, values)) for label, values in frame.items()])

    @staticmethod
    def _array(label: object, values: object) -> Array:
        array = np.asarray(values)
        if array.ndim != 1:
            raise ValueError(f"column {label!r} has the shape {array.shape}, and must have one dimension")
        if isinstance(values, np.ma.MaskedArray):
            array = np.where(np.ma.getmaskarray(values), np.nan if array.dtype.kind in "fiu" else None, array)  # type: ignore[arg-type]
        if array.dtype == object and all(cell is None or type(cell) in (int, float) for cell in array):
            return array.astype(float)
        return array

    def encode(self, column: Array) -> Column:
        return encode(column)

    def make(self, values: Array) -> Array:
        return values

    def make_like(self, values: Array, source: Array, is_filled: bool) -> Array:
        if source.dtype.kind == values.dtype.kind == "f":
            return values.astype(source.dtype)
        if is_filled or values.dtype == object or is_blank(values).any():
            return values
        cast = values.astype(source.dtype)
        return cast if (cast == values).all() else values

    def take(self, source: Array, rows: Array) -> Array:
        column = source[rows]
        if (rows < 0).any():
            kind = column.dtype.kind
            column = column.astype(column.dtype if kind in "fmM" else float if kind in "iu" else object)
            column[rows < 0] = None
        return column

    def choose(self, first: Array, one: Array, other: Array) -> Array:
        return np.where(first, one, other)

    def build(self, columns: dict[Any, Any], rows: Array | None) -> dict[Any, Any]:
        return columns


def wrap(frame: object, title: str, options: Mapping[str, object]) -> Frame[Any]:
    """pandas and polars are imported only by those who use them."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(frame, pandas.DataFrame | pandas.Series):
        from ._pandas import Pandas

        return Pandas(title, frame, _options.names(options, "x", "series", "time"))
    if polars and isinstance(frame, polars.DataFrame):
        from ._polars import Polars

        return Polars(title, frame)
    if isinstance(frame, Mapping):
        return Arrays(title, frame)
    kind = type(frame)
    raise TypeError(
        f"{title} must be a pandas or polars DataFrame or a dict of arrays, "
        f"not {kind.__module__}.{kind.__name__}; read a file or collect a lazy frame first, "
        "and see Regressor for arrays and cnp_wgpu.dask for Dask"
    )
