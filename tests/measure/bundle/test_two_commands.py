"""A sweep that names nothing and its infer.py, on trained models, here and over SSH."""

import json
import shlex
import subprocess
import sys

import pytest
from bundles import WITHOUT_ARMBENCH
from support import cli, cli_json

PHOTO = "photos/panda.webp"
MODELS = {
    "yolox": ("modern/yolox_nano.onnx --task detect:yolox --dataset coco50", "bear"),
    "yolov8n": ("modern/yolov8n_full_integer_416.tflite --dataset coco50", "bear"),
    "yolo26n": ("modern/yolo26n_int8.tflite --dataset coco50", "bear"),
    "classifier": (
        "modern/mobilenet_v1_0.25_128_quant.tflite --dataset photos/map.txt --label-offset 1 "
        "--labels photos/imagenet-classes.txt",
        "panda",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("over_ssh", [False, True], ids=["here", "over ssh"])
@pytest.mark.parametrize("model", MODELS)
def test_from_a_model_to_the_answer_for_a_photograph(model, over_ssh, data, request, tmp_path):
    line, name = MODELS[model]
    words = [str(data / word) if (data / word).exists() else word for word in line.split()]
    host = ["--host", request.getfixturevalue("board")] if over_ssh else []
    print(cli("sweep", *words, *host, "-o", "ship").stdout)

    command = [sys.executable, "-c", WITHOUT_ARMBENCH, str(tmp_path / "ship/infer.py"), str(data / PHOTO), "--json"]
    printed = subprocess.check_output(["ssh", host[1], shlex.join(command)] if host else command)
    found = json.loads(printed[printed.index(b"[") :])  # the login prints a greeting
    assert name in found[0]["name"]
    predictions = cli_json("run", "ship", "--image", data / PHOTO, "--once", *host)["predictions"]
    assert [(one["class"], one["score"], one.get("box")) for one in found] == [
        (one["id"], one["score"], one["box"]) for one in predictions
    ]
