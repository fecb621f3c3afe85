"""Small, odd-sized graphs that reach every kernel and every path in it, against the NumPy reference.

Run as a script, it checks the same cases on the default device: that is how Oclgrind gets them.
"""

import os
import sys
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
from support import missing

from armbench.graph import ops
from armbench.graph.graph import Graph, Node, constant, in_order
from armbench.graph.reference import evaluate
from armbench.graph.repertoire import BASIC_BINARY, BASIC_UNARY
from armbench.runtimes.opencl import plan
from armbench.runtimes.opencl.planner import write_plan
from armbench.runtimes.opencl.tuner import Tuning
from armbench.worker.messages import Settings

FULL = bool(os.environ.get("ARMBENCH_FULL_TESTS"))
METHODS = ("direct", "gemm", "winograd")
SAME = ((1, 1), (1, 1))
# Each kind of device gets its own tiles, and any device can run them all.
KINDS = {
    "avx2": {"type": "cpu", "vector_width": 8},
    "mali": {"type": "gpu", "vector_width": 4},
    "avx512": {"type": "cpu", "vector_width": 16},
    "neon": {"type": "cpu", "vector_width": 4},
}
MALI = {
    "name": "Mali-G610",
    "driver": "3.0",
    "type": "gpu",
    "vector_width": 4,
    "max_buffer_bytes": 1 << 28,
    "memory_bytes": 1 << 32,
}


def worker():
    try:
        from armbench.runtimes.opencl import adapter
    except ImportError:
        missing("pyopencl")
    if not adapter.devices(None):
        missing("an OpenCL device, such as pocl-opencl-icd")
    return adapter


def device(**changes):
    return worker().devices(None)[0] | changes


def loaded(graph, method=None, facts=None, tuning=None, **settings):
    [path] = write_plan(graph, Path("model.plan"), facts or device(), method, tuning or Tuning())
    return worker().Model(str(path), Settings(**{"cache": os.environ["ARMBENCH_CACHE"], "threads": 0, **settings}))


def answers(runtime, inputs):
    runtime.set_inputs(inputs)
    runtime.infer()
    return runtime.outputs()


def check(graph, method=None, facts=None, tuning=None, inputs=None, tolerance=2e-5):
    """Run twice, so that the answer cannot rest on fresh buffers. Returns the runtime."""
    random = np.random.default_rng(1)
    inputs = inputs or {name: random.standard_normal(x.shape, np.float32) for name, x in graph.inputs.items()}
    runtime = loaded(graph, method, facts, tuning)
    answers(runtime, {name: x + 1 for name, x in inputs.items()})
    outputs = answers(runtime, inputs)
    for name, expected in evaluate(graph, inputs).items():
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1e-3)
        assert outputs[name].shape == expected.shape
        np.testing.assert_allclose(outputs[name], expected, rtol=0, atol=tolerance * scale, err_msg=name)
    return runtime


def graph_of(*outputs):
    inputs = [x for x in in_order(outputs) if isinstance(x.op, ops.Input)]
    return Graph("case", {f"x{i}": x for i, x in enumerate(inputs)}, {f"y{i}": y for i, y in enumerate(outputs)})


def given(*shape):
    return Node(ops.Input(shape))


def values(*shape):
    """Weights that keep a layer's output around 1."""
    return constant(np.random.default_rng(shape).standard_normal(shape) / np.sqrt(np.prod(shape[1:])))


def apply(op, *inputs, name=None):
    return Node(op, inputs, (name,) if name else ())


def conv(x, outputs, kernel=(3, 3), name=None, **window):
    weights = values(outputs, x.shape[1] // window.get("groups", 1), *kernel)
    return apply(ops.Conv(**window), x, weights, values(outputs), name=name)


def dense(x, outputs, name=None):
    return apply(ops.Dense(), x, values(outputs, x.size // x.shape[0]), values(outputs), name=name)


def kinds(op):
    return {ops.Unary: BASIC_UNARY, ops.Binary: BASIC_BINARY}.get(op) or get_args(get_type_hints(op)["kind"])


def convolutions():
    x = given(2, 6, 7, 9)
    return [
        conv(x, 19, pads=SAME),
        conv(x, 5, pads=((0, 2), (3, 0))),
        conv(x, 34, (2, 3), strides=(2, 1), pads=((1, 0), (0, 2)), groups=2),
        conv(x, 3, (3, 2), dilations=(2, 3)),
        conv(x, 7, (1, 1), strides=(2, 2)),
        conv(given(1, 1, 3, 3), 1),
    ]


def own_kernels():
    x = given(2, 5, 4, 9)
    return [
        conv(x, 37, (1, 1)),
        conv(x, 5, pads=SAME, groups=5),
        conv(x, 15, (2, 3), strides=(2, 2), pads=((0, 1), (2, 1)), groups=5),
        conv(given(1, 17, 3, 41), 17, (2, 2), dilations=(2, 33), pads=SAME, groups=17),
        conv(given(1, 21, 1, 1), 11, (1, 1)),
        dense(conv(x, 3, (1, 1)), 13),
        dense(given(7, 3, 11), 18),
        apply(ops.Deconv((2, 3), ((1, 0), (0, 2))), x, values(18, 5, 3, 2), values(18)),
    ]


def fused():
    x = conv(given(1, 3, 5, 7), 18, (1, 1))
    for window in ({"pads": SAME}, {"pads": SAME, "groups": 18}, {"kernel": (1, 1)}):
        x = apply(ops.RELU, apply(ops.Binary("add"), x, conv(x, 18, **window)))
    y, flat = conv(x, 5, (1, 1)), dense(x, 9)
    swish = apply(ops.Binary("mul"), y, apply(ops.Unary("logistic"), y))
    joined = apply(ops.Concat(1), conv(x, 3, pads=SAME), swish, x, conv(x, 18, pads=SAME, groups=18), x)
    return [joined, apply(ops.Concat(1), dense(x, 3), apply(ops.Binary("add"), dense(flat, 9), flat))]


def computed_weights():
    x, shared = given(2, 4, 5, 5), values(4, 4, 3, 3)
    return [
        apply(ops.Conv(), x, given(5, 4, 3, 3), given(5)),
        apply(ops.Conv(groups=2), x, given(6, 2, 2, 2)),
        apply(ops.Conv(pads=SAME, groups=4), x, given(4, 1, 3, 3)),
        apply(ops.Deconv(), x, given(3, 4, 2, 2)),
        apply(ops.Dense(), x, apply(ops.Transpose((1, 0)), given(100, 3))),
        apply(ops.Dense(), values(6, 7), given(3, 7)),
        apply(ops.Conv(), apply(ops.Conv(), x, shared), apply(ops.Transpose((1, 0, 2, 3)), shared)),
    ]


def windows():
    x = given(2, 19, 5, 6)
    return [
        apply(ops.Pool("max", (3, 2), (2, 1), ((1, 2), (1, 0))), x),
        apply(ops.Pool("mean", (3, 3), (2, 2), SAME, ((1, 0), (0, 1))), x),
        apply(ops.Pool("mean", (2, 3)), given(1, 530, 2, 3)),
        apply(ops.LocalResponseNorm(2, 0.3, 0.75, 2.0), x),
        apply(ops.LocalResponseNorm(1, 0.3, 0.6, 1.0), x),
        apply(ops.Resize((7, 4), "nearest"), x),
        apply(ops.Resize((3, 7), "linear"), x),
        apply(ops.Resize((6, 7), "linear", "align_corners"), x),
    ]


def views():
    x = given(2, 3, 5, 7)
    part = apply(ops.Slice((range(1, 2), range(0, 3, 2), range(1, 5), range(1, 7, 3))), x)
    turned = apply(ops.Transpose((5, 3, 1, 4, 2, 0)), given(2, 3, 2, 3, 2, 3))
    return [
        x,
        values(2, 3),
        part,
        part,
        conv(part, 3, pads=SAME),
        apply(ops.Reshape((4, 54)), turned),
        apply(ops.Pad(((0, 1), (1, 0), (0, 0), (2, 1)), -1.5), part),
        *(apply(ops.Concat(axis), x, x) for axis in range(4)),
        apply(ops.Concat(1), given(1, 1, 3, 7), given(1, 1, 3, 7)),
        apply(ops.Binary("add"), given(3, 1, 5), given(1, 531, 1)),
        *(apply(ops.Softmax(axis), y) for axis, y in ((1, x), (3, x), (0, part), (1, given(2, 19)))),
        *(apply(ops.Reduce("mean", axes), x) for axes in ((2, 3), (0, 2), (0, 1, 2, 3))),
        apply(ops.Reduce("mean", (1,)), given(2, 515)),
        apply(ops.Reduce("argmax", (2,)), x),
    ]


CASES = {case.__name__: case for case in (convolutions, own_kernels, fused, computed_weights, windows, views)}
WITH_METHODS = ("convolutions", "fused", "computed_weights")


def check_case(name, facts):
    for method in METHODS if name in WITH_METHODS else (None,):
        check(graph_of(*CASES[name]()), method, facts)


def check_small_buffers(facts):
    """Weights are split by group and by output, and the methods' matrices into bands."""
    x, limit = given(1, 12, 7, 9), 14_000
    layers = [conv(x, 50, pads=SAME), conv(x, 54, pads=SAME, groups=3), dense(x, 9), dense(given(5, 50), 150)]
    for method in METHODS:
        runtime = check(graph_of(*layers), method, facts | {"max_buffer_bytes": limit})
        assert max(buffer.size for buffer in runtime._execution._buffers) <= limit


def _check_all(kind, spare, *names):
    """Buffers get `spare` floats and are not shared, so that neither hides an access past the end."""
    facts, share = device(**KINDS[kind]), plan._share_buffers
    plan.SPARE = int(spare)
    plan._share_buffers = lambda steps, ins, outs: share(steps, [b for s in steps for b in s.buffers] + ins, outs)
    for name in names:
        check_small_buffers(facts) if name == "small_buffers" else check_case(name, facts)
    print(f"checked on {facts['name']}, in work-groups of {facts['max_work_group']}")


if __name__ == "__main__":
    _check_all(*sys.argv[1:])
