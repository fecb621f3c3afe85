"""Sweeps on a runtime with a scripted clock: --threads N takes the Nth of the given times."""

import errno
import os
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import codes, stored, write_model

import armbench
from armbench.machines.machine import Machine
from armbench.measure.sweep import bench, race
from armbench.measure.sweep.deciding import Sweep

DEFAULT_FOR = Sweep._default_for  # short_sets takes it away

pytestmark = pytest.mark.usefixtures("plugins", "short_sets")


@pytest.fixture
def short_sets(monkeypatch):
    monkeypatch.setattr(race, "SET_S", 0)
    monkeypatch.setattr(Sweep, "_default_for", lambda sweep, leader: None)


@pytest.fixture
def when_alone(monkeypatch):
    """Sets variables for the runtime in runs that are not part of the race."""

    def set_variables(**variables):
        def sample(recording):
            with monkeypatch.context() as patch:
                for name, value in variables.items():
                    patch.setenv(name, value)
                return real(recording)

        real = bench.sample
        monkeypatch.setattr(bench, "sample", sample)

    return set_variables


def sweep(milliseconds, model="logreg", **options):
    threads = list(range(1, milliseconds.count("/") + 2))
    settings = {"runtime": "scripted", "runtime_option": {"ms": milliseconds}, "threads": threads}
    return armbench.sweep(model, **settings | options)


def processes(report):
    return [len(entry.result.processes) for entry in report.entries]


def test_the_hopeless_drop_out_and_every_row_is_stored_and_resumed():
    report = sweep("9/1/1.4/1.2")
    (runner_up,) = report.best.confirmation.comparisons
    assert "--threads 2" in report.best.command and "--threads 4" in runner_up.candidate
    assert (runner_up.ratio, runner_up.verdict) == (pytest.approx(1.2, rel=1e-3), "slower")
    assert [entry.ratio for entry in report.entries] == pytest.approx([9, 1, 1.4, 1.2], rel=0.02)
    assert processes(report) == [1, 5, 2, 5]
    assert not any(entry.tied for entry in report.entries)
    assert sorted(len(result["processes"]) for result in stored()) == [1, 2, 5, 5]

    again = sweep("9/1/1.4/1.2")
    assert all(entry.resumed for entry in again.entries) and len(stored()) == 4
    assert [entry.ratio for entry in again.entries] == pytest.approx([entry.ratio for entry in report.entries])


def test_equal_rows_are_tied():
    report = sweep("1/1/3")
    assert sorted(entry.tied for entry in report.entries) == [False, False, True]
    assert report.best.confirmation.comparisons[0].verdict == "same"


def test_the_fastest_is_the_fastest_for_each_sample():
    report = sweep("3", batch="1,4", processes=1)
    assert "--batch 4" in report.best.command
    assert report.best.confirmation.comparisons[0].ratio == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("free", [170e6, 100e6], ids=["in pairs", "one at a time"])
def test_rows_that_do_not_fit_together_race_in_heats_with_an_anchor(monkeypatch, free):
    monkeypatch.setattr(Machine, "available_bytes", lambda machine: free)
    report = sweep("4/1/2", processes=1)
    sets = [{process.set for process in entry.result.processes} for entry in report.entries]
    assert [len(own) for own in sets] == [1, 2, 1] and sets[0] | sets[2] == sets[1]
    assert "--threads 2" in report.best.command


def test_a_limit_leaves_out_what_misses_it_and_can_leave_nothing():
    report = sweep("3/1/2", max_latency="1.5ms", processes=1)
    assert [entry.reason is None for entry in report.entries] == [False, True, False]
    assert report.best.confirmation is None
    report = sweep("3/1", max_latency="0.5ms")
    assert (report.status, report.best, report.error) == ("failed", None, "nothing meets the limits")
    assert processes(report) == [1, 1]


def test_a_leader_that_misses_the_limit_alone_gives_way(when_alone):
    when_alone(SCRIPTED_MS="3/1.2")
    report = sweep("1/1.2", max_latency="2ms", processes=1)
    assert "--threads 2" in report.best.command
    assert report.entries[0].reason == "alone, median latency is not within 2.00 ms"
    assert report.entries[0].alone.test_s.median == pytest.approx(0.003)
    assert sweep("1/1.1", max_latency="1.15ms", processes=1).status == "failed"


def test_a_crash_when_alone_fails_the_sweep(when_alone):
    when_alone(SCRIPTED_FAULT="it overheated")
    report = sweep("1", max_latency="2ms", processes=1)
    assert (report.status, report.best) == ("failed", None)
    assert "it overheated" in report.entries[0].reason


def test_with_sustain_the_finalists_are_chosen_among_when_hot(when_alone):
    when_alone(SCRIPTED_MS="5/3/4/1")
    report = sweep("1/1.1/1.2/1.3", sustain="0.1s", processes=1)
    assert [entry.hot_s for entry in report.entries] == [*map(pytest.approx, (0.005, 0.003, 0.004)), None]
    assert "--threads 2" in report.best.command
    assert "--threads 3" in report.best.confirmation.comparisons[0].candidate


def test_a_total_budget_leaves_rows_untimed_and_says_so():
    report = sweep("2/1/3", total_budget="0.001s")
    assert "--threads 1" in report.best.command and len(report.entries[0].result.processes) == 1
    assert [entry.result is None for entry in report.entries] == [False, True, True]
    assert "out-of-time" in codes(report)


def test_a_full_results_disk_keeps_the_table_and_fails(monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    report = sweep("2/1", processes=1)
    assert (report.status, report.error) == (
        "failed",
        "results could not be stored in results: No space left on device",
    )
    assert "--threads 2" in report.best.command


def test_a_python_that_cannot_be_started_fails_the_sweep_and_not_the_other_rows():
    report = sweep("1", python=[sys.executable, "./absent"], processes=1)
    assert (report.status, report.best.command) == ("failed", report.entries[0].command)
    assert "./absent" in report.error


def test_an_unchecked_row_wins_only_when_no_row_is_checked():
    graph = "g (float[1, 4] x) => (float[1, 4] y) { y = RandomNormalLike(x) }"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}'), "random.onnx")
    assert "unchecked-best" in codes(sweep("1", "random.onnx", processes=1))
    report = armbench.sweep("random.onnx", "lenet", runtime="onnxruntime", processes=1)
    assert "lenet" in report.best.command and "not checked" in report.entries[0].reason


@pytest.fixture
def models():
    """`good` is always right. `bad` never is, and is faster for each sample, since its batch is 4."""
    np.savez("digits.npz", images=np.eye(4, dtype=np.float32), labels=np.arange(4))
    for name, weights in (("good", np.eye(4)), ("bad", np.eye(4)[::-1])):
        np.save(f"{name}.npy", weights)
        write_model(f"{name}.py", f"FullyConnectedLayer(4, get_weights_accessor('.', '/{name}.npy'), None)", shape="4")
    Path("bad.py").write_text(Path("bad.py").read_text().replace("4, batch_size", "4, 4"))


def evaluations():
    return sorted(result["model"]["name"] for result in stored() if result["kind"] == "eval")


def test_quality_is_scored_once_for_each_artifact_and_rules_a_leader_out(models):
    options = {"runtime": "scripted", "runtime_option": {"ms": "2/1"}, "threads": "1,2", "processes": 1}
    report = armbench.sweep("bad.py", "good.py", dataset="digits.npz", min_top1="90%", **options)
    assert report.best.command.startswith("armbench run good.py --runtime scripted --threads 2")
    assert evaluations() == ["bad", "good"]
    assert [entry.accuracy.top1 for entry in report.entries] == [0, 0, 1, 1]
    assert [entry.reason for entry in report.entries] == ["top-1 is below 90.00%"] * 2 + [None] * 2
    assert [entry.front for entry in report.entries] == [False, True, False, True]


def test_rows_slower_than_a_checked_f32_row_are_not_scored(models):
    report = armbench.sweep("good.py", dataset="digits.npz", runtime="scripted,litert", processes=1)
    assert [entry.accuracy is not None for entry in report.entries] == [False, True]


def test_a_faster_plain_default_does_not_take_the_place_of_the_listed_f32_score(models, monkeypatch):
    monkeypatch.setattr(Sweep, "_default_for", DEFAULT_FOR)
    times = {"f16-ms": "3", "f32-ms": "5"}
    report = sweep("1", "good.py", type="f16,f32", runtime_option=times, dataset="digits.npz", processes=1)
    assert "--type f16" in report.best.command and report.best.default.comparisons[0].ratio < 1
    assert [entry.accuracy.top1 for entry in report.entries] == [1, 1]


def test_a_row_keeps_the_doubts_of_its_scores():
    np.savez("digits.npz", images=np.random.default_rng(0).random((4, 1, 28, 28), np.float32), labels=np.arange(4))
    files = {"dataset": "digits.npz", "calibration": "digits.npz"}
    (entry,) = armbench.sweep("lenet", type="int8", processes=1, **files).entries
    assert "calibrated-on-scored" in [warning.code for warning in entry.scoring_warnings]
