"""Which task a model has, and the preprocessing that follows from it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from armbench.graph.inputs import picture_shape
from armbench.graph.model import Model
from armbench.loading.models import with_preprocessing
from armbench.options import Options
from armbench.support.errors import UsageError
from armbench.support.images import Preprocessing
from armbench.tasks.classify import Classify, is_row_of_scores
from armbench.tasks.detect import Ssd, Yolo, YoloV5
from armbench.tasks.detect.layouts import strides_for
from armbench.tasks.own import Own, Script
from armbench.tasks.registry import CHOICES, TASKS
from armbench.tasks.task import Task
from armbench.tasks.unknown import Unknown

COCO_CLASSES = 80


def with_task(model: Model, options: Options) -> tuple[Model, Task]:
    """--task fidelity only sets the labels aside, so the model is still decoded as what it is."""
    name = (options.task or Unknown.name).strip().lower()
    if options.task and name.endswith(".py"):
        return _with_own_task(model, options, Script(Path(options.task)))
    if name not in TASKS:
        raise UsageError(f"--task must be one of {CHOICES}, not '{options.task}'")
    kind = _evident_task(model) if name == Unknown.name else TASKS[name]
    model = _preprocessed(model, options, kind.preprocessing)
    return model, kind(model)


def _with_own_task(model: Model, options: Options, script: Script) -> tuple[Model, Task]:
    """The file's preprocessing takes the place of the model's own, and of a quantised input's."""
    if script.preprocessing:
        if options.resize or options.crop_ratio or options.interpolation:
            raise UsageError(f"{script.path} resizes pictures: leave out --resize, --crop-ratio and --interpolation")
        model = model.with_first_input(preprocessing=script.preprocessing)
    model = with_preprocessing(model, options)
    return model, Own(model, script)


def _evident_task(model: Model) -> type[Task]:
    """YOLOX is never evident: YOLOv6 has its shapes, and other boxes and pixels."""
    if model.hints.task:
        return TASKS[model.hints.task]
    if not model.graph:
        return Unknown
    outputs, (_, spec) = model.graph.outputs, model.first_input
    shape = next(iter(outputs.values())).shape
    if is_row_of_scores(shape):
        return Classify
    if len(spec.shape) != 4 or len(shape) != 3:
        return Unknown
    height, width, _ = picture_shape(spec)
    if outputs.keys() == {"scores", "boxes"} and model.outputs["scores"].kind == "probabilities":
        return Ssd if outputs["boxes"].shape == (*outputs["scores"].shape[:2], 4) else Unknown
    if len(outputs) == 1 and shape[1] == 4 + COCO_CLASSES and strides_for(shape[2], (width, height)):
        return Yolo
    if shape[2] == 5 + COCO_CLASSES and not shape[1] % 3 and strides_for(shape[1] // 3, (width, height)):
        return YoloV5
    return Unknown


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
        resize = options.resize or usual.resize
        chosen = replace(chosen, bgr=order, resize=resize, pad=usual.pad, centred=usual.centred)
        model = model.with_first_input(preprocessing=chosen)
    if options.crop_ratio and chosen and chosen.resize != "crop":
        raise UsageError(f"--crop-ratio is for --resize crop, and this is --resize {chosen.resize}")
    return model
