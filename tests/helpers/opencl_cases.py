"""Small, odd-sized graphs that reach every kernel and every path in it, against the NumPy reference.

Run as a script, it checks the same cases on the default device: that is how Oclgrind and rusticl get them.
"""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
from support import missing

from armbench.graph import ops
from armbench.graph.building import Builder
from armbench.graph.graph import Graph, Node, constant, in_order
from armbench.graph.reference import evaluate
from armbench.runtimes.opencl import plan
from armbench.runtimes.opencl.device import DeviceTraits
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
    "fp16": True,
    "compute_units": 4,
}
TOLERANCES = {"f32": 2e-5, "f16": 4e-3}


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


def target(facts=MALI, type="f32"):
    return DeviceTraits.from_facts(facts, type)


def planned(graph, method=None, precision="f32", **changes):
    """The JSON of a plan for a Mali."""
    data = write_plan(graph, Path("model.plan"), target(MALI | changes, precision), method, Tuning())[0].read_bytes()
    return json.loads(data[-8 - int.from_bytes(data[-8:], "little") : -8])


def loaded(graph, method=None, facts=None, tuning=None, type="f32", **settings):
    [path] = write_plan(graph, Path("model.plan"), target(facts or device(), type), method, tuning or Tuning())
    return worker().Model(str(path), Settings(**{"cache": os.environ["ARMBENCH_CACHE"], "threads": 0, **settings}))


def answers(runtime, inputs):
    runtime.set_inputs(inputs)
    runtime.infer()
    return runtime.outputs()


def check(graph, method=None, facts=None, tuning=None, inputs=None, tolerance=None, type="f32"):
    """Run twice, so that the answer cannot rest on fresh buffers. Returns the runtime."""
    random = np.random.default_rng(1)
    inputs = inputs or {name: drawn(x, random) for name, x in graph.inputs.items()}
    runtime = loaded(graph, method, facts, tuning, type)
    answers(runtime, {name: x + 1 for name, x in inputs.items()})
    outputs = answers(runtime, inputs)
    for name, expected in evaluate(graph, inputs).items():
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1e-3) if expected.dtype.kind == "f" else 0
        most = (tolerance or TOLERANCES[type]) * float(scale)
        assert (outputs[name].shape, outputs[name].dtype) == (expected.shape, expected.dtype), name
        if most:
            np.testing.assert_allclose(outputs[name], expected, rtol=0, atol=most, err_msg=name)
        else:
            np.testing.assert_array_equal(outputs[name], expected, err_msg=name)
    return runtime


def drawn(x, random):
    """Floats that FP16 holds exactly, so that it compares them alike; or integers from -5 to 4."""
    if np.dtype(x.dtype).kind == "f":
        return np.array(random.standard_normal(x.shape), np.float16).astype(x.dtype)
    return np.array(random.integers(-5, 5, x.shape)).astype(x.dtype)


def graph_of(*outputs):
    inputs = [x for x in in_order(outputs) if isinstance(x.op, ops.Input)]
    return Graph("case", {f"x{i}": x for i, x in enumerate(inputs)}, {f"y{i}": y for i, y in enumerate(outputs)})


def given(*shape, dtype=ops.FLOAT):
    return Node(ops.Input(shape, dtype))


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
    return get_args(get_type_hints(op)["kind"])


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
        apply(ops.Deconv((2, 1), groups=3), given(1, 6, 2, 3), values(15, 2, 2, 2), values(15)),
    ]


def fused():
    x = conv(given(1, 3, 5, 7), 18, (1, 1))
    for window in ({"pads": SAME}, {"pads": SAME, "groups": 18}, {"kernel": (1, 1)}):
        x = apply(ops.RELU, apply(ops.Binary("add"), x, conv(x, 18, **window)))
    y, flat = conv(x, 5, (1, 1)), dense(x, 9)
    swish = apply(ops.Binary("mul"), y, apply(ops.Unary("logistic"), y))
    joined = apply(ops.Concat(1), conv(x, 3, pads=SAME), swish, x, conv(x, 18, pads=SAME, groups=18), x)
    return [joined, apply(ops.Concat(1), dense(x, 3), apply(ops.Binary("add"), dense(flat, 9), flat))]


def split_and_joined():
    """A block of YOLO's, in which each layer reads and writes slices of the concatenation."""
    make, x = Builder("", set()), conv(given(1, 3, 4, 7), 32, (1, 1))
    left, right = (make.take(x, half, 1) for half in (range(16), range(16, 32)))
    windows = ({"pads": SAME}, {"pads": SAME, "groups": 16}, {"kernel": (1, 1)})
    sums = [make.binary("add", right, make.unary("clip", conv(right, 16, **window), 0, 1)) for window in windows]
    sums += [apply(ops.Resize((4, 7), "nearest"), given(1, 3, 2, 3)), make.unary("abs", left)]
    return [make.join([left, right, *sums], 1), make.join([right, left], 1), make.join([left, left, right], 1)]


def separable():
    """Depthwise layers that run inside the next layer's kernel."""
    x = given(2, 19, 3, 9)
    first = apply(ops.RELU6, conv(x, 19, pads=SAME, groups=19))
    doubled = apply(ops.Conv((2, 2), SAME, 19), x, values(38, 1, 3, 3))
    return [apply(ops.Binary("add"), x, conv(first, 19, (1, 1))), apply(ops.RELU, conv(doubled, 16, (1, 1)))]


def pictures():
    """First layers, wide enough that some tiles meet no padding. One is YOLOX's, on each 2x2 stacked as channels."""
    make, x = Builder("", set()), given(1, 3, 8, 52)
    corners = ((0, 0), (1, 0), (0, 1), (1, 1))
    stacked = make.join([make.take(make.take(x, range(i, 8, 2), 2), range(j, 52, 2), 3) for i, j in corners], 1)
    first = conv(x, 5, strides=(2, 2), pads=SAME)
    return [
        conv(stacked, 3, pads=((1, 0), (1, 1))),
        conv(first, 2, pads=SAME),
        conv(first, 2, (2, 2), dilations=(1, 2)),
    ]


def layer_norm(x, axes, gain=True, shift=True, variance_axes=None):
    make, along = Builder("norm", {x}), [length if axis in axes else 1 for axis, length in enumerate(x.shape)]
    centred = make.binary("sub", x, make.op(ops.Reduce("mean", axes), x))
    variance = make.op(ops.Reduce("mean", variance_axes or axes), make.binary("mul", centred, centred))
    y = make.binary("div", centred, make.unary("sqrt", make.binary("add", variance, 0.01)))
    y = make.binary("mul", y, make.reshape(values(int(np.prod(along))), along)) if gain else y
    return make.binary("add", values(*along), y) if shift else y


def encoder(sequences=2):
    """A transformer's block: sequences of 7 tokens, with 3 heads whose values are too many for one kernel."""
    x = given(sequences, 7, 18)
    make, normed = Builder("block", {x}), layer_norm(x, (2,))
    make.computed.add(normed)

    def heads(size, axes):
        return make.transpose(
            make.reshape(make.matmul(normed, values(18, 18 * size)), (sequences, 7, 3, 6 * size)), axes
        )

    queries, keys = make.scaled(heads(1, (0, 2, 1, 3)), 0.5), heads(1, (0, 2, 3, 1))
    shares = make.op(ops.Softmax(3), make.binary("div", make.matmul(queries, keys), 3))
    mixed = make.reshape(make.transpose(make.matmul(shares, heads(6, (0, 2, 1, 3))), (0, 2, 1, 3)), (sequences, 7, 108))
    x = make.binary("add", x, make.matmul(mixed, values(108, 18)))
    return [make.unary("gelu", make.binary("add", make.matmul(x, values(18, 5)), values(5)))]


def attend(q, k, v, scale=0.5, axis=None):
    make = Builder("attend", {q, k, v})
    scores = make.scaled(make.op(ops.MatMul(), q, k), scale)
    return make.op(ops.MatMul(), make.op(ops.Softmax(axis or len(q.shape) - 1), scores), v)


def small_heads():
    """Attention in one kernel: on slices of one tensor, and with scores that e cannot be raised to in a float."""
    make, x = Builder("", set()), apply(ops.Transpose((0, 2, 1, 3)), given(2, 19, 3, 13))
    q, k, v = (make.take(x, numbers, 3) for numbers in (range(5), range(5, 10), range(10, 13)))
    large = make.binary("add", given(5, 11), 40)
    return [attend(q, make.matrices_transposed(k), v), attend(given(3, 5), large, given(11, 3), 1)]


def matrices_and_norms():
    make, x = Builder("", set()), given(2, 5, 3, 19)
    product = apply(ops.MatMul(), given(2, 1, 5, 3), given(1, 3, 3, 70))
    return [
        make.binary("add", product, given(2, 3, 5, 70)),
        apply(ops.MatMul(), make.scaled(make.matrices_transposed(x), 3), values(1, 5, 3, 2)),
        apply(ops.MatMul(), values(1, 7), make.matrices_transposed(make.scaled(given(9, 7), -2))),
        layer_norm(x, (1,), gain=False),
        layer_norm(x, (2, 3), shift=False),
        make.binary("mul", x, make.unary("logistic", x)),
    ]


def other_types():
    make, x, table = Builder("", set()), given(2, 6, 19), values(5, 19)
    whole, others = given(2, 6, 1, dtype="int64"), given(1, 1, 19, dtype="int64")
    best, small = apply(ops.TopK(3, 1), x), make.compare("less", x, 0.5)
    return [
        apply(ops.Gather(0), table, whole),
        apply(ops.Gather(2), x, given(dtype="int64")),
        apply(ops.GatherElements(1), x, best),
        apply(ops.TopK(19, 2), others),
        make.where(small, x, make.cast(whole, ops.FLOAT)),
        make.binary("div", whole, others),
        make.binary("mod", whole, others),
        apply(ops.Pad(((0, 0), (1, 0), (0, 2)), 7), apply(ops.Reduce("sum", (1,)), whole)),
        make.reshape(apply(ops.Reduce("mean", (0, 1, 2)), x), ()),
    ]


def every_cast():
    make, x = Builder("", set()), given(3, 5)
    size = make.scaled(make.unary("abs", x), 8)
    casts = [make.cast(size, dtype) for dtype in ("uint8", "int16", "uint32", "float16", "float64", "bool")]
    casts += [make.cast(given(3, dtype=dtype), ops.FLOAT) for dtype in ("int8", "float16", "float64", "bool")]
    return [*casts, make.cast(make.scaled(x, 4), "int32"), make.join([casts[0]] * 2, 0), given(0, 3)]


def every_integer_operation():
    make, p, q = Builder("", set()), given(9, 1, dtype="int32"), given(1, 11, dtype="int32")
    truths = [make.compare(kind, p, q) for kind in ("equal", "not_equal", "less", "less_equal")]
    return [
        *truths,
        *(make.compare(kind, *truths[1:3]) for kind in ("and", "or")),
        *(make.binary(kind, p, q) for kind in kinds(ops.Binary) if kind not in ("pow", "prelu")),
        *(apply(ops.Reduce(kind, (1,)), q) for kind in ("prod", "max", "min")),
        apply(ops.GatherElements(1), truths[2], given(9, 4, dtype="int32")),
    ]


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


def pyramid(kernels=(3, 5, 9), kind="max"):
    x = given(1, 5, 6, 11)
    pools = [apply(ops.Pool(kind, (size, size), pads=((size // 2,) * 2,) * 2), x) for size in kernels]
    return apply(ops.Concat(1), x, *pools)


def shuffled(x, *steps):
    """A reshape, a transpose, a reshape and so on."""
    for op, step in zip(itertools.cycle((ops.Reshape, ops.Transpose)), steps):
        x = apply(op(step), x)
    return x


def patches(x):
    """How MobileViT cuts a map of (1, 5, 4, 6) into patches of 2x2."""
    return shuffled(x, (10, 2, 3, 2), (0, 2, 1, 3), (1, 5, 6, 4), (0, 3, 2, 1), (4, 6, 5))


def shortcuts():
    """What the planner does in fewer steps than the model has, and what only resembles it."""
    across_axes = shuffled(given(2, 3, 5), (3, 2, 5), (1, 0, 2), (30,))
    return [pyramid(), pyramid((5, 3, 7)), pyramid(kind="mean"), patches(conv(given(1, 2, 6, 8), 5)), across_axes]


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


CASES = {
    case.__name__: case
    for case in (
        *(convolutions, own_kernels, fused, split_and_joined, separable, pictures, computed_weights, windows, views),
        *(encoder, small_heads, shortcuts, matrices_and_norms, other_types, every_cast, every_integer_operation),
    )
}
WITH_METHODS = ("convolutions", "fused", "split_and_joined", "computed_weights")


def check_case(name, facts, type="f32"):
    for method in METHODS if name in WITH_METHODS else (None,):
        check(graph_of(*CASES[name]()), method, facts, type=type)


def check_sums_past_the_largest_half(facts):
    """One row's products overflow FP16, and another's running sum does. Each cancels again, and the answer fits."""
    weights = np.repeat([[200, -200]], 20, axis=1).repeat(4, axis=0)
    x = np.repeat([[1000], [100], [1], [0]], 40, axis=1).astype(np.float32)
    x[:, 0] += 1
    graph = graph_of(apply(ops.Dense(), given(4, 40), constant(weights)))
    runtime = loaded(graph, facts=facts, type="f16")
    assert answers(runtime, {"x0": x})["y0"].tolist() == [[200] * 4] * 4


def check_which_arithmetic_ran(facts, precision="f16"):
    """2048 + 1 is 2048 in half precision."""
    runtime = loaded(graph_of(apply(ops.Dense(), given(4, 3), constant([[1, 1, -1]]))), facts=facts, type="f16")
    answer = answers(runtime, {"x0": [[2048, 1, 2048]] * 4})["y0"][0, 0]
    assert (runtime.describe().precision, answer) == (precision, 0 if precision == "f16" else 1)


def check_small_buffers(facts):
    """Weights are split by group and by output, and the methods' matrices into bands."""
    x, limit = given(1, 12, 7, 9), 14_000
    layers = [conv(x, 50, pads=SAME), conv(x, 54, pads=SAME, groups=3), dense(x, 9), dense(given(5, 50), 150)]
    for method in METHODS:
        runtime = check(graph_of(*layers), method, facts | {"max_buffer_bytes": limit})
        assert max(buffer.size for buffer in runtime._execution._buffers) <= limit


CHECKS = {
    "small_buffers": check_small_buffers,
    "overflow": check_sums_past_the_largest_half,
    "in_half": check_which_arithmetic_ran,
}


def check_under(launcher, kind, type, spare, *names):
    """Check cases in a process that `launcher` gives another driver."""
    worker()
    script = [sys.executable, "-W", "ignore", __file__, kind, type, str(spare), *names]
    return subprocess.run([*launcher, *script], capture_output=True, text=True)


def _check_all(kind, type, spare, *names):
    """Buffers get `spare` bytes and are not shared, so that neither hides an access past the end."""
    facts, share = device(**KINDS[kind]), plan._share_buffers
    plan.SPARE = int(spare)
    plan._share_buffers = lambda steps, ins, outs: share(steps, [b for s in steps for b in s.buffers] + ins, outs)
    for name in names:
        CHECKS[name](facts) if name in CHECKS else check_case(name, facts, type)
    print(f"checked on {facts['name']}, in work-groups of {facts['max_work_group']}")


if __name__ == "__main__":
    _check_all(*sys.argv[1:])
