"""PyTorch models. Every expected value comes from running the module here."""

import pickle
import subprocess
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from support import cli, cli_json, missing

import armbench

RUNTIMES = ("litert", "onnxruntime")
SOURCE = """
import torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.dense, self.drop = torch.nn.Embedding(50, 8), torch.nn.Linear(8, 3), torch.nn.Dropout(0.5)

    def forward(self, ids, x, times=1):
        hidden = self.drop(self.table(ids) + x) * times
        return {"logits": self.dense(hidden), "hidden": hidden}

def build(data_path, batch_size):
    torch.manual_seed(0)
    return Net(), (torch.full((batch_size, 5), 49), torch.zeros(batch_size, 5, 8), 2)
"""


@pytest.fixture
def torch():
    if not (find_spec("torch") and find_spec("onnxscript")):
        missing("torch and onnxscript")
    import torch

    return torch


@pytest.fixture
def MyModel(torch):
    nn = torch.nn
    return lambda: nn.Sequential(
        nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    )


class Trap:
    def __reduce__(self):
        return open, ("unpickled", "w")


@pytest.mark.parametrize("name", ["net.pt", "net.PTH"])
def test_a_checkpoint_is_never_unpickled(name):
    Path(name).write_bytes(pickle.dumps(Trap()))
    with pytest.raises(armbench.UsageError, match=r"torch\.export\.save\(program, 'net\.pt2'\)"):
        armbench.run(name)
    assert not Path("unpickled").exists()


def test_without_torch_the_command_that_installs_it_is_given(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "armbench.formats.torch.program", raising=False)
    Path("net.pt2").write_bytes(b"PK")
    with pytest.raises(armbench.UsageError, match="pip install torch onnxscript"):
        armbench.run("net.pt2")


@pytest.mark.slow
def test_the_three_lines_give_a_file_that_runs_and_a_warm_run_needs_no_torch(torch, MyModel):
    model, x = MyModel().eval(), torch.rand(1, 3, 224, 224)
    torch.save(model.state_dict(), "net.pt")
    np.save("x.npy", x.numpy())
    _, *lines = cli("run", "net.pt", status=2).stderr.splitlines()
    assert len(lines) == 3
    exec(textwrap.dedent("\n".join(lines)), {"torch": torch, "MyModel": MyModel})
    for runtime in RUNTIMES:
        result = armbench.run("net.pt2", runtime=runtime, input="x.npy", save_output="y.npy", once=True)
        assert (result.check.passed, result.check.reference, result.model.name) == (True, "torch", "net")
        assert result.model.artifact == "converted"
        np.testing.assert_allclose(np.load("y.npy"), model(x).detach(), atol=1e-4)
    command = [sys.executable, "-X", "importtime", "-m", "armbench", "run", "net.pt2", "--input=x.npy", "--once"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    assert "torch" not in {line.rpartition("|")[2].strip() for line in imports}


@pytest.mark.slow
def test_a_python_file_builds_a_module_with_named_outputs_and_its_own_integers(torch):
    Path("net.py").write_text(SOURCE)
    x = np.random.default_rng(0).standard_normal((2, 5, 8), np.float32)
    np.savez("x.npz", x=x)
    result = cli_json("run", "net.py", "--batch=2", "--input=x.npz", "--save-output=y.npz", "--once")
    assert (result["check"]["passed"], result["check"]["reference"]) == (True, "torch")
    assert result["model"]["inputs"] == {"ids": [2, 5], "x": [2, 5, 8]}
    names = {}
    exec(SOURCE, names)
    module, (ids, _, times) = names["build"]("", 2)
    for name, wanted in module.eval()(ids, torch.tensor(x), times).items():
        np.testing.assert_allclose(np.load("y.npz")[name], wanted.detach(), atol=1e-5)


@pytest.mark.slow
def test_an_export_that_departs_from_the_module_is_not_passed(torch):
    body = "x + 1 if torch.compiler.is_exporting() else x + 2"
    module = f"class Net(torch.nn.Module):\n    def forward(self, x):\n        return {body}\n"
    Path("net.py").write_text(f"import torch\n{module}def build():\n    return Net(), torch.ones(1, 4)\n")
    check = armbench.run("net.py", once=True).check
    assert (check.passed, check.reference) == (False, "torch")


@pytest.mark.slow
def test_a_module_is_passed_to_the_api_and_left_as_it_was(torch, MyModel):
    module, x = MyModel(), torch.rand(2, 3, 8, 8)
    module[2].eval()
    result = armbench.run(module, input=x, save_output="y.npy", once=True)
    assert [part.training for part in module] == [True, True, False, True, True]
    assert (result.check.passed, result.check.reference) == (True, "torch")
    np.testing.assert_allclose(np.load("y.npy"), module.eval()(x).detach(), atol=1e-5)
    with torch.no_grad():
        module[0].weight.neg_()
    changed = armbench.run((module, (x,)), once=True)
    assert changed.check.passed and changed.model.weights_sha256 != result.model.weights_sha256
    with pytest.raises(armbench.UsageError, match="needs example inputs"):
        armbench.run(module)


@pytest.mark.slow
def test_free_sizes_are_the_examples_unless_they_are_given(torch):
    sizes = ({1: torch.export.Dim("steps")},)
    torch.export.save(torch.export.export(torch.nn.Linear(4, 2), (torch.ones(1, 6, 4),), dynamic_shapes=sizes), "m.pt2")
    for options, shape in (({}, [1, 6, 4]), ({"input": np.ones((1, 9, 4))}, [1, 9, 4])):
        result = armbench.run("m.pt2", once=True, **options)
        assert (*result.model.inputs.values(), result.check.passed) == (shape, True)
    with pytest.raises(armbench.UsageError, match=r"(^| )m has no"):
        armbench.run("m.pt2", dim={"length": 3})


@pytest.mark.slow
def test_a_batch_of_one_may_be_made_larger(torch, MyModel):
    module, x = MyModel().eval(), torch.rand(3, 3, 8, 8)
    result = armbench.run((module, x[:1]), batch=3, input=x, once=True)
    np.testing.assert_allclose(result.outputs["output"], module(x).detach(), atol=1e-5)


@pytest.mark.slow
def test_what_torch_cannot_read_or_export_is_one_line(torch):
    class Branching(torch.nn.Module):
        def forward(self, x):
            return x if x.sum() > 0 else -x

    Path("bad.pt2").write_bytes(b"not a model")
    for model, message in (
        ("bad.pt2", "cannot read bad.pt2"),
        ((Branching(), torch.ones(2)), "cannot export Branching"),
    ):
        with pytest.raises(armbench.UsageError, match=message) as error:
            armbench.run(model)
        assert "\n" not in str(error.value)
