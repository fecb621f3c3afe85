"""OpenCL and the trainer have only part of the graph, and name the rest."""

import numpy as np
import pytest
from own_models import node, save, transformer

from armbench.formats.onnx.opening import open_onnx
from armbench.formats.sizes import Sizes
from armbench.formats.trained.saved_model import SavedModel
from armbench.graph import ops
from armbench.graph.graph import Graph, Node, constant
from armbench.graph.reference import evaluate
from armbench.graph.trainable import Network
from armbench.runtimes.opencl.runnable import runnable
from armbench.support.errors import UnsupportedError

X = Node(ops.Input((2, 4, 3, 3)))
BEYOND = {
    "Sin": Node(ops.Unary("sin"), (X,)),
    "Mod": Node(ops.Binary("mod"), (X, X)),
    "TopK": Node(ops.TopK(2, 1), (X,)),
    "quantised tensors": Node(ops.Quantize("int8", (1.0,), (0,)), (X,)),
    "grouped deconvolution": Node(ops.Deconv(groups=2), (X, constant(np.ones((2, 2, 1, 1))))),
    "scalars": Node(ops.Reshape(()), (Node(ops.Reduce("sum", (0, 1, 2, 3)), (X,)),)),
    "int64 tensors": Node(ops.Binary("div"), (Node(ops.TopK(1, 1), (X,)),) * 2),
}


@pytest.mark.parametrize("name", BEYOND)
def test_what_they_lack_is_named(name):
    with pytest.raises(UnsupportedError, match=f"opencl cannot run g.* {name}$"):
        runnable(Graph("g", {"x": X}, {"y": BEYOND[name]}))
    with pytest.raises(UnsupportedError, match=f"cannot train g: the trainer has no .*{name}$"):
        SavedModel.of(lambda batch: Network("g", {"x": X}, {"y": BEYOND[name]}, ()))


def test_all_that_is_lacking_is_named_at_once():
    with pytest.raises(UnsupportedError, match=r"no kernels for int64 tensors, Gather, MatMul, Cast$"):
        runnable(open_onnx(transformer(), Sizes(dims={"sequence": 4})).graph)


def test_opencl_gives_an_arg_max_as_floats():
    path = save("own.onnx", [node("ArgMin", ["x"], ["y"], axis=1, keepdims=0)], {"x": [2, 3]})
    y = evaluate(runnable(open_onnx(path, Sizes()).graph), {"x": [[3, 1, 2], [0, 5, 0]]})["y"]
    assert (y.dtype, y.tolist()) == (np.float32, [1, 0])
