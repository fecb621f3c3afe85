"""A model that calls red class 0, green class 1 and blue class 2, on pictures of those colours."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from detectors import write_coco
from PIL import Image
from support import cli, codes

import armbench

COLOURS = np.eye(3, dtype=np.uint8) * 255
ENDS = {
    "scores": ("float[1,3,16,16]", "y = Relu(x)"),
    "channels last": ("float[1,16,16,3]", "y = Transpose<perm=[0,2,3,1]>(x)"),
    "half the size": ("float[1,3,8,8]", "y = AveragePool<kernel_shape=[2,2], strides=[2,2]>(x)"),
    "classes": ("int64[1,16,16]", "y = ArgMax<axis=1, keepdims=0>(x)"),
    "the wrong way round": ("float[1,3,16,16]", "y = Neg(x)"),
    "foreground": ("float[1,1,16,16]", "green = Gather<axis=1>(x, one) less = Sub(green, half) y = Sigmoid(less)"),
}


def segmenter(end="scores"):
    output, nodes = ENDS[end]
    graph = f"g (float[1,3,16,16] x) => ({output} y) <int64[1] one = {{1}}, float half = {{0.5}}> {{ {nodes} }}"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}'), "colours.onnx")
    return "colours.onnx"


def stripes(columns):
    return np.tile(np.repeat(np.array(columns, np.uint8), 8), (16, 1))


def write_set(*pairs):
    """Each picture's four stripes: their colours, and their classes in its mask."""
    for folder in ("set/images", "set/masks"):
        Path(folder).mkdir(parents=True)
    for number, (colours, classes) in enumerate(pairs):
        Image.fromarray(COLOURS[stripes(colours)]).save(f"set/images/{number}.png")
        Image.fromarray(stripes(classes)).save(f"set/masks/{number}.png")
    return "set"


def evaluate(model, dataset, **options):
    return armbench.evaluate(model, dataset, scale="1/255", threads=1, **options)


@pytest.mark.parametrize("end", ["scores", "channels last", "half the size", "classes"])
def test_miou_by_hand_with_no_task_named(end):
    """One red stripe is labelled green, and one blue one is not labelled."""
    dataset = write_set(([0, 0, 1, 1], [0, 1, 1, 1]), ([2, 2, 0, 0], [2, 255, 0, 0]))
    accuracy = evaluate(segmenter(end), dataset).accuracy
    assert (accuracy.task, accuracy.metrics) == ("segment", {"miou": pytest.approx((3 / 4 + 2 / 3 + 1) / 3)})


def test_a_foreground_is_scored_on_masks_of_black_and_white():
    dataset = write_set(([0, 1, 1, 2], [0, 255, 0, 0]))
    assert evaluate(segmenter("foreground"), dataset).accuracy.metrics["miou"] == pytest.approx((2 / 3 + 1 / 2) / 2)


def test_cocos_outlines_are_masks_and_a_category_that_the_model_lacks_is_background():
    path = Path(
        write_coco(
            [[(1, 0, 0, 8, 16), (5, 8, 0, 8, 16), (7, 24, 0, 8, 16)]], [(1, "green"), (5, "blue"), (7, "ant")], (32, 16)
        )
    )
    Image.fromarray(COLOURS[stripes([1, 2, 2, 0])]).save("images/0.png")
    document = json.loads(path.read_text())
    for one in document["annotations"]:
        left = one["bbox"][0]
        one["segmentation"] = [[left, 0, left + 8, 0, left + 8, 16, left, 16]]
    path.write_text(json.dumps(document))
    Path("names.txt").write_text("background\ngreen\nblue\n")
    result = evaluate(segmenter(), path, task="segment", labels="names.txt")
    assert result.accuracy.metrics["miou"] == pytest.approx((1 / 2 + 1 + 1 / 2) / 3)
    assert "unknown-categories" in codes(result)


def test_a_score_near_chance_is_an_error():
    dataset = write_set(*[([0, 1, 2, 0], [0, 1, 2, 0])] * 4)
    done = cli("eval", segmenter("the wrong way round"), "--dataset", dataset, "--scale", "1/255", status=1)
    assert "is near chance. Most likely it was trained with other preprocessing" in " ".join(done.stdout.split())


def test_each_class_is_listed_by_its_share_and_drawn():
    Image.fromarray(COLOURS[stripes([0, 2, 2, 1]).repeat(8, 0).repeat(4, 1)]).save("stripes.png")
    options = {"task": "segment", "scale": "1/255", "labels": ["none", "green", "blue"], "once": True}
    result = armbench.run(segmenter(), image="stripes.png", save_image="drawn.png", **options)
    assert [(one.label, one.share) for one in result.predictions] == [("blue", 0.5), ("green", 0.25)]
    changed = (np.asarray(Image.open("drawn.png")) != np.asarray(Image.open("stripes.png"))).any(2)
    assert np.flatnonzero(changed[-1]).tolist() == list(range(32, 128))
