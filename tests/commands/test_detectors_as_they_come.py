"""Toy detectors that find coloured rectangles exactly, in the forms in which people have real ones."""

import shutil
from pathlib import Path

import onnx
import pytest
from detectors import steady_model, v8_output, write_coco
from support import cli, codes, needs, stored

import armbench
from armbench.support.errors import UsageError

YOLO = {"task": "detect:yolo"}
XY = {"resize": "letterbox", "scale": "1/255"}


@pytest.fixture
def cases(data):
    return data / "cases"


@pytest.mark.parametrize(
    ("model", "dataset", "options", "task"),
    [
        ("rtdetr.onnx", "set/boxes.json", {}, "detect:rtdetr"),
        ("ssd_all.tflite", "set/boxes.json", {}, "detect:ssd"),
        ("ssd_all.tflite", "set/boxes.json", {"labels": "labelmap.txt"}, "detect:ssd"),
        ("ultra.tflite", "set/sorted.json", {}, "detect:yolo"),
        ("ultra.tflite", "set/sorted.json", YOLO, "detect:yolo"),
        ("segment.onnx", "set/boxes.json", {}, "segment:yolo"),
        ("segment.onnx", "set/boxes.json", YOLO, "detect:yolo"),
        ("segment_nms.onnx", "set/boxes.json", {}, "segment:yolo"),
        ("segment_nms.onnx", "set/boxes.json", YOLO, "detect:yolo"),
        ("pose.onnx", "set/first_class.json", {}, "pose:yolo"),
        ("pose.onnx", "set/first_class.json", YOLO, "detect:yolo"),
        ("crowd.onnx", "crowd/boxes.json", {}, "detect:yolo"),
        ("plain.onnx", "cvat/data.yaml", {}, "detect:yolo"),
        ("plain.onnx", "cvat", {}, "detect:yolo"),
        ("plain.onnx", "studio/result.json", {}, "detect:yolo"),
        ("plain.onnx", "studio", {}, "detect:yolo"),
        ("plain.onnx", "rf_coco", {}, "detect:yolo"),
        ("xy_first.onnx", "set/boxes.json", {"task": "detect:ssd", **XY}, "detect:ssd"),
        ("nms_1200.onnx", "set/boxes.json", {}, "detect:yolo"),
    ],
)
def test_every_rectangle_is_found(model, dataset, options, task, cases):
    options = {name: cases / value if name == "labels" else value for name, value in options.items()}
    result = armbench.evaluate(cases / model, cases / dataset, threads=1, **options)
    assert (result.status, result.accuracy.task, result.accuracy.metrics["map"]) == ("ok", task, pytest.approx(1))


@pytest.mark.parametrize(("model", "options"), [("toy_openvino_model", {}), ("toy_openvino_model/toy.xml", YOLO)])
def test_an_export_for_openvino_is_known_by_the_file_beside_it(model, options, cases):
    needs("openvino")
    result = armbench.evaluate(cases / model, cases / "set/sorted.json", **options)
    assert result.accuracy.metrics["map"] == pytest.approx(1)


@pytest.mark.parametrize("options", [{}, YOLO, {"task": "detect:obb"}])
def test_oriented_boxes_are_refused_by_name(options, cases):
    with pytest.raises(UsageError, match=r"obb finds oriented boxes \(OBB\)"):
        armbench.evaluate(cases / "obb.onnx", cases / "set/boxes.json", **options)


def test_oriented_boxes_can_still_be_timed(cases):
    assert armbench.run(cases / "obb.onnx", once=True).check.passed


def test_rtdetr_is_not_read_as_yolo(cases):
    with pytest.raises(UsageError, match="is an RT-DETR by its metadata"):
        armbench.evaluate(cases / "rtdetr.onnx", cases / "set/boxes.json", **YOLO)


def test_the_export_of_rtdetrs_authors_is_given_the_size_that_it_asks_for():
    ends = "(float[1,3,32,64] images, int64[1,2] orig_target_sizes) => "
    ends += "(int64[1,1] labels, float[1,1,4] boxes, float[1,1] scores)"
    constants = "float[1,1,4] shares = {0.25, 0.25, 0.75, 0.5}, int64[1,1] bee = {1}, float[1,1] sure = {0.9}"
    nodes = "twice = Concat<axis=1>(orig_target_sizes, orig_target_sizes) sizes = Cast<to=1>(twice) "
    nodes += (
        "boxes = Mul(shares, sizes) labels = Identity(bee) top = ReduceMax<keepdims=0>(images) scores = Min(top, sure)"
    )
    text = f'<ir_version: 8, opset_import: ["" : 17]> g {ends} <{constants}> {{ {nodes} }}'
    onnx.save(onnx.parser.parse_model(text), "authors.onnx")
    result = armbench.evaluate("authors.onnx", write_coco([[(5, 20, 10, 40, 10)]]), threads=1)
    assert (result.accuracy.task, result.accuracy.metrics["map"]) == ("detect:rtdetr", pytest.approx(1))
    assert "made-up-input" not in codes(result)


def test_boxes_with_x_first_whose_names_do_not_tell_fail_and_name_the_task_that_reads_them(cases):
    text = onnx.printer.to_text(onnx.load(cases / "xy_first.onnx"))
    onnx.save(onnx.parser.parse_model(text.replace("det_", "").replace("num_dets", "count")), "renamed.onnx")
    result = armbench.evaluate("renamed.onnx", cases / "set/boxes.json", task="detect:ssd", **XY)
    assert (result.status, result.error_code) == ("failed", "implausible-score")
    assert result.error.endswith("Give --task detect:ssd-xy")
    result = armbench.evaluate("renamed.onnx", cases / "set/boxes.json", task="detect:ssd-xy", **XY)
    assert result.accuracy.metrics["map"] == pytest.approx(1)


def without_metadata(path):
    model = onnx.load(path)
    del model.metadata_props[:]
    onnx.save(model, "bare.onnx")
    return "bare.onnx"


@pytest.mark.parametrize("name", ["segment.onnx", "segment_nms.onnx"])
def test_masks_weights_are_not_taken_for_classes_even_without_metadata(name, cases):
    result = armbench.evaluate(without_metadata(cases / name), cases / "set/boxes.json", **YOLO)
    assert result.accuracy.metrics["map"] == pytest.approx(1)


def test_nor_are_keypoints_which_show_as_impossible_scores(cases):
    done = cli(
        "eval",
        without_metadata(cases / "pose.onnx"),
        "--dataset",
        cases / "set/first_class.json",
        "--task",
        "detect:yolo",
        status=1,
    )
    assert "and not from 0 to 1" in done.stderr and "finds poses" in done.stderr


@pytest.mark.parametrize("type", ["f32", "f16"])
def test_a_detector_near_chance_fails_with_the_likely_causes(type):
    model, bees = steady_model(v8_output((0, 0.9, 32, 32, 32, 16))), write_coco([[(5, 20, 10, 40, 20)]] * 10)
    done = cli("eval", model, "--task", "detect:yolo", "--dataset", bees, "--type", type, status=1)
    assert "0.0000, is near chance. Most likely it is of another family (--task)" in " ".join(done.stdout.split())
    assert [(one["status"], one["error_code"]) for one in stored()] == [("failed", "implausible-score")]


def test_a_classifier_near_chance_fails(data):
    result = armbench.evaluate(data / "onnx/mnist.onnx", data / "mnist", limit=200, scale=0.00001)
    assert result.status == "failed" and "is near chance" in result.error and "--scale" in result.error


def test_no_file_of_a_set_is_dropped_without_a_count(cases):
    shutil.copytree(cases / "set/images", "photos")
    for name in ("a.raw", "b.cr2"):
        Path("photos", name).write_bytes(b"?")
    scored = armbench.evaluate(cases / "plain.onnx", "photos")
    calibrated = armbench.run(cases / "plain.onnx", type="int8", calibration="photos", keep_float="none", once=True)
    for result in (scored, calibrated):
        (notice,) = (one for one in result.warnings if one.code == "passed-over")
        assert notice.message == "2 of the files in photos are not used, such as photos/a.raw."
