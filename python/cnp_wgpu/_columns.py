"""NumPy arrays as the library's columns of numbers, times and text, and back."""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native

Kind: TypeAlias = Literal["number", "date", "clock", "text"]
Array: TypeAlias = NDArray[Any]

# From here on, a float does not tell whole numbers apart.
EXACT = 2**53


class Column(NamedTuple):
    kind: Kind
    values: Array | list[str]
    zone: str | None = None


def encode(array: Array, zone: str | None = None) -> Column:
    """Dates are in UTC if they have a `zone`. None is a missing object. Nothing is shared with `array`."""
    kind = array.dtype.kind
    if kind == "f" or (kind in "iu" and not (np.abs(array.astype(float)) >= EXACT).any()):
        return Column("number", array.astype(np.float32 if array.dtype == np.float32 else np.float64))
    if kind == "M":
        since = array.astype("datetime64[us]") - np.datetime64(0, "us")
        return Column("date", since / np.timedelta64(1, "s"), zone)
    if kind == "m" and not (array < np.timedelta64(0, "s")).any():
        return Column("clock", array / np.timedelta64(1, "s"))
    return Column("text", ["" if cell is None else str(cell) for cell in array.tolist()])


def decode(table: _native.Table, name: str) -> Array:
    kind, values = table.column(name)
    if isinstance(values, list):
        return np.array([cell or None for cell in values], dtype=object)
    numbers = np.frombuffer(values)
    if kind == "number":
        return numbers
    since = np.round(numbers * 1e6).astype("timedelta64[us]")
    return since + np.datetime64(0, "us") if kind == "date" else since


def is_blank(array: Array) -> NDArray[np.bool_]:
    """For a result of `decode`."""
    return np.equal(array, np.array(None)) if array.dtype == object else np.isnan(array)
