"""A GeoDataFrame, whose points are its x."""

from collections.abc import Mapping
from typing import Any

import geopandas
import pandas as pd

from . import _options
from ._frames import spare_name
from ._layers import Layer, coordinates


class Points(Layer):
    def __init__(self, given: geopandas.GeoDataFrame, options: dict[str, Any], place: list[str]) -> None:
        self.geometry = geometry = given.geometry
        if not ((geometry.geom_type == "Point") & ~geometry.is_empty).all():
            raise ValueError("every geometry must be a point; take the centroids, or name columns with x=")
        self.position = given.columns.get_loc(geometry.name)
        frame = pd.DataFrame(given).drop(columns=geometry.name)
        frame[place[0]], frame[place[1]] = geometry.x.to_numpy(), geometry.y.to_numpy()
        super().__init__(frame, options, place, given.crs)

    def restore(self, result: pd.DataFrame, is_aligned: bool) -> pd.DataFrame:
        if not set(self.place) <= set(result.columns):
            return result
        east, north = (result.pop(name) for name in self.place)
        points = self.geometry.array if is_aligned else geopandas.points_from_xy(east, north, crs=self.crs)
        result.insert(min(self.position, result.shape[1]) if is_aligned else 0, self.geometry.name, points)
        return geopandas.GeoDataFrame(result, geometry=self.geometry.name)


def points(
    given: geopandas.GeoDataFrame, options: Mapping[str, Any], allowed: type, like: Layer | None
) -> Points | None:
    """Returns the points as a layer, or None if the call names x columns without the geometry."""
    if like:
        is_plain = not like.place and set(coordinates(like)) <= set(map(str, given.columns))
        return None if is_plain else Points(given, dict(options), coordinates(like))
    x, name = _options.names(options, "x"), str(given.geometry.name)
    if name not in x and _options.names(options, "x", "sphere", "time"):
        return None
    # Without y=, the library looks for an output called y, which a coordinate must not be mistaken for.
    taken = [*map(str, given.columns), *([] if _options.names(options, "y") else ["y"])]
    place = [axis if axis not in taken else spare_name(axis, taken) for axis in "xy"]
    found: dict[str, Any] = {"x": [*place, *(other for other in x if other != name)]}
    if given.crs and given.crs.is_geographic:
        found["sphere"] = place
    if given.crs and "crs" in allowed.__annotations__ and options.get("crs") is None:
        # GeoTIFF has no room for the greater codes.
        found["crs"] = code if (code := given.crs.to_epsg()) and code < 32767 else None
    return Points(given, {**options, **found}, place)
