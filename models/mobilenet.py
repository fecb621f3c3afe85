"""MobileNet v1 and v2 at full width. Class 0 of their 1001 is the background."""

from armbench.models._slim_style import Layers, same

from armbench.frontend import *

RELU6 = ActivationLayerInfo(Activation.BOUNDED_RELU, 6)


def _start(name: str, batch_size: int) -> Stream:
    image = TensorDescriptor(TensorShape(224, 224, 3, batch_size), DataType.F32)
    return Stream(0, name) << InputLayer(image, get_input_accessor("", TFPreproccessor(), False))


def build_v1(data_path: str, batch_size: int) -> Stream:
    graph, layers = _start("MobileNetV1", batch_size), Layers(data_path, "mobilenet_v1_1_224_model", 0.001, RELU6)
    layers.conv(graph, "Conv2d_0", 3, 32, same(3, 2))
    for i, depth in enumerate((64, 128, 128, 256, 256, *[512] * 6, 1024, 1024), 1):
        layers.depthwise(graph, f"Conv2d_{i}_depthwise", 2 if i in (2, 4, 6, 12) else 1)
        layers.conv(graph, f"Conv2d_{i}_pointwise", 1, depth)
    return layers.classifier(graph, "Logits_Conv2d_1c_1x1", 1001)


def build_v2(data_path: str, batch_size: int) -> Stream:
    graph, layers = _start("MobileNetV2", batch_size), Layers(data_path, "mobilenet_v2_1.0_224_model", 0.001, RELU6)
    layers.conv(graph, "Conv", 3, 32, same(3, 2))
    previous = 32
    for i, depth in enumerate((16, *[24] * 2, *[32] * 3, *[64] * 4, *[96] * 3, *[160] * 3, 320)):
        block, branch = f"expanded_conv_{i}" if i else "expanded_conv", SubStream(graph)
        if i:
            layers.conv(branch, f"{block}_expand", 1, 6 * previous)
        layers.depthwise(branch, f"{block}_depthwise", 2 if i in (1, 3, 6, 13) else 1)
        layers.conv(branch, f"{block}_project", 1, depth, linear=True)
        if depth == previous:
            graph << EltwiseLayer(branch, SubStream(graph), EltwiseOperation.Add).set_name(f"{block}_add")
        else:
            graph.forward_tail(branch.tail_node())
        previous = depth
    layers.conv(graph, "Conv_1", 1, 1280)
    return layers.classifier(graph, "Logits_Conv2d_1c_1x1", 1001)
