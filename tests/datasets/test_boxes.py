"""COCO's and YOLO's datasets, as their usual tools lay them out."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from detectors import as_yolo, write_coco
from PIL import Image

from armbench.datasets.opening import open_dataset
from armbench.support.errors import UsageError

OBJECTS = [[(5, 8, 4, 16, 20)], []]


def assert_has_the_one_bee(path, named=True):
    dataset = open_dataset(path, None)
    first, second = dataset.truth(0), dataset.truth(1)
    np.testing.assert_allclose(first.boxes, [[8, 4, 24, 24]], atol=1e-3)
    assert (len(dataset), first.size, len(second.boxes)) == (2, (80, 40), 0)
    assert dataset.categories[1] == (first.ids[0], "bee" if named else None)


def changed(change):
    document = json.loads(Path(write_coco(OBJECTS)).read_text())
    change(document)
    Path("instances.json").write_text(json.dumps(document))
    return "instances.json"


@pytest.mark.parametrize(
    ("annotations", "pictures", "given"),
    [
        ("set/instances.json", "set/images", "set"),
        ("set/annotations/instances_val2017.json", "set/val2017", None),
        ("set/annotations/instances_val2017.json", "set/images/val2017", "set"),
        ("valid/_annotations.coco.json", "valid", "valid"),
        ("set/labels.json", "set/data", None),
    ],
)
def test_cocos_pictures_are_found_in_the_usual_places(annotations, pictures, given):
    write_coco(OBJECTS)
    shutil.copytree("images", pictures)
    shutil.rmtree("images")
    Path("instances.json").rename(Path(annotations).parent.mkdir(exist_ok=True) or annotations)
    assert_has_the_one_bee(given or annotations)


def test_whole_numbers_may_have_a_point_and_names_spaces():
    def loosen(document):
        document["annotations"][0].update(category_id=5.0, iscrowd=0.0)
        document["categories"][1].update(name=" bee\N{NO-BREAK SPACE}")

    assert_has_the_one_bee(changed(loosen))


def test_roboflows_first_category_is_no_class():
    def add_group(document):
        kinds = [one | {"supercategory": "bugs"} for one in document["categories"]]
        document["categories"] = [{"id": 0, "name": "bugs", "supercategory": "none"}, *kinds]

    assert_has_the_one_bee(changed(add_group))


def test_boxes_follow_pictures_that_were_shrunk_and_not_ones_that_were_turned():
    write_coco(OBJECTS)
    Image.new("RGB", (40, 20)).save("images/0.png")
    assert open_dataset("instances.json", None).truth(0).boxes.tolist() == [[4, 2, 12, 12]]
    sideways = Image.Exif()
    sideways[0x0112] = 6
    Image.new("RGB", (80, 40)).save("images/0.png", exif=sideways)
    with pytest.raises(UsageError, match=r"0\.png is 40x80 when upright, but instances\.json says 80x40"):
        open_dataset("instances.json", None).truth(0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d["annotations"][0].update(category_id=9), r"annotations\[0\] has the category 9, which is not"),
        (lambda d: d["annotations"][0].update(image_id=9), "is in the picture 9, which is not"),
        (lambda d: d["annotations"][0].update(bbox=[1, 2, -3, 4]), "not a left, top, width and height"),
        (lambda d: d["annotations"][0].pop("bbox"), r"annotations\[0\] has no bbox, and no segmentation"),
        (lambda d: d["annotations"][0].update(area=float("nan")), "JSON is malformed.*at 'NaN"),
        (lambda d: d["images"][1].update(id=1), "more than one picture has the id 1"),
        (lambda d: d["images"][1].update(file_name="gone.png"), "cannot read images/gone.png: No such file"),
        (lambda d: shutil.rmtree("images"), "cannot find 0.png, which instances.json lists"),
        (lambda d: d.update(images=[], annotations=[]), "instances.json holds no samples"),
    ],
)
def test_a_fault_in_cocos_json_is_named(change, message):
    with pytest.raises(UsageError, match=message):
        open_dataset(changed(change), None).hash()


def test_the_hash_follows_the_boxes():
    before = open_dataset(write_coco(OBJECTS), None).hash()
    assert open_dataset(changed(lambda d: d["annotations"][0].update(iscrowd=1)), None).hash() != before


@pytest.fixture
def yolo():
    return as_yolo(write_coco(OBJECTS))


@pytest.mark.parametrize(
    "text",
    [
        "path: /another/machine\ntrain: images/train\nval: images/val\ntest:\nnames: [no, bee]",
        "val: ../images/val\nnc: 2\nnames:\n- ant\n- bee",
        "path: ../yolo\nval: [val.txt]\nnames: {1: bee, 0: ant}",
    ],
)
def test_descriptions_of_a_yolo_set(text, yolo):
    Path("yolo/val.txt").write_text("./images/val/0.png\r\n./images/val/1.png\r\n")
    yolo.write_text(text)
    assert_has_the_one_bee(yolo)
    assert_has_the_one_bee("yolo")


def test_yolos_folders_need_no_description(yolo):
    yolo.unlink()
    Path("yolo/labels/val/1.txt").unlink()
    assert_has_the_one_bee("yolo", named=False)
    Path("yolo/labels/val/classes.txt").write_text("ant\nbee\n")
    assert_has_the_one_bee("yolo/images/val")
    shutil.copytree("yolo/labels/val", "images", dirs_exist_ok=True)
    assert_has_the_one_bee("images")


def test_an_outline_gives_its_box(yolo):
    Path("yolo/labels/val/0.txt").write_text("1 0.1 0.1 0.3 0.2 0.2 0.6\n\n")
    assert_has_the_one_bee(yolo)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("labels/val/0.txt", "\n2 .5 .5 .1 .1", "0.txt, line 2: the class 2 is not among the set's 2 classes"),
        ("labels/val/0.txt", "1 40 20 8 8", "line 1: a box is in shares of the picture"),
        ("labels/val/0.txt", "1 nan .5 .1 .1", "line 1: a box is in shares of the picture"),
        ("labels/val/0.txt", "1 0,5 0,5 0,1 0,1", "line 1: expected a class, a centre and a size"),
        ("labels/val/0.txt", "1 .5 .5 .1 .1 .9", "line 1: expected a class, a centre and a size"),
        ("data.yaml", "val: images/gone", "names 'images/gone', but there is no yolo/images/gone"),
        ("data.yaml", "val: labels/val", "holds no samples"),
        ("data.yaml", "val: ../images", "no picture of yolo/data.yaml has a file of boxes"),
        ("data.yaml", "names: [a]", "names no pictures"),
        ("data.yaml", "val: images/val\nkpt_shape: [17, 4]", "'kpt_shape' must be the number of keypoints"),
        ("data.yaml", "val: [", "cannot read yolo/data.yaml as YAML"),
    ],
)
def test_a_fault_in_a_yolo_set_is_named(file, text, message, yolo):
    Path("yolo", file).write_text(text)
    with pytest.raises(UsageError, match=message):
        open_dataset(yolo, None)


def test_boxes_calibrate_but_are_no_classes(yolo):
    assert len(open_dataset(yolo, False)) == len(open_dataset("instances.json", False)) == 2
    with pytest.raises(UsageError, match="holds boxes, and not a class for each picture"):
        open_dataset(yolo)


def test_labels_are_taken_where_there_are_any():
    write_coco(OBJECTS)
    Path("bare.txt").write_text("images/0.png\nimages/1.png\n")
    Path("classes.csv").write_text("images/0.png,3\nimages/1.png,4\n")
    Path("half.txt").write_text("images/0.png\nimages/1.png 4\n")
    np.savez("bare.npz", x=np.zeros((2, 3)))
    labelled = [open_dataset(path, None).is_labelled for path in ("images", "bare.txt", "bare.npz", "classes.csv")]
    assert labelled == [False, False, False, True]
    with pytest.raises(UsageError, match="line 1: expected a picture and then its class"):
        open_dataset("half.txt", None)
