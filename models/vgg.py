"""VGG16 and VGG19, and CNTK's VGG19 with batch normalisation."""

import itertools

from armbench.models._caffe_style import Layers, max_pool, relu, start

from armbench.frontend import *

DEPTHS = (64, 128, 256, 512, 512)


def build_vgg16(data_path: str, batch_size: int) -> Stream:
    return _vgg("VGG16", (2, 2, 3, 3, 3), data_path, batch_size)


def build_vgg19(data_path: str, batch_size: int) -> Stream:
    return _vgg("VGG19", (2, 2, 4, 4, 4), data_path, batch_size)


def _vgg(name: str, counts: tuple[int, ...], data_path: str, batch_size: int) -> Stream:
    graph = start(name, 224, batch_size, mean=(123.68, 116.779, 103.939))
    layers = Layers(data_path, f"{name.lower()}_model")
    for block, (depth, count) in enumerate(zip(DEPTHS, counts, strict=True), 1):
        for i in range(1, count + 1):
            layers.conv(graph, f"conv{block}_{i}", 3, depth, pad=1)
        graph << max_pool(f"pool{block}", 2)
    return layers.classifier(graph)


def build_vgg_e_bn(data_path: str, batch_size: int) -> Stream:
    """Ends in logits. The files are named after the parameters of CNTK's network description."""

    def weights(name: str) -> DummyAccessor:
        return get_weights_accessor(data_path, f"/cnn_data/vgg_e_bn_model/{name}.npy")

    def normalise(name: str) -> None:
        mean, variance, gamma, beta = (weights(f"{name}.{part}") for part in ("m", "v", "sc", "b"))
        graph << BatchNormalizationLayer(mean, variance, gamma, beta, 1e-5).set_name(f"{name}/bn") << relu(name)

    graph = start("VGG_E_BN", 224, batch_size, mean=(123.154, 115.904, 103.063))
    names = (f"conv{number}" for number in itertools.count(1))
    for block, (depth, count) in enumerate(zip(DEPTHS, (2, 2, 4, 4, 4), strict=True), 1):
        for name in itertools.islice(names, count):
            graph << ConvolutionLayer(3, 3, depth, weights(f"{name}.W"), None, PadStrideInfo(1, 1, 1, 1)).set_name(name)
            normalise(name)
        graph << max_pool(f"pool{block}", 2)
    for name in ("h1", "h2"):
        graph << FullyConnectedLayer(4096, weights(f"{name}.W"), None).set_name(name)
        normalise(name)
    graph << FullyConnectedLayer(1000, weights("ol.W"), weights("ol.b")).set_name("ol")
    return graph << OutputLayer(get_output_accessor(""))
