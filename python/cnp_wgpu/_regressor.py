"""A scikit-learn estimator, which works without it. Some messages have the words that its checks expect."""

import inspect
import warnings
from collections.abc import Sequence
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _options
from ._columns import Array
from ._model import general


class Regressor:
    """Stands in for scikit-learn's `GaussianProcessRegressor`, on 1 to 16 features and millions of rows.

    It is the built-in model `general`: there is no kernel to choose, and nothing needs scaling. Its standard
    deviations, quantiles and samples are of a new reading, noise included, as with a `WhiteKernel`.

    neighbours: the most points that a target sees, 8 to 80. Fewer are faster; more reach further into holes.
    period: with one feature, the lengths of its cycles, or False for none. By default they are found.
    sphere: the numbers or names of the two features that are longitude and latitude in degrees.
    bounds: the least and greatest possible y, either of which may be None. By default a y that never falls
        below zero and comes close to it is kept from doing so; (None, None) sets it free.
    log: models the logarithm of a positive, skewed y.
    device: "auto", "cpu", "gpu" or part of an adapter's name.
    progress: False shows none on long work.
    """

    n_features_in_: int
    feature_names_in_: Array

    def __init__(
        self,
        *,
        neighbours: int | None = None,
        period: float | Sequence[float] | None = None,
        sphere: tuple[int | str, int | str] | None = None,
        bounds: tuple[float | None, float | None] | None = None,
        log: bool = False,
        device: str = "auto",
        progress: bool = True,
    ) -> None:
        self.neighbours = neighbours
        self.period = period
        self.sphere = sphere
        self.bounds = bounds
        self.log = log
        self.device = device
        self.progress = progress

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keeps and studies the points. `y` has a value, or a row of them, for each row of `X`."""
        if y is None:
            raise ValueError("Regressor requires y to be passed, but the target y is None")
        inputs, outputs = _inputs(X), _numbers(y, "y")
        if outputs.ndim not in (1, 2) or len(outputs) != len(inputs) or not outputs.size:
            raise ValueError(
                f"X and y have inconsistent numbers of samples: {inputs.shape} and {outputs.shape}"
            )
        x, names = _columns(inputs), _feature_names(X)
        columns = outputs.reshape(len(outputs), -1).T
        ys = {"y" if len(columns) == 1 else f"y{number}": column for number, column in enumerate(columns)}
        options: dict[str, Any] = {
            **self.get_params(),
            "sphere": self.sphere
            and [f"x{names.index(own) if own in names else own}" for own in self.sphere],
            "bounds": self.bounds and dict.fromkeys(ys, self.bounds),
            "log": list(ys) if self.log else None,
        }
        self._fitted = general().fit(x | ys, x=list(x), y=list(ys), no_stamps=True, **options)
        self._outputs, self.n_features_in_ = list(ys), len(x)
        vars(self).pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    @overload
    def predict(
        self, X: ArrayLike, return_std: Literal[False] = False, return_cov: bool = False
    ) -> Array: ...
    @overload
    def predict(
        self, X: ArrayLike, return_std: Literal[True], return_cov: bool = False
    ) -> tuple[Array, Array]: ...
    def predict(
        self, X: ArrayLike, return_std: bool = False, return_cov: bool = False
    ) -> Array | tuple[Array, Array]:
        """Means and, with `return_std`, standard deviations: (rows,), or (rows, outputs) for several."""
        if return_cov:
            raise ValueError("the model has no covariance matrix: take numpy.cov of the curves of sample_y")
        targets = self._targets(X)
        result = self._fitted.predict(targets)
        both = self._stacked(result, ["mean", "sd"])
        return (both[..., 0].copy(), both[..., 1].copy()) if return_std else both[..., 0].copy()

    def predict_quantiles(
        self, X: ArrayLike, quantiles: float | Sequence[float] = (0.05, 0.5, 0.95)
    ) -> Array:
        """Of distributions that may be skewed: (rows, quantiles), or (rows, outputs, quantiles)."""
        targets, each = self._targets(X), _options.listed(quantiles)
        result = self._fitted.predict(targets, quantiles=each)
        found = self._stacked(result, [f"q{np.format_float_positional(float(str(own)))}" for own in each])
        return found if np.ndim(quantiles) else found[..., 0]

    def sample_y(
        self,
        X: ArrayLike,
        n_samples: int = 1,
        random_state: int | np.random.Generator | np.random.RandomState | None = 0,
    ) -> Array:
        """Whole curves, correlated along `X`: (rows, samples), or (rows, outputs, samples).

        `random_state` is a seed, a NumPy generator, or None for other curves each time.
        """
        targets = self._targets(X)
        if isinstance(random_state, int | np.integer):
            seed = random_state
        else:
            seed = int.from_bytes((random_state or np.random).bytes(8))
        result = self._fitted.sample(targets, samples=n_samples, seed=seed)
        return self._stacked(result, [str(number + 1) for number in range(n_samples)])

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², averaged over the outputs. It needs scikit-learn."""
        from sklearn.metrics import r2_score

        return float(r2_score(y, self.predict(X), sample_weight=sample_weight))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The keywords that it was made with."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: object) -> Self:
        """Changes some of those, for the next `fit`."""
        for name in params.keys() - self.get_params().keys():
            raise ValueError(
                f"Invalid parameter {name!r} for {self}; there are {', '.join(self.get_params())}"
            )
        vars(self).update(params)
        return self

    def _targets(self, X: ArrayLike) -> dict[str, Array]:
        if not self.__sklearn_is_fitted__():
            raise _not_fitted()("This Regressor is not fitted yet: call fit first")
        names, known = _feature_names(X), list(getattr(self, "feature_names_in_", []))
        if names and known and names != known:
            raise ValueError(
                f"The feature names should match those that were passed during fit: {known}, not {names}"
            )
        if known and not names:
            warnings.warn(
                "X does not have valid feature names, but Regressor was fitted with feature names",
                stacklevel=3,
            )
        inputs = _inputs(X)
        if inputs.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {inputs.shape[1]} features, "
                f"but Regressor is expecting {self.n_features_in_} features as input"
            )
        return _columns(inputs)

    def _stacked(self, result: dict[str, Array], endings: list[str]) -> Array:
        each = [np.column_stack([result[f"{y}_{ending}"] for ending in endings]) for y in self._outputs]
        return np.stack(each, axis=1) if each[1:] else each[0]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> object:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        return Tags("regressor", TargetTags(required=True, multi_output=True), regressor_tags=RegressorTags())

    def __repr__(self) -> str:
        usual = inspect.signature(type(self)).parameters
        own = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(usual[name].default)
        )
        return f"{type(self).__name__}({', '.join(own)})"


def _not_fitted() -> type[Exception]:
    try:
        from sklearn.exceptions import NotFittedError
    except ImportError:
        return ValueError
    return NotFittedError


def _feature_names(X: object) -> list[str]:
    names = list(getattr(X, "columns", []))
    return names if all(isinstance(name, str) for name in names) else []


def _numbers(values: object, name: str) -> Array:
    if hasattr(values, "toarray"):
        raise TypeError(f"sparse {name} is not supported: call its toarray()")
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if array.dtype.kind in "mM":
        raise ValueError(
            f"{name} holds times: turn them into numbers, or use a Model's predict, which takes them"
        )
    array = array.astype(float, copy=False)
    if np.ma.is_masked(values) or not np.isfinite(array).all():
        raise ValueError(f"Input {name} contains NaN, infinity or masked values: leave those rows out")
    return array


def _inputs(X: ArrayLike) -> Array:
    array = _numbers(X, "X")
    if array.ndim != 2:
        raise ValueError(
            f"Expected 2D array, got {array.ndim}D. Reshape your data: X.reshape(-1, 1) for one feature"
        )
    for size, what in zip(array.shape, ["sample(s)", "feature(s)"], strict=True):
        if size == 0:
            raise ValueError(
                f"Found array with 0 {what} (shape={array.shape}) while a minimum of 1 is required."
            )
    return array


def _columns(inputs: Array) -> dict[str, Array]:
    return {f"x{number}": column for number, column in enumerate(inputs.T)}
