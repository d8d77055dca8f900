import pickle
from collections.abc import Callable

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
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
