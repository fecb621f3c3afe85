"""What a bundle must not leak, take, load or lose."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from bundles import assert_passes, bundle, contents, edit_manifest, manifest
from PIL import Image
from support import ROOT, cli, needs, stored

import armbench
from armbench.measure.bundle import script


@pytest.fixture
def private():
    Path("private").mkdir()
    pixels = np.random.default_rng(0).integers(0, 256, (4, 28, 28), np.uint8)
    for number, one in enumerate(pixels):
        Image.fromarray(one).save(f"private/{number}.png")
    return pixels


def likeness_to(pixels):
    vector = np.load("ship/input.npz")["input"].ravel()
    return max(np.corrcoef(vector, one.ravel())[0, 1] for one in pixels)


@pytest.mark.parametrize("samples", ["calibration", "dataset"])
def test_no_sample_enters_a_bundle(samples, private):
    bundle(type="int8", max_loss="100%", **{samples: "private"})
    assert likeness_to(private) < 0.2 and not any("sample" in note and "holds" in note for note in manifest()["notes"])
    assert armbench.run("ship", once=True).check.passed


def test_one_that_was_given_as_the_input_does_and_the_notes_say_so(private):
    report = bundle(image="private/2.png")
    assert likeness_to(private) > 0.99
    assert "Its input.npz holds the sample that you gave with --image." in report.best.notes


def test_nor_does_its_answer_enter_a_result(private):
    assert (
        armbench.run("lenet", type="int8", calibration="private", labels=list("0123456789"), once=True).predictions
        is None
    )


def test_the_manifest_has_every_mark_and_says_what_was_lost(private):
    bundle(type="int8", calibration="private", max_loss="100%", runtime="litert", threads=os.cpu_count() + 1)
    assert {"cold", "too-many-threads"} <= set(manifest()["marks"])
    assert any(note.startswith("In int8, its answers drift") for note in manifest()["notes"])


def started():
    return runpy.run_path("ship/infer.py")["start"](pin=False)


@pytest.mark.parametrize(
    "runtime", ["litert", *(pytest.param(n, marks=pytest.mark.long) for n in ("openvino", "ncnn", "mnn"))]
)
def test_a_missing_input_another_shape_and_another_order_of_axes_are_refused(runtime, data):
    needs({"litert": "ai_edge_litert", "mnn": "MNN"}.get(runtime, runtime))
    bundle(data / "cases/plain.onnx", runtime=runtime)
    infer, ((name, x),) = started(), np.load("ship/input.npz").items()
    for wrong, message in [
        ({}, f"takes a dict with '{name}', but got none"),
        (x, "but got ndarray"),
        ({name: x, "more": x}, "'more'"),
        ({name: x[0]}, "must have the shape"),
        ({name: x.transpose(0, 3, 2, 1)}, "in the order N"),
    ]:
        with pytest.raises(ValueError, match=message):
            infer(wrong)
    for output, expected in np.load("ship/expected.npz").items():
        np.testing.assert_array_equal(infer({name: x.astype(float)})[output], expected)


@pytest.mark.parametrize("runtime", ["litert", "onnxruntime"])
def test_bytes_are_not_quantised_twice(runtime, data):
    bundle(data / "modern/mobilenet_v1_0.25_128_quant.tflite", runtime=runtime)
    infer, ((name, reals),) = started(), np.load("ship/input.npz").items()
    steps, ((output, expected),) = (reals * 128 + 128).round().astype(np.uint8), np.load("ship/expected.npz").items()
    np.testing.assert_array_equal(infer({name: steps})[output], expected)
    with pytest.raises(ValueError, match=r"takes real values from -1 to 0\.992, or its steps as uint8"):
        infer({name: steps.astype(np.float32)})


def test_a_bundle_that_does_not_run_is_not_finished(monkeypatch):
    bundle("logreg")
    before, whole = contents(), script.script_files
    monkeypatch.setattr(
        "armbench.measure.bundle.writing.script_files",
        lambda adapter: {name: text for name, text in whole(adapter).items() if "feeding" not in name},
    )
    report = armbench.sweep("logreg", output="ship", once=True, fresh=True)
    assert report.status == "failed" and "its infer.py does not pass on this machine" in report.error
    assert contents() == before


@pytest.mark.parametrize(
    ("change", "flag"),
    [
        ({"delegate": "./evil.so"}, "--delegate ./evil.so"),
        ({"options": {"trt_extra_plugin_lib_paths": "evil"}}, "--runtime-option trt_extra_plugin_lib_paths=evil"),
        ({"task": "evil.py"}, "--task evil.py"),
    ],
)
def test_no_code_is_loaded_that_only_the_manifest_names(change, flag):
    shutil.copytree(ROOT / "tests/fixtures/bundle-1-litert", "ship")
    Path("evil.py").write_text("open('ran', 'w')")
    edit_manifest(**change if "task" in change else {"settings": manifest()["settings"] | change})
    with pytest.raises(armbench.UsageError, match=f"loads only if you name it. If you trust it, give {flag}"):
        armbench.run("ship", once=True)
    assert not Path("ran").exists()


KILLED_AT = """
import os, shutil, sys
from pathlib import Path
from armbench.measure.bundle.placing import replacing
steps = iter(range(int(sys.argv[1])))
with replacing(Path("ship")) as draft:
    shutil.copytree("new", draft, dirs_exist_ok=True)
    changes = ("os.rename", "os.remove", "os.rmdir")
    sys.addaudithook(lambda event, _: event in changes and next(steps, None) is None and os._exit(9))
"""


@pytest.mark.long
def test_a_kill_at_any_moment_leaves_a_whole_bundle():
    bundle("logreg", runtime="onnxruntime")
    Path("ship").rename("new")
    bundle("logreg", runtime="litert")
    Path("ship/mine.txt").write_text("mine")
    Path("ship").rename("old")
    runtimes, files = [], len(manifest("new")["files"])
    for step in (0, 1, 2, 3, 9, 25, files, files + 15, files + 30, 2 * files):
        shutil.rmtree("ship", ignore_errors=True)
        shutil.copytree("old", "ship")
        assert subprocess.run([sys.executable, "-c", KILLED_AT, str(step)]).returncode == 9
        assert_passes()
        runtimes.append(armbench.run("ship", once=True).config.runtime)
        if step in (0, 9):
            bundle("logreg", runtime="litert")
            assert set(contents()) == {f"ship/{name}" for name in (*manifest()["files"], "manifest.json", "mine.txt")}
    assert runtimes == ["litert"] + ["onnxruntime"] * 9


@pytest.mark.parametrize(
    ("output", "cause"),
    [("file/ship", "is not a folder"), ("/proc/ship", "cannot write"), ("x" * 300, "too long")],
    ids=["file", "proc", "long"],
)
def test_a_bad_place_is_refused_before_the_work(output, cause):
    Path("file").touch()
    assert cause in cli("sweep", "logreg", "-o", output, status=2).stderr and not stored()


def test_a_bundle_of_the_first_version_still_runs_by_itself():
    shutil.copytree(ROOT / "tests/fixtures/bundle-1-litert", "ship")
    assert_passes()


@pytest.mark.parametrize("runtime", ["litert", "onnxruntime", "openvino", "mnn"])
def test_a_bundle_whose_weights_are_mostly_floats_is_not_quantised_again(runtime, data, lenet_data):
    samples = {"calibration": data / "mnist", "set_aside": 4, "max_loss": "100%"}
    (entry,) = bundle(data=lenet_data, runtime=runtime, type="int8", keep_float="ip1", **samples).entries
    again = armbench.run("ship", once=True)
    assert (again.model.artifact, again.check.passed) == ("original", True)
    assert again.model.artifact_sha256 == entry.result.model.artifact_sha256
