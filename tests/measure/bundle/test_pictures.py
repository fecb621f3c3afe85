"""From a picture to its answer, in a Python that has no armbench."""

import json
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from bundles import WITHOUT_ARMBENCH, bundle, failure, infer, manifest, save_onnx
from detectors import steady_model, v8_output, write_coco
from PIL import Image
from support import prepared_python

import armbench

MEANS = "(float[1,3,8,8] x) => (float[1,3] y) { y = ReduceMean<axes=[2,3], keepdims=0>(x) }"


def answer(picture, python=sys.executable):
    done = infer(python, arguments=[str(picture), "--json"])
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_as_run_gives(found, result):
    renamed = [{"class": one.pop("id"), "name": one.pop("label"), **one} for one in result.to_dict()["predictions"]]
    assert found and found == [{k: v for k, v in one.items() if v is not None or k == "name"} for one in renamed]


@pytest.mark.parametrize(
    ("model", "runtime"),
    [
        ("plain.onnx", "litert"),
        ("ultra.tflite", "onnxruntime"),
        ("segment.onnx", "litert"),
        ("pose.onnx", "litert"),
        ("ssd_all.tflite", "litert"),
        ("rtdetr.onnx", "onnxruntime"),
    ],
)
def test_the_answer_is_that_of_run_on_the_model_and_on_the_bundle(model, runtime, data):
    model, picture = data / "cases" / model, data / "cases/set/images/p0.png"
    bundle(model, runtime=runtime)
    for source in (model, "ship"):
        assert_as_run_gives(answer(picture), armbench.run(source, runtime=runtime, image=picture, once=True))


def test_the_boxes_are_the_labelled_ones_with_their_names(data):
    bundle(data / "cases/plain.onnx")
    coco = json.loads((data / "cases/set/boxes.json").read_text())
    names = {one["id"]: one["name"] for one in coco["categories"]}
    objects = [(names[one["category_id"]], *one["bbox"]) for one in coco["annotations"] if one["image_id"] == 1]
    picture = data / "cases/set/images/p0.png"
    found = sorted((one["name"], one["box"]) for one in answer(picture))
    assert found == sorted((name, [x, y, x + across, y + down]) for name, x, y, across, down in objects)
    lines = infer(arguments=[str(picture)]).stdout.splitlines()
    assert sorted(line.split()[1:] for line in lines) == [[name, *(f"{x:.0f}" for x in box)] for name, box in found]


@pytest.mark.long
@pytest.mark.parametrize("model", ["plain.onnx", "segment.onnx", "pose.onnx"])
def test_python_3_8_with_pillow_7_gives_the_same(model, data):
    python, picture = prepared_python("jetpack5/bin/python"), data / "cases/set/images/p0.png"
    bundle(data / "cases" / model, runtime="onnxruntime", python=python)
    assert answer(picture, python) == answer(picture) != []


def test_over_ssh(board, data):
    picture = data / "cases/set/images/p0.png"
    bundle(data / "cases/plain.onnx", host=board)
    command = [sys.executable, "-c", WITHOUT_ARMBENCH, str(Path("ship/infer.py").absolute()), str(picture), "--json"]
    printed = subprocess.check_output(["ssh", board, shlex.join(command)])
    found = json.loads(printed[printed.index(b"[") :])  # the login prints a greeting
    assert_as_run_gives(found, armbench.run(data / "cases/plain.onnx", image=picture, once=True))


def test_a_model_without_names_gets_those_of_the_labels_or_else_the_datasets():
    for name, colour in (("ant", "red"), ("bee", "lime"), ("cat", "blue")):
        Path("val", name).mkdir(parents=True)
        Image.new("RGB", (9, 9), colour).save(f"val/{name}/0.png")
    bundle(save_onnx(MEANS), scale="1/255", dataset="val")
    assert answer("val/bee/0.png")[0] == {"class": 1, "name": "bee", "score": 1}
    Path("names.txt").write_text("r\ng\nb\n")
    bundle(save_onnx(MEANS), scale="1/255", labels="names.txt")
    assert answer("val/cat/0.png")[0]["name"] == "b"
    bundle(
        steady_model(v8_output((1, 0.9, 32, 32, 32, 16))),
        task="detect:yolo",
        dataset=write_coco([[(5, 20, 10, 40, 20)]]),
    )
    assert [(one["name"], one["box"]) for one in answer("images/0.png")] == [("bee", [20, 10, 60, 30])]


def test_the_function_takes_a_path_a_file_a_picture_or_pixels_and_gives_masks():
    bundle(
        save_onnx("(float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Relu(x) }"), task="segment", scale=1, runtime="litert"
    )
    predict = runpy.run_path("ship/infer.py")["predictor"](pin=False)
    pixels = np.zeros((16, 32, 3), np.uint8)
    pixels[:, :8, 2] = pixels[:, 8:, 0] = 255
    Image.fromarray(pixels).save("blue.png")
    with open("blue.png", "rb") as file:
        for picture in ("blue.png", Path("blue.png"), file, Image.open("blue.png"), pixels):
            (found,) = predict(picture)
            assert (found["class"], found["share"]) == (2, 0.25) and np.array_equal(found["mask"], pixels[..., 2] > 0)
    with pytest.raises(ValueError, match="a picture is uint8 of"):
        predict(pixels / 255)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"task": "classify"}, "its preprocessing is not known"), ({"scale": 1}, "what its outputs mean is not known")],
)
def test_what_it_would_have_to_guess_it_refuses(options, cause):
    bundle(save_onnx(MEANS), **options)
    Image.new("RGB", (9, 9)).save("black.png")
    assert cause in failure(arguments=["black.png"]) and cause in manifest()["no_decoding"]


def test_a_bad_picture_gets_one_message():
    bundle()
    Path("notes.jpg").write_text("hello")
    assert failure(arguments=["notes.jpg"]).splitlines()[-1] == "FAILED: cannot read notes.jpg: it is not a picture"
    assert failure(arguments=["gone.jpg"]).endswith("FAILED: cannot read gone.jpg: No such file or directory\n")
