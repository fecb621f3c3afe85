"""What the formats share in making FP16 and int8 files with their runtimes' own tools."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator

from armbench.formats.format import Step
from armbench.graph.graph import Graph
from armbench.graph.model import Model
from armbench.graph.outputs import is_softmax
from armbench.graph.rewrite import optimise, without_traces
from armbench.support import log, progress
from armbench.support.errors import ArmbenchError, UnsupportedError, UsageError

_one_at_a_time = threading.Lock()  # the tools print, and silencing them is process-wide


@contextlib.contextmanager
def converting(format: str, type: str) -> Iterator[None]:
    with progress.task(f"Converting to {type}"), quietly():
        try:
            yield
        except (ArmbenchError, OSError):
            raise
        except Exception as error:  # the tools raise whatever they meet
            raise UnsupportedError(f"the {format} model cannot be made {type}: {str(error)[:500]}") from None


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    with _one_at_a_time, _silence():
        yield


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """The tools print, log and draw progress bars, from native code too."""
    if log.is_verbose():
        with contextlib.redirect_stdout(sys.stderr):
            yield
        return
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere), contextlib.redirect_stderr(nowhere):
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def layer_of(name: str) -> str:
    """Exports and quantisers add to a layer's name."""
    return re.sub(r"(#\d+)?(_quantized|_dequant|_QuantizeLinear|_DequantizeLinear)*$", "", name)


def kept_float(model: Model, patterns: tuple[str, ...], steps: Callable[[], list[Step]]) -> set[str]:
    """The layers that stay float, by their names in the float file, whose `steps` serve where there is no graph.

    A final softmax always does: in 256 steps, most of a classifier's probabilities would be zero.
    """
    if model.graph:
        names, kept = _names_in_export(model.graph)
    else:
        names, kept = {step.layer: {step.layer} for step in steps()}, set()
    for pattern in patterns:
        matches = [pattern] if pattern in names else fnmatch.filter(names, pattern)
        if not matches:
            raise UsageError(f"--keep-float: {model.name} has no layer '{pattern}'; `armbench profile` lists them")
        kept.update(*(names[match] for match in matches))
    return kept


def _names_in_export(graph: Graph) -> tuple[dict[str, set[str]], set[str]]:
    graph = optimise(without_traces(graph))
    names: dict[str, set[str]] = {}
    softmax: set[str] = set()
    for node in graph.nodes:
        own = {node.name, *(name for name, output in graph.outputs.items() if output is node)}
        for layer in node.layers:
            names.setdefault(layer, set()).update(own)
        softmax |= own if is_softmax(node) else set()
    return names, softmax
