"""Work past one machine, on Dask: series are independent, and so are targets. Needs `cnp-wgpu[dask]`.

Both functions give a lazy Dask frame, for whichever scheduler or cluster is in use.
"""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, Unpack

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask import config
from dask.base import compute
from dask.delayed import delayed

from . import _model, _native, _options
from ._call import Call
from ._frames import spare_name
from ._pandas import Pandas, cell_type
from ._use import Use

__all__ = ["fill", "predict"]

# `fill` leaves a column alone that has so many gaps for each reading.
_SPARSE = 20
# Flags, codes and an earlier fill's sds are told by so many of the first rows.
_JUDGED_ROWS = 1_000_000
# The library refuses a table with no number at all, so each partition gets a constant column of this name.
_FILLER = "cnp_wgpu.dask"


def fill(frame: dd.DataFrame, **options: Unpack[_options.Fill]) -> dd.DataFrame:
    """`cnp_wgpu.fill` for a frame of many series, each of which must fit one worker's memory.

    `series` names columns, by which the rows are shuffled: they come back in another order. Without `y`,
    passes over the frame first find the columns of numbers that have gaps. With `every`, or a `y` that
    is not of floats, the result's types depend on the data, and so further passes first find those.
    """
    _options.check(options, _options.Fill)
    if not _options.listed(options.get("series")):
        raise ValueError("name the columns that tell the series apart, with series=; one series is one task")
    for key in ("wide", "plot", "report", "together", "categorical"):
        if options.get(key):
            raise ValueError(f"{key}= needs the whole frame: use cnp_wgpu.fill")
    y = _options.listed(options.get("y")) or _with_gaps(frame, options)
    if not y:
        return frame
    series = _options.listed(options["series"])
    for name in {*series, *y} - {*frame.columns}:
        raise ValueError(f"the frame has no column {name!r}; its columns are {list(frame.columns)}")
    settings = {"progress": False, **options, "y": y}
    sds = {str(name): f"{str(name).strip()}_sd" for name in y}
    present = {name: sd for name, sd in sds.items() if sd in frame.columns}
    _, refilled = _special(
        frame, [name for name in frame.columns if name in {*present, *present.values()}], options
    )
    # An instrument's sds get their other name now, so that no partition takes them for an earlier fill's.
    taken = [*map(str, frame.columns), *sds.values()]
    frame = frame.rename(
        columns={sd: spare_name(sd, taken) for name, sd in present.items() if name not in refilled}
    )
    # A cluster's usual shuffle converts the rows to Arrow and back, which changes or refuses some types.
    shuffled = frame.shuffle(
        on=series, shuffle_method=config.get("dataframe.shuffle.method", None) or "tasks"
    )
    meta = frame._meta.drop(columns=[sds[name] for name in refilled])
    meta[list(sds.values())] = 0.0
    others = [name for name in y if frame.dtypes[name].kind != "f"]
    scales: dict[str, int | None] = {}
    if others:
        found = _for_each(frame[others], _scales)
        for name in map(str, others):
            scales[name] = max((part[name] for part in found if part[name] is not None), default=None)
    if others or options.get("every") is not None:
        found = _for_each(shuffled, _types, settings, scales)
        meta = meta.astype({name: _widest(dtype, name, found) for name, dtype in meta.dtypes.items()})
    return shuffled.map_partitions(_fill, settings, scales, meta, meta=meta).clear_divisions()


def predict(fitted: _model.Fitted, at: dd.DataFrame, **options: Unpack[_options.Quantiles]) -> dd.DataFrame:
    """Calls `Fitted.predict` on each partition of `at`. The observed rows must fit each worker's memory."""
    if not isinstance(fitted, _model.Fitted):
        raise TypeError(
            'give the result of a model\'s fit, such as cnp_wgpu.load("general").fit(frame, x=..., y=...)'
        )
    meta = fitted.predict(at._meta, **options)
    return at.map_partitions(_predict, delayed(fitted), {"progress": False, **options}, meta=meta)


def _with_gaps(frame: dd.DataFrame, options: Mapping[str, Any]) -> list[Any]:
    """Returns the columns to fill. All partitions must fill the same, so they are chosen here."""
    if options.get("na") is not None or options.get("every") is not None:
        raise ValueError("with na= or every=, name the columns to fill, with y=")
    keys = _options.names(options, "series", "x", "time", "sphere")
    numeric = [
        name
        for name, dtype in frame.dtypes.items()
        if (dtype.kind in "fiu" or cell_type(dtype) is Decimal) and str(name) not in keys
    ]
    readings, rows = compute(frame[numeric].count(), frame.shape[0])
    codes, refilled = _special(frame, numeric, options)
    sds = {f"{name}_sd" for name in frame.columns}
    numeric = [name for name in numeric if not _is_among(name, sds) or readings[name] == rows]
    hinted = _options.names(options, "bounds", "angle", "log")
    gaps = [
        name
        for name in numeric
        if (
            0 < rows - readings[name] <= _SPARSE * readings[name]
            and (str(name) in hinted or str(name) not in codes)
        )
        or (str(name) in refilled and readings.get(f"{name}_sd", 0) > 0)
    ]
    return [name for name in numeric if name in gaps or (gaps and str(name) in hinted)]


def _is_among(name: object, names: set[str]) -> bool:
    """Returns whether the name is among these, without the number that a repeated name gains."""
    return re.sub(r"\.\d+$", "", str(name)) in names


def _special(frame: dd.DataFrame, names: list[Any], options: Mapping[str, Any]) -> list[list[str]]:
    """Returns the columns that the library takes for flags or codes, and those that it filled before."""
    if not names:
        return [[], []]
    first = frame[names].reduction(_first_rows, aggregate=_first_rows, meta=frame._meta[names]).compute()
    use = Use.of_fill({"na": options.get("na"), "progress": False})
    with _Silent(use.options, _options.Fill) as call:
        return _native.special_columns(call, Pandas("the frame", use, first.reset_index(drop=True)).table)


def _first_rows(part: pd.DataFrame) -> pd.DataFrame:
    return part.head(_JUDGED_ROWS)


def _for_each(frame: dd.DataFrame, function: Callable[..., Any], *arguments: object) -> list[Any]:
    """Computes a function of each partition now."""
    return list(compute(*(delayed(function)(part, *arguments) for part in frame.to_delayed())))


def _scales(part: pd.DataFrame) -> dict[str, int | None]:
    frame = Pandas("the frame", Use.of({}), part.reset_index(drop=True))
    return {name: frame.scale(column) for name, column in frame.columns.items()}


class _Silent(Call):
    """A trial has warnings and notes that do not hold for the fill itself."""

    def warn(self, message: str) -> None: ...

    def note(self, message: str) -> None: ...


def _types(part: pd.DataFrame, options: dict[str, Any], scales: dict[str, int | None]) -> dict[Any, Any]:
    """Returns a partition's types after a trial fill. Floats keep theirs, so the trial skips them."""
    if part.empty:
        return {}
    trial = part.copy(deep=False)
    for name in options["y"]:
        if part[name].dtype.kind == "f":
            trial[name] = part[name].mask(np.ones(len(part), bool))
    return _filled(trial, {**options, "progress": False}, scales, _Silent).dtypes.to_dict()


def _widest(original: Any, name: object, found: list[dict[Any, Any]]) -> Any:  # noqa: ANN401
    """Returns the type that one process would give a column: floats, if any partition needs them."""
    changed = [types[name] for types in found if name in types and str(types[name]) != str(original)]
    return max(changed, key=lambda dtype: dtype.kind == "f", default=original)


def _filled(
    part: pd.DataFrame, options: dict[str, Any], scales: dict[str, int | None], kind: type[Call] = Call
) -> pd.DataFrame:
    frame = Pandas("the frame", Use.of_fill(options), part.sort_index(kind="stable").assign(**{_FILLER: 0.0}))
    frame.scales = scales
    return _model.run_fill(frame, kind).drop(columns=_FILLER)


def _fill(
    part: pd.DataFrame, options: dict[str, Any], scales: dict[str, int | None], meta: pd.DataFrame
) -> pd.DataFrame:
    if part.empty:
        return meta
    filled = _filled(part, options, scales)
    # Dask may not know a column's categories, so types are compared by name.
    return filled.astype(
        {name: dtype for name, dtype in meta.dtypes.items() if str(dtype) != str(filled[name].dtype)}
    )


def _predict(part: pd.DataFrame, fitted: _model.Fitted, options: dict[str, Any]) -> pd.DataFrame:
    return fitted.predict(part, **options)
