"""How each family of detectors lays out its outputs. Each function takes one sample's, and the input's size."""

from __future__ import annotations

import functools
import math

import numpy as np

from armbench.graph.ops import Shape
from armbench.graph.reference import Arrays
from armbench.support.images import Size
from armbench.tasks.detect.boxes import Detections, from_centres
from armbench.tasks.detect.findings import Candidates, Chosen, Findings

STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))
END_TO_END_COLUMNS, END_TO_END_ROWS = 6, 1000
MAX_SHARE = 4  # coordinates that all lie below this are shares of the input, and not pixels


class Misfit(Exception):
    """The outputs are not in this layout. Its text says what the layout is."""


def yolo(outputs: Arrays, size: Size) -> Findings:
    """YOLOv8 and later."""
    table = _table(outputs, "(N, 4 + classes, boxes), or (N, boxes, 6) from end to end")
    is_raw = bool(strides_for(len(table), size)) and not np.array_equal(table[:, -1], table[:, -1].round())
    if table.shape[1] == END_TO_END_COLUMNS and len(table) <= END_TO_END_ROWS and not is_raw:
        return Chosen(Detections(_in_pixels(table[:, :4], size), table[:, 4], _classes(table[:, 5])))
    table = _with_a_row_for_each_box(table, size, 5)
    boxes = _in_pixels(table[:, :4], size)
    return Candidates(from_centres(boxes[:, :2], boxes[:, 2:]), table[:, 4:])


def yolov5(outputs: Arrays, size: Size) -> Findings:
    table = _with_a_row_for_each_box(_table(outputs, "(N, boxes, 5 + classes)"), size, 6)
    boxes = _in_pixels(table[:, :4], size)
    return Candidates(from_centres(boxes[:, :2], boxes[:, 2:]), table[:, 4:5] * table[:, 5:])


def yolox(outputs: Arrays, size: Size) -> Findings:
    """Each row is relative to its cell of a grid, unless the export has decoded it."""
    layout = "(N, boxes, 5 + classes), with a box for each cell of strides 8, 16 and 32"
    table = _with_a_row_for_each_box(_table(outputs, layout), size, 6)
    if not (strides := strides_for(len(table), size)):
        raise Misfit(layout)
    centres, sizes = table[:, :2], table[:, 2:4]
    if not centres[:, 0].mean() > size[0] / 4:  # decoded centres spread over the input
        cells, steps = _grid(size, strides)
        centres, sizes = (centres + cells) * steps, np.exp(np.minimum(sizes, 20)) * steps
    return Candidates(from_centres(centres, sizes), table[:, 4:5] * table[:, 5:])


def ssd(outputs: Arrays, size: Size) -> Findings:
    """TFLite's four outputs, or the scores and boxes of each anchor, with the background as the first class."""
    tables = {name: x[0] for name, x in outputs.items() if x.ndim == 3}
    rows = {name: x[0] for name, x in outputs.items() if x.ndim == 2}
    counts = [x for x in outputs.values() if x.ndim < 2 and x.size == 1]
    if len(rows) == 3:  # some exports give the count two axes
        counts = [rows.pop(min(rows, key=lambda name: rows[name].size))]
    if len(tables) == 1 and len(rows) == 2:
        (boxes,), (classes, scores) = tables.values(), _classes_and_scores(rows)
        if boxes.shape == (len(scores), 4) == (len(classes), 4):
            valid = slice(int(np.nan_to_num(counts[0]).round().clip(0, len(scores)).item()) if counts else None)
            corners = boxes[valid][:, [1, 0, 3, 2]] * np.array(size * 2, np.float32)
            return Chosen(Detections(corners, scores[valid], _classes(classes[valid])))
    if len(tables) == len(outputs) == 2:
        by_name = sorted(tables, key=lambda name: (tables[name].shape[1] == 4, "box" in name.lower()))
        scores, boxes = (tables[name] for name in by_name)
        if boxes.shape == (len(scores), 4) and scores.shape[1] > 1:
            return Candidates(boxes * np.array(size * 2, np.float32), scores[:, 1:])
    raise Misfit("boxes (N, K, 4), classes (N, K), scores (N, K) and a count, or scores and boxes for each anchor")


def strides_for(count: int, size: Size) -> tuple[int, ...] | None:
    """Those whose grids have this many cells in all."""
    return next((some for some in STRIDES if count == sum(math.prod(_cells(size, one)) for one in some)), None)


def _cells(size: Size, stride: int) -> Shape:
    return math.ceil(size[1] / stride), math.ceil(size[0] / stride)


@functools.cache
def _grid(size: Size, strides: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    cells = [np.indices(_cells(size, stride), np.float32)[::-1].reshape(2, -1).T for stride in strides]
    steps = np.repeat(np.array(strides, np.float32), [len(level) for level in cells])
    return np.concatenate(cells), steps[:, None]


def _table(outputs: Arrays, layout: str) -> np.ndarray:
    """Some exports have raw maps or masks too, which have more axes."""
    tables = [x[0] for x in outputs.values() if x.ndim == 3]
    if len(tables) != 1:
        raise Misfit(layout)
    return tables[0].astype(np.float32, copy=False)


def _with_a_row_for_each_box(table: np.ndarray, size: Size, least_columns: int) -> np.ndarray:
    rows, columns = ((bool(strides_for(length, size)), length) for length in table.shape)
    table = table.T if columns > rows else table
    if table.shape[1] < least_columns:
        raise Misfit(f"at least {least_columns} values for each box")
    return table


def _in_pixels(boxes: np.ndarray, size: Size) -> np.ndarray:
    """Exports to TFLite give shares."""
    return boxes if (boxes > MAX_SHARE).any() else boxes * np.array(size * 2, np.float32)


def _classes(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values).round().clip(0, 2**24).astype(np.int64)


def _classes_and_scores(rows: Arrays) -> list[np.ndarray]:
    """TensorFlow 1 and 2 order them differently, and name them by number. Only classes are whole, or above 1."""

    def like_scores(name: str) -> tuple[bool, bool, bool, bool]:
        values = rows[name].astype(float)
        fractional = not np.array_equal(values, values.round())
        return "class" not in name.lower(), "score" in name.lower(), not (values > 1.5).any(), fractional

    return [rows[name] for name in sorted(rows, key=like_scores)]
