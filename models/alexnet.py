"""AlexNet, with its two groups."""

from armbench.models._caffe_style import Layers, max_pool, norm, start

from armbench.frontend import *


def build(data_path: str, batch_size: int) -> Stream:
    graph, layers = start("AlexNet", 227, batch_size), Layers(data_path, "alexnet_model")
    layers.conv(graph, "conv1", 11, 96, stride=4) << norm("norm1") << max_pool("pool1")
    layers.conv(graph, "conv2", 5, 256, pad=2, groups=2) << norm("norm2") << max_pool("pool2")
    layers.conv(graph, "conv3", 3, 384, pad=1)
    layers.conv(graph, "conv4", 3, 384, pad=1, groups=2)
    layers.conv(graph, "conv5", 3, 256, pad=1, groups=2) << max_pool("pool5")
    return layers.classifier(graph)
