import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from tflite_files import saved

from armbench.formats.sizes import Sizes
from armbench.formats.tflite.file import schema
from armbench.formats.tflite.opening import open_tflite
from armbench.graph.inputs import default_inputs
from armbench.support.errors import UnsupportedError, UsageError


@pytest.fixture
def hello(data):
    return schema.ModelT.InitFromPackedBuf((data / "tflite/hello_world_float.tflite").read_bytes())


@pytest.mark.parametrize(
    ("name", "inputs", "precision", "signature", "softmaxes"),
    [
        ("arm_simple_mnist", {"Placeholder": (1, 28, 28, 1)}, "f32", None, {"Softmax"}),
        ("hello_world_float", {"dense_input": (1, 1)}, "f32", "serving_default", set()),
        ("kws_ref_model", {"input_1": (1, 49, 10, 1)}, "int8", None, {"Identity"}),
        ("person_detect", {"input": (1, 96, 96, 1)}, "int8", None, {"MobilenetV1/Predictions/Reshape_1"}),
        ("pretrainedResnet", {"input_1": (1, 32, 32, 3)}, "f32", None, {"Identity"}),
    ],
)
def test_real_files_are_described(data, name, inputs, precision, signature, softmaxes):
    model = open_tflite(data / f"tflite/{name}.tflite", Sizes())
    assert {name: spec.shape for name, spec in model.inputs.items()} == inputs
    assert all(s.dtype == "float32" and s.channels_last == (len(s.shape) == 4) for s in model.inputs.values())
    assert (model.name, model.import_problem, model.file.type, model.file.signature) == (
        name,
        None,
        precision,
        signature,
    )
    assert {name for name, output in model.file.outputs.items() if output.kind == "probabilities"} == softmaxes
    assert {name: x.shape for name, x in model.graph.inputs.items()} == inputs


def test_parameters_are_weights_and_biases(data):
    assert open_tflite(data / "tflite/arm_simple_mnist.tflite", Sizes()).file.parameters == 784 * 10 + 10


def test_a_quantised_input_gets_reals_on_its_grid(data):
    path = data / "tflite/kws_ref_model.tflite"
    scale, zero_point = Interpreter(str(path)).get_input_details()[0]["quantization"]
    first, again = (default_inputs(open_tflite(path, Sizes(8)).inputs)["input_1"] for _ in range(2))
    steps = first / scale + zero_point
    assert (first.shape, first.dtype) == ((8, 49, 10, 1), np.float32)
    np.testing.assert_array_equal(first, again)
    np.testing.assert_allclose(steps, steps.round(), atol=1e-3)
    assert (steps.round().min(), steps.round().max()) == (-128, 127)


def test_a_fixed_batch_is_kept(data):
    with pytest.raises(UsageError, match="fixed batch of 1"):
        open_tflite(data / "tflite/arm_simple_mnist.tflite", Sizes(2))


def test_signatures_are_chosen_by_name(hello):
    first = hello.signatureDefs[0]
    hello.signatureDefs.append(schema.SignatureDefT([schema.TensorMapT("angle", 0)], first.outputs, "other"))
    assert list(open_tflite(saved(hello), Sizes()).inputs) == ["dense_input"]
    model = open_tflite(saved(hello), Sizes(), "other")
    assert (list(model.inputs), model.file.signature) == (["angle"], "other")
    with pytest.raises(UsageError, match="no signature 'third'; it has serving_default, other"):
        open_tflite(saved(hello), Sizes(), "third")


@pytest.mark.parametrize("dtype", ["bool", "int32", "int64", "uint8", "float16"])
def test_an_input_that_is_not_quantised_keeps_its_type(hello, dtype):
    hello.subgraphs[0].tensors[0].type = getattr(schema.TensorType, dtype.upper())
    assert open_tflite(saved(hello), Sizes()).inputs["dense_input"].dtype == dtype


def test_a_string_input_is_refused(hello):
    hello.subgraphs[0].tensors[0].type = schema.TensorType.STRING
    with pytest.raises(UnsupportedError, match=r"'dense_input' of edited\.tflite takes string"):
        open_tflite(saved(hello), Sizes())


def test_custom_and_flex_operators_are_named(hello):
    custom = schema.BuiltinOperator.CUSTOM
    for operator, name in zip(hello.subgraphs[0].operators, ["FlexErf", "Mine", "Mfcc"], strict=True):
        operator.opcodeIndex = len(hello.operatorCodes)
        hello.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=custom, customCode=name))
    with pytest.raises(UnsupportedError, match=r"\(Flex\) operator\(s\) FlexErf and the custom operator\(s\) Mine, wh"):
        open_tflite(saved(hello), Sizes())
