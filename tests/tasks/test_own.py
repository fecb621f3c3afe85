from pathlib import Path

import numpy as np
import onnx
import pytest
from detectors import task_named
from PIL import Image
from support import ROOT

import armbench
from armbench.datasets.opening import open_dataset
from armbench.pipeline.inputs import from_image
from armbench.support.errors import UsageError
from armbench.support.stopwatch import Stopwatch
from armbench.tasks.task import Labelling


def test_the_example_scores_a_segmenter_and_knows_its_masks():
    """The model calls red class 0 and green class 1. A quarter of one mask is green where the picture is red."""
    graph = "g (float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Relu(x) }"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}'), "colours.onnx")
    for folder in ("set/images", "set/masks"):
        Path(folder).mkdir(parents=True)
    for name, colour, rows in (("a", "red", [1, 0, 0, 0]), ("b", "lime", [1, 1, 1, 1])):
        Image.new("RGB", (4, 4), colour).save(f"set/images/{name}.jpg")
        Image.fromarray(np.array([rows] * 4, np.uint8)).save(f"set/masks/{name}.png")
    options = {"task": ROOT / "examples" / "segmentation_task.py", "min": {"miou": 0.7, "agreement": 1}, "threads": 1}
    result = armbench.evaluate("colours.onnx", "set/images", **options)
    assert (result.status, result.gate, "top1" in result.accuracy.metrics) == ("ok", "passed", False)
    metrics = {"miou": (12 / 16 + 16 / 20) / 2, "pixel_accuracy": 28 / 32, "agreement": 1, "cosine": 1, "snr_db": 150}
    assert result.accuracy.metrics == pytest.approx(metrics)
    assert result.accuracy.ci95.keys() == metrics.keys()
    Image.new("L", (4, 4)).save("set/masks/a.png")
    with pytest.raises(UsageError, match="scored on other samples or labels"):
        armbench.evaluate("colours.onnx", "set/images", baseline=result, **options)


def scored(source):
    Path("mine.py").write_text(source)
    np.savez("set.npz", x=np.zeros((2, 3)), y=[1, 0])
    dataset = open_dataset("set.npz")
    scorer = task_named("mine.py", batch=2).scorer(dataset, dataset.chosen(), Labelling())
    scorer.add({"y": np.array([[0.0, 3], [1, 2]])}, 2, Stopwatch())
    return scorer.accuracy()


def test_scores_are_averaged_and_what_they_print_stays_out_of_json(capsys):
    accuracy = scored("def score(outputs, label):\n print('hello')\n return {'own': outputs['y'][0, label]}")
    assert accuracy.metrics == {"own": 2}
    assert capsys.readouterr().out == ""


def test_with_only_preprocessing_a_classifier_is_scored_as_one():
    assert scored("def preprocess(picture, width, height): ...").metrics["top1"] == 0.5


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "mine.py: it has none of a task's functions: preprocess, "),
        ("def score(a, b):\n return 1 / 0", "mine.py, line 2: ZeroDivisionError"),
        ("def score(a, b): return 1", r"score\(\) must give a dict from names to numbers, not 1"),
        ("def score(a, b): return {'m': float('nan')}", "for set.npz, sample 0, and each must be finite"),
        ("def score(a, b): return {str(b): 1}", "other names for set.npz, sample 1"),
        ("def score(a, b): return {'cosine': 1}", "'cosine', which is the name of a metric of fidelity"),
    ],
)
def test_a_fault_in_the_file_is_named(source, message):
    with pytest.raises(UsageError, match=message):
        scored(source)


def test_preprocessing_of_the_wrong_shape_is_refused():
    Path("mine.py").write_text("import numpy\ndef preprocess(picture, w, h): return numpy.zeros((3, h, w))")
    Image.new("RGB", (9, 9)).save("p.png")
    with pytest.raises(UsageError, match=r"shape \(3, 64, 64\), and the model needs .* \(64, 64, 3\)"):
        from_image("p.png", task_named("mine.py").model.first_input[1])
