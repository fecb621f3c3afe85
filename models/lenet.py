"""LeNet, as in Caffe's MNIST example: no activation follows either convolution."""

from armbench.frontend import *


def build(data_path: str, batch_size: int) -> Stream:
    def weights(name: str) -> DummyAccessor:
        return get_weights_accessor(data_path, f"/cnn_data/lenet_model/{name}.npy")

    image = TensorDescriptor(TensorShape(28, 28, 1, batch_size), DataType.F32)
    halve = PoolingLayerInfo(PoolingType.MAX, 2, PadStrideInfo(2, 2, 0, 0))

    graph = Stream(0, "LeNet")
    graph << InputLayer(image, get_input_accessor("", Preprocessing(scale=1 / 256)))
    graph << ConvolutionLayer(5, 5, 20, weights("conv1_w"), weights("conv1_b"), PadStrideInfo()).set_name("conv1")
    graph << PoolingLayer(halve).set_name("pool1")
    graph << ConvolutionLayer(5, 5, 50, weights("conv2_w"), weights("conv2_b"), PadStrideInfo()).set_name("conv2")
    graph << PoolingLayer(halve).set_name("pool2")
    graph << FullyConnectedLayer(500, weights("ip1_w"), weights("ip1_b")).set_name("ip1")
    graph << ActivationLayer(ActivationLayerInfo(Activation.RELU)).set_name("relu")
    graph << FullyConnectedLayer(10, weights("ip2_w"), weights("ip2_b")).set_name("ip2")
    graph << SoftmaxLayer().set_name("prob")
    return graph << OutputLayer(get_output_accessor(""))
