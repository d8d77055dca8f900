"""The verbs' keywords, and their spelling as the commands' flags, which one parser reads for both."""

import datetime
import difflib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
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


def flags(options: Mapping[str, object]) -> Iterator[str]:
    for key, value in options.items():
        flag = "--" + key.replace("_", "-")
        if key in Running.__annotations__ or value is None:
            continue
        if isinstance(value, bool | np.bool_) and key != "period":
            yield from [flag] if value else []
        else:
            yield from (f"{flag}={text}" for text in _values(key, value))


def _values(key: str, value: object) -> list[str]:
    if key == "period":
        return ["none" if value is False else ",".join(map(_text, listed(value))) or "none"]
    if key == "sphere":
        return [",".join(map(str, listed(value)))]
    if key == "context":
        return [_text(tuple(listed(value)))]
    if isinstance(value, Mapping):
        each = listed if key == "na" else lambda own: [tuple(listed(own))]
        return [f"{name}={_text(one)}" for name, own in value.items() for one in each(own)]
    return [_text(one) for one in ([value] if key == "grid" and isinstance(value, tuple) else listed(value))]


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return ":".join("" if part is None else _text(part) for part in value)
    if hasattr(value, "freqstr") and hasattr(value, "nanos"):  # A pandas index's `freq`.
        value = np.timedelta64(value.nanos, "ns")
    if isinstance(value, np.timedelta64):
        value = datetime.timedelta(seconds=float(value / np.timedelta64(1, "s")))
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds():.6f}".rstrip("0").rstrip(".") + "s"
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)
