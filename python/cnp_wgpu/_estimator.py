"""What the scikit-learn estimators share.

They work without it, and some messages have the words that its checks expect.
"""

import inspect
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ._columns import Array
from ._model import general


class Estimator:
    n_features_in_: int
    feature_names_in_: Array
    sphere: tuple[int | str, int | str] | None

    def _fit(self, X: ArrayLike, inputs: Array, ys: dict[str, Array], **options: object) -> None:
        """`inputs` are the numbers of `X`. The `options` replace the parameters of their names."""
        x, names = _columns(inputs), _feature_names(X)
        sphere = self.sphere and [f"x{names.index(own) if own in names else own}" for own in self.sphere]
        settings: dict[str, Any] = {**self.get_params(), "sphere": sphere, **options}
        self._fitted = general().fit(x | ys, x=list(x), y=list(ys), no_stamps=True, **settings)
        self.n_features_in_ = len(x)
        vars(self).pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)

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
        kind = type(self).__name__
        if not self.__sklearn_is_fitted__():
            raise _not_fitted()(f"This {kind} is not fitted yet: call fit first")
        names, known = _feature_names(X), list(getattr(self, "feature_names_in_", []))
        if names and known and names != known:
            raise ValueError(
                f"The feature names should match those that were passed during fit: {known}, not {names}"
            )
        if known and not names:
            warnings.warn(
                f"X does not have valid feature names, but {kind} was fitted with feature names",
                stacklevel=3,
            )
        inputs = inputs_of(X)
        if inputs.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {inputs.shape[1]} features, "
                f"but {kind} is expecting {self.n_features_in_} features as input"
            )
        return _columns(inputs)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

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


def numbers(values: object, name: str) -> Array:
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


def inputs_of(X: ArrayLike) -> Array:
    array = numbers(X, "X")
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
