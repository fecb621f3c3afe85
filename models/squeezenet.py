"""SqueezeNet 1.0 and 1.1."""

from armbench.models._caffe_style import Layers, finish, max_pool, start

from armbench.frontend import *


def build_v1_0(data_path: str, batch_size: int) -> Stream:
    graph, layers = start("SqueezeNet", 224, batch_size), Layers(data_path, "squeezenet_v1.0_model")
    layers.conv(graph, "conv1", 7, 96, stride=2)
    return _fire_modules(graph, layers, pool_after=(4, 8))


def build_v1_1(data_path: str, batch_size: int) -> Stream:
    graph, layers = start("SqueezeNet 1.1", 227, batch_size), Layers(data_path, "squeezenet_v1_1_model")
    layers.conv(graph, "conv1", 3, 64, stride=2)
    return _fire_modules(graph, layers, pool_after=(3, 5))


def _fire_modules(graph: Stream, layers: Layers, pool_after: tuple[int, int]) -> Stream:
    graph << max_pool("pool1")
    for fire in range(2, 10):
        squeezed = 16 * (fire // 2)
        layers.conv(graph, f"fire{fire}_squeeze1x1", 1, squeezed)
        narrow = layers.conv(SubStream(graph), f"fire{fire}_expand1x1", 1, 4 * squeezed)
        wide = layers.conv(SubStream(graph), f"fire{fire}_expand3x3", 3, 4 * squeezed, pad=1)
        graph << ConcatLayer(narrow, wide).set_name(f"fire{fire}")
        if fire in pool_after:
            graph << max_pool(f"pool{fire}")
    layers.conv(graph, "conv10", 1, 1000) << PoolingLayer(PoolingLayerInfo(PoolingType.AVG)).set_name("pool10")
    return finish(graph << FlattenLayer())
