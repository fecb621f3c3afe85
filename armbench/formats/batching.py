"""--batch for a file whose own batch is fixed at 1."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from armbench.formats.sizes import FixedBatchError, Sizes
from armbench.graph.model import Model
from armbench.graph.rebatch import with_batch
from armbench.support.errors import UnsupportedError, UsageError


def with_any_batch(opened: Callable[[Sizes], Model], sizes: Sizes, path: Path) -> Model:
    """Where the file refuses the batch, its graph is given it, and the model then has no `file`."""
    try:
        return opened(sizes)
    except FixedBatchError as refusal:
        assert sizes.batch is not None
        single = opened(replace(sizes, batch=None))
        if single.batch != 1 or sizes.batch < 1:
            raise
        try:
            if single.graph is None:
                raise UnsupportedError(single.import_problem)
            graph = with_batch(single.graph, sizes.batch)
        except UnsupportedError as error:
            raise UsageError(f"{refusal}: {error}") from None
        shapes = Sizes().settle({name: node.shape for name, node in graph.inputs.items()}, path)
        return Model(single.name, {name: replace(single.inputs[name], shape=shapes[name]) for name in shapes}, graph)
