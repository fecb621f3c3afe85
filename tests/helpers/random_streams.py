"""Seeded random valid streams: odd sizes, uneven padding, batches, branches and both layouts."""

import random

from armbench.frontend import *

ACTIVATIONS = [f for f in Activation if f != Activation.SQRT]


def random_stream(seed):
    draw = random.Random(seed)
    layout = draw.choice([DataLayout.NCHW, DataLayout.NHWC])
    graph = Stream(0, f"random{seed}")
    shape = TensorShape(draw.randint(3, 13), draw.randint(3, 13), draw.choice([1, 2, 3, 4, 8, 12]), draw.randint(1, 3))
    graph << InputLayer(
        TensorDescriptor(permute_shape(shape, DataLayout.NCHW, layout), layout=layout), get_random_accessor(-2, 2, seed)
    )
    for _ in range(draw.randint(2, 7)):
        _try(draw, graph, _merge if draw.random() < 0.25 else _layer)
        if draw.random() < 0.1:
            SubStream(graph) << OutputLayer(None)
    if draw.random() < 0.4:
        trained = FullyConnectedLayerInfo(draw.choice([DataLayout.NCHW, DataLayout.NHWC]), draw.random() < 0.7)
        if draw.random() < 0.5:
            graph << FlattenLayer()
        graph << FullyConnectedLayer(draw.randint(2, 9), DummyAccessor(), _bias(draw), trained)
        graph << draw.choice([SoftmaxLayer(), _batch_norm(), ActivationLayer(ActivationLayerInfo(Activation.RELU))])
    return graph << OutputLayer(None)


def _try(draw, stream, make):
    for _ in range(20):
        try:
            layer = make(draw, stream)
            if (SubStream(stream) << layer).tail_node().node.size < 20_000:
                return stream << layer
        except ShapeError:
            continue
    return stream


def _bias(draw):
    return draw.choice([DummyAccessor(), None])


def _batch_norm():
    return BatchNormalizationLayer(*[DummyAccessor()] * 4)


def _window(draw):
    pads = [draw.choice([0, 0, 1, 1, 2]) for _ in range(4)]
    return PadStrideInfo(draw.randint(1, 3), draw.randint(1, 3), *pads, draw.choice(list(DimensionRoundingType)))


def _layer(draw, stream):
    number, choice, weights = draw.randint, draw.choice, DummyAccessor()
    shape = stream.tail_node().node.shape
    sizes = draw.sample(shape, len(shape))
    summing = [op for op in ReductionOperation if not op.name.startswith(("ARG", "PROD"))]
    return choice(
        [
            lambda: ConvolutionLayer(
                number(1, 5), number(1, 5), number(1, 12), weights, _bias(draw), _window(draw), choice([1, 1, 2, 4])
            ),
            lambda: ConvolutionLayer(
                3, 3, choice([4, 17, 40]), weights, _bias(draw), PadStrideInfo(1, 1, number(0, 1), number(0, 1))
            ),
            lambda: ConvolutionLayer(1, 1, choice([3, 8, 33]), weights, _bias(draw), PadStrideInfo()),
            lambda: DepthwiseConvolutionLayer(
                number(1, 3), number(1, 3), weights, _bias(draw), _window(draw), number(1, 2)
            ),
            lambda: DeconvolutionLayer(number(1, 4), number(1, 4), number(1, 5), weights, _bias(draw), _window(draw)),
            lambda: PoolingLayer(
                PoolingLayerInfo(
                    choice(list(PoolingType)), Size2D(number(1, 4), number(1, 4)), _window(draw), number(0, 1)
                )
            ),
            lambda: PoolingLayer(
                PoolingLayerInfo(choice(list(PoolingType)), number(1, 3), _window(draw), number(0, 1))
            ),
            lambda: PoolingLayer(PoolingLayerInfo(choice(list(PoolingType)))),
            lambda: ActivationLayer(
                ActivationLayerInfo(choice(ACTIVATIONS), choice([0.5, 1, 6]), choice([-0.5, 0, 0.25]))
            ),
            lambda: ActivationLayer(ActivationLayerInfo(Activation.RELU)),
            _batch_norm,
            lambda: ScaleLayer(weights, _bias(draw)),
            lambda: NormalizationLayer(
                NormalizationLayerInfo(choice(list(NormType)), choice([3, 5]), 0.3, 0.75, 2, number(0, 1))
            ),
            lambda: SoftmaxLayer(choice([1, 0.5])),
            lambda: L2NormalizeLayer(number(-1, 2), 1e-3),
            lambda: ReductionLayer(choice(summing), number(0, 2), draw.random() < 0.7),
            lambda: ResizeLayer(choice(list(InterpolationPolicy)), choice([0.5, 1, 1.5, 2]), choice([0.7, 2, 3])),
            lambda: ReshapeLayer(TensorShape(*sizes)),
            lambda: PermuteLayer(draw.sample(range(3), 3), choice(list(DataLayout))),
            lambda: PadLayer([(number(0, 2), number(0, 2)) for _ in range(number(1, 3))], choice([0, -1.5])),
            lambda: SliceLayer([number(0, 2) for _ in range(3)], [choice([-1, 3, 5]) for _ in range(3)]),
            lambda: ChannelShuffleLayer(number(2, 4)),
            lambda: DepthToSpaceLayer(2),
        ]
    )()


def _merge(draw, stream):
    left, right = _try(draw, SubStream(stream), _layer), SubStream(stream)
    kind = draw.choice(["concat", "eltwise", "prelu"])
    if kind == "prelu":
        right << ConstantLayer(
            TensorDescriptor(TensorShape(*draw.choice([[1], [1, 1, left.tail_node().node.shape[1]]]))), DummyAccessor()
        )
        return PReluLayer(left, right)
    if draw.random() < 0.5:
        _try(draw, right, _layer)
    if kind == "concat":
        return ConcatLayer(ConcatLayerDescriptor(draw.choice(list(DataLayoutDimension))), left, right)
    return EltwiseLayer(left, right, draw.choice([op for op in EltwiseOperation if op != EltwiseOperation.Div]))
