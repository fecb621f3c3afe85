"""Trained detectors on 50 pictures of COCO. For YOLOX-nano, pycocotools gives mAP 0.2696 and mAP50 0.4191."""

import json
from functools import partial
from pathlib import Path

import pytest
from coco_oracle import coco_scores, ssd_results, yolo_results, yolox_results
from detectors import as_yolo, with_layout
from support import codes, missing

import armbench
from armbench.runtimes import registry
from armbench.runtimes.choosing import NoDevice, NotInstalled

MAP = pytest.approx(0.2696, abs=0.01)


@pytest.fixture
def yolox(data):
    return data / "modern/yolox_nano.onnx"


@pytest.fixture
def coco(data):
    return data / "coco50/instances.json"


@pytest.mark.long
@pytest.mark.parametrize(
    ("model", "decoding", "options"),
    [
        ("yolov8n_full_integer_416.tflite", partial(yolo_results, classes=80), {}),
        ("yolo26n_int8.tflite", partial(yolo_results, classes=80), {}),
        ("ssd_mobilenet_v1_uint8.tflite", ssd_results, {"labels": "ssd_labelmap.txt"}),
        ("ssd_mobilenet_v1_uint8.tflite", ssd_results, {}),
        ("yolox_nano.onnx", yolox_results, {"task": "detect:yolox"}),
    ],
)
def test_map_is_that_of_pycocotools_on_an_independent_decoding(model, decoding, options, data, coco):
    options = {name: data / f"modern/{value}" if name == "labels" else value for name, value in options.items()}
    expected = coco_scores(coco, decoding(data / f"modern/{model}", coco))["map"]
    result = armbench.evaluate(data / f"modern/{model}", coco, threads=1, no_check=True, **options)
    assert result.accuracy.metrics["map"] == pytest.approx(expected, abs=0.003) and expected > 0.15


@pytest.mark.slow
@pytest.mark.parametrize("runtime", [name for name in registry.BUILT_IN if name not in ("armnn", "executorch")])
def test_every_runtime_that_takes_the_model_gives_its_map(runtime, yolox, coco):
    """ExecuTorch takes no ONNX file."""
    try:
        result = armbench.evaluate(yolox, coco, task="detect:yolox", runtime=runtime, threads=1)
    except (NotInstalled, NoDevice):
        missing(runtime)
    assert result.status == "ok", result.error or result.check
    assert result.accuracy.metrics == {"map": MAP, "map50": pytest.approx(0.4191, abs=0.01)}
    assert "top1" not in result.accuracy.metrics


@pytest.mark.slow
def test_arm_nn_gives_the_map_of_another_runtime_on_one_picture(yolox, coco):
    """Off Arm it has only its reference kernels, which are far too slow for the whole set."""
    options = {"task": "detect:yolox", "limit": 1, "threads": 1}
    try:
        result = armbench.evaluate(yolox, coco, runtime="armnn", **options)
    except NotInstalled:
        missing("python3-pyarmnn")
    assert result.status == "ok", result.error or result.check
    assert result.accuracy.metrics == pytest.approx(armbench.evaluate(yolox, coco, **options).accuracy.metrics)
    assert result.accuracy.metrics["map"] > 0.1


@pytest.mark.long
def test_the_set_in_yolos_format_gives_the_same(yolox, coco):
    result = armbench.evaluate(yolox, as_yolo(coco), task="detect:yolox", threads=1)
    assert result.accuracy.metrics["map"] == MAP


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layout", "task", "first_id"),
    [("v8", None, None), ("end-to-end", "detect:yolo", None), ("v5", "detect:yolov5", None)]
    + [("ssd", "detect:ssd", first) for first in (None, 0, 1)],
)
def test_each_decoder_gives_the_same_from_its_own_layout(layout, task, first_id, yolox, coco):
    ids = sorted(category["id"] for category in json.loads(Path(coco).read_text())["categories"])
    model = with_layout(yolox, layout, range(80) if first_id is None else [n - 1 + first_id for n in ids])
    result = armbench.evaluate(model, coco, task=task, resize="letterbox", threads=1, no_check=True)
    assert result.accuracy.metrics["map"] == MAP
    assert "guessed-classes" not in codes(result)
