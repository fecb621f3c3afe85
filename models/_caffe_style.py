"""The parts of networks that came from Caffe, whose weights are `<layer>_w.npy` and `<layer>_b.npy`."""

from dataclasses import dataclass

from armbench.frontend import *

IMAGENET_MEAN = (122.68, 116.67, 104.01)
Branch = Stream | SubStream


def start(name: str, side: int, batch_size: int, mean: tuple[float, ...] = IMAGENET_MEAN) -> Stream:
    image = TensorDescriptor(TensorShape(side, side, 3, batch_size), DataType.F32)
    return Stream(0, name) << InputLayer(image, get_input_accessor("", CaffePreproccessor(mean)))


def finish(graph: Stream) -> Stream:
    return graph << SoftmaxLayer().set_name("prob") << OutputLayer(get_output_accessor(""))


def relu(name: str) -> ActivationLayer:
    return ActivationLayer(ActivationLayerInfo(Activation.RELU)).set_name(f"{name}/relu")


def max_pool(name: str, size: int = 3, stride: int = 2, pad: int = 0) -> PoolingLayer:
    window = PadStrideInfo(stride, stride, pad, pad, DimensionRoundingType.CEIL)
    return PoolingLayer(PoolingLayerInfo(PoolingType.MAX, size, window)).set_name(name)


def norm(name: str) -> NormalizationLayer:
    return NormalizationLayer(NormalizationLayerInfo(NormType.CROSS_MAP, 5, 0.0001, 0.75)).set_name(name)


@dataclass
class Layers:
    """Makes layers whose weights are in one folder."""

    data_path: str
    folder: str

    def files(self, stem: str) -> list[DummyAccessor]:
        return [get_weights_accessor(self.data_path, f"/cnn_data/{self.folder}/{stem}_{blob}.npy") for blob in "wb"]

    def conv(
        self, to: Branch, stem: str, size: int, depth: int, stride: int = 1, pad: int = 0, groups: int = 1
    ) -> Branch:
        """Add a convolution and its ReLU."""
        name, (weights, bias) = stem.rpartition("/")[2], self.files(stem)
        window = PadStrideInfo(stride, stride, pad, pad)
        return to << ConvolutionLayer(size, size, depth, weights, bias, window, groups).set_name(name) << relu(name)

    def dense(self, stem: str, outputs: int) -> FullyConnectedLayer:
        weights, bias = self.files(stem)
        return FullyConnectedLayer(outputs, weights, bias).set_name(stem.rpartition("/")[2])

    def classifier(self, graph: Stream) -> Stream:
        """The three dense layers that end AlexNet and VGG."""
        graph << self.dense("fc6", 4096) << relu("fc6") << self.dense("fc7", 4096) << relu("fc7")
        return finish(graph << self.dense("fc8", 1000))
