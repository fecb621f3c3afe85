"""Logistic regression on two features: the smallest model, which shows what the harness itself costs."""

from armbench.frontend import *


def build(data_path: str, batch_size: int) -> Stream:
    w, b = (get_weights_accessor(data_path, f"/cnn_data/logreg_model/{name}.npy") for name in "wb")
    graph = Stream(0, "logreg")
    graph << InputLayer(TensorDescriptor(TensorShape(2, batch_size)), get_input_accessor("")).set_name("features")
    graph << FullyConnectedLayer(1, w, b).set_name("logit")
    graph << ActivationLayer(ActivationLayerInfo(Activation.LOGISTIC)).set_name("z")
    return graph << OutputLayer(get_output_accessor(""))
