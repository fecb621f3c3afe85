"""GoogLeNet (Inception v1), without its auxiliary classifiers."""

from armbench.models._caffe_style import Layers, finish, max_pool, norm, start

from armbench.frontend import *

# The depths of 1x1, 3x3_reduce, 3x3, 5x5_reduce, 5x5 and pool_proj.
MODULES = {
    "3a": (64, 96, 128, 16, 32, 32),
    "3b": (128, 128, 192, 32, 96, 64),
    "4a": (192, 96, 208, 16, 48, 64),
    "4b": (160, 112, 224, 24, 64, 64),
    "4c": (128, 128, 256, 24, 64, 64),
    "4d": (112, 144, 288, 32, 64, 64),
    "4e": (256, 160, 320, 32, 128, 128),
    "5a": (256, 160, 320, 32, 128, 128),
    "5b": (384, 192, 384, 48, 128, 128),
}


def build(data_path: str, batch_size: int) -> Stream:
    graph, layers = start("GoogLeNet", 224, batch_size), Layers(data_path, "googlenet_model")
    conv = layers.conv
    conv(graph, "conv1/conv1_7x7_s2", 7, 64, stride=2, pad=3) << max_pool("pool1") << norm("norm1")
    conv(graph, "conv2/conv2_3x3_reduce", 1, 64)
    conv(graph, "conv2/conv2_3x3", 3, 192, pad=1) << norm("norm2") << max_pool("pool2")
    for module, (one, before_three, three, before_five, five, projection) in MODULES.items():
        name = f"inception_{module}"
        stem = f"{name}/{name}"
        branches = (
            conv(SubStream(graph), f"{stem}_1x1", 1, one),
            conv(conv(SubStream(graph), f"{stem}_3x3_reduce", 1, before_three), f"{stem}_3x3", 3, three, pad=1),
            conv(conv(SubStream(graph), f"{stem}_5x5_reduce", 1, before_five), f"{stem}_5x5", 5, five, pad=2),
            conv(SubStream(graph) << max_pool(f"{name}_pool", stride=1, pad=1), f"{stem}_pool_proj", 1, projection),
        )
        graph << ConcatLayer(*branches).set_name(name)
        if module in ("3b", "4e"):
            graph << max_pool(f"pool{module[0]}")
    graph << PoolingLayer(PoolingLayerInfo(PoolingType.AVG, 7)).set_name("pool5")
    return finish(graph << layers.dense("loss3/loss3_classifier", 1000))
