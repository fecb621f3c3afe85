"""Which task a model has, and the preprocessing that follows from it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from armbench.formats.ultralytics import ORIENTED
from armbench.graph.model import Model
from armbench.graph.ops import Shape
from armbench.graph.reference import Arrays
from armbench.loading.models import with_preprocessing
from armbench.options import Options
from armbench.pipeline.detectors.layouts import strides_for
from armbench.pipeline.inputs import input_size
from armbench.pipeline.preprocessing import Preprocessing
from armbench.support.errors import UsageError
from armbench.tasks.classify import Classify, is_row_of_scores
from armbench.tasks.detect import PICTURE_SIZES, RtDetr, Ssd, Yolo, YoloV5, YoloX
from armbench.tasks.detect.poses import COCO_SIGMAS, PoseYolo
from armbench.tasks.own import Own, Script
from armbench.tasks.registry import CHOICES, TASKS
from armbench.tasks.segment import Segment
from armbench.tasks.task import Task
from armbench.tasks.unknown import Unknown, certain_task

COCO_CLASSES = 80


def with_task(model: Model, options: Options, implied: str | None = None) -> tuple[Model, Task]:
    """--task fidelity only sets the labels aside, so the model is still decoded as what it is.

    `implied` is the task that a dataset's labels are for.
    """
    name = (options.task or Unknown.name).strip().lower()
    if options.task and name.endswith(".py"):
        return _with_own_task(model, options, Script(Path(options.task)))
    if name not in TASKS and not name.endswith(ORIENTED):
        raise UsageError(f"--task must be one of {CHOICES}, not '{options.task}'")
    if name != Unknown.name:
        _refuse_contradiction(model, name)
    kind = _evident_task(model, implied) if name == Unknown.name else TASKS[name]
    model = kind.fed(_preprocessed(model, options, kind.preprocessing))
    return model, kind(model)


def refuse_oriented(model: Model, task: str = "") -> None:
    if model.hints.task == ORIENTED or task.endswith(ORIENTED):
        problem = f"{model.name} finds oriented boxes (OBB), which armbench does not decode"
        raise UsageError(problem, "Time it with no --task, or score it with --task fidelity or a .py file")


def _refuse_contradiction(model: Model, name: str) -> None:
    """These outputs would fit, and mean something else."""
    refuse_oriented(model, name)
    if model.hints.task == RtDetr.name and issubclass(TASKS[name], Yolo | YoloV5 | YoloX):
        raise UsageError(f"{model.name} is an RT-DETR by its metadata, and not for --task {name}", "Leave out --task")


def _with_own_task(model: Model, options: Options, script: Script) -> tuple[Model, Task]:
    """The file's preprocessing takes the place of the model's own, and of a quantised input's."""
    if script.preprocessing:
        if options.resize or options.crop_ratio or options.interpolation:
            raise UsageError(f"{script.path} resizes pictures: leave out --resize, --crop-ratio and --interpolation")
        model = model.with_first_input(preprocessing=script.preprocessing)
    model = with_preprocessing(model, options)
    return model, Own(model, script)


def _evident_task(model: Model, implied: str | None) -> type[Task]:
    """A model whose outputs someone has changed may still have its old metadata, and can still be timed."""
    for kind in _candidates(model, implied):
        with suppress(UsageError):
            kind(model)
            return kind
    return Unknown


def _candidates(model: Model, implied: str | None) -> Iterator[type[Task]]:
    if stated := model.hints.task:
        yield TASKS.get(stated, Unknown)
        yield from [RtDetr] * (stated == Yolo.name)  # an early export of it says only "detect"
    elif PICTURE_SIZES in model.inputs:
        yield RtDetr
    elif outputs := Task(model).blank_outputs():
        first = next(iter(outputs.values()))
        yield from filter(None, [certain_task(model, outputs), _detector(model, outputs)])
        if implied and _has_shape_for(implied, first.shape, model):
            yield TASKS[implied]
    elif implied in (Classify.name, Segment.name):
        yield TASKS[implied]


def _has_shape_for(task: str, shape: Shape, model: Model) -> bool:
    if task == PoseYolo.name:
        is_of_people = len(shape) == 3 and shape[1] == 5 + 3 * len(COCO_SIGMAS)
        return is_of_people and bool(strides_for(shape[2], input_size(model.first_input[1])))
    return task == Segment.name or is_row_of_scores(shape)


def _detector(model: Model, outputs: Arrays) -> type[Task] | None:
    """YOLOX is never evident: YOLOv6 has its shapes, and other boxes and pixels."""
    (_, spec), shape = model.first_input, next(iter(outputs.values())).shape
    if len(spec.shape) != 4 or len(shape) != 3:
        return None
    if outputs.keys() == {"scores", "boxes"} and model.outputs["scores"].kind == "probabilities":
        return Ssd
    if len(outputs) == 1 and shape[1] == 4 + COCO_CLASSES and strides_for(shape[2], input_size(spec)):
        return Yolo
    is_v5 = shape[2] == 5 + COCO_CLASSES and not shape[1] % 3 and strides_for(shape[1] // 3, input_size(spec))
    return YoloV5 if is_v5 else None


def _preprocessed(model: Model, options: Options, usual: Preprocessing | None) -> Model:
    """The options come first, then the model's own values, then those that are `usual` for the task."""
    name, spec = model.first_input
    if usual and np.dtype(spec.dtype).kind != "f":  # it takes the pixels themselves
        usual = replace(usual, scale=1, mean=(0,), std=(1,))
    if usual and (options.scale is not None or options.mean or options.std):
        usual = replace(usual, mean=(0,), std=(1,))
    model = with_preprocessing(model, options, usual)
    chosen = model.inputs[name].preprocessing
    if usual and chosen:
        order = usual.bgr if options.bgr is None and spec.grid and not spec.preprocessing else chosen.bgr
        has_own_way = usual.guessed and chosen.resize != "crop"
        resize = options.resize or (chosen.resize if has_own_way else usual.resize)
        chosen = replace(chosen, bgr=order, resize=resize, pad=usual.pad, centred=usual.centred)
        model = model.with_first_input(preprocessing=chosen)
    if options.crop_ratio and chosen and chosen.resize != "crop":
        raise UsageError(f"--crop-ratio is for --resize crop, and this is --resize {chosen.resize}")
    return model
