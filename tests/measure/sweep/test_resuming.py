"""A sweep reuses a result only if nothing that it rests on has changed."""

import numpy as np
import pytest
from support import stored, write_model

import armbench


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
        return armbench.sweep(model, runtime="onnxruntime", type="int8", once=True, **files).entries[0].resumed

    assert (resumed(), resumed(), evaluations()) == (False, True, 1)
    save(changed, 1)
    assert (resumed(), evaluations()) == (not retimed, 2)


def test_so_is_another_version_of_the_runtime_and_a_failure(model, plugins, monkeypatch):
    def entry():
        return armbench.sweep(model, runtime="scripted", once=True).entries[0]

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
    reports = [armbench.sweep(model, data=".", dataset="dataset.npz", label_offset=n, once=True) for n in (0, 1)]
    assert [report.entries[0].accuracy.metrics["top1"] for report in reports] == [0, 1]
