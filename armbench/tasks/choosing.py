"""Which task a model has, and the preprocessing that follows from it."""

from __future__ import annotations

from armbench.graph.model import Model
from armbench.loading.models import with_preprocessing
from armbench.options import Options
from armbench.tasks.registry import DEFAULT_TASK
from armbench.tasks.task import Task


def with_task(model: Model, options: Options) -> tuple[Model, Task]:
    return with_preprocessing(model, options, DEFAULT_TASK.preprocessing), DEFAULT_TASK
