"""Fill gaps, forecast and map with Conditional Neural Processes, on any GPU or none.

`fill` and `forecast` take a pandas or polars frame, an xarray object or a dict of arrays, and need no
training. `Regressor` stands in for scikit-learn's `GaussianProcessRegressor`, and `Classifier` predicts
classes. `train` and `load` give a `Model`. `cnp_wgpu.dask` spreads the work over a cluster.
"""

import importlib
from typing import TYPE_CHECKING

from . import _native

if TYPE_CHECKING:
    from ._call import DataWarning
    from ._classifier import Classifier
    from ._model import Fitted, Model, fill, fill_geotiff, forecast, load, train
    from ._regressor import Regressor
    from ._scores import Scores

__all__ = [
    "Classifier",
    "DataWarning",
    "Fitted",
    "Model",
    "Regressor",
    "Scores",
    "fill",
    "fill_geotiff",
    "forecast",
    "load",
    "train",
]
__version__: str = _native.VERSION

if not TYPE_CHECKING:
    # On first use, so that the `cnp` command starts without NumPy.
    def __getattr__(name: str) -> object:
        if name not in [*__all__, "dask"]:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = {
            "Classifier": "_classifier",
            "DataWarning": "_call",
            "Regressor": "_regressor",
            "dask": "dask",
        }.get(name, "_model")
        module = importlib.import_module(f".{home}", __name__)
        return module if name == "dask" else getattr(module, name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
