"""--total-budget bounds the whole sweep, or it is refused."""

import time
from pathlib import Path

import numpy as np
import pytest
from support import cli, codes, stored

import armbench
from armbench.quantising import quantiser
from armbench.support import progress

ONE_RUNTIME = {"runtime": "litert", "threads": 1, "runs": 3}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--total-budget", "1min", "--sustain", "40s"], "of which --sustain takes 80 s"),
        (["--total-budget", "0.001s"], "too short"),
    ],
)
def test_one_that_cannot_give_an_answer_is_refused_before_the_work(flags, words):
    assert words in cli("sweep", "logreg", "--runtime", "litert", "--threads", "1,2", *flags, status=2).stderr
    assert stored() == []


@pytest.fixture
def endless_search(monkeypatch, own_cache, lenet_data):
    def fit(*_):
        with progress.task("Fitting") as update:
            while True:
                time.sleep(0.01)
                update()

    monkeypatch.setattr(quantiser, "fitted_ranges", fit)
    np.save("digits.npy", np.random.default_rng(0).random((4, 1, 28, 28), np.float32))
    return {"data": lenet_data, "calibration": "digits.npy", **ONE_RUNTIME}


@pytest.mark.long
def test_a_search_is_broken_off_in_time_for_the_other_rows(endless_search):
    report = armbench.sweep("lenet", type="f32,int8", total_budget="12s", processes=2, output="ship", **endless_search)
    assert ([entry.out for entry in report.entries], report.status) == ([None, "out-of-time"], "ok")
    assert "out-of-time" in codes(report) and Path("ship/infer.py").exists()


def test_with_no_other_row_there_is_no_answer(endless_search):
    report = armbench.sweep("lenet", type="int8", total_budget="3s", **endless_search)
    assert (report.status, report.best) == ("failed", None) and "--total-budget ran out" in report.error


def test_a_worker_that_takes_too_long_is_not_waited_for():
    """Its timing alone would take an hour."""
    report = armbench.sweep("lenet", total_budget="3s", **ONE_RUNTIME | {"runs": 10**8})
    assert "--total-budget ran out" in report.error
