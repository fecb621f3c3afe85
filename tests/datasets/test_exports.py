"""What CVAT, Label Studio and Roboflow export, given by its top folder or by its file."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from armbench.datasets.opening import open_dataset
from armbench.support.errors import UsageError

LINE = "1 .2 .35 .2 .5\n"
NAMES = "ant\nbee\n"


def coco(name):
    picture, box = {"id": 1, "file_name": name}, {"image_id": 1, "category_id": 1, "bbox": [8, 4, 16, 20]}
    return json.dumps({"images": [picture], "annotations": [box], "categories": [{"id": 1, "name": "bee"}]})


def write(files):
    for name, text in files.items():
        path = Path("set", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            Image.new("RGB", (80, 40)).save(path)
        else:
            path.write_text(text)


ROBOFLOW = "train: ../train/images\nval: ../valid/images\nnames: ['ant', 'bee']\nroboflow:\n  version: 1\n"
EXPORTS = {  # the first file is the one that a user would give, and the second is the picture
    "CVAT's COCO": {"annotations/instances_default.json": coco("a.jpg"), "images/default/a.jpg": None},
    "CVAT's COCO of a named part": {"annotations/instances_day_2.json": coco("a.jpg"), "images/day_2/a.jpg": None},
    "CVAT's keypoints": {"annotations/person_keypoints_mine.json": coco("a.jpg"), "images/mine/a.jpg": None},
    "CVAT's COCO in parts": {
        "annotations/instances_Validation.json": coco("a.jpg"),
        "images/Validation/a.jpg": None,
        "annotations/instances_Train.json": coco("a.jpg"),
        "images/Train/a.jpg": None,
    },
    "CVAT's YOLO 1.1": {
        "obj.data": "classes = 2\ntrain = data/train.txt\nnames = data/obj.names\nbackup = backup/\n",
        "obj_train_data/a.jpg": None,
        "obj_train_data/a.txt": LINE,
        "train.txt": "data/obj_train_data/a.jpg\n",
        "obj.names": NAMES,
    },
    "CVAT's Ultralytics in parts": {
        "data.yaml": "Train: Train.txt\nValidation: Validation.txt\nnames: {0: ant, 1: bee}\npath: .\n",
        "images/Validation/a.jpg": None,
        "labels/Validation/a.txt": LINE,
        "Validation.txt": "data/images/Validation/a.jpg\n",
    },
    "Label Studio's COCO": {"result.json": coco("/home/me/media/upload/3/a.jpg"), "images/a.jpg": None},
    "Label Studio's YOLO": {"images/a.jpg": None, "labels/a.txt": LINE, "classes.txt": NAMES, "notes.json": "{}"},
    "Roboflow's COCO": {
        "valid/_annotations.coco.json": coco("a.jpg"),
        "valid/a.jpg": None,
        "test/_annotations.coco.json": coco("b.jpg"),
        "train/_annotations.coco.json": coco("b.jpg"),
        "README.roboflow.txt": "About",
    },
    "Roboflow's YOLO": {"data.yaml": ROBOFLOW, "valid/images/a.jpg": None, "valid/labels/a.txt": LINE},
    "Roboflow's YOLO of one part": {"data.yaml": ROBOFLOW, "train/images/a.jpg": None, "train/labels/a.txt": LINE},
    "Roboflow's Darknet": {
        "valid/a.jpg": None,
        "valid/a.txt": LINE,
        "valid/_darknet.labels": NAMES,
        "train/b.jpg": None,
    },
}


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_is_read_from_its_top_or_its_file(export):
    write(EXPORTS[export])
    first, picture = next(iter(EXPORTS[export])), next(name for name, text in EXPORTS[export].items() if text is None)
    for path in ("set", ".", Path("set").absolute(), "set" if first == picture else f"set/{first}"):
        dataset = open_dataset(path, None)
        assert (len(dataset), dataset.used_categories, dataset.passed_over) == (1, [(1, "bee")], [])
        assert dataset.file_of(0).samefile(f"set/{picture}")
        np.testing.assert_allclose(dataset.truth(0).boxes, [[8, 4, 24, 24]])


@pytest.mark.parametrize(
    "name", ["cvat", "cvat/data.yaml", "cvat/train.txt", "studio", "studio/result.json", "rf_coco"]
)
def test_the_cases_have_the_boxes_that_they_were_made_from(name, data):
    dataset, source = open_dataset(data / "cases" / name, None), json.loads((data / "cases/set/boxes.json").read_text())
    boxes = np.concatenate([dataset.truth(index).boxes for index in range(len(dataset))])
    expected = [(x, y, x + w, y + h) for x, y, w, h in (one["bbox"] for one in source["annotations"])]
    np.testing.assert_allclose(boxes, expected, atol=0.01)
    assert [one.name for one in dataset.categories] == ["red", "green", "blue"]


def test_the_path_shows_a_part_that_is_not_for_validation(data):
    assert open_dataset(data / "cases/cvat", None).path == data / "cases/cvat/train.txt"
    write(EXPORTS["Roboflow's YOLO of one part"])
    assert open_dataset("set", None).path == Path("set/train/images")
    Path("set/data.yaml").unlink()
    assert open_dataset("set", None).path == Path("set/train")


def test_parts_are_no_classes_and_a_class_that_one_lacks_keeps_its_number():
    write(dict.fromkeys(f"{name}/a.jpg" for name in ("train/ant", "train/bee", "train/cat", "valid/ant", "valid/cat")))
    dataset = open_dataset("set")
    assert (dataset.path, dataset.labels.tolist(), dataset.class_names) == (
        Path("set/valid"),
        [0, 2],
        ["ant", "bee", "cat"],
    )
    shutil.rmtree("set")
    write({"train/a.jpg": None, "test/b.jpg": None})
    assert not open_dataset("set", None).is_labelled


@pytest.mark.parametrize("names", [("bus", "train"), ("invalid", "valid")])
def test_a_class_may_have_a_parts_name(names):
    write({f"{name}/a.jpg": None for name in names})
    assert open_dataset("set").labels.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("file", "text", "picture", "name"),
    [
        ("Annotations/a.xml", "<annotation>\n<object/></annotation>", "JPEGImages/a.jpg", "Pascal VOC's XML"),
        ("valid/a.xml", '<annotation verified="yes"></annotation>', "valid/a.jpg", "Pascal VOC's XML"),
        ("annotations.xml", '<?xml version="1.0"?>\n<annotations></annotations>', "images/a.jpg", "CVAT's XML"),
        ("project-1.json", '[{"id": 1, "annotations": [{"completed_by": 1}]}]', "a.jpg", "Label Studio's own JSON"),
        ("result.json", '[{"image": "a.jpg", "annotator": 1}]', "images/a.jpg", "Label Studio's own JSON"),
        ("valid/_annotations.createml.json", '[{"annotations": [{"coordinates": {}}]}]', "valid/a.jpg", "Create ML"),
        ("a.json", '{"shapes": [{"shape_type": "polygon"}]}', "a.jpg", "LabelMe's JSON"),
        ("valid/_annotations.csv", "filename,xmin\na.jpg,1", "valid/a.jpg", "a table of boxes"),
        ("valid/_annotations.txt", "a.jpg 1,2,3,4,0", "valid/a.jpg", "a list of boxes"),
        ("valid/_classes.csv", "filename, ant, bee\na.jpg, 0, 1", "valid/a.jpg", "a table with a column for each"),
    ],
)
def test_an_export_that_cannot_be_read_is_refused_by_name_and_still_calibrates(file, text, picture, name):
    write({file: text, picture: None})
    for path in ("set", f"set/{file}"):
        with pytest.raises(UsageError, match=f"set/{file} holds labels as {name}"):
            open_dataset(path, None)
    assert len(open_dataset("set", False)) == 1


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_without_its_pictures_is_refused(export):
    write({name: text for name, text in EXPORTS[export].items() if text})
    with pytest.raises(UsageError, match=r"cannot find|there is no|no pictures|is a picture"):
        open_dataset("set", None)


def test_two_pictures_never_become_one():
    document = json.loads(coco("/upload/1/a.jpg"))
    document["images"].append({"id": 2, "file_name": "/upload/2/a.jpg"})
    write({"result.json": json.dumps(document), "images/a.jpg": None})
    with pytest.raises(UsageError, match="cannot find /upload/1/a"):
        open_dataset("set", None)


def test_files_that_are_not_used_are_counted():
    write(EXPORTS["Label Studio's YOLO"] | {"labels/gone.txt": LINE, "images/clip.mp4": ""})
    assert open_dataset("set", None).passed_over == ["set/images/clip.mp4", "set/labels/gone.txt"]
    write({"result.json": coco("a.jpg"), "images/b.jpg": None})
    assert open_dataset("set", None).passed_over == ["set/images/b.jpg", "set/images/clip.mp4"]
