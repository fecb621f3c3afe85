"""What a sweep tries when it is not told, or is told `--runtime all`."""

import sys
from pathlib import Path
from types import SimpleNamespace

import onnx
import onnx.parser
import pytest
from made_up_results import result
from support import cli, missing

import armbench
from armbench.measure.quality.samples import Samples
from armbench.measure.sweep.combinations import combinations
from armbench.measure.sweep.shared import Shared
from armbench.measure.sweep.survey import Survey
from armbench.measure.sweep.unnamed import in_each_type, rows_for
from armbench.runtimes import registry
from armbench.runtimes.onnxruntime import OnnxRuntime

pytest_plugins = ["nvidia_fixtures"]


@pytest.fixture
def only(monkeypatch):
    """Limits the runtimes that there are."""
    return lambda *names: monkeypatch.setattr(registry, "BUILT_IN", names)


@pytest.fixture
def jetson(monkeypatch, only):
    only("litert", "onnxruntime", "armnn")
    monkeypatch.setattr(OnnxRuntime, "targets_on", lambda self, machine: ["cpu", "cuda", "tensorrt"])


def rows_of(model="logreg", dataset=None, **options):
    with Shared(dataset and Samples.open(dataset)) as shared:
        survey = Survey(shared)
        return rows_for(in_each_type(combinations([model], options), shared), shared, survey), survey.notices


def options_of_rows(model="logreg", **options):
    rows, notices = rows_of(model, **{"runtime": "all", "threads": 1} | options)
    return [row.options for row in rows if row.listed], notices


def spelled_out(model="logreg", **options):
    """The runtimes and targets, and the warnings as one text."""
    runs, notices = options_of_rows(model, **options)
    return [(o.runtime, o.target) for o in runs], " ".join(f"{n.message} {n.remedy}" for n in notices)


def test_a_jetsons_gpu_targets_are_taken(jetson, gpu, own_cache):
    expected = [("litert", None), ("onnxruntime", None), ("onnxruntime", "cuda"), ("onnxruntime", "tensorrt")]
    runs, said = spelled_out()
    assert [run for run in runs if run[1] != "vulkan"] == expected and "onnxruntime" not in said


def test_a_target_that_fails_is_left_out_with_its_reason(jetson):
    runs, said = spelled_out()
    assert {target for _, target in runs} == {None}
    assert "left out onnxruntime on cuda: " in said and "onnxruntime-gpu" in said


def test_a_software_device_is_no_accelerator_unless_it_is_asked_for(only):
    if not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        missing("PoCL")
    only("onnxruntime", "opencl")
    runs, said = spelled_out()
    assert runs == [("onnxruntime", None)]
    assert "is software on the CPU" in said and "--runtime opencl --target cl" in said
    assert spelled_out(target="cl") == ([("opencl", "cl")], "")


def test_a_gpu_that_uses_no_threads_has_one_row_for_all_their_counts(only, monkeypatch):
    only("onnxruntime", "opencl")
    on_a_gpu = SimpleNamespace(draft=SimpleNamespace(result=result(config={"device_type": "gpu", "threads": None})))
    monkeypatch.setattr("armbench.measure.sweep.survey.try_out", lambda *arguments: on_a_gpu)
    runs, _ = options_of_rows(threads="1,2")
    assert [(o.runtime, o.threads) for o in runs] == [("onnxruntime", 1), ("opencl", None), ("onnxruntime", 2)]


def test_only_runtimes_that_can_take_the_model_and_each_once(only):
    only("litert", "onnxruntime")
    source = '<ir_version: 8, opset_import: ["": 17]> g (float[3,3] x) => (float y) { y = Det(x) }'
    onnx.save(onnx.parser.parse_model(source), "det.onnx")
    assert spelled_out("det.onnx", runtime="all,onnxruntime", target="cpu")[0] == [("onnxruntime", "cpu")]


def test_what_is_not_installed_is_named_with_the_command_that_fetches_it(only, monkeypatch):
    only("litert", "onnxruntime")
    monkeypatch.setattr(OnnxRuntime, "modules", ("absent",))
    report = armbench.sweep("logreg", runtime="all", python=sys.executable, threads=1, processes=1, runs=3)
    assert [(entry.result.config.runtime, entry.result.check.passed) for entry in report.entries] == [("litert", True)]
    (warning,) = [warning for warning in report.warnings if warning.code == "left-out"]
    assert "onnxruntime: not installed" in warning.message
    assert warning.remedy.startswith("`armbench setup --python ") and "--runtime all`" in warning.remedy


def test_a_machine_that_cannot_be_asked_is_an_impossible_row_and_stops_nothing():
    line = ("sweep", "logreg", "--runtime", "all", "--python", "no-such-python")
    assert spelled_out(python=f"no-such-python,{sys.executable}", target="cuda")[0] == [
        (None, "cuda"),
        ("onnxruntime", "cuda"),
    ]
    assert "no-such-python" in cli(*line, status=2).stderr
