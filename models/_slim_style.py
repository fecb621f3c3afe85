"""The parts of networks that came from TensorFlow-Slim, where batch normalisation follows each convolution."""

from dataclasses import dataclass

from armbench.frontend import *

Branch = Stream | SubStream
STATISTICS = ("moving_mean", "moving_variance", "gamma", "beta")


def same(size: int, stride: int) -> PadStrideInfo:
    """TensorFlow's SAME padding of an even side: with a stride, the odd pixel goes right and below."""
    before = max(size - stride, 0) // 2
    after = max(size - stride, 0) - before
    return PadStrideInfo(stride, stride, before, after, before, after, DimensionRoundingType.FLOOR)


@dataclass
class Layers:
    """Makes layers whose weights are in one folder."""

    data_path: str
    folder: str
    epsilon: float
    activation: ActivationLayerInfo

    def file(self, name: str) -> DummyAccessor:
        return get_weights_accessor(self.data_path, f"/cnn_data/{self.folder}/{name}.npy")

    def conv(
        self, to: Branch, stem: str, size: int, depth: int, window: PadStrideInfo | None = None, linear: bool = False
    ) -> None:
        to << ConvolutionLayer(
            size, size, depth, self.file(f"{stem}_weights"), None, window or PadStrideInfo()
        ).set_name(stem)
        self._normalise(to, stem, linear)

    def depthwise(self, to: Branch, stem: str, stride: int) -> None:
        to << DepthwiseConvolutionLayer(3, 3, self.file(f"{stem}_depthwise_weights"), None, same(3, stride)).set_name(
            stem
        )
        self._normalise(to, stem, linear=False)

    def _normalise(self, to: Branch, stem: str, linear: bool) -> None:
        mean, variance, gamma, beta = (self.file(f"{stem}_BatchNorm_{name}") for name in STATISTICS)
        to << BatchNormalizationLayer(mean, variance, gamma, beta, self.epsilon).set_name(f"{stem}/BatchNorm")
        if not linear:
            to << ActivationLayer(self.activation).set_name(f"{stem}/Relu")

    def classifier(self, graph: Stream, stem: str, classes: int) -> Stream:
        weights, biases = self.file(f"{stem}_weights"), self.file(f"{stem}_biases")
        graph << PoolingLayer(PoolingLayerInfo(PoolingType.AVG)).set_name("average_pool")
        graph << ConvolutionLayer(1, 1, classes, weights, biases, PadStrideInfo()).set_name(stem)
        return graph << FlattenLayer() << SoftmaxLayer().set_name("prob") << OutputLayer(get_output_accessor(""))
