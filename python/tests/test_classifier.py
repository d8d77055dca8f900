from collections.abc import Callable

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import cnp_wgpu
from cnp_wgpu import Classifier


@pytest.mark.filterwarnings("ignore::cnp_wgpu.DataWarning")
@parametrize_with_checks([Classifier()])
def test_scikit_learns_checks(estimator: Classifier, check: Callable[[Classifier], None]) -> None:
    check(estimator)


def test_probabilities_follow_the_true_ones_among_many_features() -> None:
    random = np.random.default_rng(0)
    X = random.normal(size=(1200, 30))
    chance = 1 / (1 + np.exp(-2 * (X[:, 25] - X[:, 3])))
    y = np.where(random.random(1200) < chance, "wet", "dry")
    model = Classifier().fit(X[:900], y[:900])
    assert list(model.classes_) == ["dry", "wet"]
    assert abs(model.predict_proba(X[900:])[:, 1] - chance[900:]).mean() < 0.1


def test_fill_gives_a_class_its_own_labels() -> None:
    state = pd.Series(np.where(np.arange(240) % 24 < 8, "off", "on"))
    log = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=240, freq="h"), "state": state})
    log.loc[100:110, "state"] = None
    filled = cnp_wgpu.fill(log, categorical="state")
    assert list(filled["state"]) == list(state)
    assert filled["state_p_on"].count() == 11
