"""A graph run in this process, for work that needs many answers quickly and no timings."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from armbench.formats.onnx import ONNX
from armbench.graph.graph import Graph
from armbench.graph.reference import Arrays
from armbench.support.errors import UnsupportedError, require
from armbench.support.files import temporary_failure

PACKAGES = ["onnxruntime", "onnxruntime-gpu"]
_LOG_FATAL = 4


def run_each(graph: Graph, batches: Iterable[Arrays], threads: int = 0) -> Iterator[Arrays]:
    """By default, on all cores."""
    tools: Any = require("onnxruntime", "onnxruntime", "--type int8")
    options, names = tools.SessionOptions(), list(graph.outputs)
    options.log_severity_level, options.intra_op_num_threads = _LOG_FATAL, threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.x64quantprecision", "1")  # 8-bit sums that do not overflow on x86
    with _written(graph) as path:
        with _refusals(graph):
            session = tools.InferenceSession(path, options, ["CPUExecutionProvider"])
        for inputs in batches:
            with _refusals(graph):
                outputs = session.run(names, inputs)
            yield dict(zip(names, outputs, strict=True))


@contextlib.contextmanager
def _written(graph: Graph) -> Iterator[Path]:
    try:
        folder = tempfile.TemporaryDirectory(prefix="armbench-")
    except OSError as error:
        raise temporary_failure(error) from None
    with folder:
        yield ONNX.write(graph, Path(folder.name, "model.onnx"))[0]


@contextlib.contextmanager
def _refusals(graph: Graph) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # its own types are private
        raise UnsupportedError(f"{graph.name} cannot be run on the calibration samples: {str(error)[:500]}") from None
