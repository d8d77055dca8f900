"""This module offers the built-in model as a scikit-learn regressor."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _options
from ._columns import Array
from ._estimator import Estimator, inputs_of, numbers


class Regressor(Estimator):
    """Stands in for scikit-learn's `GaussianProcessRegressor`, on 1 to 100 features and millions of rows.

    It is the built-in model `general`: there is no kernel to choose, and nothing needs scaling. Its standard
    deviations, quantiles and samples are of a new reading, noise included, as with a `WhiteKernel`.

    `neighbours` is the most points that a target sees, from 8 to 80. Fewer are faster, and more reach further
        into holes.
    `period` gives the lengths of a single feature's cycles, or is False for none. By default they are found.
    `sphere` gives the numbers or names of the two features that are longitude and latitude in degrees.
    `bounds` gives the least and greatest possible y, either of which may be None. By default, a y that comes
        close to zero and is never negative gets a lower bound of zero; (None, None) removes that bound.
        A dict such as {"y0": (0, None)} bounds single outputs, which are called y0, y1, ..., or y if alone.
    `angle` is the length of a full turn, such as 360, if y is a direction.
    `na` is a number that marks a missing value of y, such as -9999.
    `log=True` models the logarithm of a positive, skewed y.
    `device` is "auto", "cpu", "gpu" or part of an adapter's name.
    `progress=False` hides the progress of long work.
    """

    # scikit-learn 1.5 reads this and `_more_tags`, and later versions read `__sklearn_tags__`.
    _estimator_type = "regressor"
    _routable: ClassVar = {**Estimator._routable, "predict": ["return_std", "return_cov"]}

    def __init__(
        self,
        *,
        neighbours: int | None = None,
        period: ArrayLike | None = None,
        sphere: tuple[int | str, int | str] | ArrayLike | None = None,
        bounds: tuple[float | None, float | None] | ArrayLike | Mapping[str, Any] | None = None,
        angle: float | Mapping[str, float] | None = None,
        na: float | Mapping[str, float] | None = None,
        log: bool = False,
        device: str = "auto",
        progress: bool = True,
    ) -> None:
        self.neighbours = neighbours
        self.period = period
        self.sphere = sphere
        self.bounds = bounds
        self.angle = angle
        self.na = na
        self.log = log
        self.device = device
        self.progress = progress

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fits the model and returns the estimator. `y` has a value, or a row of them, per row of `X`."""
        if y is None:
            raise ValueError("Regressor requires y to be passed, but the target y is None")
        inputs, outputs = inputs_of(X), numbers(y, "y")
        if outputs.ndim not in (1, 2) or len(outputs) != len(inputs) or not outputs.size:
            raise ValueError(
                f"X and y have inconsistent numbers of samples: {inputs.shape} and {outputs.shape}"
            )
        columns = outputs.reshape(len(outputs), -1).T
        ys = {"y" if len(columns) == 1 else f"y{number}": column for number, column in enumerate(columns)}
        by_output = {
            name: value if value is None or isinstance(value, Mapping) else dict.fromkeys(ys, value)
            for name, value in [("bounds", self.bounds), ("angle", self.angle), ("na", self.na)]
        }
        period = np.asarray(self.period).tolist()
        self._fit(X, inputs, ys, period=period, log=list(ys) if self.log else None, **by_output)
        self._outputs = list(ys)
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
        """Returns the predicted means, and with `return_std` also the standard deviations.

        Each has the shape (rows,), or (rows, outputs) for several outputs.
        """
        if return_cov:
            raise ValueError("the model has no covariance matrix: take numpy.cov of the curves of sample_y")
        targets = self._targets(X)
        result = self._fitted.predict(targets)
        both = self._stacked(result, ["mean", "sd"])
        return (both[..., 0].copy(), both[..., 1].copy()) if return_std else both[..., 0].copy()

    def set_predict_request(self, **requests: bool | str | None) -> Self:
        """Sets whether metadata routing passes `return_std` to `predict`, and returns the estimator.

        The values mean the same as in `set_score_request`.
        """
        return self._set_requests("predict", requests)

    def predict_quantiles(
        self, X: ArrayLike, quantiles: float | Sequence[float] = (0.05, 0.5, 0.95)
    ) -> Array:
        """Returns quantiles of the predicted distributions, which may be skewed.

        The shape is (rows, quantiles), or (rows, outputs, quantiles) for several outputs. If `quantiles` is a
        single number, the last axis is left out.
        """
        targets, levels = self._targets(X), _options.listed(quantiles)
        result = self._fitted.predict(targets, quantiles=levels)
        found = self._stacked(
            result, [f"q{np.format_float_positional(float(str(level)))}" for level in levels]
        )
        return found if np.ndim(quantiles) else found[..., 0]

    def sample_y(
        self,
        X: ArrayLike,
        n_samples: int = 1,
        random_state: int | np.random.Generator | np.random.RandomState | None = 0,
    ) -> Array:
        """Draws and returns whole curves, whose values are correlated along `X`.

        The shape is (rows, samples), or (rows, outputs, samples) for several outputs.
        `random_state` is a seed, a NumPy generator, or None for different curves each time.
        Sampling works with up to 16 features.
        """
        targets = self._targets(X)
        if isinstance(random_state, int | np.integer):
            seed = random_state
        else:
            seed = int.from_bytes((random_state or np.random).bytes(8))
        result = self._fitted.sample(targets, samples=n_samples, seed=seed)
        return self._stacked(result, [str(number + 1) for number in range(n_samples)])

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Returns R², averaged over the outputs. It needs scikit-learn."""
        from sklearn.metrics import r2_score

        return float(r2_score(y, self.predict(X), sample_weight=sample_weight))

    def _stacked(self, result: dict[str, Array], endings: list[str]) -> Array:
        """Returns the columns with these endings as (rows, endings), or (rows, outputs, endings)."""
        each = [np.column_stack([result[f"{y}_{ending}"] for ending in endings]) for y in self._outputs]
        return np.stack(each, axis=1) if each[1:] else each[0]

    def _more_tags(self) -> dict[str, bool]:
        return {"requires_y": True, "multioutput": True}

    def __sklearn_tags__(self) -> object:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        return Tags("regressor", TargetTags(required=True, multi_output=True), regressor_tags=RegressorTags())
