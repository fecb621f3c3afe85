from pathlib import Path

import numpy as np
import pytest

from armbench.formats.cntk.config import read_config
from armbench.formats.cntk.network import from_brainscript, from_ndl
from armbench.graph import ops
from armbench.graph.graph import Graph
from armbench.graph.reference import evaluate
from armbench.loading.models import ModelOptions, load_model
from armbench.support.errors import UsageError

ENDING = "\ny = Input(2) ; e = SquareError(y, z, tag = 'criterion')"


def brainscript(text):
    Path("a.cntk").write_text(f"B = [\n{text}\n]")
    return from_brainscript(read_config("a.cntk").item("B"), "net", 0).at(1)


def ndl(text):
    Path("a.ndl").write_text(text)
    Path("a.cntk").write_text("networkDescription = a.ndl ; width = 5")
    return from_ndl(read_config("a.cntk"), "net", 0).at(1)


def output(network, x):
    return next(iter(evaluate(Graph("", {"x": network.inputs["x"]}, network.outputs), {"x": x}).values()))


def test_the_vgg_description_is_the_built_in_network(data):
    Path("a.cntk").write_text("ndlMacros = $d$/Macros.ndl ; networkDescription = $d$/VGG_E_BN.ndl")
    network = from_ndl(read_config("a.cntk", [f"d={data / 'cntk/vgg'}"]), "vgg", 0).at(1)
    graph = Graph("vgg", {"features": network.inputs["features"]}, network.outputs)
    frozen = sum(node.size for node, (rate, _) in network.multipliers.items() if rate == 0)
    assert (graph.parameters - frozen, frozen, graph.macs) == (143_680_936, 27_392, 19_632_062_464)

    def layers(graph):
        computed = [node for node in graph.nodes if node.inputs and node.op != ops.Dropout()]
        return [(node.op, [x.shape for x in node.inputs]) for node in computed]

    built_in = load_model("vgg_e_bn", ModelOptions()).graph
    assert layers(graph) == layers(built_in)
    assert [Path(w.file).name for w in graph.weights.values()] == [Path(w.file).name for w in built_in.weights.values()]
    assert network.names["conv9.W"].op.load().std() == pytest.approx(1.414 / 2304**0.5, rel=0.01)
    assert (network.names["h1.b"].op.load() == 1).all()


def test_brainscript_expressions():
    network = brainscript(
        """z = Twice{Layer(x)}.out - 1   // order does not matter
        Layer(v) = { W = ParameterTensor{(2 : n), initValue = -1/4} ; r = W * v + Parameter(2, initValue = 3) }.r
        Twice{v} = [ out = v .* v * 2 ]  /* a record */
        n = 1 + 2 * 1 ; x = Input(n)"""
        + ENDING
    )
    assert output(network, [[1, 2, 5]]).tolist() == [[1, 1]]  # (-8 / 4 + 3) ** 2 * 2 - 1


def test_ndl_ignores_case_and_keeps_width_and_height_apart():
    network = ndl(
        """Conv(v) { W = Parameter(1, 3, init = FIXEDVALUE, value = 1)
            conv = Convolution(w, V, 3, 1, 1, 2, 1) ; unused = Tanh(conv) }
        x = ImageInput($width$, 2, 1) ; c = CONV(X)
        b = ImageParameter(1, 1, 1, init = fixedValue, value = 0.5) ; z = Plus(c, b)
        label = Input(4, tag = label) ; SquareError(label, z, tag = criteria)"""
    )
    assert output(network, np.arange(10).reshape(1, 1, 2, 5)).tolist() == [[[[3.5, 9.5], [18.5, 24.5]]]]


@pytest.mark.parametrize(
    ("init", "deviation"),
    [
        ("uniform", 0.05 / 3**0.5),
        ("gaussian", 0.2 / 100),
        ("xavier", 1 / 100),
        ("heUniform", 2**0.5 / 100),
        ("heNormal", 2**0.5 / 100),
        ("glorotUniform", (2 / 10002) ** 0.5),
        ("glorotNormal", (2 / 10002) ** 0.5),
        ("zero", 0),
    ],
)
def test_initial_values(init, deviation):
    network = brainscript(
        f"x = Input(10000) ; W = Parameter(2, 10000, init='{init}', initValueScale=3) ; z = W * x{ENDING}"
    )
    assert network.names["W"].op.load().std() == pytest.approx(3 * deviation, rel=0.02)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("z = PastValue(2, x)", "PastValue is not supported"),
        ("z = Tanh(q)", "q is not defined"),
        ("z = Tanh(z)", "z depends on itself"),
        ("z = f(x) ; f(v) = f(v)", "calls are nested too deeply"),
        ("z = Parameter(3, 5) * x", r"\[3, 5\], which does not fit an input of 2 values"),
        ("z = Parameter(2, 2, initFromFilePath = 'w') * x", "does not support the option 'initfromfilepath'"),
        ("z = Parameter(2, 2, init = 'bilinear') * x", "init = bilinear is not supported"),
        ("z = Parameter(2, 0.5) * x", "needs a whole number above 0, not 0.5"),
        ("z = Parameter(2e9, 2e9) * x", "fewer than 2,147,483,648 values"),
        ("z = Tanh(x, x)", "too many positional arguments"),
        ("z = x + Input(3)", "do not match"),
        ("z = if x then x else x", "cannot understand"),
        ("x = Input(3)", "x is defined twice"),
    ],
)
def test_what_is_not_supported_is_refused_by_name_and_line(line, message):
    with pytest.raises(UsageError, match=f"a.cntk, line 3: .*{message}"):
        brainscript(f"x = Input(2)\n{line}{ENDING}")


def test_ndl_mistakes_name_the_description():
    with pytest.raises(UsageError, match=r"a\.ndl, line 2: .*dimm is not defined"):
        ndl("dim = 2\nx = Input(dimm)")
    with pytest.raises(UsageError, match="imageLayout = HWC is not supported"):
        ndl("x = ImageInput(4, 4, 3)")
    with pytest.raises(UsageError, match=r"a\.ndl has no section called DNN"):
        ndl("run = DNN")
    with pytest.raises(UsageError, match="no criterion node"):
        ndl("x = Input(2)")
