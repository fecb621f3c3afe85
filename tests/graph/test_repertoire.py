"""The trainer has only part of the graph, and names the rest."""

import numpy as np
import pytest
from own_models import transformer

from armbench.formats.onnx.opening import open_onnx
from armbench.formats.sizes import Sizes
from armbench.formats.trained.saved_model import SavedModel
from armbench.graph import ops
from armbench.graph.graph import Node, constant
from armbench.graph.repertoire import require_basic
from armbench.graph.trainable import Network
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
def test_what_it_lacks_is_named(name):
    with pytest.raises(UnsupportedError, match=f"cannot train g: the trainer has no .*{name}$"):
        SavedModel.of(lambda batch: Network("g", {"x": X}, {"y": BEYOND[name]}, ()))


def test_all_that_is_lacking_is_named_at_once():
    with pytest.raises(UnsupportedError, match=r"^it has no int64 tensors, Gather, MatMul, Cast$"):
        require_basic(open_onnx(transformer(), Sizes(dims={"sequence": 4})).graph.nodes, "it has no")
