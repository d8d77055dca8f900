"""A dict of arrays or lists, as a frame."""

import datetime
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from . import _columns
from ._columns import EXACT, Array, Column, Content, is_blank, objects
from ._frames import Frame
from ._use import Use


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
    """Returns a copy with blanks, in a type that has missing values and holds the others exactly."""
    kind = array.dtype.kind
    is_short = kind in "iu" and (np.abs(array.astype(float)) < EXACT).all()
    array = array.astype(array.dtype if kind in "fcmM" else float if is_short else object)
    array[blank] = np.nan if kind == "c" else None
    return array
