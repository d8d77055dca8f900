"""This module offers the built-in model as a scikit-learn classifier."""

import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ._columns import Array
from ._estimator import Estimator, inputs_of


class Classifier(Estimator):
    """Gives calibrated probabilities of 2 to 64 classes, from 1 to 100 features.

    It is the built-in model `general`: there is nothing to tune, and nothing needs scaling.

    `neighbours` is the most points that a target sees, from 8 to 80.
    `sphere` gives the numbers or names of the two features that are longitude and latitude in degrees.
    `device` is "auto", "cpu", "gpu" or part of an adapter's name.
    `progress=False` hides the progress of long work.
    """

    classes_: Array
    # scikit-learn 1.5 reads this and `_more_tags`, and later versions read `__sklearn_tags__`.
    _estimator_type = "classifier"

    def __init__(
        self,
        *,
        neighbours: int | None = None,
        sphere: tuple[int | str, int | str] | ArrayLike | None = None,
        device: str = "auto",
        progress: bool = True,
    ) -> None:
        self.neighbours = neighbours
        self.sphere = sphere
        self.device = device
        self.progress = progress

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fits the model and returns the estimator. `y` has a label for each row of `X`."""
        inputs, labels = inputs_of(X), _labels(y)
        if len(labels) != len(inputs):
            raise ValueError(
                f"X and y have inconsistent numbers of samples: {inputs.shape} and {labels.shape}"
            )
        classes, numbers = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("y has only one class, and Classifier needs two")
        self._fit(X, inputs, {"y": numbers}, categorical="y")
        self.classes_ = classes
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Returns the probabilities as (rows, classes), with the columns in the order of `classes_`."""
        targets = self._targets(X)
        result = self._fitted.predict(targets)
        return np.column_stack([result[f"y_p_{number}"] for number in range(len(self.classes_))])

    def predict(self, X: ArrayLike) -> Array:
        """Returns the likeliest label of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Returns the share of labels that are predicted correctly, weighted by `sample_weight`."""
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
        return float(np.average(self.predict(X) == _labels(y), weights=weights))

    def _more_tags(self) -> dict[str, bool]:
        return {"requires_y": True}

    def __sklearn_tags__(self) -> object:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())


def _labels(y: ArrayLike) -> Array:
    """Returns `y` as a vector of labels, and refuses missing or continuous values."""
    if y is None:
        raise ValueError("Classifier requires y to be passed, but the target y is None")
    labels = np.asarray(y)
    if labels.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected: call its ravel()"
        warnings.warn(message, _conversion_warning(), stacklevel=3)
        labels = labels.ravel()
    if labels.ndim != 1:
        raise ValueError(f"y should be a 1d array, not of shape {labels.shape}")
    if labels.dtype.kind == "O":
        has_gaps = any(label is None or str(label) in ("nan", "<NA>", "NaT") for label in labels)
    else:
        has_gaps = labels.dtype.kind in "fc" and not np.isfinite(labels).all()
    if has_gaps:
        raise ValueError("Input y contains NaN, infinity or missing values: leave those rows out")
    if labels.dtype.kind == "c" or (labels.dtype.kind == "f" and (labels % 1 != 0).any()):
        raise ValueError("Unknown label type: continuous. For a y of numbers, use Regressor")
    return labels


def _conversion_warning() -> type[Warning]:
    try:
        from sklearn.exceptions import DataConversionWarning
    except ImportError:
        return UserWarning
    return DataConversionWarning
