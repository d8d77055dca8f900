from collections.abc import Callable

import numpy as np
import pandas as pd
import pytest
from sklearn import clone, config_context
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.inspection import partial_dependence
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import cnp_wgpu
from cnp_wgpu import Classifier


@pytest.mark.filterwarnings("ignore::cnp_wgpu.DataWarning")
@parametrize_with_checks([Classifier()])
def test_scikit_learns_checks(estimator: Classifier, check: Callable[[Classifier], None]) -> None:
    check(estimator)


def test_ensembles_and_partial_dependence(survey: pd.DataFrame) -> None:
    X, y = survey[["east", "north"]][:80], np.where(survey["east"][:80] > 3, "wet", "dry")
    model = Classifier(neighbours=8, device="cpu")
    members = [("cnp", model)]
    for ensemble in VotingClassifier(members, voting="soft"), StackingClassifier(members, cv=2):
        assert ensemble.fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.8
    found = partial_dependence(model.fit(X, y), X, ["east"], grid_resolution=2)
    np.testing.assert_allclose(found["average"][0], [0, 1], atol=0.2)


@config_context(enable_metadata_routing=True)
def test_a_cloned_pipeline_routes_weights_to_the_score(survey: pd.DataFrame) -> None:
    X, y = survey[["east", "north"]][:60], survey["east"][:60] > 3
    model = Classifier(neighbours=8, device="cpu").set_score_request(sample_weight=True)
    pipeline = clone(make_pipeline(model)).fit(X, y)
    assert pipeline.score(X, np.ones(60, bool), sample_weight=pipeline.predict(X)) == 1


def test_sphere_may_be_an_array_of_names(survey: pd.DataFrame) -> None:
    X, y = survey[["east", "north"]][:60], survey["depth"][:60] > 0
    named, numbered = (Classifier(sphere=sphere, device="cpu").fit(X, y) for sphere in [X.columns, (0, 1)])
    np.testing.assert_array_equal(named.predict_proba(X), numbered.predict_proba(X))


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
