"""This module holds what `Regressor` and `Classifier` share.

They work without scikit-learn, so they follow its protocols and do not inherit from its classes. Some error
messages use the exact words that its estimator checks expect.
"""

import inspect
import warnings
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _options
from ._columns import Array
from ._model import general

if TYPE_CHECKING:
    from sklearn.utils.metadata_routing import MetadataRequest


class Estimator:
    n_features_in_: int
    feature_names_in_: Array
    sphere: tuple[int | str, int | str] | ArrayLike | None
    # This maps each method to the keywords that metadata routing can pass to it.
    _routable: ClassVar[dict[str, list[str]]] = {"score": ["sample_weight"]}
    # scikit-learn's `clone`, and its default scorer in 1.5, look for the requests under this name.
    _metadata_request: "MetadataRequest"

    def _fit(self, X: ArrayLike, inputs: Array, ys: dict[str, Array], **options: object) -> None:
        """Fits `general` to `inputs` and `ys`, and records the feature names of `X`.

        Each of the `options` replaces the estimator's parameter of the same name.
        """
        x, names = _columns(inputs), _feature_names(X)
        features = _options.listed(self.sphere)
        positions = [names.index(feature) if feature in names else feature for feature in features]
        sphere = None if self.sphere is None else [f"x{position}" for position in positions]
        settings: dict[str, Any] = {**self.get_params(), "sphere": sphere, **options}
        self._fitted = general().fit(x | ys, x=list(x), y=list(ys), no_stamps=True, **settings)
        self.n_features_in_ = len(x)
        vars(self).pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Returns the constructor's parameters with their current values."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: object) -> Self:
        """Changes the given parameters for the next `fit`, and returns the estimator."""
        for name in params.keys() - self.get_params().keys():
            raise ValueError(
                f"Invalid parameter {name!r} for {self}; there are {', '.join(self.get_params())}"
            )
        vars(self).update(params)
        return self

    def get_metadata_routing(self) -> "MetadataRequest":
        """Returns a copy of the estimator's metadata requests. It needs scikit-learn."""
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):
            return get_routing_for_object(self._metadata_request)
        routing = MetadataRequest(owner=type(self).__name__)
        for method, keywords in self._routable.items():
            for keyword in keywords:
                getattr(routing, method).add_request(param=keyword, alias=None)
        return routing

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Sets whether metadata routing passes `sample_weight` to `score`, and returns the estimator.

        True passes it, False leaves it out, a string passes the metadata of that name, and None refuses it.
        """
        return self._set_requests("score", requests)

    def _set_requests(self, method: str, requests: dict[str, bool | str | None]) -> Self:
        """Records the requests for one method's keywords, and returns the estimator."""
        from sklearn import get_config

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(f"set_{method}_request needs sklearn.set_config(enable_metadata_routing=True)")
        routing, known = self.get_metadata_routing(), self._routable[method]
        for keyword, alias in requests.items():
            if keyword not in known:
                raise TypeError(f"unexpected keyword argument {keyword!r}; there are {', '.join(known)}")
            getattr(routing, method).add_request(param=keyword, alias=alias)
        self._metadata_request = routing
        return self

    def _targets(self, X: ArrayLike) -> dict[str, Array]:
        """Checks `X` against the features seen by `fit`, and returns its columns."""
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
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(usual[name].default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"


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
    """Returns `values` as an array of finite floats, or raises an error that calls them `name`."""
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
    """Returns `X` as a matrix of finite floats with at least one row and one column."""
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
