"""The part that is sent to the board."""

import onnx
from onnx.reference import ReferenceEvaluator

from armbench.worker.adapter import Adapter, Facts

VERSION = onnx.__version__


class Model(Adapter):
    def __init__(self, path, settings):
        self.evaluator = ReferenceEvaluator(onnx.load(path))

    def set_inputs(self, arrays):
        self.inputs = arrays

    def infer(self):
        self.answers = self.evaluator.run(None, self.inputs)

    def outputs(self):
        return dict(zip(self.evaluator.output_names, self.answers))

    def describe(self):
        return Facts(kernels="NumPy", precision="f32", threads=1)
