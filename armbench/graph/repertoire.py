"""The part of the graph that convolutional networks need, which is all that the trainer has."""

from __future__ import annotations

from collections.abc import Iterable

from armbench.graph import ops
from armbench.graph.graph import Node
from armbench.support.errors import UnsupportedError

# Listing what is known means that a new op or kind is refused until someone writes it.
BASIC_OPS = {
    *(ops.BatchNorm, ops.Binary, ops.Concat, ops.Constant, ops.Conv, ops.Deconv, ops.Dense, ops.Dropout, ops.Input),
    *(ops.LocalResponseNorm, ops.Pad, ops.Pool, ops.Reduce, ops.Reshape, ops.Resize, ops.Slice, ops.Softmax),
    *(ops.Trace, ops.Transpose, ops.Unary),
}
BASIC_UNARY = (
    *("abs", "clip", "elu", "exp", "gelu", "gelu_tanh", "hard_swish", "leaky_relu", "log", "logistic", "softplus"),
    *("sqrt", "tanh"),
)
BASIC_BINARY = ("add", "sub", "mul", "div", "max", "min", "pow", "prelu")


def require_basic(nodes: Iterable[Node], refusal: str) -> None:
    """Name everything else that is among `nodes`, after `refusal`."""
    if lacking := dict.fromkeys(filter(None, map(_beyond_basic, nodes))):
        raise UnsupportedError(f"{refusal} {', '.join(lacking)}")


def _beyond_basic(node: Node) -> str | None:
    match node.op:
        case ops.Quantize():
            return "quantised tensors"
        case op if type(op) not in BASIC_OPS:
            return type(op).__name__
        case ops.Unary(kind) | ops.Binary(kind) if kind not in BASIC_UNARY + BASIC_BINARY:
            return kind.title()
        case ops.Deconv(groups=groups) if groups > 1:
            return "grouped deconvolution"
    if node.dtype != ops.FLOAT:
        return f"{node.dtype} tensors"
    if not node.size:
        return "empty tensors"
    return None if node.shape or isinstance(node.op, ops.Constant) else "scalars"
