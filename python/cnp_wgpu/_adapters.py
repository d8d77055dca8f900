"""Chooses the adapter for a user's object. A package such as pandas is imported only if it is in use."""

import sys
from collections.abc import Mapping
from typing import Any

from ._arrays import Arrays
from ._frames import Frame
from ._layers import Layer
from ._use import Use


def wrap(frame: object, title: str, use: Use) -> Frame[Any]:
    """Returns the frame's adapter. Messages call the frame `title`."""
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


def layer(data: object, options: Mapping[str, Any], allowed: type, like: Layer | None = None) -> Layer:
    """Returns an object as a plain frame, with the keywords that name its coordinates.

    Targets name theirs `like` the observed rows. `allowed` has the keywords that the call takes.
    """
    geopandas, xarray = sys.modules.get("geopandas"), sys.modules.get("xarray")
    found = Layer(data, dict(options))
    if xarray and isinstance(data, xarray.Dataset | xarray.DataArray):
        from ._xarray import Cube

        found = Cube(data, options, allowed, like)
    elif geopandas and isinstance(data, geopandas.GeoDataFrame):
        from ._geopandas import points

        found = points(data, options, allowed, like) or found
    if like and like.crs and found.crs and like.crs != found.crs:
        raise ValueError(
            f"the targets are in {found.crs.name}, but the readings in {like.crs.name}; convert one"
        )
    return found
