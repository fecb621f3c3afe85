"""A small TFLite model for each operator that is imported, and for each way in which one can be set."""

import struct

import numpy as np
from tflite_files import FUSED, PADDING, Net, schema

MAP, ROWS = (2, 6, 7, 4), (2, 3, 5)  # an input of four axes is held as NCHW, and any other as it is
GRID = (0.04, -9)
CASES = {}


def built(name):
    """The model, and its file."""
    net = Net()
    outputs = CASES[name](net)
    return net, net.save(*(outputs if isinstance(outputs, list) else [outputs]))


def case(function):
    CASES[function.__name__] = function
    return function


def one(name, kind, *inputs, **settings):
    """A tuple is the shape of a float input, a function makes an operand, and all else is stored."""

    def operand(net, x):
        return net.input(x) if isinstance(x, tuple) else x(net) if callable(x) else x

    CASES[f"{kind} {name}".strip()] = lambda net: net.op(kind, *(operand(net, x) for x in inputs), **settings)


def weights(*shape):
    return lambda net: net.normal(*shape)


def wide(shape):
    return lambda net: net.input(4 * net.normal(*shape))


def positive(shape):
    return lambda net: net.input(np.abs(net.normal(*shape)) + 0.1)


def integers(shape, low=-9, high=9, dtype="int32"):
    return lambda net: net.input(net.random.integers(low, high, shape).astype(dtype))


def flags(shape, share=0.5):
    return lambda net: net.input(net.random.random(shape) < share)


def steps(shape, dtype="int8", grid=GRID):
    return lambda net: net.input(net.steps(dtype, *shape), grid)


def window(table, stride=(1, 1), padding=PADDING.SAME, **options):
    return {"table": table, "strideH": stride[0], "strideW": stride[1], "padding": padding, **options}


# Arithmetic
for kind in ("ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "HARD_SWISH", "LOGISTIC", "NEG", "SIGN", "SIN", "SQUARE"):
    one("", kind, wide(MAP))
for kind in ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "TANH", "LOG_SOFTMAX"):
    one("", kind, wide(MAP))
for kind in ("LOG", "RSQRT", "SQRT"):
    one("", kind, positive(MAP))
one("", "ROUND", lambda net: net.input(np.arange(-3, 3, 0.25, np.float32)))
one("integers", "ABS", integers(ROWS), dtype="int32")
one("", "LEAKY_RELU", MAP, table="LeakyRelu", alpha=0.3)
one("", "GELU", wide(MAP), table="Gelu")
one("approximate", "GELU", wide(MAP), table="Gelu", approximate=True)
one("", "SOFTMAX", MAP, table="Softmax", beta=1.0)
one("beta", "SOFTMAX", ROWS, table="Softmax", beta=0.3)
one("", "L2_NORMALIZATION", MAP, table="L2Norm")
one("zeros", "L2_NORMALIZATION", lambda net: net.input(np.float32([[0, 0], [3e-7, 0], [3, 4]])), table="L2Norm")
for kind in ("ADD", "SUB", "MUL", "DIV"):
    one("", kind, MAP, positive(MAP), table=kind.title(), fusedActivationFunction=FUSED.RELU_N1_TO_1)
    one("broadcast", kind, weights(7, 1), MAP, table=kind.title())
    one("integers", kind, integers(ROWS), [-3, -2, 1, 2, 4], table=kind.title(), dtype="int32")
for kind in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "FLOOR_DIV", "FLOOR_MOD"):
    one("", kind, MAP, (4,))
for kind in ("FLOOR_DIV", "FLOOR_MOD"):
    one("integers", kind, integers(ROWS), [-3, -2, 1, 2, 4], dtype="int32")
one("scalars", "ADD", (), 2.5, table="Add")
one("five axes", "MUL", MAP, (3, 1, 1, 1, 4), table="Mul")
one("", "POW", positive(MAP), 1.7)
one("", "PRELU", MAP, weights(1, 1, 4))
one("", "ADD_N", MAP, MAP, MAP)
for kind in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
    one("", kind, integers(MAP, 0, 3), integers((4,), 0, 3), dtype="bool")
for kind in ("LOGICAL_AND", "LOGICAL_OR"):
    one("", kind, flags(ROWS), flags((5,)), dtype="bool")
one("", "LOGICAL_NOT", flags(MAP), dtype="bool")
one("", "SELECT", flags(MAP), MAP, MAP)
one("rows", "SELECT", flags((3,)), (3, 3), (3, 3))
one("", "SELECT_V2", flags((7, 1)), MAP, 0.5)
one("to integers", "CAST", wide(MAP), dtype="int32")
one("to booleans", "CAST", integers(ROWS, -1, 2), dtype="bool")
one("of bytes", "CAST", integers(MAP, 0, 256, "uint8"))
one("of halves", "CAST", integers(ROWS, dtype="float16"))

# Reductions and products
for kind in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"):
    one("", kind, MAP, [1, 2], table="Reducer")
    one("kept", kind, MAP, [-1, 3, 1], table="Reducer", keepDims=True)
one("of all", "MEAN", ROWS, [0, 1, 2], table="Reducer")
one("of no axes", "SUM", ROWS, np.zeros(0, np.int32), table="Reducer")
one("", "REDUCE_ANY", flags(MAP, 0.2), 3, table="Reducer", dtype="bool")
one("", "REDUCE_ALL", flags(ROWS, 0.8), 1, table="Reducer", dtype="bool")
one("", "ARG_MAX", MAP, [3], table="ArgMax", outputType=schema.TensorType.INT64, dtype="int64")
one("of ties", "ARG_MIN", integers(MAP, 0, 3, "uint8"), 1, table="ArgMin", outputType=2, dtype="int32")
one("", "TOPK_V2", integers(ROWS, 0, 4, "float32"), 3, dtype=["float32", "int32"])
one("", "CUMSUM", MAP, 2, table="Cumsum")
one("backward", "CUMSUM", ROWS, -1, table="Cumsum", exclusive=True, reverse=True)
one("", "FULLY_CONNECTED", MAP, weights(3, 168), weights(3), table="FullyConnected", fusedActivationFunction=1)
one("by rows", "FULLY_CONNECTED", MAP, weights(3, 28), None, table="FullyConnected")
one("kept axes", "FULLY_CONNECTED", ROWS, weights(4, 5), weights(4), table="FullyConnected", keepNumDims=True)
one("computed weights", "FULLY_CONNECTED", (2, 5), (4, 5), (4,), table="FullyConnected")
one("", "BATCH_MATMUL", MAP, (6, 4, 3), table="BatchMatMul")
one("adjoint", "BATCH_MATMUL", ROWS, (2, 4, 3), table="BatchMatMul", adjX=True, adjY=True)
one("stored", "BATCH_MATMUL", ROWS, weights(4, 5), table="BatchMatMul", adjY=True)

# Windows
for name, padding in (("same", PADDING.SAME), ("valid", PADDING.VALID)):
    dilated = {"dilationHFactor": 2, "dilationWFactor": 3}
    one(name, "CONV_2D", MAP, weights(5, 3, 2, 4), weights(5), **window("Conv2D", (2, 3), padding))
    one(
        f"{name} dilated",
        "CONV_2D",
        MAP,
        weights(5, 3, 2, 4),
        weights(5),
        **window("Conv2D", (1, 1), padding),
        **dilated,
    )
    settings = window("DepthwiseConv2D", (2, 1), padding, depthMultiplier=2, fusedActivationFunction=FUSED.RELU6)
    one(name, "DEPTHWISE_CONV_2D", MAP, weights(1, 3, 3, 8), weights(8), **settings)
    for kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
        one(name, kind, MAP, **window("Pool2D", (2, 2), padding, filterHeight=3, filterWidth=4))
one("grouped", "CONV_2D", MAP, weights(6, 1, 1, 2), weights(6), **window("Conv2D"))
one("past the edge", "MAX_POOL_2D", (1, 2, 2, 3), **window("Pool2D", filterHeight=5, filterWidth=5))
for name, size, padding in (
    ("same", [12, 21], PADDING.SAME),
    ("same and odd", [11, 19], PADDING.SAME),
    ("valid", [14, 20], PADDING.VALID),
    ("valid and larger", [15, 22], PADDING.VALID),
):
    settings = window("TransposeConv", (2, 3), padding, fusedActivationFunction=FUSED.RELU, version=4)
    one(name, "TRANSPOSE_CONV", [2, *size, 3], weights(3, 4, 2, 4), MAP, weights(3), **settings)
one("", "LOCAL_RESPONSE_NORMALIZATION", MAP, table="LocalResponseNormalization", radius=1, bias=2, alpha=0.5, beta=0.7)
for name, grid in (("", {}), ("corners", {"alignCorners": True}), ("centres", {"halfPixelCenters": True})):
    for size in ([12, 14], [4, 17], [1, 1]):
        one(f"{size} {name}", "RESIZE_BILINEAR", MAP, size, table="ResizeBilinear", **grid)
        one(f"{size} {name}", "RESIZE_NEAREST_NEIGHBOR", MAP, size, table="ResizeNearestNeighbor", **grid)
one("as float32 rounds", "RESIZE_NEAREST_NEIGHBOR", (1, 14, 26, 1), [46, 22], table="ResizeNearestNeighbor")
one("", "DEPTH_TO_SPACE", (2, 3, 2, 12), table="DepthToSpace", blockSize=2)
one("", "SPACE_TO_DEPTH", (2, 6, 4, 3), table="SpaceToDepth", blockSize=2)
one("", "SPACE_TO_BATCH_ND", MAP, [2, 3], [[1, 1], [2, 0]])
one("in a row", "SPACE_TO_BATCH_ND", ROWS, [2], [[1, 0]])
one("", "BATCH_TO_SPACE_ND", (12, 2, 3, 2), [2, 3], [[1, 0], [2, 1]])

# Movement
one("", "RESHAPE", MAP, [2, -1, 4])
one("by its option", "RESHAPE", ROWS, table="Reshape", newShape=[6, 5])
one("of a pixel", "RESHAPE", (2, 1, 1, 6), [3, 4])
one("of a channel", "RESHAPE", (2, 3, 2, 1), [3, 4])
one("to a scalar", "RESHAPE", (1, 1), np.zeros(0, np.int32))
one("", "SQUEEZE", (1, 3, 1, 4), table="Squeeze")
one("of one axis", "SQUEEZE", (1, 3, 1, 4), table="Squeeze", squeezeDims=[-2])
one("", "EXPAND_DIMS", ROWS, -1)
for axes in ([0, 3, 1, 2], [0, 2, 3, 1], [3, 1, 0, 2]):
    one(str(axes), "TRANSPOSE", MAP, axes)
one("", "CONCATENATION", MAP, weights(2, 6, 7, 1), (2, 6, 7, 3), table="Concatenation", axis=-1)
one("of rows", "CONCATENATION", ROWS, (2, 1, 5), table="Concatenation", axis=1)
one("", "PACK", ROWS, ROWS, table="Pack", valuesCount=2, axis=-1)
one("", "UNPACK", MAP, table="Unpack", num=4, axis=3, dtype=["float32"] * 4)
one("", "SPLIT", 1, MAP, table="Split", numSplits=3, dtype=["float32"] * 3)
one("", "SPLIT_V", MAP, [2, -1, 1], -2, table="SplitV", numSplits=3, dtype=["float32"] * 3)
one("", "SLICE", MAP, [1, 2, 0, 1], [1, -1, 5, 2])
for name, begin, end, strides, masks in (
    ("clamped", [0, -4, 1, 0], [9, 99, -1, 4], [1, 1, 2, 3], {}),
    ("backward", [0, 4, 99, 2], [2, 0, -99, 0], [1, -2, -1, -1], {"endMask": 8}),
    ("shrunk", [1, 0, -1, 1], [2, 3, 0, 2], [1, 1, 1, 1], {"shrinkAxisMask": 5, "beginMask": 8, "endMask": 2}),
    ("ellipsis", [0, 0, 1], [0, 0, 3], [1, 1, 1], {"ellipsisMask": 1, "newAxisMask": 2}),
    ("short", [1, 2], [2, 5], [1, 1], {}),
    ("offset", [0, 2, 1, 1], [2, 3, 2, 2], [1, 1, 1, 1], {"offset": True}),
):
    one(name, "STRIDED_SLICE", MAP, begin, end, strides, table="StridedSlice", **masks)
one("", "REVERSE_V2", MAP, [2])
one("long", "REVERSE_V2", (2, 40), [1])
one("long", "MIRROR_PAD", (2, 40), [[0, 0], [30, 9]], table="MirrorPad")
one("", "PAD", MAP, [[0, 0], [1, 2], [0, 3], [0, 4]])
one("", "PADV2", ROWS, [[0, 1], [1, 2], [3, 0]], [-2.5])
for mode in (0, 1):
    one(str(mode), "MIRROR_PAD", MAP, [[0, 0], [1, 2], [3, 0], [0, 1]], table="MirrorPad", mode=mode)
one("stored", "GATHER", MAP, [2, 1, 0], table="Gather", axis=3)
one("one", "GATHER", MAP, 4, table="Gather", axis=1)
one("computed", "GATHER", MAP, integers((9,), 0, 7), table="Gather", axis=-2)
one("tokens", "GATHER", weights(11, 3), integers((2, 5), 0, 11, "int64"), table="Gather")
one("by sample", "GATHER", MAP, integers((2, 3), 0, 6), table="Gather", axis=1, batchDims=1)
one("in one sample", "GATHER", (1, 3, 5), integers((1, 4), 0, 5), table="Gather", axis=2, batchDims=1)
one("", "GATHER_ND", MAP, integers((3, 5, 2), 0, 2))
one("", "EMBEDDING_LOOKUP", integers((6,), 0, 11), weights(11, 3))
one("", "TILE", MAP, [1, 2, 1, 3])
one("", "BROADCAST_TO", (3, 1), [2, 3, 5], version=2)
one("", "ONE_HOT", integers((2, 3), -1, 5), 4, 2.0, -1.0, table="OneHot", axis=1)


@case
def minus_infinity_before_a_max_pool(net):
    padded = net.op("PADV2", net.input(MAP), [[0, 0], [1, 1], [1, 1], [0, 0]], [-np.inf])
    return net.op("MAX_POOL_2D", padded, **window("Pool2D", (2, 2), PADDING.VALID, filterHeight=3, filterWidth=3))


@case
def shapes_from_a_free_batch(net):
    """As Keras writes a Flatten."""
    x = net.input((3, 2, 2, 4), free_batch=True)
    shape = net.op("SHAPE", x, table="Shape", outType=schema.TensorType.INT32, dtype="int32")
    batch = net.op("STRIDED_SLICE", shape, [0], [1], [1], table="StridedSlice", shrinkAxisMask=1, dtype="int32")
    flat = net.op("PACK", batch, 16, table="Pack", valuesCount=2, dtype="int32")
    stop = net.op("MUL", net.op("RANK", x, dtype="int32"), 8, table="Mul", dtype="int32")
    ramp = net.op("CAST", net.op("RANGE", 0, stop, 2, dtype="int32"))
    both = net.op("BROADCAST_ARGS", flat, [1], dtype="int32")
    rows = net.op("RESHAPE", x, flat)
    terms = [rows, net.op("FILL", flat, 1.5), net.op("ZEROS_LIKE", rows), net.op("BROADCAST_TO", ramp, both, version=2)]
    return net.op("ADD_N", *terms)


@case
def channels_first_at_both_ends(net):
    """As converters from PyTorch write a model."""
    x = net.op("TRANSPOSE", net.op("MUL", net.input((1, 4, 6, 7)), net.normal(4, 1, 1), table="Mul"), [0, 2, 3, 1])
    return net.op(
        "TRANSPOSE", net.op("CONV_2D", x, net.normal(3, 3, 3, 4), net.normal(3), **window("Conv2D")), [0, 3, 1, 2]
    )


@case
def shared_weights(net):
    shared = net.stored(net.normal(4, 3, 3, 4)), net.stored(net.normal(4))
    first = net.op("CONV_2D", net.input(MAP), *shared, **window("Conv2D"))
    return [first, net.op("CONV_2D", first, *shared, **window("Conv2D"))]


@case
def composite(net):
    body = Net()
    body.model = net.model
    x, slope = body.input(MAP), body.input((4,))
    body.graph.outputs = [body.op("MUL", body.op("ADD", x, 1.5, table="Add"), slope, table="Mul").index]
    net.model.subgraphs.append(body.graph)
    y = net.op("STABLEHLO_COMPOSITE", net.input(MAP), net.normal(4))
    operator = net.graph.operators[-1]
    operator.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    operator.builtinOptions2 = schema.StableHLOCompositeOptionsT("test.part", 1, [0])
    net[y].shape = body.graph.tensors[body.graph.outputs[0]].shape = list(MAP)
    return y


@case
def mediapipes_transposed_convolution(net):
    operands, options = (net.input(MAP), net.normal(3, 2, 2, 4), net.normal(3)), struct.pack("<3i", 1, 2, 2)
    y = net.op("Convolution2DTransposeBias", *operands, custom=options)
    net[y].shape = [2, 12, 14, 3]
    return y


# Stored weights
@case
def half_weights(net):
    halves = [net.op("DEQUANTIZE", net.normal(*shape).astype(np.float16), version=3) for shape in ((5, 3, 3, 4), (5,))]
    return net.op("CONV_2D", net.input(MAP), *halves, **window("Conv2D"))


@case
def int8_weights_alone(net):
    stored = net.stored(net.steps("int8", 3, 5), ([0.01, 0.02, 0.04], 0))
    return net.op(
        "FULLY_CONNECTED", net.input((2, 5)), net.op("DEQUANTIZE", stored, version=5), None, table="FullyConnected"
    )


@case
def int4_table(net):
    table = net.stored(net.steps("uint8", 6, 2), ([0.1, 0.2, 0.3, 0.4, 0.5, 0.6], 0))
    net[table].type, net[table].shape = schema.TensorType.INT4, [6, 4]
    return net.op("EMBEDDING_LOOKUP", net.input(np.int32([5, 0, 2, 3])), table, version=4)


def sparse(name, shape, *layout, dtype="float32"):
    def build(net):
        values = (net.normal(*shape) * (net.random.random(shape) < 0.2)).astype(dtype)
        dense = net.op("DENSIFY", net.sparse(values, *layout), dtype=dtype)
        dense = dense if dtype == "float32" else net.op("DEQUANTIZE", dense, version=3)
        return net.op("ADD", net.input(shape), dense, table="Add")

    CASES[f"DENSIFY {name}"] = build


sparse("rows", (6, 1, 1, 8), [0, 1, 2, 3], {3}, dtype="float16")
sparse("columns", (6, 8), [1, 0], {0, 1})
sparse("blocks of a row", (6, 8), [0, 1, 2], {1}, {1: 4})
sparse("square blocks", (6, 8), [0, 1, 2, 3], {1}, {0: 2, 1: 2})


# Integer arithmetic
def weighted(name, kind, x, shape, axis, **settings):
    """uint8 weights have one scale and a zero point; the others have a scale for each output."""

    def build(net):
        operand = x(net)
        source = net[operand]
        dtype = {schema.TensorType.UINT8: "uint8", schema.TensorType.INT8: "int8"}.get(source.type, "int16")
        scales = np.float32([0.002] if dtype == "uint8" else np.linspace(0.001, 0.003, shape[axis]))
        stored = net.stored(net.steps(dtype.replace("16", "8"), *shape), (scales, 120 * (dtype == "uint8")), axis)
        sums = net.random.integers(-9000, 9000, shape[axis]).astype("int64" if dtype == "int16" else "int32")
        bias = net.stored(sums, (scales * np.float32(source.quantization.scale[0]), 0))
        grid = {"uint8": (0.05, 100), "int8": (0.05, -20), "int16": (0.001, 0)}[dtype]
        return net.op(kind, operand, stored, bias, dtype=dtype, grid=grid, **settings)

    CASES[f"{kind} {name}"] = build


for dtype, grid in (("int8", GRID), ("uint8", (0.04, 131)), ("int16", (0.0001, 0))):
    x = steps(MAP, dtype, grid)
    weighted(dtype, "CONV_2D", x, (5, 3, 3, 4), 0, **window("Conv2D", (2, 2), fusedActivationFunction=FUSED.RELU6))
    weighted(dtype, "DEPTHWISE_CONV_2D", x, (1, 3, 3, 4), 3, **window("DepthwiseConv2D", depthMultiplier=1))
    weighted(dtype, "FULLY_CONNECTED", x, (3, 28), 0, table="FullyConnected")
    one(dtype, "QUANTIZE", wide(MAP), dtype=dtype, grid=grid)
    one(dtype, "DEQUANTIZE", x)
    one(dtype, "PAD", x, [[0, 0], [1, 1], [0, 2], [0, 0]], dtype=dtype, grid=grid)
    for kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        one(dtype, kind, x, dtype=dtype, grid=grid, **window("Pool2D", (2, 2), filterHeight=3, filterWidth=3))
INT8 = {"dtype": "int8", "grid": (0.06, 11)}
one("int8 to uint8", "QUANTIZE", steps(MAP), dtype="uint8", grid=(0.07, 140))
one("int8", "ADD", steps(MAP), steps(MAP, grid=(0.01, 4)), table="Add", fusedActivationFunction=FUSED.RELU, **INT8)
one("int8", "MUL", steps(MAP), lambda net: net.stored(net.steps("int8", 4), (0.01, 4)), table="Mul", **INT8)
one("int8", "MEAN", steps(MAP), [1, 2], table="Reducer", dtype="int8", grid=(0.01, 3))
one("int8", "HARD_SWISH", steps(MAP), **INT8)
one("int8", "LOGISTIC", steps(MAP), dtype="int8", grid=(1 / 256, -128))
one("int8", "SOFTMAX", steps(ROWS), table="Softmax", beta=1.0, dtype="int8", grid=(1 / 256, -128))
one("int8", "RESIZE_BILINEAR", steps(MAP), [12, 14], table="ResizeBilinear", dtype="int8", grid=GRID)
one("int8", "CONCATENATION", steps(MAP), steps(MAP), table="Concatenation", axis=3, dtype="int8", grid=GRID)
one("int8", "BATCH_MATMUL", steps(ROWS), steps((2, 5, 4), grid=(0.002, 0)), table="BatchMatMul", **INT8)
one("int8", "ARG_MAX", steps(MAP), 3, table="ArgMax", outputType=schema.TensorType.INT32, dtype="int32")
