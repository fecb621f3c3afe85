"""Streams for the layers and arguments that tests/data/acl-cases does not sample. Each is run in both layouts.

acl_layers.npz holds what the real Arm Compute Library 23.08 (Debian's arm64 build, on NEON under qemu) gave for
them, as "NAME NCHW" and "NAME NHWC". Each stream below was turned into C++ by changing its punctuation, and was built
with the library's own accessors. Three NCHW answers are left out: in conv_ceil and conv_ceil_pointwise the library
reads past the edge of its input, and in dense_concat_channel it stacks the two outputs, as docs/porting.md says.
"""

import tempfile

import numpy as np

from armbench.frontend import *

CEIL, FLOOR = DimensionRoundingType.CEIL, DimensionRoundingType.FLOOR
NCHW, NHWC = DataLayout.NCHW, DataLayout.NHWC
WEIGHTS = tempfile.TemporaryDirectory()  # a script that builds these streams leaves nothing in its own folder


def planes(layout, *shape):
    return TensorDescriptor(permute_shape(TensorShape(*shape), NCHW, layout), DataType.F32).set_layout(layout)


def image(layout, *shape):
    return InputLayer(planes(layout, *shape), get_random_accessor(-4.0, 4.0, 1))


def drawn(seed):
    return get_random_accessor(0.5, 2.0, seed)


def saved(file_layout, *shape):
    file = "x".join(map(str, shape)) + ".npy"
    np.save(f"{WEIGHTS.name}/{file}", np.sin(np.arange(1, np.prod(shape) + 1)).astype(np.float32).reshape(shape))
    return get_weights_accessor(WEIGHTS.name, f"/{file}", file_layout)


def branch(g, *layers):
    stream = SubStream(g)
    for layer in layers:
        stream << layer
    return stream


def act(function, a=0.0, b=0.0):
    return ActivationLayer(ActivationLayerInfo(function, a, b))


def fixed(g, layout, *shape):
    return branch(g, ConstantLayer(planes(layout, *shape), drawn(5)))


def join(g, axis):
    return ConcatLayer(ConcatLayerDescriptor(axis), branch(g, act(Activation.ABS)), branch(g, act(Activation.SQUARE)))


def pool(layout, kind, window, exclude_padding):
    return PoolingLayer(PoolingLayerInfo(kind, Size2D(3, 2), layout, window, exclude_padding))


def dense(weights, trained_layout):
    return FullyConnectedLayer(
        3, weights, drawn(3), FullyConnectedLayerInfo().set_weights_trained_layout(trained_layout)
    )


# name: (the input's W, H, C and N, the layers after it)
CASES = {
    "deconv_padded": (
        (3, 2, 2, 1),
        lambda g, layout: (
            g << DeconvolutionLayer(3, 3, 3, saved(NCHW, 3, 2, 3, 3), drawn(3), PadStrideInfo(1, 1, 1, 1))
        ),
    ),
    "deconv_strided": (
        (3, 2, 2, 1),
        lambda g, layout: (
            g << DeconvolutionLayer(3, 3, 3, saved(NCHW, 3, 2, 3, 3), drawn(3), PadStrideInfo(2, 2, 1, 1))
        ),
    ),
    "deconv_not_square": (
        (3, 2, 2, 1),
        lambda g, layout: (
            g << DeconvolutionLayer(3, 2, 3, saved(NCHW, 3, 2, 2, 3), drawn(3), PadStrideInfo(2, 1, 0, 0))
        ),
    ),
    "deconv_uneven": (
        (3, 2, 2, 1),
        lambda g, layout: (
            g << DeconvolutionLayer(3, 2, 3, saved(NCHW, 3, 2, 2, 3), drawn(3), PadStrideInfo(2, 3, 1, 0, 0, 1, FLOOR))
        ),
    ),
    "deconv_sparse": (
        (3, 2, 2, 1),
        lambda g, layout: (
            g << DeconvolutionLayer(1, 1, 3, saved(NCHW, 3, 2, 1, 1), drawn(3), PadStrideInfo(2, 2, 0, 0))
        ),
    ),
    "deconv_tiles": (
        (3, 2, 2, 1),
        lambda g, layout: (
            g << DeconvolutionLayer(2, 2, 3, saved(NCHW, 3, 2, 2, 2), drawn(3), PadStrideInfo(2, 2, 0, 0))
        ),
    ),
    "resize_nearest_whole": (
        (2, 2, 2, 1),
        lambda g, layout: g << ResizeLayer(InterpolationPolicy.NEAREST_NEIGHBOR, 2.0, 3.0),
    ),
    "resize_nearest_odd": (
        (5, 3, 2, 1),
        lambda g, layout: g << ResizeLayer(InterpolationPolicy.NEAREST_NEIGHBOR, 1.7, 1.4),
    ),
    "resize_nearest_down": (
        (5, 3, 2, 1),
        lambda g, layout: g << ResizeLayer(InterpolationPolicy.NEAREST_NEIGHBOR, 0.5, 0.7),
    ),
    "resize_nearest_mixed": (
        (5, 3, 2, 1),
        lambda g, layout: g << ResizeLayer(InterpolationPolicy.NEAREST_NEIGHBOR, 0.7, 2.0),
    ),
    "resize_bilinear_whole": ((2, 2, 2, 1), lambda g, layout: g << ResizeLayer(InterpolationPolicy.BILINEAR, 2.0, 3.0)),
    "resize_bilinear_odd": ((5, 3, 2, 1), lambda g, layout: g << ResizeLayer(InterpolationPolicy.BILINEAR, 1.7, 1.4)),
    "resize_bilinear_down": ((5, 3, 2, 1), lambda g, layout: g << ResizeLayer(InterpolationPolicy.BILINEAR, 0.5, 0.7)),
    "resize_bilinear_mixed": ((5, 3, 2, 1), lambda g, layout: g << ResizeLayer(InterpolationPolicy.BILINEAR, 0.7, 2.0)),
    "resize_area_whole": ((2, 2, 2, 1), lambda g, layout: g << ResizeLayer(InterpolationPolicy.AREA, 2.0, 3.0)),
    "resize_area_odd": ((5, 3, 2, 1), lambda g, layout: g << ResizeLayer(InterpolationPolicy.AREA, 1.7, 1.4)),
    "depth_to_space": ((3, 2, 8, 2), lambda g, layout: g << DepthToSpaceLayer(2)),
    "shuffle": ((3, 2, 6, 2), lambda g, layout: g << ChannelShuffleLayer(2)),
    "slice": ((4, 3, 2, 2), lambda g, layout: g << SliceLayer(Coordinates(1, 0, 1, 1), Coordinates(2, 2, 2, 2))),
    "slice_to_end": (
        (4, 3, 2, 2),
        lambda g, layout: g << SliceLayer(Coordinates(1, 1, 0, 0), Coordinates(-1, -2, 2, -1)),
    ),
    "slice_short": ((4, 3, 2, 2), lambda g, layout: g << SliceLayer(Coordinates(1, 1), Coordinates(2, 9))),
    "permute": ((4, 3, 2, 2), lambda g, layout: g << PermuteLayer(PermutationVector(2, 0, 1))),
    "permute_batch": ((4, 3, 2, 2), lambda g, layout: g << PermuteLayer(PermutationVector(1, 3, 0, 2))),
    "permute_relabel": (
        (4, 3, 2, 1),
        lambda g, layout: g << PermuteLayer(PermutationVector(2, 0, 1), NHWC) << join(g, DataLayoutDimension.CHANNEL),
    ),
    "pad": ((3, 2, 2, 1), lambda g, layout: g << PadLayer([(1, 0), (0, 2), (1, 1)])),
    "pad_value": ((3, 2, 2, 2), lambda g, layout: g << PadLayer([(0, 1), (1, 0)], PixelValue(1.5))),
    "l2_normalize_0": ((4, 3, 2, 2), lambda g, layout: g << L2NormalizeLayer(0, 9.0)),
    "l2_normalize_1": ((4, 3, 2, 2), lambda g, layout: g << L2NormalizeLayer(1, 9.0)),
    "l2_normalize_2": ((4, 3, 2, 2), lambda g, layout: g << L2NormalizeLayer(2, 9.0)),
    "l2_normalize_negative": ((4, 3, 2, 2), lambda g, layout: g << L2NormalizeLayer(-1, 0.001)),
    "reduce_sum_0": ((4, 3, 2, 2), lambda g, layout: g << ReductionLayer(ReductionOperation.SUM, 0, True)),
    "reduce_mean_sum_1": ((4, 3, 2, 2), lambda g, layout: g << ReductionLayer(ReductionOperation.MEAN_SUM, 1, True)),
    "reduce_prod_2": ((4, 3, 2, 2), lambda g, layout: g << ReductionLayer(ReductionOperation.PROD, 2, True)),
    "reduce_sum_square_3": (
        (4, 3, 2, 2),
        lambda g, layout: g << ReductionLayer(ReductionOperation.SUM_SQUARE, 3, True),
    ),
    "reduce_min_0": ((4, 3, 2, 2), lambda g, layout: g << ReductionLayer(ReductionOperation.MIN, 0, False)),
    "reduce_max_1": ((4, 3, 2, 2), lambda g, layout: g << ReductionLayer(ReductionOperation.MAX, 1, False)),
    "reduce_sum_2": ((4, 3, 2, 2), lambda g, layout: g << ReductionLayer(ReductionOperation.SUM, 2, False)),
    "reduce_mean_sum_3": ((4, 3, 2, 2), lambda g, layout: g << ReductionLayer(ReductionOperation.MEAN_SUM, 3, False)),
    "arg_max": ((4, 3, 2, 2), lambda g, layout: g << ArgMinMaxLayer(ReductionOperation.ARG_IDX_MAX, 0, DataType.S32)),
    "arg_min": ((4, 3, 2, 2), lambda g, layout: g << ArgMinMaxLayer(ReductionOperation.ARG_IDX_MIN, 2, DataType.S32)),
    "prelu": ((4, 3, 2, 2), lambda g, layout: g << PReluLayer(branch(g), fixed(g, layout, 1, 1, 2))),
    "prelu_scalar": ((4, 3, 2, 2), lambda g, layout: g << PReluLayer(branch(g), fixed(g, layout, 1, 1, 1))),
    "eltwise_add": (
        (4, 3, 2, 2),
        lambda g, layout: g << EltwiseLayer(branch(g), fixed(g, layout, 4, 3, 2), EltwiseOperation.Add),
    ),
    "eltwise_sub": (
        (4, 3, 2, 2),
        lambda g, layout: g << EltwiseLayer(branch(g), fixed(g, layout, 4, 1, 1), EltwiseOperation.Sub),
    ),
    "eltwise_mul": (
        (4, 3, 2, 2),
        lambda g, layout: g << EltwiseLayer(branch(g), fixed(g, layout, 1, 3, 2), EltwiseOperation.Mul),
    ),
    "eltwise_div": (
        (4, 3, 2, 2),
        lambda g, layout: g << EltwiseLayer(branch(g), fixed(g, layout, 1, 1, 1, 2), EltwiseOperation.Div),
    ),
    "eltwise_max": (
        (4, 3, 2, 2),
        lambda g, layout: g << EltwiseLayer(branch(g), fixed(g, layout, 4, 3, 2, 2), EltwiseOperation.Max),
    ),
    "eltwise_small_first": (
        (4, 3, 2, 2),
        lambda g, layout: g << EltwiseLayer(fixed(g, layout, 1, 1, 2), branch(g), EltwiseOperation.Sub),
    ),
    "eltwise_vector": (
        (2, 3, 2, 2),
        lambda g, layout: (
            g
            << EltwiseLayer(
                branch(g),
                branch(g, ConstantLayer(TensorDescriptor(TensorShape(2), DataType.F32).set_layout(layout), drawn(5))),
                EltwiseOperation.Add,
            )
        ),
    ),
    "constant_nchw_file": (
        (4, 3, 2, 2),
        lambda g, layout: (
            g
            << EltwiseLayer(
                branch(g), branch(g, ConstantLayer(planes(layout, 4, 3, 2), saved(NCHW, 2, 3, 4))), EltwiseOperation.Add
            )
        ),
    ),
    "constant_nhwc_file": (
        (4, 3, 2, 2),
        lambda g, layout: (
            g
            << EltwiseLayer(
                branch(g), branch(g, ConstantLayer(planes(layout, 4, 3, 2), saved(NHWC, 3, 4, 2))), EltwiseOperation.Add
            )
        ),
    ),
    "concat_width": ((3, 2, 2, 2), lambda g, layout: g << join(g, DataLayoutDimension.WIDTH)),
    "concat_height": ((3, 2, 2, 1), lambda g, layout: g << join(g, DataLayoutDimension.HEIGHT)),
    "concat_channel": ((3, 2, 2, 1), lambda g, layout: g << join(g, DataLayoutDimension.CHANNEL)),
    "concat_batches": ((3, 2, 2, 1), lambda g, layout: g << join(g, DataLayoutDimension.BATCHES)),
    "in_map_1d": (
        (4, 3, 4, 1),
        lambda g, layout: g << NormalizationLayer(NormalizationLayerInfo(NormType.IN_MAP_1D, 3, 0.3, 0.75, 2.0, True)),
    ),
    "in_map_2d": (
        (4, 3, 4, 1),
        lambda g, layout: g << NormalizationLayer(NormalizationLayerInfo(NormType.IN_MAP_2D, 3, 0.3, 0.75, 2.0, True)),
    ),
    "cross_map": (
        (4, 3, 4, 1),
        lambda g, layout: g << NormalizationLayer(NormalizationLayerInfo(NormType.CROSS_MAP, 3, 0.3, 0.75, 2.0, False)),
    ),
    "softmax": ((4, 3, 2, 2), lambda g, layout: g << SoftmaxLayer(0.5)),
    "logistic": ((4, 3, 2, 1), lambda g, layout: g << act(Activation.LOGISTIC, 1.5, -0.5)),
    "tanh": ((4, 3, 2, 1), lambda g, layout: g << act(Activation.TANH, 1.5, -0.5)),
    "relu": ((4, 3, 2, 1), lambda g, layout: g << act(Activation.RELU, 1.5, -0.5)),
    "bounded_relu": ((4, 3, 2, 1), lambda g, layout: g << act(Activation.BOUNDED_RELU, 1.5, -0.5)),
    "lu_bounded_relu": ((4, 3, 2, 1), lambda g, layout: g << act(Activation.LU_BOUNDED_RELU, 1.5, -0.5)),
    "leaky_relu": ((4, 3, 2, 1), lambda g, layout: g << act(Activation.LEAKY_RELU, 1.5, -0.5)),
    "soft_relu": ((4, 3, 2, 1), lambda g, layout: g << act(Activation.SOFT_RELU, 1.5, -0.5)),
    "elu": ((4, 3, 2, 1), lambda g, layout: g << act(Activation.ELU, 1.5, -0.5)),
    "abs": ((4, 3, 2, 1), lambda g, layout: g << act(Activation.ABS, 1.5, -0.5)),
    "square": ((4, 3, 2, 1), lambda g, layout: g << act(Activation.SQUARE, 1.5, -0.5)),
    "linear": ((4, 3, 2, 1), lambda g, layout: g << act(Activation.LINEAR, 1.5, -0.5)),
    "identity": ((4, 3, 2, 1), lambda g, layout: g << act(Activation.IDENTITY, 1.5, -0.5)),
    "hard_swish": ((4, 3, 2, 1), lambda g, layout: g << act(Activation.HARD_SWISH, 1.5, -0.5)),
    "swish": ((4, 3, 2, 1), lambda g, layout: g << act(Activation.SWISH, 1.5, -0.5)),
    "gelu": ((4, 3, 2, 1), lambda g, layout: g << act(Activation.GELU, 1.5, -0.5)),
    "sqrt": ((4, 3, 2, 1), lambda g, layout: g << act(Activation.ABS) << act(Activation.SQRT)),
    "conv_ceil": (
        (6, 5, 2, 1),
        lambda g, layout: (
            g << ConvolutionLayer(3, 2, 3, saved(NCHW, 3, 2, 2, 3), drawn(3), PadStrideInfo(2, 2, 0, 0, CEIL))
        ),
    ),
    "conv_ceil_padded": (
        (6, 4, 2, 1),
        lambda g, layout: (
            g << ConvolutionLayer(3, 3, 3, saved(NCHW, 3, 2, 3, 3), drawn(3), PadStrideInfo(2, 2, 1, 1, CEIL))
        ),
    ),
    "conv_ceil_past_the_data": (
        (5, 3, 2, 1),
        lambda g, layout: (
            g << ConvolutionLayer(2, 2, 3, saved(NCHW, 3, 2, 2, 2), drawn(3), PadStrideInfo(2, 2, 1, 1, CEIL))
        ),
    ),
    "conv_ceil_pointwise": (
        (4, 4, 2, 1),
        lambda g, layout: g << ConvolutionLayer(1, 1, 3, drawn(2), drawn(3), PadStrideInfo(2, 2, 0, 0, CEIL)),
    ),
    "conv_drawn": (
        (4, 3, 2, 2),
        lambda g, layout: g << ConvolutionLayer(3, 2, 3, drawn(2), drawn(3), PadStrideInfo(1, 1, 0, 0)),
    ),
    "conv_nhwc_file": (
        (4, 3, 4, 2),
        lambda g, layout: g << ConvolutionLayer(3, 2, 3, saved(NHWC, 3, 2, 3, 4), None, PadStrideInfo(1, 1, 0, 0)),
    ),
    "conv_groups": (
        (4, 3, 4, 1),
        lambda g, layout: (
            g << ConvolutionLayer(3, 2, 4, saved(NCHW, 4, 2, 2, 3), drawn(3), PadStrideInfo(1, 1, 0, 0), 2)
        ),
    ),
    "depthwise_ceil": (
        (6, 4, 2, 1),
        lambda g, layout: (
            g << DepthwiseConvolutionLayer(3, 3, saved(NCHW, 2, 3, 3), drawn(3), PadStrideInfo(2, 2, 0, 0, CEIL))
        ),
    ),
    "depthwise_drawn": (
        (4, 3, 2, 1),
        lambda g, layout: g << DepthwiseConvolutionLayer(3, 2, drawn(2), drawn(3), PadStrideInfo(1, 1, 0, 0), 2),
    ),
    "depthwise_nhwc_file": (
        (4, 3, 2, 1),
        lambda g, layout: (
            g << DepthwiseConvolutionLayer(3, 2, saved(NHWC, 2, 3, 4), None, PadStrideInfo(1, 1, 0, 0), 2)
        ),
    ),
    "pool_max": (
        (6, 5, 2, 1),
        lambda g, layout: g << pool(layout, PoolingType.MAX, PadStrideInfo(2, 2, 1, 0, 0, 1, FLOOR), False),
    ),
    "pool_avg": (
        (6, 5, 2, 1),
        lambda g, layout: g << pool(layout, PoolingType.AVG, PadStrideInfo(2, 2, 1, 0, 0, 1, FLOOR), False),
    ),
    "pool_l2": (
        (6, 5, 2, 1),
        lambda g, layout: g << pool(layout, PoolingType.L2, PadStrideInfo(2, 2, 1, 0, 0, 1, FLOOR), True),
    ),
    "batch_norm": (
        (4, 3, 2, 2),
        lambda g, layout: g << BatchNormalizationLayer(drawn(2), drawn(3), None, drawn(4), 0.5),
    ),
    "scale": ((4, 3, 2, 1), lambda g, layout: g << ScaleLayer(drawn(2), drawn(3))),
    "flatten": ((4, 3, 2, 2), lambda g, layout: g << FlattenLayer()),
    "reshape": (
        (4, 3, 2, 1),
        lambda g, layout: g << ReshapeLayer(TensorShape(3, 2, 4, 1)) << join(g, DataLayoutDimension.CHANNEL),
    ),
    "reshape_batch": ((4, 3, 2, 2), lambda g, layout: g << ReshapeLayer(TensorShape(3, 2, 4, 2)) << SoftmaxLayer()),
    "reshape_matrix": ((4, 3, 2, 2), lambda g, layout: g << ReshapeLayer(TensorShape(6, 8)) << SoftmaxLayer()),
    "reshape_three": (
        (4, 3, 4, 1),
        lambda g, layout: g << ReshapeLayer(TensorShape(4, 6, 2)) << join(g, DataLayoutDimension.CHANNEL),
    ),
    "dense_nchw_trained_1": ((4, 3, 2, 1), lambda g, layout: g << dense(saved(NCHW, 3, 24), NCHW)),
    "dense_nchw_trained_2": ((4, 3, 2, 2), lambda g, layout: g << dense(saved(NCHW, 3, 24), NCHW)),
    "flatten_dense_nchw_trained": (
        (4, 3, 2, 2),
        lambda g, layout: g << FlattenLayer() << dense(saved(NCHW, 3, 24), NCHW),
    ),
    "dense_nhwc_trained_1": ((4, 3, 2, 1), lambda g, layout: g << dense(saved(NCHW, 3, 24), NHWC)),
    "dense_nhwc_trained_2": ((4, 3, 2, 2), lambda g, layout: g << dense(saved(NCHW, 3, 24), NHWC)),
    "flatten_dense_nhwc_trained": (
        (4, 3, 2, 2),
        lambda g, layout: g << FlattenLayer() << dense(saved(NCHW, 3, 24), NHWC),
    ),
    "dense_untransposed": (
        (4, 3, 2, 2),
        lambda g, layout: (
            g
            << FullyConnectedLayer(3, saved(NCHW, 24, 3), None, FullyConnectedLayerInfo().set_transpose_weights(False))
        ),
    ),
    "dense_drawn": ((4, 3, 2, 2), lambda g, layout: g << dense(drawn(2), NCHW)),
    "dense_concat_width": (
        (4, 3, 2, 2),
        lambda g, layout: g << dense(saved(NCHW, 3, 24), NCHW) << join(g, DataLayoutDimension.WIDTH),
    ),
    "dense_concat_channel": (
        (4, 3, 2, 2),
        lambda g, layout: g << dense(saved(NCHW, 3, 24), NCHW) << join(g, DataLayoutDimension.CHANNEL),
    ),
}


def stream(name, layout):
    shape, add_layers = CASES[name]
    return add_layers(Stream(0, name) << image(layout, *shape), layout) << OutputLayer(None)
