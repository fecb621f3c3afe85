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
