"""Exports a graph and runs the file on its runtime directly, without armbench's worker."""

import runpy
from pathlib import Path

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter

from armbench.formats.onnx_export import write_onnx
from armbench.formats.tflite_export import write_tflite
from armbench.formats.tflite_layout import file_orders
from armbench.graph.reference import evaluate


def on_onnxruntime(graph, inputs):
    write_onnx(graph, Path("direct.onnx"))
    session = onnxruntime.InferenceSession("direct.onnx")
    return dict(zip(graph.outputs, session.run(list(graph.outputs), inputs), strict=True))


def on_litert(graph, inputs):
    write_tflite(graph, Path("direct.tflite"))
    orders = file_orders(graph)
    feeds = {
        name: np.ascontiguousarray(x.transpose(orders[name]) if name in orders else x) for name, x in inputs.items()
    }
    outputs = Interpreter("direct.tflite").get_signature_runner()(**feeds)
    return {name: y.transpose(np.argsort(orders[name])) if name in orders else y for name, y in outputs.items()}


ENGINES = {"reference": evaluate, "onnxruntime": on_onnxruntime, "litert": on_litert}


def graph_in(folder):
    return runpy.run_path(str(folder / "model.py"))["build"](str(folder), 1)._model().graph


def assert_close(actual, expected, tolerance=1e-5):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * max(np.abs(expected).max(), 1e-3))
