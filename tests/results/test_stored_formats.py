"""Files that a release wrote open whole in every later one. Trained models are in formats/trained."""

import json

import numpy as np
import pytest
from support import ROOT, cli

import armbench
from armbench.commands.stored import read_result
from armbench.machines import hosts
from armbench.runtimes.opencl.tuning import Tuning

FIXTURES = ROOT / "tests" / "fixtures"
RESULTS = [FIXTURES / "result_v1.json", *sorted((FIXTURES / "results-1").iterdir())]


def assert_holds(now, then):
    """Everything that was stored is still there; later releases may add keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


@pytest.mark.parametrize("path", RESULTS, ids=lambda path: path.stem)
def test_a_result(path):
    stored = json.loads(path.read_text())
    assert_holds(read_result(path).to_dict(), stored)
    assert [row["model"] for row in armbench.report(path, output="report.html").rows] == [stored["model"]["name"]]


def test_a_bundle():
    result = armbench.run(FIXTURES / "bundle-1-litert", once=True)
    assert (result.config.runtime, result.check.passed) == ("litert", True)


def test_the_note_of_an_exported_param_file():
    np.save("x.npy", [[0, 0, 0, 0]])
    result = armbench.run(FIXTURES / "note_v1.param", input="x.npy", once=True)
    assert result.outputs["y"].tolist() == [[0, 0, 0, 0]]


def test_a_tuner_file(tmp_path):
    path = FIXTURES / "tuning_v1.json"
    Tuning.load(path).save(tmp_path / "again.json")
    assert_holds(json.loads((tmp_path / "again.json").read_text())["devices"], json.loads(path.read_text())["devices"])


def test_the_hosts_file(monkeypatch):
    monkeypatch.setenv("ARMBENCH_CONFIG", str(FIXTURES / "hosts_v1.json"))
    assert hosts.remembered_command("pi") == ["docker", "run", "--rm", "-i", "armbench:pi32", "python3"]


def test_a_trace_layer_in_an_onnx_file():
    np.save("x.npy", [[1, 2, 3]])
    logged = cli("run", FIXTURES / "trace_v1.onnx", "--input", "x.npy", "--once").stderr
    assert "Trace[] kept -->" in logged
    assert logged.endswith("\n1.0 ...+2\n")
