"""Work past one machine, on Dask: series are independent, and so are targets. Needs `cnp-wgpu[dask]`.

Both functions give a lazy Dask frame, for whichever scheduler or cluster is in use.
"""

from collections.abc import Mapping
from typing import Any, Unpack

import dask.dataframe as dd
import pandas as pd
from dask.base import compute
from dask.delayed import delayed

from . import _model, _options
from ._pandas import widened

__all__ = ["fill", "predict"]

# `fill` leaves a column alone that has so many gaps for each reading.
_SPARSE = 20


def fill(frame: dd.DataFrame, **options: Unpack[_options.Fill]) -> dd.DataFrame:
    """`cnp_wgpu.fill` for a frame of many series, each of which must fit one worker's memory.

    `series` names columns, by which the rows are shuffled: they come back in another order. Without `y`,
    one pass over the frame first finds the columns of numbers that have gaps.
    """
    _options.check(options, _options.Fill)
    if not _options.listed(options.get("series")):
        raise ValueError("name the columns that tell the series apart, with series=; one series is one task")
    if options.get("wide") or options.get("plot"):
        raise ValueError("wide= and plot= need the whole frame: use cnp_wgpu.fill")
    y = _options.listed(options.get("y")) or _with_gaps(frame, options)
    if not y:
        return frame
    series = _options.listed(options["series"])
    for name in {*series, *y} - {*frame.columns}:
        raise ValueError(f"the frame has no column {name!r}; its columns are {list(frame.columns)}")
    meta = frame._meta.astype({name: widened(frame.dtypes[name]) for name in y})
    if options.get("every") is not None:
        # Added rows have blanks.
        others = [
            name
            for name in meta.select_dtypes(["integer", "bool"])
            if name
            not in [*series, *_options.listed(options.get("x")), *_options.listed(options.get("time"))]
        ]
        meta[others] = meta[others].convert_dtypes()
    meta[[f"{str(name).strip()}_sd" for name in y]] = 0.0
    settings = {"progress": False, **options, "y": y}
    return frame.shuffle(on=series).map_partitions(_fill, settings, meta, meta=meta).clear_divisions()


def predict(fitted: _model.Fitted, at: dd.DataFrame, **options: Unpack[_options.Quantiles]) -> dd.DataFrame:
    """`Fitted.predict` for each partition of `at`. The observed rows must fit each worker's memory."""
    if not isinstance(fitted, _model.Fitted):
        raise TypeError(
            'give the result of a model\'s fit, such as cnp_wgpu.load("general").fit(frame, x=..., y=...)'
        )
    meta = fitted.predict(at._meta, **options)
    return at.map_partitions(_predict, delayed(fitted), {"progress": False, **options}, meta=meta)


def _with_gaps(frame: dd.DataFrame, options: Mapping[str, Any]) -> list[Any]:
    """All partitions must fill the same columns, so the choice is made here."""
    if options.get("na") is not None or options.get("every") is not None:
        raise ValueError("with na= or every=, name the columns to fill, with y=")
    keys = _options.names(options, "series", "x", "time", "sphere")
    numeric = [name for name, dtype in frame.dtypes.items() if dtype.kind in "fiu" and str(name) not in keys]
    readings, rows = compute(frame[numeric].count(), frame.shape[0])
    hinted = _options.names(options, "bounds", "angle", "log")
    gaps = [name for name in numeric if 0 < rows - readings[name] <= _SPARSE * readings[name]]
    return [name for name in numeric if name in gaps or (gaps and str(name) in hinted)]


def _fill(part: pd.DataFrame, options: dict[str, Any], meta: pd.DataFrame) -> pd.DataFrame:
    if part[options["y"]].count().any():
        part = _model.fill(part.sort_index(kind="stable"), **options)
    return part.reindex(columns=meta.columns).astype(
        {name: dtype for name, dtype in meta.dtypes.items() if dtype.kind in "fiub"}
    )


def _predict(part: pd.DataFrame, fitted: _model.Fitted, options: dict[str, Any]) -> pd.DataFrame:
    return fitted.predict(part, **options)
