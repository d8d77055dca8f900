import pickle
import subprocess
import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
import pytest
from sklearn import clone, config_context
from sklearn.ensemble import StackingRegressor, VotingRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.inspection import partial_dependence
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from cnp_wgpu import DataWarning, Regressor


@pytest.mark.filterwarnings("ignore::cnp_wgpu.DataWarning")
@parametrize_with_checks([Regressor()])
def test_scikit_learns_checks(estimator: Regressor, check: Callable[[Regressor], None]) -> None:
    check(estimator)


def test_pipelines_and_searches(survey: pd.DataFrame) -> None:
    X, y = survey[["east", "north"]], survey["depth"]
    assert cross_val_score(make_pipeline(StandardScaler(), Regressor()), X, y, cv=3, n_jobs=2).min() > 0.97
    assert GridSearchCV(Regressor(), {"neighbours": [8, 32]}, cv=2).fit(X, y).best_params_ == {
        "neighbours": 32
    }


def test_ensembles_and_partial_dependence(survey: pd.DataFrame) -> None:
    X, y = survey[["east", "north"]][:80], 2 * survey["east"][:80] + survey["depth"][:80]
    model = Regressor(neighbours=8, device="cpu")
    for ensemble in VotingRegressor([("cnp", model)]), StackingRegressor([("cnp", model)], cv=2):
        assert ensemble.fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9
    found = partial_dependence(model.fit(X, y), X, ["east"], grid_resolution=3)
    np.testing.assert_allclose(found["average"][0], 2 * found["grid_values"][0], atol=0.7)


@config_context(enable_metadata_routing=True)
def test_requests_are_routed_and_survive_cloning_and_pickling(survey: pd.DataFrame) -> None:
    X, y, weights = survey.to_numpy()[:60, :2], survey["depth"][:60], np.arange(60.0) ** 2
    model = Regressor(neighbours=8, device="cpu")
    pipeline = make_pipeline(model).fit(X[:40], y[:40])
    mean, sd = model.predict(X, return_std=True)
    assert pipeline.score(X, y) == r2_score(y, mean)
    with pytest.raises(UnsetMetadataPassedError):
        pipeline.score(X, y, sample_weight=weights)

    model.set_score_request(sample_weight=True).set_predict_request(return_std=True)
    copied = pickle.loads(pickle.dumps(clone(pipeline).fit(X[:40], y[:40])))
    np.testing.assert_array_equal(copied.predict(X, return_std=True), [mean, sd])
    weighted = r2_score(y, mean, sample_weight=weights)
    assert copied.score(X, y, sample_weight=weights) == weighted

    split = [(np.arange(40), np.arange(60))]
    assert cross_validate(model, X, y, cv=split, params={"sample_weight": weights})["test_score"] == weighted
    search = GridSearchCV(model.set_score_request(sample_weight="area"), {"neighbours": [8]}, cv=split)
    assert search.fit(X, y, area=weights).best_score_ == weighted


def test_a_request_that_would_do_nothing_is_refused() -> None:
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        Regressor().set_score_request(sample_weight=True)
    with config_context(enable_metadata_routing=True), pytest.raises(TypeError, match="return_std"):
        Regressor().set_predict_request(return_sd=True)


@pytest.mark.parametrize(
    ("name", "plain", "features"),
    [("bounds", (-0.99, 0.99), 2), ("period", (2, 3), 1), ("period", 2, 1), ("sphere", (1, 0), 2)],
)
def test_an_array_parameter_acts_as_its_plain_value(
    survey: pd.DataFrame, name: str, plain: object, features: int
) -> None:
    X, y = survey.to_numpy()[:60, :features], survey["depth"][:60].clip(-0.99, 0.99)

    def predicted(value: object) -> np.ndarray:
        model = clone(Regressor(neighbours=8, device="cpu").set_params(**{name: value}))
        assert (name in repr(model)) == (value is not None)
        return model.fit(X, y).predict(X + 0.5)

    found = predicted(np.array(plain))
    np.testing.assert_array_equal(found, predicted(plain))
    assert not np.array_equal(found, predicted(None))


def test_the_estimators_predict_and_pickle_without_scikit_learn() -> None:
    program = """
import pickle, sys
sys.modules["sklearn"] = None
from cnp_wgpu import Classifier, Regressor
for kind in Classifier, Regressor:
    fitted = kind(device="cpu").fit([[0], [1], [2], [3]], [1, 1, 2, 2])
    assert pickle.loads(pickle.dumps(fitted)).predict([[3]]) == fitted.predict([[3]])
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_it_is_the_command(survey: pd.DataFrame, cnp: Callable[..., pd.DataFrame]) -> None:
    known, at = survey[:300], survey[300:]
    theirs = cnp(
        "predict general a.csv --at b.csv --x east,north --y depth --quantiles 0.05,0.95", a=known, b=at
    )
    fitted = pickle.loads(pickle.dumps(Regressor().fit(known.to_numpy()[:, :2], known["depth"])))
    X = at.to_numpy()[:, :2]
    band = fitted.predict_quantiles(X, [0.05, 0.95])
    np.testing.assert_allclose(
        np.column_stack([*fitted.predict(X, return_std=True), band]), theirs.iloc[:, 3:], rtol=2e-7
    )
    assert 0.84 < at["depth"].between(*band.T).mean() < 0.97


def test_samples_are_seeded_curves_with_the_predicted_spread() -> None:
    x = np.r_[0:50, 90:140].astype(float)
    y = np.cumsum(np.random.default_rng(5).normal(size=140))[x.astype(int)]
    fitted, at = Regressor().fit(x[:, None], y), np.arange(50.0, 90.0)[:, None]
    curves = fitted.sample_y(at, 200, random_state=1)
    np.testing.assert_array_equal(curves, fitted.sample_y(at, 200, random_state=1))
    assert not np.array_equal(curves, fitted.sample_y(at, 200, random_state=2))
    assert np.corrcoef(curves[20], curves[21])[0, 1] > 0.7
    low, high = fitted.predict_quantiles(at, [0.1, 0.9]).T
    assert np.mean((low < curves.T) & (high > curves.T)) == pytest.approx(0.8, abs=0.05)


def test_several_outputs_add_an_axis(survey: pd.DataFrame) -> None:
    X = survey.to_numpy()[:, :2]
    fitted = Regressor().fit(X, np.outer(survey["depth"], [1, -10]))
    assert fitted.predict_quantiles(X[:5]).shape == (5, 2, 3)
    assert fitted.sample_y(X[:5], 4).shape == (5, 2, 4)
    np.testing.assert_allclose(fitted.predict(X[:5]), np.outer(survey["depth"][:5], [1, -10]), atol=2)


def test_changing_the_arrays_after_the_fit_changes_nothing(survey: pd.DataFrame) -> None:
    X, y = survey.to_numpy()[:, :2].copy(), survey["depth"].to_numpy().copy()
    fitted = Regressor().fit(X, y)
    before = fitted.sample_y([[1, 1]])
    X[:], y[:] = 0, 0
    assert fitted.sample_y([[1, 1]]) == before


def test_a_guessed_bound_beyond_the_data_is_warned_of() -> None:
    x = np.linspace(0, 10, 100)[:, None]
    with pytest.warns(DataWarning, match="only guessed"):
        Regressor().fit(x, 10.2 - x[:, 0]).predict([[12]])
    free = Regressor(bounds=(None, None)).fit(x, 10.2 - x[:, 0])
    assert free.predict([[12]]) == pytest.approx(-1.8, abs=0.1)


@pytest.mark.filterwarnings("error")
def test_a_given_bound_is_not_called_a_guess() -> None:
    x = np.linspace(0, 10, 100)[:, None]
    assert Regressor(bounds=(0, None)).fit(x, 10.2 - x[:, 0]).predict([[11]]) == 0
