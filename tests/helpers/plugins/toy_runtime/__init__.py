"""A runtime from another package. It runs ONNX files on the standard's own evaluator."""

from armbench.formats.onnx import ONNX
from armbench.runtimes.runtime import Runtime


class Toy(Runtime):
    name = "toy"
    adapter = "toy_runtime.adapter"
    format = ONNX
    modules = ("onnx",)
    install = "pip install onnx"


RUNTIME = Toy()
