"""The verbs give the commands' results."""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import cnp_wgpu
from cnp_wgpu import _native, _options

Command = Callable[..., pd.DataFrame]
ROOT = Path(__file__).parents[2]


def assert_same_numbers(ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    """The command prints seven digits or so."""
    assert list(ours.columns) == list(theirs.columns)
    numeric = theirs.select_dtypes("number").columns
    assert_frame_equal(
        ours[numeric].reset_index(drop=True), theirs[numeric], check_dtype=False, rtol=2e-7, atol=0
    )


def test_fill(log: pd.DataFrame, cnp: Command) -> None:
    assert_same_numbers(cnp_wgpu.fill(log), cnp("fill t.csv", t=log))
    sparse = log.drop(index=range(50, 55))
    ours = cnp_wgpu.fill(
        sparse, every=pd.Timedelta("1h"), max_gap="10h", bounds={"level": (None, 13)}, period=False
    )
    assert_same_numbers(
        ours, cnp("fill t.csv --every 1h --max-gap 10h --bounds level=:13 --period none", t=sparse)
    )
    assert ours["level"].isna().sum() == 20


def test_forecast(log: pd.DataFrame, cnp: Command) -> None:
    theirs = cnp("predict general t.csv --x time --y level --horizon 1d --quantiles 0.1,0.9", t=log)
    assert_same_numbers(cnp_wgpu.forecast(log, "1d", quantiles=[0.1, 0.9]), theirs)


@pytest.mark.parametrize(
    ("verb", "flags", "keywords"),
    [
        (
            "predict",
            "--grid 0:6:4 --grid 1:2:3 --neighbours 20",
            {"grid": [(0, 6, 4), (1, 2, 3)], "neighbours": 20},
        ),
        ("predict", "--leave-out", {"leave_out": True}),
        ("sample", "--grid 5 -n 2 --seed 7", {"grid": 5, "samples": 2, "seed": 7}),
        ("suggest", "--grid 6 -k 2 --maximise", {"grid": 6, "count": 2, "maximise": True}),
    ],
)
def test_a_models_verbs(
    survey: pd.DataFrame, cnp: Command, verb: str, flags: str, keywords: dict[str, Any]
) -> None:
    ours = getattr(cnp_wgpu.load("general"), verb)(survey, x=["east", "north"], y="depth", **keywords)
    assert_same_numbers(ours, cnp(f"{verb} general t.csv --x east,north --y depth {flags}", t=survey))


def test_train_writes_the_commands_weights_and_eval_its_scores(days: pd.DataFrame, cnp: Command) -> None:
    model = cnp_wgpu.train(
        days, series="day", x="hour", y="temp", steps=30, seed=4, encoder=[16, 16], device="cpu"
    )
    model.save("ours")
    cnp(
        "train t.csv --series day --x hour --y temp --steps 30 --seed 4 "
        "--encoder 16,16 --device cpu -o theirs",
        t=days,
    )
    assert_frame_equal(cnp("predict ours t.csv"), cnp("predict theirs t.csv"), check_exact=True)
    assert list(model.history.columns) == ["step", "loss", "validation"]
    printed = subprocess.check_output(
        [sys.executable, "-m", "cnp_wgpu", "eval", "theirs", "t.csv", "--draws=2", "--json"]
    )
    assert cnp_wgpu.load("theirs").eval(days, draws=2).details == json.loads(printed)


def test_a_fitted_model_predicts_as_the_model_does(survey: pd.DataFrame) -> None:
    general, at = cnp_wgpu.load("general"), survey[500:].drop(columns="depth")
    whole = general.predict(survey[:500], at, x=["east", "north"], y="depth", quantiles=0.9)
    fitted = general.fit(survey[:500], x=["east", "north"], y="depth")
    parts = [fitted.predict(part, quantiles=0.9) for part in (at[:1], at[1:1], at[1:])]
    assert_frame_equal(pd.concat(parts), whole, check_exact=True)


def test_plots_are_drawn(log: pd.DataFrame) -> None:
    cnp_wgpu.fill(log, plot="filled.png")
    assert Path("filled.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("verb", ["Fill", "Predict", "Total", "Sample", "Suggest", "Eval", "Train"])
def test_every_flag_for_tables_is_a_keyword(verb: str) -> None:
    text = subprocess.check_output([sys.executable, "-m", "cnp_wgpu", verb.lower(), "--help"], text=True)
    flags = {
        name.replace("-", "_") for name in re.findall(r"^ {2,6}(?:-\w, )?--([\w-]+)", text, re.MULTILINE)
    }
    of_files = {
        "output",
        "encoding",
        "sheet",
        "at",
        "observed",
        "init",
        "history",
        "residuals",
        "resume",
        "checkpoint_every",
        "json",
    }
    others = {
        "help",
        "quiet",
        "strict",
        "gp",
        "images",
        "size",
        "pixels",
        "choose",
        "limit",
        "verbose",
        "progress",
    }
    assert flags - of_files - others == getattr(_options, verb).__annotations__.keys() - others


def test_the_stub_names_what_the_extension_has() -> None:
    stub = (ROOT / "python/cnp_wgpu/_native.pyi").read_text()
    assert set(re.findall(r"^(?:class |def )?([A-Za-z][A-Za-z_]*)[:(]", stub, re.MULTILINE)) == set(
        _native.__all__
    )


@pytest.mark.parametrize("page", ["docs/python.md", "README.md"])
def test_the_docs_examples_run(page: str) -> None:
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    shutil.copytree(ROOT / "examples/data", "examples/data")
    assert subprocess.check_output([sys.executable, "-c", "\n".join(blocks)])
