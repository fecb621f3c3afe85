import hashlib
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, cli, cli_json, missing

import armbench

# The test's own Python, with armbench's installation out of its reach.
WITHOUT_ARMBENCH = """
import runpy, sys
sys.meta_path[:] = [finder for finder in sys.meta_path if "_finder" not in getattr(finder, "__module__", "")]
sys.path[:] = [path for path in sys.path if path and "__editable__" not in path]
import importlib.util
assert not importlib.util.find_spec("armbench")
runpy.run_path(sys.argv[1], run_name="__main__")
"""


def infer(folder):
    return subprocess.run(
        [sys.executable, "-c", WITHOUT_ARMBENCH, f"{folder}/infer.py"], capture_output=True, text=True
    )


def manifest(folder="ship"):
    return json.loads(Path(folder, "manifest.json").read_text())


def bundle(model="lenet", **options):
    report = armbench.sweep(model, output="ship", once=True, **options)
    assert report.status == "ok", report.error
    return report


@pytest.fixture(autouse=True)
def no_default_row(monkeypatch):
    monkeypatch.setattr("armbench.measure.sweep.deciding.Sweep._default_for", lambda sweep, leader: None)


def flip_signs(path):
    """Of the floats in the middle of a file, where its weights are."""
    content = np.frombuffer(path.read_bytes(), np.uint8).copy()
    content[len(content) // 3 : 2 * len(content) // 3] ^= 0x80
    path.write_bytes(content.tobytes())


@pytest.mark.long
@pytest.mark.parametrize(
    ("runtime", "type"),
    [
        *((runtime, "f32") for runtime in ("litert", "onnxruntime", "openvino", "ncnn", "mnn", "opencl")),
        *(pytest.param(name, "int8", marks=pytest.mark.slow) for name in ("litert", "onnxruntime", "openvino", "mnn")),
        *(pytest.param(name, "f16", marks=pytest.mark.slow) for name in ("litert", "onnxruntime", "openvino", "ncnn")),
    ],
)
def test_a_bundle_runs_without_armbench_and_fails_when_its_model_is_damaged(runtime, type):
    if runtime == "opencl" and not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        missing("PoCL")
    report = bundle(runtime=runtime, type=type, threads=1)
    about = manifest()
    assert Path("ship", about["file"]).read_bytes() == Path(report.best.artifact).read_bytes()
    done = infer("ship")
    assert (done.returncode, done.stdout.split()[-1:]) == (0, ["passed"]), done.stderr

    again = armbench.run("ship", once=True)
    assert (again.config.runtime, again.config.threads, again.model.type) == (runtime, 1, type)
    assert (again.model.name, again.check.passed) == ("lenet", True)

    weights = max((Path("ship", name) for name in about["files"] if "model" in name), key=lambda p: p.stat().st_size)
    flip_signs(weights)
    assert f"{weights.name} is damaged" in infer("ship").stderr
    with pytest.raises(armbench.UsageError, match="is not the file that was bundled"):
        armbench.run("ship")
    about["files"][weights.name] = hashlib.sha256(weights.read_bytes()).hexdigest()
    Path("ship/manifest.json").write_text(json.dumps(about))
    assert "is not what the model gave" in infer("ship").stderr


def test_the_manifest_gives_the_layout_and_the_preprocessing_and_says_what_changed():
    report = bundle(runtime="litert", scale=0.5)
    (tensor,) = manifest()["inputs"].values()
    assert (tensor["shape"], tensor["layout"], tensor["preprocessing"]["scale"]) == ([1, 28, 28, 1], "NHWC", 0.5)
    assert "is NHWC, where your model has NCHW" in report.best.notes[0]
    assert cli_json("compare", "ship", "lenet --scale 0.5", "--same-answers", "--processes", 1)["gate"] == "passed"


def test_int8_that_was_made_for_x86_is_said_to_be_and_a_bundle_replaces_an_earlier_one():
    bundle(runtime="litert")
    Path("ship/mine.txt").touch()
    report = bundle(runtime="onnxruntime", type="int8")
    assert any("made for x86" in note for note in manifest()["notes"]) == (
        report.entries[0].result.system.arch == "x86_64"
    )
    assert {path.name for path in Path("ship").iterdir()} == {*manifest()["files"], "manifest.json", "mine.txt"}


def test_a_bundle_is_not_written_over_other_files_or_its_own_model():
    Path("work").mkdir()
    Path("work/notes.txt").touch()
    assert "not an empty folder" in cli("sweep", "lenet", "-o", "work", status=2).stderr
    bundle("logreg")
    assert "one of this command's inputs" in cli("sweep", "ship", "-o", "ship", status=2).stderr


def test_a_bundle_made_over_ssh_runs_on_that_host(board):
    bundle(host=board)
    assert manifest()["system"]["host"] == board
    command = shlex.join([sys.executable, "-c", WITHOUT_ARMBENCH, str(Path("ship/infer.py").absolute())])
    assert subprocess.check_output(["ssh", board, command]).endswith(b"passed\n")


def test_the_first_version_of_the_manifest_opens():
    result = armbench.run(ROOT / "tests" / "fixtures" / "bundle-1", once=True)
    assert (result.config.runtime, result.check.passed) == ("onnxruntime", True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "newer armbench"),
        ({"model": "../x.onnx"}, "not in its bundle"),
        ({"files": 3}, "not a bundle's"),
    ],
)
def test_a_bad_manifest_gets_one_message(change, message):
    Path("ship").mkdir()
    Path("ship/manifest.json").write_text(json.dumps(manifest(ROOT / "tests" / "fixtures" / "bundle-1") | change))
    with pytest.raises(armbench.UsageError, match=message):
        armbench.run("ship")
