"""The verbs' keywords, and the plain values that the extension turns into the library's options."""

import datetime
import difflib
import json
import math
import numbers
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

import numpy as np

# A column's name, or a list of them.
Names: TypeAlias = Hashable | Iterable[Hashable]
# A number, a duration, or text such as "10min", "2d" or "1mo".
Length: TypeAlias = float | str | datetime.timedelta | np.timedelta64
# N places over the data, or (low, high, N).
Grid: TypeAlias = int | str | tuple[object, object, int]
Marker: TypeAlias = float | str


class Geographic(Protocol):
    @property
    def __geo_interface__(self) -> Mapping[str, Any]: ...


# A GeoJSON file, its parsed content, a GeoDataFrame or a shapely polygon.
Polygons: TypeAlias = str | PathLike[str] | Mapping[str, Any] | Geographic


class Running(TypedDict, total=False):
    device: str
    verbose: bool
    progress: bool | Callable[[str, int, int], object]


class Columns(Running, total=False):
    series: Names
    x: Names
    y: Names
    time: Names
    sphere: Sequence[Hashable]
    na: Marker | Sequence[Marker] | Mapping[Any, Marker | Sequence[Marker]]
    decimal: Literal["point", "comma"]
    dates: Literal["dmy", "mdy", "ymd"]
    no_stamps: bool
    wide: bool
    log: Names


class Hints(Columns, total=False):
    period: Length | Sequence[Length]
    helpers: Names
    bounds: Mapping[Any, tuple[float | None, float | None]]
    angle: Mapping[Any, float]
    categorical: Names


class Plot(TypedDict, total=False):
    plot: str | PathLike[str]


class Report(TypedDict, total=False):
    report: str | PathLike[str]


class Region(TypedDict, total=False):
    within: Polygons
    reach: float
    crs: int | str


class Fill(Hints, Plot, Report, Region, total=False):
    every: Length
    max_gap: Length
    together: bool


class Fit(Hints, total=False):
    neighbours: int


class Quantiles(Running, total=False):
    quantiles: float | Iterable[float]


class Forecast(Fit, Quantiles, Plot, Report, total=False):
    above: float | Iterable[float]


class Places(Fit, Report, Region, total=False):
    cell: float
    grid: Grid | list[Grid]
    horizon: Length
    step: Length


class Predict(Places, Quantiles, Plot, total=False):
    every: Length
    fill: bool
    leave_out: bool | Length
    above: float | Iterable[float]


class Total(Places, total=False):
    per: Length | Hashable
    zones: Polygons


class Draws(Running, total=False):
    samples: int
    seed: int


class Sample(Places, Draws, Plot, total=False):
    pass


class Suggest(Places, total=False):
    count: int
    maximise: bool | Hashable
    minimise: bool | Hashable


class Eval(Fit, Plot, total=False):
    horizon: Length
    context: tuple[int, int]
    draws: int
    seed: int
    joint: bool
    groups: Names


class Train(Columns, Plot, total=False):
    window: Length
    categorical: Names
    steps: int
    batch: int
    seed: int
    rate: float
    context: tuple[int, int]
    aggregate: Literal["mean", "local", "neighbours"]
    encoder: Sequence[int]
    decoder: Sequence[int]
    slots: int
    neighbours: int
    mixture: int
    floor: float
    no_centring: bool


def check(options: Mapping[str, object], allowed: type) -> None:
    known = sorted(allowed.__annotations__)
    for key in options.keys() - known:
        nearest = "".join(f" (the nearest is {near!r})" for near in difflib.get_close_matches(key, known, 1))
        raise TypeError(f"unexpected keyword argument {key!r}{nearest}; there are {', '.join(known)}")


def listed(value: object) -> list[Any]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [] if value is None else [value]


def names(options: Mapping[str, object], *keys: str) -> list[str]:
    return [str(name) for key in keys for name in listed(options.get(key))]


def plain(options: Mapping[str, Any]) -> dict[str, object]:
    """Returns the keywords that are set, with values of built-in types. None and False count as not set."""
    converted = {}
    for key, value in options.items():
        value = bool(value) if isinstance(value, np.bool_) else value
        if value is None or (value is False and key != "period"):
            continue
        try:
            value = _CONVERSIONS[key](value) if key in _CONVERSIONS else value
        except (AttributeError, TypeError, ValueError) as error:
            form = f"; give {_FORMS[key]}" if key in _FORMS else ""
            raise ValueError(f"{key}= has a value that cannot be used: {error}{form}") from None
        if not isinstance(value, list) or value or key == "period":
            converted[key] = value
    return converted


def _items(value: object) -> list[Any]:
    """Returns the items of a list, or of text that has commas between them."""
    return list(value.split(",")) if isinstance(value, str) else listed(value)


def _names(value: object) -> list[str]:
    return [str(name) for name in _items(value)]


def _floats(value: object) -> list[float]:
    """A float32 counts as it was typed: 0.1, and not 0.10000000149."""
    return [float(str(number)) for number in _items(value)]


def _length(value: Any) -> object:  # noqa: ANN401
    if hasattr(value, "freqstr") and hasattr(value, "nanos"):  # This is the `freq` of a pandas index.
        value = np.timedelta64(value.nanos, "ns")
    if isinstance(value, np.timedelta64):
        return datetime.timedelta(seconds=float(value / np.timedelta64(1, "s")))
    return value


def _periods(value: object) -> list[object]:
    is_none = value is False or (isinstance(value, str) and value in ("none", "off"))
    return [] if is_none else [_length(length) for length in _items(value)]


def _grid(value: object) -> object:
    """The library takes a grid of times as text."""
    if isinstance(value, tuple) and len(value) != 3:
        raise ValueError(f"a tuple has 3 parts, not {len(value)}")
    if not isinstance(value, tuple) or all(isinstance(part, numbers.Real) for part in value):
        return value
    is_time = datetime.date | datetime.time
    return ":".join(part.isoformat() if isinstance(part, is_time) else str(part) for part in value)


def _markers(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{name}={marker}" for name, markers in value.items() for marker in listed(markers)]
    return [str(marker) for marker in listed(value)]


def _pairs(value: object) -> list[tuple[str, Any]]:
    if not isinstance(value, Mapping):
        raise TypeError("expected a dict whose keys are columns")
    return [(str(name), setting) for name, setting in value.items()]


def _bounds(value: object) -> list[tuple[str, list[float]]]:
    return [
        (name, _floats([-math.inf if low is None else low, math.inf if high is None else high]))
        for name, (low, high) in _pairs(value)
    ]


def _polygons(name: str, polygons: Any) -> object:  # noqa: ANN401
    """Returns a path as it is. Other polygons become a name for messages, and GeoJSON."""
    if isinstance(polygons, str | PathLike):
        return polygons
    content = dict(getattr(polygons, "__geo_interface__", polygons))
    if crs := getattr(polygons, "crs", None):
        content["crs"] = {"type": "name", "properties": {"name": crs.to_string()}}
    return name, json.dumps(content, default=str)


_FORMS = {
    **dict.fromkeys(["within", "zones"], "a GeoJSON file, a GeoDataFrame or a shapely polygon"),
    **dict.fromkeys(
        ["every", "max_gap", "horizon", "step", "window", "leave_out", "per", "period"],
        'a number, a timedelta or text such as "10min", "1w" or "1mo"',
    ),
    "bounds": 'a dict such as {"rain": (0, None)}',
    "angle": 'a dict such as {"wind": 360}',
    "grid": "a number of places or (low, high, places), or a list with one of those for each x",
}

_CONVERSIONS: Mapping[str, Callable[[Any], object]] = {
    **dict.fromkeys(
        ["series", "x", "y", "time", "sphere", "log", "helpers", "categorical", "groups"], _names
    ),
    **dict.fromkeys(["every", "max_gap", "horizon", "step", "window", "leave_out", "per"], _length),
    **dict.fromkeys(["quantiles", "above"], _floats),
    **dict.fromkeys(["context", "encoder", "decoder"], listed),
    "period": _periods,
    "grid": lambda value: [_grid(grid) for grid in ([value] if isinstance(value, tuple) else _items(value))],
    "na": _markers,
    "bounds": _bounds,
    "angle": _pairs,
    "within": lambda value: _polygons("the outline of within=", value),
    "zones": lambda value: _polygons("the outline of zones=", value),
}
