"""ResNet-18 and ResNet-50 v1.5 (MLPerf's topology), with torchvision's and timm's names for their weights."""

from armbench.frontend import *

Branch = Stream | SubStream
RELU = ActivationLayerInfo(Activation.RELU)
IMAGENET = Preprocessing(
    scale=1 / 255, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225), crop_ratio=0.95, interpolation="bicubic"
)


def build_resnet18(data_path: str, batch_size: int) -> Stream:
    return _resnet("resnet18", (2, 2, 2, 2), False, data_path, batch_size)


def build_resnet50_v1_5(data_path: str, batch_size: int) -> Stream:
    return _resnet("resnet50_v1_5", (3, 4, 6, 3), True, data_path, batch_size)


def _resnet(name: str, counts: tuple[int, ...], bottleneck: bool, data_path: str, batch_size: int) -> Stream:
    def weights(key: str) -> DummyAccessor:
        return get_weights_accessor(data_path, f"/cnn_data/{name}_model/{key}.npy")

    def conv(to: Branch, key: str, norm: str, size: int, depth: int, stride: int) -> Branch:
        window = PadStrideInfo(stride, stride, size // 2, size // 2)
        mean, var, gamma, beta = (
            weights(f"{norm}.{part}") for part in ("running_mean", "running_var", "weight", "bias")
        )
        to << ConvolutionLayer(size, size, depth, weights(f"{key}.weight"), None, window).set_name(key)
        return to << BatchNormalizationLayer(mean, var, gamma, beta, 1e-5).set_name(norm)

    graph = Stream(0, name)
    graph << InputLayer(TensorDescriptor(TensorShape(224, 224, 3, batch_size)), get_input_accessor("", IMAGENET, False))
    conv(graph, "conv1", "bn1", 7, 64, 2) << ActivationLayer(RELU).set_name("act1")
    graph << PoolingLayer(PoolingLayerInfo(PoolingType.MAX, 3, PadStrideInfo(2, 2, 1, 1))).set_name("maxpool")
    for stage, count in enumerate(counts):
        for unit in range(count):
            key, depth, stride = f"layer{stage + 1}.{unit}", 64 << stage, 2 if stage and not unit else 1
            narrow = [(3, depth, stride), (3, depth, 1)]
            convs = [(1, depth, 1), (3, depth, stride), (1, 4 * depth, 1)] if bottleneck else narrow
            branch, shortcut = SubStream(graph), SubStream(graph)
            for i, shape in enumerate(convs, 1):
                conv(branch, f"{key}.conv{i}", f"{key}.bn{i}", *shape)
                if i < len(convs):
                    branch << ActivationLayer(RELU).set_name(f"{key}.act{i}")
            if not unit and (stage or bottleneck):
                conv(shortcut, f"{key}.downsample.0", f"{key}.downsample.1", 1, convs[-1][1], stride)
            graph << EltwiseLayer(branch, shortcut, EltwiseOperation.Add).set_name(f"{key}.add")
            graph << ActivationLayer(RELU).set_name(f"{key}.act{len(convs)}")
    graph << PoolingLayer(PoolingLayerInfo(PoolingType.AVG)).set_name("global_pool")
    graph << FullyConnectedLayer(1000, weights("fc.weight"), weights("fc.bias")).set_name("fc")
    return graph << SoftmaxLayer().set_name("prob") << OutputLayer(get_output_accessor(""))
