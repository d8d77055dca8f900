"""An xarray object, as a row for each of its cells."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray

from . import _options
from ._layers import Layer, coordinates

_EAST = ("x", "lon", "longitude", "east", "easting")
_NORTH = ("y", "lat", "latitude", "north", "northing")


class Cube(Layer):
    """Dimensions of numbers or times are x, and those of text tell series apart."""

    def __init__(
        self,
        given: xarray.Dataset | xarray.DataArray,
        options: Mapping[str, Any],
        allowed: type,
        like: Layer | None,
    ) -> None:
        if isinstance(given, xarray.DataArray):
            given = given.to_dataset(name="value" if given.name is None else given.name)
        self.given = given
        named = _options.names(options, "y", "categorical")
        variables = [given[name] for name in given.data_vars if not named or like or str(name) in named]
        dims = max((variable.dims for variable in variables), key=len, default=tuple(given.dims))
        self.sizes = {dim: given.sizes[dim] for dim in dims}
        if not dims:
            raise ValueError("the xarray object has no dimension")

        wanted = _options.names(options, "x", "sphere", "time", "series", "helpers")
        inside = [name for name in given.variables if set(given[name].dims) <= set(dims)]
        data = [name for name in inside if name in given.data_vars and given[name].dims]
        names = dict.fromkeys([*dims, *data, *(name for name in inside if str(name) in wanted)])
        columns = {name: given[name].variable.set_dims(self.sizes).to_numpy().ravel() for name in names}

        x = sorted((dim for dim in dims if columns[dim].dtype.kind in "fiumM"), key=self._rank)
        series = [dim for dim in dims if dim not in x]
        for dim in series:
            if not all(isinstance(label, str | bytes) for label in given[dim].to_numpy()):
                raise ValueError(f"{dim!r} holds neither numbers, datetime64 nor text; convert it first")
        if like and len(x) > 1 and not set(coordinates(like)) <= set(map(str, columns)):
            columns |= {name: columns[dim] for name, dim in zip(coordinates(like), x, strict=False)}
        whole = [name for name in data if given[name].ndim == len(dims) and given[name].dtype.kind in "fiu"]
        found = self._keywords(
            options, allowed, x, series, [name for name in whole if str(name) not in wanted]
        )
        super().__init__(pd.DataFrame(columns), found)

    def _rank(self, dim: object) -> int:
        """Returns a key that sorts east and north first, and time last."""
        name, is_time = str(dim).lower(), self.given[dim].dtype.kind in "mM"
        return 0 if name in _EAST else 1 if name in _NORTH else 3 if is_time else 2

    def _keywords(
        self, options: Mapping[str, Any], allowed: type, x: list[Any], series: list[Any], y: list[Any]
    ) -> dict[str, Any]:
        found = {key: value for key, value in options.items() if value is not None}
        is_fill = allowed is _options.Fill
        if found.get("horizon") is not None:
            # Each cell is forecast along the last dimension.
            x, series = x[-1:], [*x[:-1], *series]
        if named := _options.names(options, "x", "time"):
            x, series = (
                [],
                [dim for dim in self.sizes if str(dim) not in named and set(named) <= set(self.sizes)],
            )
        taken = _options.names(options, "series", "sphere")
        x, series = (
            [dim for dim in x if str(dim) not in taken],
            [dim for dim in series if str(dim) not in taken],
        )
        if is_fill:
            y = [name for name in y if self.given[name].isnull().any() and not str(name).endswith("_sd")]
        defaults = {"x": x, "series": series, "y": y}
        return {key: names for key, names in defaults.items() if names} | found

    def restore(self, result: pd.DataFrame, is_aligned: bool) -> xarray.Dataset:
        if not is_aligned:
            keys = [name for name in result if name in self.sizes or name in ("zone", "rank")]
            is_grid = bool(keys) and "rank" not in keys and not result.duplicated(keys).any()
            cube = xarray.Dataset.from_dataframe(result.set_index(keys) if is_grid else result)
            return cube.transpose(*self.sizes, ..., missing_dims="ignore").assign_attrs(self.given.attrs)
        cube = self.given.copy()
        for name in result:
            if name in self.frame and (name not in cube.data_vars or result[name].equals(self.frame[name])):
                continue
            values = xarray.Variable(
                list(self.sizes), np.reshape(result[name].to_numpy(), [*self.sizes.values()])
            )
            if name in self.frame:
                cube[name] = cube[name].copy(data=values.transpose(*cube[name].dims).data)
            else:
                cube[name] = values
        return cube
