"""A network that has every op, with no attribute at its default. fixtures/every_op_v1.model was saved from it."""

import numpy as np

from armbench.graph import ops
from armbench.graph.graph import Node, constant
from armbench.graph.model import InputSpec
from armbench.graph.trainable import Measure, Network
from armbench.pipeline.preprocessing import Preprocessing

MEAN_IMAGE = np.arange(72, dtype=np.float32).reshape(6, 6, 2)
PREPROCESSING = Preprocessing(True, 0.5, (1.0, 2.0), (3.0,), 0.875, "bicubic", MEAN_IMAGE)
SPECS = {"x": InputSpec((), channels_last=True, preprocessing=PREPROCESSING)}


def weight(*shape):
    values = np.linspace(0.1, 0.9, np.prod(shape), dtype=np.float32).reshape(shape)
    return Node(ops.Constant(shape, lambda: values, lambda: "", "file", f"w{len(shape)}.npy"))


def network(batch):
    x, labels = Node(ops.Input((batch, 6, 6, 2))), Node(ops.Input((batch, 3)))
    y, kernel = Node(ops.Transpose((0, 3, 1, 2)), (x,)), weight(2, 1, 2, 2)
    y = Node(ops.Conv((1, 2), ((1, 0), (0, 1)), 2, (2, 1), "direct"), (y, kernel, weight(2)), ("conv",))
    y = Node(ops.Deconv((2, 1), ((1, 0), (0, 1))), (y, weight(2, 2, 2, 2)))
    y = norm = Node(ops.BatchNorm(0.01), (y, weight(2), weight(2), weight(2), weight(2)))
    for op in (
        ops.Pool("mean", (3, 2), (2, 1), ((1, 1), (0, 1)), ((1, 0), (0, 1))),
        ops.LocalResponseNorm(1, 0.1, 0.75, 2.0),
        ops.Unary("clip", 0.25, np.inf),
        ops.Pad(((0, 0), (0, 0), (1, 0), (0, 2)), 0.5),
        ops.Resize((4, 3), "linear", "align_corners"),
        ops.Slice((range(batch), range(2), range(1, 4, 2), range(3))),
        ops.Reshape((batch * 2, 6)),
        ops.Reduce("max", (1,)),
        ops.Reshape((batch, 2)),
        ops.Dropout(),
        ops.Trace({"say": "hello", "log_first": 0, "log_frequency": 0}),
    ):
        y = Node(op, (y,))
    y = Node(ops.Concat(1), (y, Node(ops.Binary("sub"), (y, constant([[1.5, 0.5]])))))
    z = Node(ops.Dense(), (y, weight(3, 4)))
    criterion, error = (
        Measure("ce", "softmax_cross_entropy", labels, z),
        Measure("e", "classification_error", labels, z, 2),
    )
    outputs = {"p": Node(ops.Softmax(1), (z,))}
    return Network(
        "every", {"x": x, "y": labels}, outputs, (criterion,), (error,), {"z": z}, {kernel: (2, 0.5)}, {norm: 9}
    )
