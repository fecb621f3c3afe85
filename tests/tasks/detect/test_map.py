import json
import tracemalloc

import numpy as np
import pytest
from coco_oracle import coco_scores
from detectors import task_named, write_coco

from armbench.datasets.opening import open_dataset
from armbench.support.classes import Names
from armbench.support.errors import UsageError
from armbench.support.stopwatch import Stopwatch
from armbench.tasks.detect import numbering, precision
from armbench.tasks.intervals import Draws
from armbench.tasks.task import Labelling


def scored(path, detections, task="detect:yolo", **labelling):
    """Each picture's detections are rows of left, top, right, bottom, score and class."""
    dataset = open_dataset(path, None)
    scorer = task_named(task).scorer(dataset, dataset.chosen(), Labelling(**labelling))
    for rows in detections:
        scorer.add({"y": np.array([*rows, [0] * 6], np.float32)[None]}, 1, Stopwatch())
    return scorer.accuracy()


def test_map_by_hand():
    """Of two objects, one is found after a false alarm, at an IoU of 0.82. Finds in a crowd do not count."""
    path = write_coco([[(1, 0, 0, 10, 10), (1, 30, 30, 30, 30, 1)], [(1, 5, 5, 10, 10)]], size=(64, 64))
    accuracy = scored(path, [[(0, 0, 10, 8.2, 0.5, 0), (31, 31, 40, 40, 0.9, 0)], [(40, 40, 50, 50, 0.7, 0)]])
    half_recall_at_half_precision = 0.5 * 51 / 101
    assert accuracy.metrics == pytest.approx(
        {"map": 0.7 * half_recall_at_half_precision, "map50": half_recall_at_half_precision}
    )
    assert "top1" not in accuracy.metrics


def made_up(count, random):
    """Objects, some of them crowds, and detections of every quality."""
    objects, detections = [], []
    for _ in range(count):
        boxes = np.hstack([random.uniform(5, 25, (4, 2)), random.uniform(10, 30, (4, 2))])
        kinds = random.integers(2, size=4)
        objects.append(
            [(1 + 4 * int(k), *b.tolist(), int(random.random() < 0.15)) for k, b in zip(kinds, boxes, strict=True)]
        )
        corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).repeat(3, 0) + random.normal(0, 1.5, (12, 4))
        rows = np.column_stack([corners.clip(0, 64), random.uniform(0.1, 1, 12), kinds.repeat(3)])
        detections.append(rows.astype(np.float32).tolist())
    return objects, detections


def whole_evaluation(path, detections):
    rows = [
        {"image_id": number + 1, "category_id": 1 + 4 * int(kind), "score": score, "bbox": [x, y, right - x, low - y]}
        for number, found in enumerate(detections)
        for x, y, right, low, score, kind in found
    ]
    return coco_scores(path, rows)


def test_map_and_its_draws_are_those_of_pycocotools_on_whole_sets(monkeypatch):
    objects, detections = made_up(12, np.random.default_rng(0))
    path = write_coco(objects, size=(64, 64))
    monkeypatch.setattr(precision, "VALUES_AT_ONCE", 10_000)
    accuracy = scored(path, detections)
    assert accuracy.metrics == pytest.approx(whole_evaluation(path, detections))
    draws = Draws(12)
    for draw in (0, 399):
        picked = np.arange(12).repeat(draws.weights[1 + draw, draws.group_of].astype(int))
        path = write_coco([objects[i] for i in picked], size=(64, 64))
        expected = whole_evaluation(path, [detections[i] for i in picked])
        for name, value in accuracy.metrics.items():
            moved = np.frombuffer(accuracy.redrawn.offsets[name], "<f4")[draw]
            assert value + moved == pytest.approx(expected[name], abs=1e-3) and abs(moved) > 3e-3


def test_equal_scores_and_a_full_class_are_treated_as_pycocotools_treats_them():
    objects, detections = made_up(9, np.random.default_rng(1))
    detections = [[[*box, round(score, 1), kind] for *box, score, kind in rows] for rows in detections]
    detections[0] += [[50, 50, 60, 60 + n / 50, 0.5, 0] for n in range(120)]
    path = write_coco(objects, size=(64, 64))
    assert scored(path, detections).metrics == pytest.approx(whole_evaluation(path, detections))


def test_scoring_keeps_under_10_kb_for_each_picture():
    """Of a detector that gives 300 rows for each."""
    random, count = np.random.default_rng(0), 400
    path = write_coco([[(1, 5, 5, 20, 20), (5, 30, 30, 20, 20)] * 4] * count, size=(64, 64))
    corners = random.uniform(0, 30, (300, 2))
    rows = np.column_stack([corners, corners + 20, random.uniform(0.1, 1, 300), np.arange(300) % 2]).tolist()
    kept = []
    for pictures in (count // 2, count // 2, count):  # the first is for the imports
        dataset = open_dataset(path, None)
        tracemalloc.start()
        scorer = task_named("detect:yolo").scorer(dataset, dataset.chosen(pictures), Labelling())
        for _ in range(pictures):
            scorer.add({"y": np.array([rows], np.float32)}, 1, Stopwatch())
        kept.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    assert (kept[2] - kept[1]) / (count // 2) < 10_000


def classes_for(categories, count, seen=(), names=(), offset=None, likeliest=(80, 90, 91), used=None):
    objects = [[(number, 0, 0, 1, 1) for number in used or dict(categories)]]
    dataset = open_dataset(write_coco(objects, categories), None)
    mapping = numbering.Numbering(dataset, Names(names), offset, likeliest)
    return list(mapping.classes(count, np.array(seen, int)).values()), [notice.code for notice in mapping.notices]


SOME_OF_COCO = [(1, "person"), (13, "stop sign"), (90, "toothbrush")]


@pytest.mark.parametrize(
    ("categories", "model", "expected"),
    [
        (SOME_OF_COCO, {"count": 80}, [0, 11, 79]),
        (SOME_OF_COCO, {"count": 90}, [0, 12, 89]),
        (SOME_OF_COCO, {"count": 91}, [1, 13, 90]),
        (SOME_OF_COCO, {"count": 3}, [0, 1, 2]),
        (SOME_OF_COCO, {"count": None, "seen": [0, 11, 25]}, [0, 11, 79]),
        (SOME_OF_COCO, {"count": None, "seen": [0, 85]}, [0, 12, 89]),
        (SOME_OF_COCO, {"count": None, "seen": [1, 90]}, [1, 13, 90]),
        (SOME_OF_COCO, {"count": None, "seen": [0, 2]}, [0, 1, 2]),
        (SOME_OF_COCO, {"count": None, "offset": -1}, [0, 12, 89]),
        ([(0, "Motorbike"), (1, "TV monitor")], {"count": 80}, [3, 62]),
        ([(1, "ant"), (2, "bee")], {"count": 3, "names": ["wasp", "Bee", "ant"]}, [2, 1]),
        ([(1, "ant"), (2, "bees")], {"count": 2, "names": ["ant", "bee"]}, [0, 1]),
    ],
)
def test_categories_find_their_classes(categories, model, expected):
    assert classes_for(categories, **model) == (expected, [])


def test_a_numbering_that_the_detections_leave_open_is_the_familys_and_says_so():
    assert classes_for(SOME_OF_COCO, None, [0, 5], likeliest=(90, 91, 80)) == ([0, 12, 89], ["guessed-classes"])


@pytest.mark.parametrize(
    ("categories", "model", "message"),
    [
        ([(1, "person"), (2, "ant")], {"count": 80}, r"category 2 \('ant'\), which is none of the model's 80 classes"),
        ([(1, "ant"), (2, "bee")], {"count": 5}, "has 2 categories, but the model has 5 classes"),
        ([(1, "bee"), (2, "wasp")], {"count": 2, "names": ["ant", "bee"]}, r"category 2 \('wasp'\)"),
        ([(1, "ant"), (2, "bee")], {"count": 2, "offset": 0}, r"category 2 \('bee'\)"),
    ],
)
def test_an_unknown_category_is_named(categories, model, message):
    with pytest.raises(UsageError, match=f"{message}.*--labels"):
        classes_for(categories, **model)


def test_cocos_names_are_those_of_its_own_file(data):
    listed = json.loads((data / "coco50/instances.json").read_text())["categories"]
    own = {number: name for number, name in enumerate(numbering.COCO[91]) if name != "-"}
    assert own == {category["id"]: category["name"] for category in listed}
