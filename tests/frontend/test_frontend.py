"""What a stream accepts, and how it says no."""

import re

import numpy as np
import pytest
from direct import ENGINES, assert_close, finished, started
from support import ROOT

from armbench import frontend
from armbench.frontend import *
from armbench.graph.reference import evaluate
from armbench.support.errors import UnsupportedError, UsageError

W = DummyAccessor()
ONES = {"input": np.ones((1, 3, 6, 8), np.float32)}


def halved(stream):
    return SubStream(stream) << PoolingLayer(PoolingLayerInfo(PoolingType.MAX, 2, PadStrideInfo(2, 2)))


MISFITS = {
    "a 9x9 window does not fit a 6x8 input": lambda g: ConvolutionLayer(9, 9, 4, W, W, PadStrideInfo()),
    "do not split into 2 groups": lambda g: ConvolutionLayer(3, 3, 4, W, W, PadStrideInfo(), 2),
    "must be at least 1": lambda g: ConvolutionLayer(3, 3, 4, W, W, PadStrideInfo(0, 1)),
    "must not be negative": lambda g: DepthwiseConvolutionLayer(3, 3, W, W, PadStrideInfo(1, 1, -1, 0)),
    "would have weights of shape (0, 144)": lambda g: FullyConnectedLayer(0, W, W),
    "gives an empty tensor": lambda g: DeconvolutionLayer(1, 1, 2, W, W, PadStrideInfo(1, 1, 4, 4)),
    "a 7x7 window does not fit": lambda g: PoolingLayer(PoolingLayerInfo(PoolingType.MAX, 7)),
    "norm_size must be odd": lambda g: NormalizationLayer(NormalizationLayerInfo(NormType.CROSS_MAP, 4)),
    "cannot reshape (1, 3, 6, 8) to (1, 100)": lambda g: ReshapeLayer(TensorShape(100)),
    "does not permute": lambda g: PermuteLayer(PermutationVector(0, 0, 1)),
    "is empty or outside": lambda g: SliceLayer(Coordinates(8), Coordinates(9)),
    "3 channels do not split": lambda g: ChannelShuffleLayer(2),
    "3 channels do not fill": lambda g: DepthToSpaceLayer(2),
    "has no axis 4": lambda g: ReductionLayer(ReductionOperation.SUM, 4, True),
    "AREA only enlarges": lambda g: ResizeLayer(InterpolationPolicy.AREA, 0.5, 0.5),
    "cannot join (1, 3, 6, 8), (1, 3, 3, 4)": lambda g: ConcatLayer(SubStream(g), halved(g)),
    "(1, 3, 6, 8) and (1, 3, 3, 4) do not match": lambda g: EltwiseLayer(g, halved(g), EltwiseOperation.Add),
}
WRONG_TYPES = {
    "conv_width must be int, not 3.0": ConvolutionLayer(3.0, 3, 4, W, W, PadStrideInfo()),
    "weights must be an accessor, not 'w.npy'": ConvolutionLayer(3, 3, 4, "w.npy", W, PadStrideInfo()),
    "conv_info must be PadStrideInfo, not (1, 1)": ConvolutionLayer(3, 3, 4, W, W, (1, 1)),
    "strides must be (int, int), not (1, 1.5)": ConvolutionLayer(3, 3, 4, W, W, PadStrideInfo(1.5, 1)),
    "bias must be an accessor or a SubStream or None, not False": FullyConnectedLayer(2, W, False),
    "act_info must be ActivationLayerInfo": ActivationLayer(Activation.RELU),
    "function must be ActivationFunction, not 'relu'": ActivationLayer(ActivationLayerInfo("relu")),
    "pool_type must be PoolingType, not 'MAX'": PoolingLayer(PoolingLayerInfo("MAX", 2)),
    "pad_stride_info must be PadStrideInfo, not 2": PoolingLayer(PoolingLayerInfo(PoolingType.MAX, 2, 2)),
    "type must be NormType, not 0": NormalizationLayer(NormalizationLayerInfo(0)),
    "policy must be InterpolationPolicy, not 'BILINEAR'": ResizeLayer("BILINEAR", 2, 2),
    "padding must be ((int, int), ...), not [1, 1]": PadLayer([1, 1]),
    "shape must be (int, ...), not ((2, 2),)": InputLayer(TensorDescriptor(TensorShape((2, 2)))),
    "accessor must be an accessor or None, not 'cat.jpg'": InputLayer(TensorDescriptor(TensorShape(2)), "cat.jpg"),
    "cannot hold integers": InputLayer(TensorDescriptor(TensorShape(2), DataType.S32)),
    "axis must be DataLayoutDimension, not 1": ConcatLayer(ConcatLayerDescriptor(1)),
    "takes sub-streams of this graph": ConcatLayer(started(2), started(2)),
}


@pytest.mark.parametrize("problem", MISFITS)
def test_a_shape_error_is_raised_at_the_layer_and_names_it(problem):
    stream = started(8, 6, 3, 1)
    layer = MISFITS[problem](stream).set_name("culprit")
    with pytest.raises(ShapeError, match=rf"^layer 'culprit' \({type(layer).__name__}\): .*{re.escape(problem)}"):
        stream << layer
    assert finished(stream).outputs["output"].shape == (1, 3, 6, 8)


@pytest.mark.parametrize("problem", WRONG_TYPES)
def test_an_argument_of_the_wrong_type_is_named(problem):
    with pytest.raises(UsageError, match=f"^layer 'culprit' .*{re.escape(problem)}"):
        started(8, 6, 3, 1) << WRONG_TYPES[problem].set_name("culprit")


def test_numpy_numbers_are_numbers():
    three = np.int64(3)
    stream = started(*np.array([8, 6, 3, 1])) << ConvolutionLayer(three, three, three, W, W, PadStrideInfo(three, 1))
    graph = finished(stream << SoftmaxLayer(np.float32(2)))
    for run in ENGINES.values():
        assert_close(run(graph, ONES)["output"], np.full((1, 3, 4, 2), 0.5))


def test_a_stream_needs_both_ends_and_takes_only_layers_and_hints():
    with pytest.raises(UsageError, match=r"'softmax1'.*start the stream with an InputLayer"):
        Stream() << SoftmaxLayer()
    with pytest.raises(UsageError, match="has no OutputLayer"):
        started(2)._model()
    with pytest.raises(UsageError, match=r"takes layers and hints, not .*SoftmaxLayer"):
        started(2) << SoftmaxLayer
    with pytest.raises(UsageError, match="must be finalized"):
        started(2).run()


def test_unnamed_and_repeated_layers_get_names_of_their_own():
    stream = started(4) << SoftmaxLayer() << SoftmaxLayer()
    stream << SoftmaxLayer().set_name("same") << SoftmaxLayer().set_name("same")
    assert [node.name for node in finished(stream).nodes] == ["input", "softmax1", "softmax2", "same", "same_2"]


def test_the_spellings_of_2018_build_the_same_graph_as_todays():
    old = Stream() << TargetHint.OPENCL << ConvolutionMethodHint.DIRECT << FastMathHint.ENABLED
    old << DepthwiseConvolutionMethod.OPTIMIZED_3x3
    old << Tensor(TensorInfo(TensorShape(8, 6, 3, 1), 1, DataType.F32), DummyAccessor())
    old << DepthwiseConvolutionLayer(3, 3, W, W, PadStrideInfo(), QuantizationInfo())
    old << ActivationLayer(ActivationLayerInfo(ActivationLayerInfo.ActivationFunction.RELU))
    old << BranchLayer(BranchMergeMethod.DEPTH_CONCATENATE, halved(old), halved(old))
    old << BranchLayer(BranchMergeMethod.ADD, SubStream(old), SubStream(old))
    old << BranchLayer(SubStream(old) << PoolingLayer(PoolingLayerInfo(PoolingType.AVG))) << Tensor(DummyAccessor())

    new = Stream() << Target.CL << ConvolutionMethod.Direct << FastMathHint.Enabled
    new << InputLayer(TensorDescriptor(TensorShape(8, 6, 3, 1), DataType.F32), get_input_accessor(""))
    (
        new
        << DepthwiseConvolutionLayer(3, 3, W, W, PadStrideInfo(), 1)
        << ActivationLayer(ActivationLayerInfo(Activation.RELU))
    )
    pool = PoolingLayer(PoolingLayerInfo(PoolingType.MAX, 2, DataLayout.NCHW, PadStrideInfo(2, 2)))
    new << ConcatLayer(SubStream(new) << pool, SubStream(new) << pool)
    new << EltwiseLayer(SubStream(new), SubStream(new), EltwiseOperation.Add)
    new << PoolingLayer(PoolingLayerInfo(PoolingType.AVG, DataLayout.NCHW)) << OutputLayer(get_output_accessor(""))

    old, new = old._model(), new._model()
    assert [repr(node.op) for node in old.graph.nodes] == [repr(node.op) for node in new.graph.nodes]
    assert old.graph.outputs["output"].shape == (1, 6, 1, 1)
    assert old.hints == new.hints
    assert (old.hints.target, old.hints.convolution_method, old.hints.fast_math) == ("cl", "direct", True)


@pytest.mark.parametrize(
    "layer",
    [
        "BoundingBoxTransform",
        "DetectionOutput",
        "DetectionPostProcess",
        "GenerateProposals",
        "PriorBox",
        "ROIAlign",
        "YOLO",
    ],
)
def test_detection_layers_are_refused_by_name(layer):
    with pytest.raises(UnsupportedError, match=f"^{layer}Layer is not supported: ACL's detection layers"):
        getattr(frontend, f"{layer}Layer")(SubStream(started(2)), None)


@pytest.mark.parametrize("engine", ENGINES)
def test_several_inputs_and_outputs(engine):
    stream = Stream()
    a, b = (SubStream(stream) << InputLayer(TensorDescriptor(TensorShape(2))).set_name(name) for name in "ab")
    for name in ("Sub", "Min"):
        stream << EltwiseLayer(a, b, EltwiseOperation[name]) << OutputLayer().set_name(name)
    stream << OutputLayer().set_name("again")
    a << OutputLayer().set_name("untouched")
    outputs = ENGINES[engine](stream._model().graph, {"a": np.float32([[5, 1]]), "b": np.float32([[2, 4]])})
    expected = {"Sub": [[3, -3]], "Min": [[2, 1]], "again": [[2, 1]], "untouched": [[5, 1]]}
    assert {name: y.tolist() for name, y in outputs.items()} == expected


def test_dense_outputs_join_side_by_side_in_any_batch():
    stream = started(2, 2)
    stream << ConcatLayer(
        SubStream(stream), SubStream(stream) << ActivationLayer(ActivationLayerInfo(Activation.SQUARE))
    )
    assert evaluate(finished(stream), {"input": [[1, 2], [3, 4]]})["output"].tolist() == [[1, 2, 1, 4], [3, 4, 9, 16]]


def test_a_reshape_to_one_sample_keeps_the_batch():
    assert finished(started(1, 1, 7, 3) << ReshapeLayer(TensorShape(7))).outputs["output"].shape == (3, 7)


def test_pooling_drops_a_last_window_that_holds_only_padding():
    window = PadStrideInfo(2, 2, 1, 1, DimensionRoundingType.CEIL)
    graph = finished(started(3, 3, 1, 1) << PoolingLayer(PoolingLayerInfo(PoolingType.MAX, 2, window)))
    assert evaluate(graph, {"input": np.arange(9).reshape(1, 1, 3, 3)})["output"].tolist() == [[[[0, 2], [6, 8]]]]


def test_the_manuals_examples_build():
    model_file, tied_layers, *_ = re.findall(
        r"```python[^\n]*\n(.*?)```", (ROOT / "docs" / "porting.md").read_text("utf-8"), re.S
    )
    names = {}
    exec(model_file, names)
    assert finished(names["build"]("", 2)).parameters == (3 * 3 * 3 + 1) * 8 + (8 * 16 * 16 + 1) * 10
    exec(tied_layers, names)
    assert finished(names["graph"]).parameters == 10 * 10
