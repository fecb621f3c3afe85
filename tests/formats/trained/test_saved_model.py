import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import every_op
import numpy as np
import pytest
from support import ROOT

from armbench.formats.trained.saved_model import OPS, SavedModel, is_saved_model, open_saved_model
from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.graph.inputs import default_inputs
from armbench.graph.reference import evaluate
from armbench.graph.repertoire import BASIC_OPS
from armbench.support.errors import UsageError

STORED = ROOT / "tests" / "fixtures" / "every_op_v1.model"


def described(network):
    numbers = {node: i for i, node in enumerate(network.nodes)}

    def op(node):
        is_constant = isinstance(node.op, ops.Constant)
        return (node.op.load().tolist(), node.op.origin, node.op.file) if is_constant else node.op

    return (
        [(op(node), [numbers[x] for x in node.inputs], node.layers) for node in network.nodes],
        [(m.name, m.kind, numbers[m.target], numbers[m.prediction], m.top) for m in network.measures],
        [{name: numbers[node] for name, node in d.items()} for d in (network.inputs, network.outputs, network.names)],
        [{numbers[node]: value for node, value in d.items()} for d in (network.multipliers, network.time_constants)],
    )


def test_the_example_has_every_op():
    assert {type(node.op) for node in every_op.network(1).nodes} == set(OPS.values()) == BASIC_OPS


@pytest.mark.parametrize("batch", [1, 5])
@pytest.mark.parametrize("stored", [True, False], ids=["version 1", "saved now"])
def test_a_saved_model_opens_as_it_was_built(stored, batch):
    """Never save the version 1 file anew: where this fails, the reader must translate."""
    SavedModel.of(every_op.network, every_op.SPECS).write("new")
    path, built = STORED if stored else "new", every_op.network(batch)
    assert described(SavedModel.read(path).at(batch)) == described(built)
    model = open_saved_model(path, batch)
    assert model.inputs == {"x": replace(every_op.SPECS["x"], shape=(batch, 6, 6, 2))}
    np.testing.assert_array_equal(model.inputs["x"].preprocessing.mean_image, every_op.MEAN_IMAGE)
    inputs = default_inputs(model.inputs)
    expected = evaluate(Graph("", {"x": built.inputs["x"]}, built.outputs), inputs)
    np.testing.assert_array_equal(evaluate(model.graph, inputs)["p"], expected["p"])


def test_opening_needs_no_training_package():
    script = f"""import sys
sys.modules.update(jax=None, lark=None, optax=None)
from armbench.formats.trained.saved_model import open_saved_model
import armbench.cli.train
print(open_saved_model({str(STORED)!r}, 1).name)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "every\n"


def test_a_model_is_known_by_its_content():
    np.savez("arrays.npz", x=[1])
    Path("empty").touch()
    assert is_saved_model(STORED)
    assert not any(map(is_saved_model, ["arrays.npz", "empty", "absent", "."]))


def test_a_truncated_model_is_named():
    Path("cut").write_bytes(STORED.read_bytes()[:3000])
    assert is_saved_model("cut")
    with pytest.raises(UsageError, match="cannot read cut: it is damaged"):
        open_saved_model("cut")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(version=2), "model of version 2, from a newer armbench"),
        (lambda header: header["network"]["nodes"][2].update(op="unknown"), "damaged"),
        (lambda header: header["network"]["nodes"][2].update(inputs=[99]), "damaged"),
        (lambda header: header["network"].update(outputs=[]), "damaged"),
        (lambda header: header.pop("inputs"), "damaged"),
    ],
)
def test_a_header_that_cannot_be_used(change, message):
    with zipfile.ZipFile(STORED) as old, zipfile.ZipFile("changed", "w") as new:
        first, *rest = old.namelist()
        change(header := json.loads(old.read(first)))
        new.writestr(first, json.dumps(header))
        for name in rest:
            new.writestr(name, old.read(name))
    with pytest.raises(UsageError, match=f"changed.*{message}"):
        open_saved_model("changed")


def test_a_network_of_one_batch_size_is_refused():
    with pytest.raises(UsageError, match="does not take batches of any size"):
        SavedModel.of(lambda batch: every_op.network(2))
    with pytest.raises(UsageError, match="does not take batches of any size"):
        SavedModel.of(lambda n: replace(every_op.network(n), outputs={"w": Node(ops.Dropout(), (every_op.weight(n),))}))
