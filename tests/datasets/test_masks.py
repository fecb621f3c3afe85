"""Pictures with a PNG mask each."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from armbench.datasets.opening import open_dataset
from armbench.support.errors import UsageError

LABELMAP = "# label:color_rgb:parts:actions\nbackground:0,0,0::\nroad:128,64,128::\ncar:9,9,9::\n"


def row(values, mode=None, dtype=np.uint8):
    image = Image.fromarray(np.array([values], dtype))
    if mode == "P":
        image.putpalette([level for n in range(256) for level in (n, 7, 99)])
    return image.convert(mode) if mode else image


def write(files):
    """A text, or a picture. By default a mask has the classes 0, 1 and 2, and a picture is of that size."""
    for name, content in (files if isinstance(files, dict) else dict.fromkeys(files.split())).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            Path(name).write_text(content)
        else:
            (content or row([0, 1, 2])).save(name)


def read(mask, classes, *others):
    for name, one in enumerate((mask, *others)):
        write({f"set/images/{name}.jpg": Image.new("RGB", one.size), f"set/masks/{name}.png": one})
    return open_dataset("set", None).mask(0, classes)[0].tolist()


@pytest.mark.parametrize(
    ("mask", "classes", "expected"),
    [
        (row([0, 3, 255]), 4, [0, 3, -1]),
        (row([0, 3, 255], "P"), 4, [0, 3, -1]),
        (row([0, 3, 255], "RGB"), 4, [0, 3, -1]),
        (row([0, 300, 255], dtype=np.uint16), 400, [0, 300, -1]),
        (row([0, 1, 255]), 2, [0, 1, -1]),
        (row([0, 0, 255], "P"), 2, [0, 0, -1]),
        (row([0, 1, 1]), 2, [0, 1, 1]),
        (row([0, 255, 255], "1"), 2, [0, 1, 1]),
        *((row([0, 255, 255], mode), 2, [0, 1, 1]) for mode in ("L", "LA", "RGB", "RGBA")),
        (row([0, 255, 255]).convert("P"), 2, [0, 1, 1]),
        (row([0, 65535, 65535], dtype=np.uint16), 2, [0, 1, 1]),
        (row([1, 127, 128, 255]), 2, [0, 0, 1, 1]),
        (row([[9, 0, 0, 0], [9, 0, 0, 255]]), 2, [0, 1]),
    ],
)
def test_a_masks_values(mask, classes, expected):
    assert read(mask, classes) == expected


def test_white_is_unlabelled_where_other_masks_hold_class_numbers():
    assert read(row([0, 255]), 2, row([0, 1])) == [0, -1]
    assert read(row([0, 255]), 2, row([0, 1, 200, 255])) == [0, 1]


@pytest.mark.parametrize(
    ("mask", "classes", "message"),
    [
        (row([0, 4]), 4, "set/masks/0.png has the value 4, but the model's classes are 0 to 3"),
        (row([0, 15, 255]), 2, "has the value 15"),
        (row([0, 255]), 21, "show a foreground in white, but the model has 21 classes"),
        (row([[0, 0, 0], [128, 0, 0]]), 2, "set/masks/0.png is in colour.*labelmap.txt"),
    ],
)
def test_a_mask_that_fits_no_model_of_so_many_classes(mask, classes, message):
    with pytest.raises(UsageError, match=message):
        read(mask, classes)


def test_colours_go_by_the_table():
    write({"set/labelmap.txt": LABELMAP})
    assert read(row([[9, 9, 9], [0, 0, 0], [128, 64, 128], [224, 224, 192]]), 3) == [2, 0, 1, -1]
    assert read(row([[9, 9, 9]]), 3) == [2]
    assert open_dataset("set", None).class_names == ["background", "road", "car"]
    with pytest.raises(UsageError, match=r"0.png has the colour 1,2,3, which is not in labelmap\.txt"):
        read(row([[1, 2, 3]]), 3)


@pytest.mark.parametrize(
    ("files", "given"),
    [
        ("images/a.jpg masks/a.png", ". images"),
        ("images/a.png annotations/a_mask.png", ". images"),
        ("Images/x/a.jpg Labels/x/a.png", ". Images"),
        ("images/val/a.jpg masks/val/a.png images/train/b.jpg masks/train/b.png", ". images images/val"),
        ("images/validation/a.jpg annotations/validation/a.png images/training/b.jpg", ". images"),
        ("val/images/a.jpg val/masks/a.png train/images/b.jpg train/masks/b.png", ". val val/images"),
        ("valid/a.jpg valid/a_mask.png train/b.jpg train/b_mask.png", ". valid"),
        ("JPEGImages/a.jpg SegmentationClass/a.png SegmentationObject/a.png", ". JPEGImages"),
        ("VOC2012/JPEGImages/a.jpg VOC2012/SegmentationClass/a.png", ". VOC2012"),
    ],
)
def test_layouts(files, given, monkeypatch):
    write(files)
    for path in [*given.split(), Path.cwd()]:
        dataset = open_dataset(path, None)
        assert (len(dataset), dataset.is_labelled, dataset.labels) == (1, True, None)
        assert (dataset.mask(0, 3).tolist(), list(dataset.passed_over)) == ([[0, 1, 2]], [])
        assert dataset.file_of(0).samefile(files.split()[0])
    samples = open_dataset(".", False)
    pictures = {name for name in files.split() if name.endswith(".jpg")} or {"images/a.png"}
    assert {samples.origin(n) for n in range(len(samples))} == pictures
    with pytest.raises(UsageError, match="holds masks, and not a class for each picture"):
        open_dataset(".")
    monkeypatch.chdir(given.split()[-1])
    assert open_dataset(".", None).mask(0, 3).tolist() == [[0, 1, 2]]


def test_vocs_list_chooses_the_pictures():
    write("JPEGImages/a.jpg JPEGImages/b.jpg JPEGImages/c.jpg SegmentationClass/a.png SegmentationClass/b.png")
    lists = {"ImageSets/Segmentation/train.txt": "a\n", "ImageSets/Segmentation/val.txt": "b\r\n"}
    write(lists | {"Annotations/a.xml": "<annotation></annotation>", "labelmap.txt": LABELMAP})
    for path, name in ((".", "b"), ("JPEGImages", "b"), ("labelmap.txt", "b"), (next(iter(lists)), "a")):
        dataset = open_dataset(path, None)
        assert (len(dataset), dataset.origin(0), dataset.class_names[1]) == (1, f"JPEGImages/{name}.jpg", "road")


def test_roboflows_names():
    write("valid/a.jpg valid/a_mask.png valid/gone_mask.png")
    write({"valid/_classes.csv": "Pixel Value, Class\n0, background\n1, road\n2, car", "README.roboflow.txt": "x"})
    dataset = open_dataset(".", None)
    assert (dataset.class_names, dataset.passed_over) == (["background", "road", "car"], ["valid/gone_mask.png"])


@pytest.mark.parametrize(
    "files", ["masks/0.png no_masks/0.png", "images/0.png labels/1.png", "a/x.jpg a/x_mask.png b/y.jpg"]
)
def test_classes_with_such_names_stay_classes(files):
    write(files)
    assert set(open_dataset(".", None).labels) == {0, 1}


def test_a_class_called_masks_calibrates():
    write("masks/0.png no_masks/0.png")
    assert len(open_dataset(".", False)) == 2


def test_every_picture_needs_a_mask_of_its_proportions():
    write({"images/a.jpg": Image.new("RGB", (6, 2)), "masks/a.png": None})
    before = open_dataset(".", None)
    assert before.mask(0, 3).tolist() == [[0, 0, 1, 1, 2, 2]] * 2
    hashed = before.hash()
    write({"masks/a.png": row([0, 1])})
    assert open_dataset(".", None).hash() != hashed
    with pytest.raises(UsageError, match=r"images/a.jpg is 6x2 when upright, but masks/a.png is 2x1"):
        open_dataset(".", None).mask(0, 3)
    write("images/b.jpg")
    with pytest.raises(UsageError, match=r"images/b.jpg has no mask, such as masks/b.png"):
        open_dataset(".", None)


def test_names_stay_with_their_pixel_values():
    write("a.jpg a_mask.png")
    write({"_classes.csv": "Pixel Value, Class\n1, road\n2, car"})
    assert open_dataset(".", None).class_names == ["background", "road", "car"]
    write({"labelmap.txt": f"Classes\n{LABELMAP}"})
    with pytest.raises(UsageError, match=r"labelmap\.txt, line 1: expected a line such as"):
        open_dataset(".", None)
