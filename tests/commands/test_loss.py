"""A model that a lower precision has ruined, or whose int8 rests on a guess, is never handed over."""

import gzip
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from PIL import Image
from support import ONE_ROW, cli, cli_json, codes

import armbench

FACES = ["--mean", "127", "--std", "128", "--resize", "stretch"]


@pytest.fixture
def faces(data):
    """UltraFace with a threshold on its score, and its boxes in pixels in the same tensor."""
    model = onnx.load(data / "modern/ultraface_rfb_320.onnx")
    numbers = {"pixels": np.float32(320), "threshold": np.float32(0.5), "zero": np.float32(0), "face": np.int64([1])}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.array(x), name) for name, x in numbers.items())
    model.graph.node.extend(
        [
            make_node("Gather", ["scores", "face"], ["score"], axis=2),
            make_node("Greater", ["score", "threshold"], ["found"]),
            make_node("Where", ["found", "score", "zero"], ["kept"]),
            make_node("Mul", ["boxes", "pixels"], ["corners"]),
            make_node("Concat", ["corners", "kept"], ["y"], axis=2),
        ]
    )
    del model.graph.output[:]
    model.graph.output.append(onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, (1, 4420, 5)))
    onnx.save(model, "faces.onnx")
    Path("people").mkdir()
    for number in (12448, 60623, 318219, 562150):
        Path(f"people/{number}.jpg").symlink_to(data / "coco50" / f"images/{number:012}.jpg")
    return ["faces.onnx", *FACES, "--calibration", "people"]


@pytest.mark.long
def test_int8_whose_scores_are_lost_is_not_run_scored_exported_or_bundled_with_status_0(faces):
    ruined = [*faces, "--type", "int8", "--quantiser", "vendor"]
    result = cli_json("run", *ruined, "--runtime", "litert", "--once", status=1)
    assert (result["quality"]["passed"], "degraded" in codes(result)) == (False, True)
    assert "LOST" in cli("eval", *ruined, "--runtime", "litert", "--dataset", "people", status=1).stdout
    assert "drift" in cli("export", *ruined, "-o", "q.tflite", status=1).stderr and not Path("q.tflite").exists()
    rows = ["--type", "f32,int8", "--quantiser", "vendor", *ONE_ROW, "--processes", "2"]
    report = cli_json("sweep", *faces, *rows, "-o", "ship")
    assert [entry["out"] for entry in report["entries"]] == [None, "degraded"]
    assert json.loads(Path("ship/manifest.json").read_text())["settings"]["type"] == "f32"


@pytest.mark.long
def test_the_default_int8_keeps_those_scores(faces):
    options = {"mean": 127, "std": 128, "resize": "stretch", "image": "people/12448.jpg", "once": True}
    exact = armbench.run("faces.onnx", **options).outputs["y"][0, :, 4]
    result = armbench.run("faces.onnx", type="int8", calibration="people", **options)
    assert (result.check.passed, result.quality.passed) == (True, True)
    assert result.outputs["y"][0, :, 4].max() == pytest.approx(exact.max(), abs=0.02) and exact.max() > 0.9


def test_uncalibrated_int8_is_timed_but_cannot_win_unless_it_is_asked_for(data):
    model, rows = (
        data / "tflite/pretrainedResnet.tflite",
        {"runtime": "litert", "threads": 1, "processes": 2, "runs": 3},
    )
    report = armbench.sweep(model, type="f32,int8", output="ship", **rows)
    assert [(entry.out, bool(entry.result)) for entry in report.entries] == [(None, True), ("uncalibrated", True)]
    assert json.loads(Path("ship/manifest.json").read_text())["settings"]["type"] == "f32"
    assert "needs --calibration" in armbench.sweep(model, type="int8", output="alone", **rows).error
    assert "--calibration synthetic" in cli("export", model, "--type", "int8", "-o", "q.onnx", status=2).stderr
    assert not (Path("alone").exists() or Path("q.onnx").exists())
    assert "--type int8" in armbench.sweep(model, type="int8", calibration="synthetic", **rows).best.command


def near_ties(count):
    """A model that passes two scores on, and 100 samples, of which `count` have a lead that int8 loses."""
    text = "g (float[1, 2] x) => (float[1, 2] y) <float[2, 2] w = {1, 0, 0, 1}> { y = MatMul(x, w) }"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}'), "two.onnx")
    scores = np.float32([[100.01, 100]] * count + [[255, 0]] * (100 - count))
    np.savez("set.npz", images=scores, labels=np.zeros(100, int))
    return ["two.onnx", "--type", "int8", "--dataset", "set.npz"]


@pytest.mark.parametrize(("lost", "flags", "status"), [(2, [], 0), (4, [], 1), (4, ["--max-loss", "5%"], 0)])
def test_with_labels_the_loss_is_a_share_of_the_float_models_metric(lost, flags, status):
    words = [*near_ties(lost), *flags]
    quality = cli_json("eval", *words, status=status)["quality"]
    assert (quality["metric"], quality["loss"]) == ("top1", pytest.approx(lost / 100))
    cli("export", *words, "-o", "q.onnx", status=status)
    assert Path("q.onnx").exists() == (not status)
    report = cli_json(
        "sweep", *words, "--calibration", "set.npz", *ONE_ROW, "--processes", "2", "--runs", "3", status=status
    )
    assert report["entries"][0]["out"] == ("degraded" if status else None)


def test_the_refusal_of_unknown_pictures_puts_first_the_convention_that_scores_best(data):
    """It was trained on pixels from 0 to 1, and has no way to say so."""
    model = data / "tflite/arm_simple_mnist.tflite"
    images, labels = (gzip.decompress(path.read_bytes()) for path in sorted((data / "mnist").glob("t10k-*.gz")))
    for number, pixels in enumerate(np.frombuffer(images, np.uint8, 100 * 784, 16).reshape(100, 28, 28)):
        Path(f"digits/{labels[8 + number]}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(f"digits/{labels[8 + number]}/{number}.png")
    lines = cli("eval", model, "--dataset", "digits", status=2).stderr.splitlines()
    scores = [float(line.split("top-1 ")[1].partition("%")[0]) for line in lines[1:]]
    assert len(scores) == 3 and scores == sorted(scores, reverse=True) and scores[0] > max(80, scores[-1])
    result = cli_json("eval", model, "--dataset", "digits", *lines[1].partition("(")[0].split())
    assert result["accuracy"]["metrics"]["top1"] == pytest.approx(scores[0] / 100)


def test_an_input_that_the_dataset_holds_is_never_made_up():
    """The model fails unless its rate is 16000."""
    text = "g (float[1, 4] x, int64[1] rate) => (float[1, 4] y) { n = Sub(rate, c) y = Gather(x, n) }"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}')
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.int64([16000]), "c"))
    onnx.save(model, "voice.onnx")
    sound = np.float32(np.random.default_rng(0).random((5, 4)))
    np.savez("both.npz", x=sound, rate=np.int64([16000]))
    result = armbench.evaluate("voice.onnx", "both.npz")
    assert (result.status, result.check.samples, "made-up-input" in codes(result)) == ("ok", 3, False)
    np.save("sound.npy", sound)
    np.savez("rate.npz", rate=np.int64([16000]))
    assert cli_json("eval", "voice.onnx", "--dataset", "sound.npy", "--input", "rate.npz")["check"]["passed"]


@pytest.mark.long
def test_yoloxs_first_slices_stay_in_the_delegate_in_int8(data):
    options = {"type": "int8", "calibration": data / "photos", "keep_float": "none", "max_loss": "100%"}
    result = armbench.run(data / "modern/yolox_nano.onnx", task="detect:yolox", runtime="litert", once=True, **options)
    assert (result.check.passed, result.config.delegated_share) == (True, 1)
