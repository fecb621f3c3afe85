"""--keep-float auto on trained detectors. Each half of the pictures is scored by a search that saw only the other."""

import importlib.util
import json

import numpy as np
import pytest
from support import missing

import armbench
from armbench.datasets.opening import open_dataset
from armbench.measure.job import open_job
from armbench.measure.subject import load_subject
from armbench.options import Options
from armbench.support.stopwatch import Stopwatch
from armbench.tasks.task import Labelling

pytestmark = pytest.mark.slow
F32_MAP = 0.2696  # by pycocotools
FOLDS = [("even", "odd"), ("odd", "even")]
MIXED = {"type": "int8", "keep_float": "auto", "threads": 1}


@pytest.fixture(scope="module")
def halves(data, tmp_path_factory):
    """A COCO file for the even picture ids, and one for the odd."""
    folder, whole = tmp_path_factory.mktemp("halves"), json.loads((data / "coco50/instances.json").read_text())
    (folder / "images").symlink_to(data / "coco50/images")
    for parity, name in enumerate(("even", "odd")):
        images = [image for image in whole["images"] if image["id"] % 2 == parity]
        annotations = [box for box in whole["annotations"] if box["image_id"] % 2 == parity]
        (folder / f"{name}.json").write_text(json.dumps({**whole, "images": images, "annotations": annotations}))
    return {name: folder / f"{name}.json" for name in ("even", "odd")}


@pytest.fixture
def yolox(data):
    return data / "modern/yolox_nano.onnx"


@pytest.mark.parametrize("runtime", ["onnxruntime", "litert", "openvino"])
def test_yolox_keeps_its_map_with_most_of_its_work_in_int8(runtime, yolox, halves, data):
    if runtime == "openvino" and not importlib.util.find_spec(runtime):
        missing("the openvino extra")
    coco = data / "coco50/instances.json"
    dataset, ids = open_dataset(coco, None), np.array([image["id"] for image in json.loads(coco.read_text())["images"]])
    outputs = {}
    for calibrated, scored in FOLDS:
        options = {"task": "detect:yolox", "runtime": runtime, "calibration": str(halves[calibrated]), **MIXED}
        result = armbench.run(yolox, once=True, **options)
        assert result.check.passed, result.check
        assert result.quantisation.search.reached
        assert result.quantisation.int8_share >= 0.65
        assert "int8" in result.config.precision

        subject = load_subject(yolox, Options(**options))
        name, spec = subject.model.first_input
        with open_job(subject) as job, job.start() as instance:
            for index in np.flatnonzero(ids % 2 == (scored == "odd")):
                outputs[index] = instance.run({name: dataset.load(np.array([index]), spec)})
    scorer = subject.task.scorer(dataset, np.array(list(outputs)), Labelling())
    for answer in outputs.values():
        scorer.add(answer, 1, Stopwatch())
    accuracy = scorer.accuracy()
    assert accuracy.count == 50
    assert accuracy.metrics["map"] >= 0.9 * F32_MAP


def test_the_check_prefers_the_mixed_yolox_and_names_the_option(yolox, halves):
    options = {"task": "detect:yolox", "runtime": "onnxruntime", "calibration": halves["even"], "once": True}
    plain, mixed = armbench.run(yolox, type="int8", **options), armbench.run(yolox, **MIXED, **options)
    assert (plain.status, mixed.status) == ("wrong", "ok")
    assert plain.check.max_error > 2 * mixed.check.max_error
    assert "--keep-float auto" in plain.warnings[-1].remedy
    assert {layer.name for layer in mixed.quantisation.search.ranking[:2]} == {"Conv_41", "Conv_44"}  # its stem


@pytest.mark.parametrize("runtime", ["onnxruntime", "litert"])
def test_ultraface_keeps_its_faces(runtime, halves, data):
    model = data / "modern/ultraface_rfb_320.onnx"
    for calibrated, scored in FOLDS:
        options = {"runtime": runtime, "calibration": halves[calibrated], "mean": 127, "std": 128, **MIXED}
        result = armbench.evaluate(model, halves[scored], task="fidelity", **options)
        assert result.check.passed, result.check
        assert result.accuracy.metrics["agreement"] >= 0.9
