"""Objects that know their own coordinates, as a pandas frame and the keywords that name those."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import _options

# Keywords with which a result has other rows than its input.
NEW_ROWS = ("grid", "cell", "step", "horizon", "every")


@dataclass
class Layer:
    """A plain frame is its own layer. `options` are the call's, with what the object says of itself."""

    frame: Any
    options: dict[str, Any]
    # The columns of the frame that hold its east and north, if they are not the user's own.
    place: list[str] = field(default_factory=list)
    crs: Any = None

    def restore(self, result: Any, is_aligned: bool) -> Any:  # noqa: ANN401
        """Gives a result the kind of the object. If it `is_aligned`, it has a row for each of the frame's."""
        return result


def layer(data: object, options: Mapping[str, Any], allowed: type, like: Layer | None = None) -> Layer:
    """Targets name their coordinates `like` the observed rows. `allowed` has the keywords of the call."""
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


def coordinates(like: Layer) -> list[str]:
    """The first two x columns of some observed rows."""
    return like.place or _options.names(like.options, "sphere", "x")[:2]
