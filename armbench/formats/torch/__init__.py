"""PyTorch, by way of its own ONNX exporter. torch is no dependency, and is imported only to export or to answer."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from armbench.formats.format import Format
from armbench.graph.model import Model
from armbench.options import ModelOptions
from armbench.support.errors import UnsupportedError, UsageError

if TYPE_CHECKING:
    from armbench.formats.torch.program import Program

_HOW_TO_EXPORT = """\
{path} is a pickle, which can run any code, so armbench never opens it. Export it where its class is defined:
    model = MyModel(); model.load_state_dict(torch.load({source!r}, weights_only=True))
    program = torch.export.export(model.eval(), (torch.randn(1, 3, 224, 224),))
    torch.export.save(program, {exported!r})"""


class Torch(Format):
    name = "torch"
    suffixes = (".pt2", ".pt", ".pth")
    model_options = ("batch", "shape", "dim", "outputs")

    def open(self, path: Path, options: ModelOptions) -> Model:
        if path.suffix.lower() != ".pt2":
            exported = str(path.with_suffix(".pt2"))
            raise UnsupportedError(_HOW_TO_EXPORT.format(path=path, source=str(path), exported=exported))
        from armbench.formats.torch.opening import open_pt2

        return open_pt2(path, options)


def is_module(value: object) -> bool:
    """Whoever has one has imported torch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


def is_module_with_examples(value: object) -> TypeGuard[tuple[Any, Any]]:
    return isinstance(value, tuple) and len(value) == 2 and is_module(value[0])


def open_module(name: str, module: Any, examples: object, options: ModelOptions) -> Model:
    from armbench.formats.torch.opening import open_program
    from armbench.formats.torch.program import Program

    program = Program.of_module(name, module, examples)
    return open_program(name, program.hash, lambda: program, options)


def program_of(value: Any, example: object) -> Program | None:
    """For a module and its `example` input, a pair of those, or an ExportedProgram. None for anything else."""
    if not sys.modules.get("torch"):
        return None
    from armbench.formats.torch.program import Program

    if isinstance(value, sys.modules["torch"].export.ExportedProgram):
        return Program("program", value)
    if is_module_with_examples(value):
        return Program.of_module(type(value[0]).__name__, *value)
    if not is_module(value):
        return None
    if example is None or isinstance(example, str | Path):
        raise UsageError("a PyTorch module needs example inputs: give (module, inputs), or an array as input")
    return Program.of_module(type(value).__name__, value, example)


TORCH = Torch()
