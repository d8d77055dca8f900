"""Errors, warnings, threads, signals, forks and pickles."""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import cnp_wgpu

DAYS = "{'s': np.arange(400) // 10, 'x': np.arange(400) % 10, 'y': np.sin(np.arange(400))}"


def test_errors_are_pythons_with_the_librarys_message(log: pd.DataFrame) -> None:
    with pytest.raises(ValueError, match=r"no column .levle."):
        cnp_wgpu.fill(log, y="levle")
    with pytest.raises(ValueError, match="max_gap="):
        cnp_wgpu.fill(log, max_gap="soon")
    with pytest.raises(ValueError, match="row 3"):
        cnp_wgpu.fill(log.assign(level=log["level"].mask(log.index == 3, np.inf)))
    with pytest.raises(TypeError, match="the nearest is 'max_gap'"):
        cnp_wgpu.fill(log, maxgap=3)
    with pytest.raises(FileNotFoundError):
        cnp_wgpu.load("absent.safetensors")
    with pytest.raises(FileNotFoundError):
        cnp_wgpu.load("general").save("absent/model")


def test_warnings_point_at_the_caller_and_can_be_errors(log: pd.DataFrame) -> None:
    log.loc[30, "level"] = -9999
    with pytest.warns(cnp_wgpu.DataWarning, match="-9999") as caught:
        cnp_wgpu.fill(log)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        with pytest.raises(cnp_wgpu.DataWarning):
            cnp_wgpu.fill(log)
        assert cnp_wgpu.fill(log, na=-9999)["level"].min() > 7


def test_notes_are_logged_and_printed_on_request(
    log: pd.DataFrame, caplog: pytest.LogCaptureFixture, capfd: pytest.CaptureFixture[str]
) -> None:
    with caplog.at_level(logging.INFO, "cnp_wgpu"):
        cnp_wgpu.fill(log)
    assert "straight lines" in caplog.text
    assert capfd.readouterr() == ("", "")
    cnp_wgpu.fill(log, verbose=True)
    assert "straight lines" in capfd.readouterr().err


def test_other_threads_run_during_a_call(days: pd.DataFrame) -> None:
    """With the switch interval so long, the other thread runs only if the GIL is given up."""
    started, ran = threading.Event(), []

    def progress(_: str, done: int, total: int) -> None:
        assert 0 <= done <= total
        started.set()
        if ran:
            raise InterruptedError

    threading.Thread(target=lambda: ran.append(started.wait()), daemon=True).start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        with pytest.raises(InterruptedError):
            cnp_wgpu.train(days, series="day", x="hour", y="temp", steps=20_000, progress=progress)
    finally:
        sys.setswitchinterval(interval)


def test_threads_share_a_fitted_model(survey: pd.DataFrame) -> None:
    fitted = cnp_wgpu.load("general").fit(survey, x=["east", "north"], y="depth")
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(fitted.predict, [survey[start : start + 50] for start in range(0, 600, 50)])
    assert_frame_equal(pd.concat(parts), fitted.predict(survey), check_exact=True)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_long_work_shows_progress_and_obeys_ctrl_c() -> None:
    program = f"""
import signal, numpy as np, cnp_wgpu
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    cnp_wgpu.train({DAYS}, series='s', x='x', y='y', steps=10_000_000)
except KeyboardInterrupt:
    print(len(cnp_wgpu.fill({{'x': range(9), 'y': [0, 2, 1, 3, None, 4, 3, 5, 4]}})))
"""
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            assert any("of 10,000,000" in line for line in child.stderr)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=120)[0] == "3\n"
        finally:
            child.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize("device", ["cpu", "auto", "gpu"])
def test_a_forked_process_does_not_hang(device: str) -> None:
    program = f"""
import multiprocessing, numpy as np, cnp_wgpu
X = np.random.default_rng(0).uniform(size=(3000, 2))
fitted = cnp_wgpu.Regressor(device={device!r}).fit(X, X.sum(axis=1))
def work(rows):
    return cnp_wgpu.Regressor().fit(X, X.sum(axis=1)).predict(X[:rows])
def inherited(rows):
    try:
        return fitted.predict(X[:rows]).shape
    except RuntimeError as error:
        return error
expected = fitted.predict(X[:50])
with multiprocessing.get_context('fork').Pool(2) as pool:
    for found in pool.map(work, [50, 3000]):
        np.testing.assert_allclose(found[:50], expected, atol=1e-3)
    print(pool.apply(inherited, [7]))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], timeout=300, text=True)
    assert ("spawn" if device == "gpu" else "(7,)") in printed


def test_a_model_pickles_whole(days: pd.DataFrame) -> None:
    model = cnp_wgpu.train(days, series="day", x="hour", y="temp", steps=5)
    copy = pickle.loads(pickle.dumps(model))
    assert_frame_equal(copy.predict(days), model.predict(days), check_exact=True)
    assert repr(copy) == repr(model)
    assert_frame_equal(copy.history, model.history)


def test_only_numpy_is_imported() -> None:
    program = "import sys, cnp_wgpu; cnp_wgpu.Regressor().fit([[0], [1]], [1, 2]); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert modules & {"numpy", "pandas", "polars", "sklearn", "dask", "scipy"} == {"numpy"}


def test_importing_sets_no_environment_variable() -> None:
    """A child process also shows what `os.environ` misses: variables that are set from Rust."""
    child = "subprocess.check_output([sys.executable, '-c', 'import os; print(sorted(os.environ.items()))'])"
    program = f"import subprocess, sys; before = {child}; import cnp_wgpu; assert before == {child}"
    bare = {
        name: value
        for name, value in os.environ.items()
        if name not in ("XDG_RUNTIME_DIR", "NODEVICE_SELECT")
    }
    subprocess.run([sys.executable, "-c", program], env=bare, check=True)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"horizon": 2, "grid": 5}, "grid= cannot be used with horizon="),
        ({"horizon": -1}, "horizon= .* positive"),
        ({"grid": (0, 1)}, "grid= .* number of places"),
        ({"neighbours": 2.5}, "neighbours="),
        ({"bounds": (0, 1)}, "bounds= .* dict"),
        ({"decimal": "dot"}, 'decimal= .*"comma"'),
        ({"leave_out": True, "step": 1}, "leave_out= predicts the observed rows"),
        ({"log": "--x `y`"}, r'log= names "--x .u.60.y'),
    ],
)
def test_a_wrong_keyword_is_named_as_a_keyword(keywords: dict[str, object], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        cnp_wgpu.load("general").predict({"x": [0, 1, 2], "y": [1, 3, 2]}, **keywords)


def test_advice_can_be_pasted_into_the_call() -> None:
    frame = {"x": np.arange(200), "wind": (np.arange(200) * 20.0) % 360}
    frame["wind"][50] = np.nan
    with pytest.warns(cnp_wgpu.DataWarning, match='give angle={"wind": 360}'):
        cnp_wgpu.fill(frame)


def test_scores_are_a_table_in_a_notebook_and_names_stay_text(survey: pd.DataFrame) -> None:
    name = "<b>$a$ & b"
    scores = cnp_wgpu.load("general").eval(
        survey.rename(columns={"depth": name}), x=["east", "north"], y=name
    )
    page = ElementTree.fromstring(scores._repr_html_())
    rows = [[cell.text for cell in row] for row in page.iter("tr")]
    assert rows[0] == list(scores.table.columns) and len(rows) == 1 + len(scores.table)
    assert name in rows[1] and page.find(".//b") is None and page.find(".//pre").text == scores.report


def test_a_forecast_takes_the_columns_that_the_command_takes(
    log: pd.DataFrame, cnp: Callable[..., pd.DataFrame]
) -> None:
    log = log.assign(site_id=np.arange(500) % 7, flow=np.cos(np.arange(500)), time=log["time"].astype(str))
    expected = ["time", "level_mean", "level_sd", "flow_mean", "flow_sd"]
    assert (
        list(cnp_wgpu.forecast(log, 3)) == list(cnp("predict general a.csv --horizon 3", a=log)) == expected
    )


def test_a_horizon_of_minutes_on_a_monthly_log_is_warned_of() -> None:
    months = pd.DataFrame({"sales": np.sin(np.arange(48))}, pd.date_range("2020", periods=48, freq="MS"))
    with pytest.warns(cnp_wgpu.DataWarning, match="mo is months"):
        assert len(cnp_wgpu.forecast(months, "6m")) == 1
    assert len(cnp_wgpu.forecast(months, "6mo")) == 6


def test_the_regressor_takes_the_keywords_that_its_warnings_advise() -> None:
    x = np.linspace(0, 1, 200)[:, None]
    heading = (350 + 20 * x[:, 0] + np.random.default_rng(0).normal(0, 1, 200)) % 360
    heading[140:160] = -9999
    found = cnp_wgpu.Regressor(angle=360, na=-9999).fit(x, heading).predict([[0.25], [0.75]])
    assert np.abs(found - [355, 5]).max() < 2
    assert cnp_wgpu.Regressor(bounds={"y": (0, 1)}).fit(x, x[:, 0]).predict([[3.0]]) <= 1
