"""A sweep reuses a result only if nothing that it rests on has changed."""

import shutil

import numpy as np
import pytest
from bundles import manifest
from support import stored, write_model

import armbench
from armbench.machines.worker import Worker


def save(name, seed):
    random = np.random.default_rng(seed)
    if name == "x.npy":
        np.save(name, random.random((1, 4)))
    else:
        np.savez(name, images=random.random((6, 4), np.float32), labels=np.arange(6) % 3)


@pytest.fixture
def model():
    for name in ("x.npy", "calibration.npz", "dataset.npz"):
        save(name, 0)
    return write_model("m.py", "FullyConnectedLayer(4, DummyAccessor(), None)", shape="4")


def evaluations():
    return len([result for result in stored() if (result["kind"], result["model"]["type"]) == ("eval", "int8")])


@pytest.mark.long
@pytest.mark.parametrize(("changed", "retimed"), [("x.npy", True), ("calibration.npz", True), ("dataset.npz", False)])
def test_a_files_new_content_is_measured_again(model, changed, retimed):
    def resumed():
        files = {"input": "x.npy", "calibration": "calibration.npz", "dataset": "dataset.npz"}
        return (
            armbench.sweep(model, runtime="onnxruntime", threads=1, type="int8", once=True, **files).entries[0].resumed
        )

    assert (resumed(), resumed(), evaluations()) == (False, True, 1)
    save(changed, 1)
    assert (resumed(), evaluations()) == (not retimed, 2)


def test_so_is_another_version_of_the_runtime_and_a_failure(model, plugins, monkeypatch):
    def entry():
        return armbench.sweep(model, runtime="scripted", threads=1, once=True).entries[0]

    monkeypatch.setenv("SCRIPTED_FAULT", "a library is missing")
    assert entry().result.status == "failed"
    monkeypatch.delenv("SCRIPTED_FAULT")
    assert (entry().result.status, entry().resumed) == ("ok", True)
    monkeypatch.setenv("SCRIPTED_VERSION", "0.9")
    assert not entry().resumed


def test_a_sweep_takes_a_label_offset():
    np.save("w.npy", np.eye(4))
    np.savez("dataset.npz", images=np.eye(4, dtype=np.float32)[1:], labels=np.arange(3))
    model = write_model("m.py", "FullyConnectedLayer(4, get_weights_accessor(data_path, '/w.npy'), None)", shape="4")
    row = {"runtime": "litert", "threads": 1, "type": "f32", "once": True}
    reports = [armbench.sweep(model, data=".", dataset="dataset.npz", label_offset=n, **row) for n in (0, 1)]
    assert [report.entries[0].accuracy.metrics["top1"] for report in reports] == [0, 1]


@pytest.fixture
def started(monkeypatch):
    """Counts the processes that are started, the machine's monitor among them."""
    workers, start = [], Worker.__init__
    monkeypatch.setattr(Worker, "__init__", lambda worker, *how: workers.append(start(worker, *how)))
    return workers


def two_rows(model, **options):
    return armbench.sweep(model, runtime="scripted", runtime_option="ms=2/1", threads="1,2", processes=2, **options)


def test_a_finished_sweep_answers_again_and_starts_only_the_monitor(model, plugins, started):
    first = two_rows(model, dataset="dataset.npz", max_latency="1s")
    started.clear()
    again = two_rows(model, dataset="dataset.npz", max_latency="1s")
    assert (len(started), again.best, again.gate) == (1, first.best, "passed")
    assert all(entry.resumed for entry in again.entries)


def test_a_bundle_can_be_asked_of_it_afterwards(model, plugins):
    first = two_rows(model)
    again = two_rows(model, output="ship")
    assert (again.status, again.entries[1].result) == ("ok", first.entries[1].result)
    assert manifest()["settings"]["threads"] == 2


@pytest.mark.parametrize("change", ["results are deleted", "a package is installed", "a limit is added"])
def test_it_does_not_answer_from_memory_once(model, plugins, started, monkeypatch, tmp_path_factory, change):
    monkeypatch.setenv("PYTHONPATH", str(packages := tmp_path_factory.mktemp("packages")), prepend=":")
    two_rows(model)
    started.clear()
    if change == "results are deleted":
        shutil.rmtree("results")
    if change == "a package is installed":
        (packages / "onnxruntime_gpu-1.0.dist-info").mkdir()
    report = two_rows(model, max_latency="0.5ms" if change == "a limit is added" else None)
    assert len(started) > 1 and (report.best is None) == (change == "a limit is added")
