"""LeNet as a plain script with xopenme's clocks, in the style of CK's Compute Library programs.

    python examples/lenet_script.py [WEIGHTS [INPUT.npy [OUTPUT.npy]]]

These clocks measure all that they enclose, armbench's own work included. `armbench run` gives the figures to publish.
"""

import sys

from armbench import xopenme
from armbench.frontend import *
from armbench.xopenme import X_TIMER_SETUP, X_TIMER_TEST, xopenme_clock_end, xopenme_clock_start


def run_lenet(data_path="", input_path="", output_path=""):
    batch_size = get_batch_size()
    target_hint = get_target_hint()
    convolution_method = get_convolution_method()

    def weights(name):
        return get_weights_accessor(data_path, f"/cnn_data/lenet_model/{name}.npy")

    graph = Stream(0, "LeNet")

    xopenme_clock_start(X_TIMER_SETUP)
    (
        graph
        << target_hint
        << convolution_method
        << InputLayer(
            TensorDescriptor(TensorShape(28, 28, 1, batch_size), DataType.F32), get_input_accessor(input_path)
        )
        << ConvolutionLayer(5, 5, 20, weights("conv1_w"), weights("conv1_b"), PadStrideInfo(1, 1, 0, 0))
        << PoolingLayer(PoolingLayerInfo(PoolingType.MAX, 2, PadStrideInfo(2, 2, 0, 0)))
        << ConvolutionLayer(5, 5, 50, weights("conv2_w"), weights("conv2_b"), PadStrideInfo(1, 1, 0, 0))
        << PoolingLayer(PoolingLayerInfo(PoolingType.MAX, 2, PadStrideInfo(2, 2, 0, 0)))
        << FullyConnectedLayer(500, weights("ip1_w"), weights("ip1_b"))
        << ActivationLayer(ActivationLayerInfo(ActivationLayerInfo.ActivationFunction.RELU))
        << FullyConnectedLayer(10, weights("ip2_w"), weights("ip2_b"))
        << SoftmaxLayer()
        << OutputLayer(get_save_npy_output_accessor(output_path))
    )
    config = GraphConfig()
    graph.finalize(target_hint, config)
    xopenme_clock_end(X_TIMER_SETUP)

    xopenme_clock_start(X_TIMER_TEST)
    graph.run()
    xopenme_clock_end(X_TIMER_TEST)


if __name__ == "__main__":
    run_lenet(*sys.argv[1:])
    print(f"setup time: {xopenme.get_timer(X_TIMER_SETUP):.6f}")
    print(f"test time: {xopenme.get_timer(X_TIMER_TEST):.6f}")
    xopenme.dump_state()
