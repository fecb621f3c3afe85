"""No command writes over one of its inputs. Each case is refused, and leaves every file as it was."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from recipes import ONE_WEIGHT, text_recipe
from support import cli, write_model

import armbench
from armbench.cli import main
from armbench.formats.onnx import export as onnx_export
from armbench.loading.models import ModelOptions, load_model
from armbench.training.recipe import run_recipe

DENSE = "FullyConnectedLayer(3, get_weights_accessor(data_path, '/w.npy'), None).set_name('dense')"
SGD = "maxEpochs = 2 ; learningRatesPerMB = 0.1"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(function, *arguments, **keywords):
    before = contents()
    with pytest.raises(armbench.UsageError, match="one of this command's inputs"):
        function(*arguments, **keywords)
    assert contents() == before


@pytest.fixture
def inputs():
    write_model("m.py", DENSE, "SoftmaxLayer()", shape="2, 2, 3")
    for folder in ("weights", "photos"):
        Path(folder).mkdir()
    np.save("weights/w.npy", np.ones((3, 12)))
    np.save("x.npy", np.ones((1, 3, 2, 2)))
    Image.new("RGB", (2, 2)).save("photos/a.png")
    Path("list.txt").write_text("photos/a.png 0\n")
    Path("labels.txt").write_text("a\nb\nc\n")
    Path("tuning.json").write_text('{"armbench_tuning": 1, "devices": {}}')
    armbench.export("m.py", "m.onnx")
    onnx.save(onnx.load("m.onnx"), "split.onnx", save_as_external_data=True, location="n.onnx.data", size_threshold=0)
    Path("soft.onnx").symlink_to("m.onnx")
    os.link("m.onnx", "hard.onnx")
    Path("linked").symlink_to("weights")
    Path("samples.onnx").symlink_to("x.npy")


@pytest.mark.parametrize(
    ("model", "output", "options"),
    [
        ("m.onnx", "m.onnx", {"outputs": "dense"}),
        ("m.onnx", "soft.onnx", {"outputs": "dense"}),
        ("soft.onnx", "weights/../m.onnx", {"outputs": "dense", "type": "f16"}),
        ("m.onnx", "hard.onnx", {"outputs": "dense"}),
        ("split.onnx", "n.onnx", {}),
        ("m.py", "weights", {"data": "weights"}),
        ("m.py", "linked", {"data": "weights"}),
        ("m.py", "samples.onnx", {"type": "int8", "calibration": "x.npy"}),
    ],
)
def test_export(inputs, monkeypatch, model, output, options):
    monkeypatch.setattr(onnx_export, "INLINE_LIMIT", 0)
    assert_refused(armbench.export, model, output, **options)


def test_export_of_a_model_that_was_built_earlier(inputs):
    assert_refused(armbench.export, load_model("m.py", ModelOptions(data="weights")), "weights")


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("m.py", {"input": "x.npy", "save_output": "x.npy"}),
        ("m.py", {"data": "weights", "save_output": "linked/w.npy"}),
        ("m.py", {"type": "int8", "calibration": "x.npy", "save_output": "x.npy"}),
        ("m.py", {"timer_file": "m.py"}),
        ("soft.onnx", {"timer_file": "m.onnx"}),
        ("split.onnx", {"timer_file": "n.onnx.data"}),
        ("m.py", {"data": "weights", "timer_file": "weights/w.npy"}),
        ("m.py", {"image": "photos/a.png", "timer_file": "photos/a.png"}),
        ("m.py", {"labels": "labels.txt", "timer_file": "labels.txt"}),
        ("m.py", {"type": "int8", "calibration": "photos", "timer_file": "photos/a.png"}),
        ("m.py", {"type": "int8", "calibration": "list.txt", "timer_file": "photos/a.png"}),
        ("m.py", {"runtime": "opencl", "tuner_file": "tuning.json", "timer_file": "tuning.json"}),
        ("m.onnx", {"runtime": "opencl", "enable_tuner": True, "tuner_file": "m.onnx"}),
    ],
)
def test_run(inputs, model, options):
    assert_refused(armbench.run, model, once=True, **options)


def test_the_timer_file_is_not_deleted_before_the_inputs_are_known(inputs):
    before = contents()
    assert "inputs" in cli("run", "m.onnx", status=2, env={"XOPENME_TIME_FILE": "m.onnx"}).stderr
    with pytest.raises(armbench.UsageError, match="--threads"):
        armbench.run("split.onnx", timer_file="n.onnx.data", threads=0)
    assert contents() == before


def test_earlier_outputs_are_still_replaced(inputs):
    for _ in range(2):
        armbench.export("m.py", "tree", data="weights")
        armbench.export("m.onnx", "cut.onnx", outputs="dense")
        assert armbench.run("m.py", data="weights", save_output="weights/y.npy", timer_file="t", once=True).check.passed
    with pytest.raises(armbench.UsageError, match="no model"):
        armbench.run("gone.onnx", timer_file="t")
    assert not Path("t").exists()


def report(*arguments):
    with pytest.raises(SystemExit) as end:
        main(["report", *arguments])
    return end.value.code or 0


def test_report_spares_a_result_that_it_cannot_read_but_not_its_own_report(capsys):
    armbench.run("logreg", once=True)
    Path("results/later.json").write_text('{"schema": 99}')
    assert report("-o", "results/later.json") == 2
    assert "inputs" in capsys.readouterr().err
    assert json.loads(Path("results/later.json").read_text()) == {"schema": 99}
    assert [report("-o", "results/all.json") for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("path", ["recipe.cntk", "samples.txt", "link"])
def test_train_spares_its_recipe_and_data(path):
    recipe = text_recipe(ONE_WEIGHT, SGD, [[1]], [[2]])
    Path("link.1").symlink_to("samples.txt")
    assert_refused(run_recipe, recipe, [f"modelPath={path}"])


def test_train_spares_the_model_that_it_starts_from(inputs):
    recipe = text_recipe("ModelBuilder = [ model = m.py ; data = weights ]", SGD, np.ones((2, 12)), np.eye(3)[:2])
    for path in ("m.py", "weights/w.npy"):
        assert_refused(run_recipe, recipe, [f"modelPath={path}"])
    run_recipe(recipe, ["command=Train"])
    shutil.copy("model.1", "start")
    tune = ["makeMode=false", "command=Train"]
    for start, path in (("start", "start"), ("model.1", "model")):
        assert_refused(
            run_recipe, recipe, [*tune, f'Train=[ModelBuilder=[model={start};data=""]]', f"modelPath={path}"]
        )
    Path("edit.mel").write_text('m = LoadModel("model")\nSaveModel(m, "model")\n')
    assert_refused(run_recipe, recipe, ["command=Edit", "Edit=[action=edit;editPath=edit.mel]"])
