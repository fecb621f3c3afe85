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
from armbench.support.threads import CORES, map_ahead

PACKAGES = ["onnxruntime", "onnxruntime-gpu"]
_LOG_FATAL = 4


def run_each(graph: Graph, batches: Iterable[Arrays], threads: int = CORES, at_once: int = 1) -> Iterator[Arrays]:
    """The threads are shared among so many batches `at_once`, which is quicker than all on each, but holds more."""
    tools: Any = require("onnxruntime", "onnxruntime", "--type int8")
    options, names = tools.SessionOptions(), list(graph.outputs)
    options.log_severity_level, options.intra_op_num_threads = _LOG_FATAL, max(threads // at_once, 1)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.x64quantprecision", "1")  # 8-bit sums that do not overflow on x86
    with _written(graph) as path:
        with _refusals(graph):
            session = tools.InferenceSession(path, options, ["CPUExecutionProvider"])

        def run(inputs: Arrays) -> Arrays:
            with _refusals(graph):
                return dict(zip(names, session.run(names, inputs), strict=True))

        yield from map(run, batches) if at_once == 1 else map_ahead(run, batches, at_once)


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
