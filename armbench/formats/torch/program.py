"""A captured PyTorch model: its examples, its answer, and its export to ONNX."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from armbench.formats.converting import quietly
from armbench.graph.reference import Arrays
from armbench.support import progress
from armbench.support.errors import ArmbenchError, UnsupportedError, UsageError, require

torch: Any = require("torch", "torch onnxscript", "A PyTorch model")


@dataclass(frozen=True)
class Program:
    """`exported` is an ExportedProgram. `module` is what it was made from, where that is known."""

    name: str
    exported: Any
    module: Any = None

    @classmethod
    def of_module(cls, name: str, module: Any, examples: object) -> Program:
        """The examples are one tensor, a tuple of `forward`'s arguments, or a dict of them by name."""
        if isinstance(examples, Mapping):
            arguments, keywords = (), {key: _tensor(value) for key, value in examples.items()}
        else:
            listed = examples if isinstance(examples, tuple | list) else [examples]
            arguments, keywords = tuple(map(_tensor, listed)), {}
        with _in_torch(f"torch cannot export {name}"), progress.task(f"Capturing {name}"), _for_inference(module):
            return cls(name, torch.export.export(module, arguments, keywords), module)

    @classmethod
    def load(cls, path: Path) -> Program:
        """This unpickles parts of the file."""
        with _in_torch(f"cannot read {path} with torch {torch.__version__}"), open(path, "rb") as file:
            exported = torch.export.load(file)
        if exported.example_inputs is None:
            raise UsageError(f"{path} was saved without its example inputs: export it again")
        return cls(path.stem, exported)

    def save(self, path: Path) -> None:
        with _in_torch(f"torch cannot save {self.name}"):
            torch.export.save(self.exported, path)

    @cached_property
    def hash(self) -> str:
        """Of its code, its weights and its examples."""
        digest = hashlib.sha256(str(self.exported).encode())
        stored = [*self.exported.state_dict.values(), *self.exported.constants.values(), *self._examples]
        for tensor in filter(torch.is_tensor, stored):
            digest.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy())
        return digest.hexdigest()

    @cached_property
    def _examples(self) -> list[Any]:
        """Every value in the example's arguments, in the order in which the program takes them."""
        return self.exported.call_spec.in_spec.flatten_up_to(self.exported.example_inputs)

    def write_onnx(self, path: Path) -> Arrays:
        """Returns the examples, under the names of the file's inputs."""
        require("onnxscript", "onnxscript", "Exporting a PyTorch model")
        with _in_torch(f"torch cannot export {self.name} to ONNX"):
            onnx = torch.onnx.export(self.exported, output_names=self._output_names(), verbose=False)
            onnx.save(path)
            names = [value.name for value in onnx.model.graph.inputs]
            return dict(zip(names, map(_array, filter(torch.is_tensor, self._examples)), strict=True))

    def answer(self, inputs: Arrays) -> Arrays:
        """`inputs` are in the order of the ONNX file's."""
        given, spec = iter(inputs.values()), self.exported.call_spec
        leaves = [torch.tensor(next(given)) if torch.is_tensor(example) else example for example in self._examples]
        arguments, keywords = spec.in_spec.unflatten(leaves)
        with _in_torch(f"torch cannot run {self.name}"), torch.no_grad(), _for_inference(self.module):
            answers = (self.exported.module() if self.module is None else self.module)(*arguments, **keywords)
            tensors = filter(torch.is_tensor, spec.out_spec.flatten_up_to(answers))
            return dict(zip(self._output_names(), map(_array, tensors), strict=True))

    def _output_names(self) -> list[str]:
        """A dict's own keys, else `output`, or `output_0` and so on."""
        returned = self.exported.graph_signature.user_outputs
        places = [place for place, name in enumerate(returned) if isinstance(name, str)]
        outline = self.exported.call_spec.out_spec.unflatten(range(len(returned)))
        if isinstance(outline, Mapping) and len(outline) == len(returned):
            keys = list(map(str, outline))
            if set(keys).isdisjoint(self.exported.graph_signature.user_inputs):
                return [keys[place] for place in places]
        return ["output"] if len(places) == 1 else [f"output_{number}" for number in range(len(places))]


def _tensor(value: Any) -> Any:
    """NumPy's default float is not torch's."""
    if not isinstance(value, np.ndarray):
        return value
    return torch.tensor(value.astype(np.float32) if value.dtype == np.float64 else value)


def _array(tensor: Any) -> np.ndarray:
    return tensor.numpy(force=True)


@contextmanager
def _for_inference(module: Any) -> Iterator[None]:
    """The caller's module is left in the mode that it came in."""
    modes = {} if module is None else {part: part.training for part in module.modules()}
    try:
        if modes:
            module.eval()
        yield
    finally:
        for part, training in modes.items():
            part.training = training


@contextmanager
def _in_torch(failure: str) -> Iterator[None]:
    """torch explains itself over many lines. The first line of the root cause says the most."""
    with quietly():
        try:
            yield
        except (ArmbenchError, OSError):
            raise
        except Exception as error:  # it raises whatever it meets, and so may the user's own code
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            first_line = next(iter(str(cause).strip().splitlines()), "")
            raise UnsupportedError(f"{failure}: {type(cause).__name__}: {first_line[:400]}") from None
