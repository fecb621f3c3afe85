"""The default int8 and f16 on trained models. No picture is scored by a search that saw it."""

import importlib.util
import json

import numpy as np
import pytest
import real_models
from support import missing, virtual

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
MIXED = {"type": "int8", "threads": 1}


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


@pytest.mark.parametrize("runtime", ["onnxruntime", "litert", "openvino", "mnn"])
def test_yolox_keeps_its_map_with_most_of_its_work_in_int8(runtime, yolox, halves, data):
    if not importlib.util.find_spec({"litert": "ai_edge_litert", "mnn": "MNN"}.get(runtime, runtime)):
        missing(f"the {runtime} extra")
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
    print(runtime, accuracy.metrics["map"], result.quantisation.int8_share)  # for docs/benchmarks.md
    assert accuracy.metrics["map"] >= 0.95 * F32_MAP


def test_the_vendors_yolox_is_computed_rightly_and_has_lost_too_much(yolox, halves):
    options = {"task": "detect:yolox", "runtime": "onnxruntime", "calibration": halves["even"], "once": True}
    plain, mixed = (armbench.run(yolox, quantiser=name, **MIXED, **options) for name in ("vendor", None))
    assert (plain.status, plain.gate, mixed.status, mixed.gate) == ("ok", "failed", "ok", None)
    assert {layer.name for layer in mixed.quantisation.search.ranking[:2]} == {"Conv_41", "Conv_44"}  # its stem


@pytest.mark.parametrize("runtime", ["onnxruntime", "litert"])
def test_ultraface_keeps_its_faces(runtime, halves, data):
    model = data / "modern/ultraface_rfb_320.onnx"
    for calibrated, scored in FOLDS:
        options = {"runtime": runtime, "calibration": halves[calibrated], "mean": 127, "std": 128, **MIXED}
        result = armbench.evaluate(model, halves[scored], task="fidelity", **options)
        assert result.check.passed, result.check
        assert result.accuracy.metrics["agreement"] >= 0.9


@pytest.mark.parametrize(
    ("type", "runtime", "board"),
    [*(("int8", name, None) for name in ("litert", "onnxruntime", "openvino", "mnn")), ("f16", "litert", "pi5")],
)
def test_the_selfie_mask_stays_where_it_was(type, runtime, board, halves):
    model, pictures = real_models.mediapipe("selfie_segmentation"), {"scale": "1/255", "resize": "stretch"}
    how = {"type": type, "runtime": runtime, "host": board and virtual(board), "calibration": halves["even"]}
    subjects = [load_subject(model, Options(**pictures, **options)) for options in ({}, how)]
    (name, spec), dataset = subjects[0].model.first_input, open_dataset(halves["odd"], None)
    batches, masks = [{name: dataset.load(np.array([index]), spec)} for index in range(len(dataset))], []
    for subject in subjects:
        with open_job(subject) as job:
            masks.append(np.array([next(iter(answer.values())) for answer in job.answers_to(batches)]))
    exact, lowered = (mask > 0.5 for mask in masks)
    print(type, runtime, overlap := (exact & lowered).sum() / (exact | lowered).sum())  # for docs/benchmarks.md
    assert np.isfinite(masks[1]).all() and overlap >= 0.95


def test_a_quantised_yolov8_is_as_good_on_openvino_as_on_litert(data):
    model, coco = data / "modern/yolov8n_full_integer_416.tflite", data / "coco50/instances.json"
    own, other = (armbench.evaluate(model, coco, task="detect:yolo", runtime=name) for name in ("litert", "openvino"))
    assert own.check.passed and other.check.passed and "int8" in other.config.precision
    assert other.accuracy.metrics["map"] > 0.9 * own.accuracy.metrics["map"] > 0.25


def test_no_int8_is_calibrated_on_guessed_pixels_and_silero_is_scored_but_not_called_int8(halves, data):
    with pytest.raises(armbench.UsageError, match="cannot be calibrated on"):
        armbench.export(data / "tflite/pretrainedResnet.tflite", "q.tflite", type="int8", calibration=halves["even"])
    sound = np.float32(np.sin(np.arange(4 * 576) / 9)).reshape(4, 576) / 3
    np.savez("voice.npz", input=sound, state=np.zeros((2, 1, 128), np.float32), sr=np.array(16000))
    assert armbench.evaluate(real_models.silero_vad(), "voice.npz").status == "ok"
    with pytest.raises(armbench.UsageError, match="finds no convolution or matrix product"):
        armbench.export(real_models.silero_vad(), "q.onnx", type="int8", calibration="voice.npz")
