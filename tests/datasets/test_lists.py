import csv
from pathlib import Path

import pytest

from armbench.datasets.opening import open_dataset
from armbench.support.errors import UsageError
from armbench.support.labels import read_labels

NAMES, LABELS = ["in/a b.png", "c, d; e.JPG", "é'f.png"], [3, 0, 12]


def entries(path, labelled=True):
    dataset = open_dataset(path, labelled)
    names = [dataset.origin(index).rpartition(" (")[0] for index in range(len(dataset))]
    return list(zip(names, dataset.labels.tolist(), strict=True)) if labelled else names


def written(content, name="list.csv"):
    Path(name).write_bytes(content.encode())
    return name


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ([], lambda name, label: [name, label]),
        (["filename", "label"], lambda name, label: [name, label]),
        (["Bild", "Klasse"], lambda name, label: [name, float(label), ""]),
        (["Class", "Image"], lambda name, label: [label, name]),
        (["", "path", "target"], lambda name, label: [7, name, label]),
        (["file", "label", "class_id", "width", "note"], lambda name, label: [name, "cat", label, 640, "two\nlines"]),
    ],
)
def test_a_list_as_a_spreadsheet_saves_it(delimiter, quoting, header, row):
    with open("list.csv", "w", encoding="utf-8-sig", newline="") as file:
        rows = [header, *map(row, NAMES, LABELS), ["", ""]]
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(rows)
    assert entries("list.csv") == list(zip(NAMES, LABELS, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "picture class\na, b.png 3\n",
        '"a, b.png" "3"',
        "'a, b.png' 3",
        "sep=;\nExported, 25 December\n\npicture;class\na, b.png ; 3,0\npicture;class\n",
        '"a, b.png", 3',
    ],
)
def test_a_list_as_people_type_it(content):
    assert entries(written(content)) == [("a, b.png", 3)]


def test_calibration_needs_no_classes():
    for content in ("a b.png\nc.png\n", "file,kind\na b.png,cat\nc.png,dog\n"):
        assert entries(written(content), labelled=False) == ["a b.png", "c.png"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("file,label\na.png,cat\n", "line 2: the label 'cat' is not a class number"),
        ("a.png,cat\nb.png,1\n", "line 1: the label 'cat'"),
        ("file,label\na.png,1\nb.png,\n", "line 3: the label ''"),
        ("a.png,1.5\n", "line 1: the label '1.5'"),
        ("1,a.png\n", "line 1: .* put 'label' in a header"),
        ("a.png,1,640\n", "line 1: .* put 'label' in a header"),
        ("file,label,target\na.png,1,2\n", "both 'label' and 'target'"),
        ('file,label,note\na.png,1,"open\nb.png,2,\n', "line 2: cannot read it as a row"),
        ("file,label\n", "names no pictures"),
    ],
)
def test_a_doubtful_list_is_refused(content, message):
    with pytest.raises(UsageError, match=f"list.csv.*{message}"):
        open_dataset(written(content))


@pytest.mark.parametrize(
    "content",
    [
        'label\r\n"tench, Tinca"\r\ngoldfish\r\n',
        "tench, Tinca\ngoldfish\n",
        '\ufeffindex,mid,display_name\n0,/m/09,"tench, Tinca"\n1,/m/0y,goldfish\n',
        "name;id;note\ngoldfish;2;seen\ntench, Tinca;1;seen\n;;\n",
        "0\ttench, Tinca\n1\tgoldfish\n",
    ],
)
def test_names_of_classes_in_a_table(content):
    assert read_labels(written(content)) == ["tench, Tinca", "goldfish"]


@pytest.mark.parametrize(
    ("content", "message"), [("0,a\n2,b\n", "no row for class 1"), ("0,a\n0,b\n", "two rows for class 0")]
)
def test_a_doubtful_table_of_names_is_refused(content, message):
    with pytest.raises(UsageError, match=message):
        read_labels(written(content))


def test_whole_numbers_with_a_point_and_a_picture_in_the_last_column(data):
    assert read_labels(data / "cases/labels_with_point.csv") == ["tabby cat", "dog"]
    assert entries(data / "cases/picture_last.csv") == [("cat.jpg", 0)]
    assert open_dataset(data / "cases/picture_last.csv", None).labels.tolist() == [0]


@pytest.mark.parametrize(
    "content",
    [
        "note;label;file\nat home;3;a b.png\n",
        "a b.png 3.000000000000000000e+00\n",
        "Here it is:\n```csv\nfile,label\na b.png,3.0\n```\nThat is 1\n",
        "# Pictures\n\n| File | Label |\n|:--|--:|\n| `a b.png` | 3 |\n",
    ],
)
def test_other_forms_of_a_list(content):
    assert entries(written(content)) == [("a b.png", 3)]


def test_a_header_tells_that_a_comma_is_not_in_a_picture_s_name():
    assert entries(written("kind,file\ncat,a.png\n"), labelled=False) == ["a.png"]
    assert entries(written("file\ncat,a.png\n"), labelled=False) == ["cat,a.png"]


def test_a_class_that_may_be_a_thousand_is_refused():
    with pytest.raises(UsageError, match="the label '1,000'"):
        open_dataset(written("a.png;1,000\n"))


@pytest.mark.parametrize("name", ["labels.csv", "labels.txt"])
@pytest.mark.parametrize(
    "content",
    [
        "```\ntabby cat\ndog\n```\n",
        "The classes:\n```csv\nid,name\n0,tabby cat\n1,dog\n```\n",
        "| id | name |\n|---|---|\n| 1 | dog |\n| 0 | tabby cat |\n",
        "| Class |\n| --- |\n| tabby cat |\n| dog |\n",
        ",id,name,note\n0,1.0,dog,\n1,0.0,tabby cat,seen\n",
    ],
)
def test_names_in_markdown_or_under_a_header_whatever_the_suffix(content, name):
    assert read_labels(written(content, name)) == ["tabby cat", "dog"]


@pytest.mark.parametrize(
    "content",
    [
        "label,note\ntabby cat,seen\ndog,\n",
        "tabby cat,\ndog,\n",
        "sep=,\n# Exported today\nlabel\ntabby\xa0cat\ndog\n",
        'Our classes\n\nname\n"tabby\ncat"\ndog\n',
    ],
)
def test_one_column_of_names_as_a_spreadsheet_saves_it(content):
    assert read_labels(written(content)) == ["tabby cat", "dog"]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("0 tabby cat\n1 Class 2\n", ["tabby cat", "Class 2"]),
        ("0  person\n1  bicycle\n4  stop sign\n", ["person", "bicycle", "-", "-", "stop sign"]),
        ("   0  background\r\n   1  tench, Tinca\r\n\r\n", ["background", "tench, Tinca"]),
        ("1:dog\n0:???\n", ["???", "dog"]),
        ("1. cat\n2. dog\n", ["cat", "dog"]),
        ("id name\n0 cat\n1 dog\n", ["cat", "dog"]),
        ("0 20 km/h\n1 30 km/h\n", ["20 km/h", "30 km/h"]),
        ("0 0\n1 1\n", ["0", "1"]),
    ],
)
def test_numbered_lines(content, names):
    assert read_labels(written(content, "labels.txt")) == names


@pytest.mark.parametrize(
    "names",
    [
        ["n01440764 tench, Tinca", "n01443537 goldfish"],
        ["???", "person", "???", "car"],
        ["0", "1", "2"],
        ["0.0", "0.5", "1.0"],
        ["20 km/h", "30 km/h", "stop"],
        ["1 star", "2 stars", "3 stars"],
        ["1 cent", "1 euro", "2 pounds"],
        ["0 to 2", "3 to 9", "10 to 19"],
        ["0 degrees", "90 degrees"],
        ["3D printer", "7 Up", "747"],
    ],
)
def test_names_that_start_with_digits_stay_whole(names):
    assert read_labels(written("\n".join(names), "labels.txt")) == names


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("labels.txt", "0 cat\n1 dog\nbird\n", "the row 'bird' needs a class's number"),
        ("labels.txt", "0 cat\n1 dog\n1 bird\n", "two rows for class 1"),
        ("labels.txt", "0  cat\n999999999  dog\n", "no row for class 1"),
        ("labels.txt", "cat\n\ndog\n", "blank line after 'cat'.* put - there"),
        ("labels.csv", "id,name\nx,cat\n1,dog\n", "the row 'x cat'"),
        ("labels.csv", "name,note\ncat,\n,seen\n", "needs one name under 'name'"),
        ("labels.csv", "id\n0\n1\n", "none of names"),
        ("labels.csv", "id,name\n", "holds no labels"),
    ],
)
def test_doubtful_names_are_refused(name, content, message):
    with pytest.raises(UsageError, match=message):
        read_labels(written(content, name))
