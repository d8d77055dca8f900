"""NumPy arrays as the library's columns of numbers, times and text, and back."""

import datetime
import pickle
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native

Kind: TypeAlias = Literal["number", "date", "clock", "text"]
# What a column holds, whatever its type. Text may spell numbers or times. "other" can only be labels, and
# includes negative durations.
Content: TypeAlias = Literal["numbers", "times", "text", "other"]
Array: TypeAlias = NDArray[Any]

# From here on, a float does not tell whole numbers apart.
EXACT = 2**53

_NUMBERS = (int, float, Decimal, np.integer, np.floating)
_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


class Column(NamedTuple):
    kind: Kind
    values: Array | list[str]
    zone: str | None = None


def content(array: Array) -> Content:
    """Returns what a column of NumPy holds. Among objects, None is missing."""
    kind = array.dtype.kind
    if kind == "m" and (array < np.timedelta64(0)).any():
        return "other"
    if kind != "O":
        return (
            "numbers" if kind in "fiu" else "times" if kind in "mM" else "text" if kind in "UT" else "other"
        )
    types = set(map(type, array)) - {type(None)}
    if not types or bool in types or not all(issubclass(kind, (str, *_NUMBERS, *_TIMES)) for kind in types):
        return "other"
    if all(issubclass(kind, _TIMES) for kind in types):
        return "times"
    return "numbers" if all(issubclass(kind, _NUMBERS) for kind in types) else "text"


def encode(array: Array, zone: str | None = None) -> Column:
    """Returns a copy of the array as a column of the library. Dates with a `zone` are in UTC.

    Numbers that floats cannot tell apart become text, so that they keep every digit as names.
    """
    if array.dtype == object and all(map(_is_naive_date, array)) and any(array):
        array = array.astype("datetime64[us]")
    kind = array.dtype.kind
    if kind == "f" or (kind in "iu" and not (np.abs(array.astype(float)) >= EXACT).any()):
        return Column("number", array.astype(np.float32 if array.dtype == np.float32 else np.float64))
    if kind == "M":
        unit = "s" if np.can_cast(array.dtype, "datetime64[s]") else "us"
        since = array.astype(f"datetime64[{unit}]") - np.datetime64(0, "s")
        return Column("date", since / np.timedelta64(1, "s"), zone)
    if kind == "m" and not (array < np.timedelta64(0, "s")).any():
        return Column("clock", array / np.timedelta64(1, "s"))
    if kind == "O" and content(array) == "numbers":
        if all(map(_fits_float, array)):
            return Column("number", array.astype(float))
        return Column("text", [_digits(cell) for cell in array])
    return Column("text", ["" if cell is None else str(cell) for cell in array.tolist()])


def _is_naive_date(cell: object) -> bool:
    return cell is None or (
        type(cell) in (datetime.date, datetime.datetime) and not getattr(cell, "tzinfo", None)
    )


def _fits_float(cell: object) -> bool:
    if isinstance(cell, Decimal):
        return cell.is_qnan() or (
            not cell.is_snan() and abs(near := float(cell)) < EXACT and Decimal(repr(near)) == cell
        )
    return not isinstance(cell, int | np.integer) or abs(int(cell)) < EXACT


def _digits(cell: object) -> str:
    """Writes a number as the library does, with no exponent and no trailing zeros."""
    number = Decimal("nan" if cell is None else cell if isinstance(cell, int) else str(cell))
    text = "" if number.is_nan() else f"{number:f}" if number else "0"
    return text.rstrip("0").rstrip(".") if "." in text else text


def floats(values: Array | list[str]) -> Array:
    """Returns a column of numbers as floats, even if it is encoded as text."""
    if isinstance(values, list) or values.dtype == object:
        return np.array([float(cell.replace(",", ".") if cell else "nan") for cell in values])
    return values


def rounded(values: Array, scale: int, limits: tuple[Any, Any] | None) -> list[Decimal]:
    """Rounds floats to `scale` decimal places, and holds them within the limits."""
    exact = (Fraction(repr(value) if abs(value) < EXACT else value) for value in values.tolist())
    cells = [Decimal(f"{round(value * Fraction(10) ** scale)}e{-scale}") for value in exact]
    return [min(max(cell, Decimal(limits[0])), Decimal(limits[1])) for cell in cells] if limits else cells


def decimal_limits(precision: int, scale: int) -> tuple[Decimal, Decimal]:
    most = Decimal(f"{10**precision - 1}e{-scale}")
    return most.copy_negate(), most


def within_floats(values: Array, size: int) -> Array:
    """Holds values within the range of floats of `size` bytes."""
    most = float(np.finfo(f"f{min(size, 8)}").max)
    return values.clip(-most, most)


def scale_of(array: Array) -> int | None:
    """Returns the most decimal places among the objects that are `Decimal`."""
    cells = (cell for cell in array if isinstance(cell, Decimal) and cell.is_finite())
    return max((max(0, -int(cell.as_tuple().exponent)) for cell in cells), default=None)


def objects(cells: Iterable[object]) -> Array:
    """Returns an array of objects with one dimension, even if the cells are lists."""
    return np.fromiter(cells, object)


def factorize(cells: Iterable[object]) -> Array:
    """Numbers any objects from 0, so that equal ones have equal numbers."""
    codes: dict[object, int] = {}

    def code(cell: object) -> int:
        try:
            return codes.setdefault((type(cell), cell), len(codes))
        except (TypeError, ValueError):
            return codes.setdefault(_fingerprint(cell), len(codes))

    return np.fromiter(map(code, cells), np.int64)


def _fingerprint(cell: object) -> bytes | int:
    try:
        return pickle.dumps(cell)
    except Exception:
        # An object that can be neither hashed nor pickled equals only itself.
        return id(cell)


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
    """Returns which cells of a result of `decode` are missing."""
    return np.equal(array, np.array(None)) if array.dtype == object else np.isnan(array)
