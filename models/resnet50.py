"""ACL's ResNet-50, which downsamples at the end of each block. MLPerf's is `resnet50_v1_5`."""

from armbench.models._slim_style import Layers, same

from armbench.frontend import *

RELU = ActivationLayerInfo(Activation.RELU)


def build(data_path: str, batch_size: int) -> Stream:
    layers = Layers(data_path, "resnet50_model", 0.0000100099996416, RELU)
    image = TensorDescriptor(TensorShape(224, 224, 3, batch_size), DataType.F32)
    graph = Stream(0, "ResNetV1_50")
    graph << InputLayer(image, get_input_accessor("", CaffePreproccessor((122.68, 116.67, 104.01), False), False))
    layers.conv(graph, "conv1", 7, 64, PadStrideInfo(2, 2, 3, 3))
    graph << PoolingLayer(PoolingLayerInfo(PoolingType.MAX, 3, same(3, 2))).set_name("pool1")
    for block, (depth, units) in enumerate(((64, 3), (128, 4), (256, 6), (512, 3)), 1):
        for unit in range(1, units + 1):
            stem = f"block{block}_unit_{unit}_bottleneck_v1"
            stride = 2 if unit == units and block < 4 else 1
            branch, shortcut = SubStream(graph), SubStream(graph)
            layers.conv(branch, f"{stem}_conv1", 1, depth)
            layers.conv(branch, f"{stem}_conv2", 3, depth, PadStrideInfo(stride, stride, 1, 1))
            layers.conv(branch, f"{stem}_conv3", 1, 4 * depth, linear=True)
            if unit == 1:
                layers.conv(shortcut, f"{stem}_shortcut", 1, 4 * depth, linear=True)
            elif stride > 1:
                shortcut << PoolingLayer(PoolingLayerInfo(PoolingType.MAX, 1, same(1, 2))).set_name(f"{stem}_shortcut")
            graph << EltwiseLayer(branch, shortcut, EltwiseOperation.Add).set_name(f"{stem}_add")
            graph << ActivationLayer(RELU).set_name(f"{stem}_add/Relu")
    return layers.classifier(graph, "logits", 1000)
