"""A PyTorch model as a model: torch's ONNX export, from the cache, with torch's own answer as the reference."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from armbench.formats import npy
from armbench.formats.sizes import Sizes
from armbench.graph.model import Framework, InputSpec, Model
from armbench.graph.reference import Arrays
from armbench.options import ModelOptions
from armbench.support import cache, progress
from armbench.support.errors import UsageError, require
from armbench.support.files import file_hash, text_hash
from armbench.worker.environment import versions

if TYPE_CHECKING:
    from armbench.formats.torch.program import Program

_EXPORTERS = ["torch", "onnxscript", "onnx-ir"]
_EXAMPLES = "examples.npz"


@dataclass(frozen=True)
class _Answer:
    program: Callable[[], Program]
    input_names: tuple[str, ...]
    files: cache.CachedFiles  # the model's, which stay in the cache for as long as the model holds this

    def __call__(self, inputs: Arrays) -> Arrays:
        return self.program().answer({name: inputs[name] for name in self.input_names})


def open_pt2(path: Path, options: ModelOptions) -> Model:
    @functools.cache
    def load() -> Program:
        from armbench.formats.torch.program import Program

        return Program.load(path)

    return open_program(path.stem, file_hash(path), load, options)


def open_program(name: str, content: str, program: Callable[[], Program], options: ModelOptions) -> Model:
    """`content` is the program's hash. One that is in the cache is not loaded until its answer is needed."""
    require("onnx", "onnx", "A PyTorch model")
    from armbench.formats.onnx.opening import open_onnx

    def export(folder: Path) -> list[Path]:
        path = folder / f"{name}.onnx"
        with progress.task(f"Exporting {name} from PyTorch"):
            npy.write_arrays(program().write_onnx(path), folder / _EXAMPLES)
        return [path, folder / _EXAMPLES, *folder.glob("*.data")]

    exporters = versions(_EXPORTERS)
    files = cache.cached(text_hash(name, content, exporters, cache.code_hash(Path(__file__).parent)), export)
    path, examples_path, *_ = files
    sizes, examples = Sizes.of(options), npy.read_archive(examples_path)
    try:
        model = open_onnx(path, replace(sizes, example=str(examples_path)), options.outputs or ())
    except UsageError as error:  # the user has never seen the cache's file
        error.args = tuple(str(part).replace(str(path), name) for part in error.args)
        raise
    inputs = {key: _with_example(spec, examples[key]) for key, spec in model.inputs.items()}
    framework = Framework("torch", exporters.get("torch", ""), _Answer(program, tuple(examples), files))
    # torch cannot answer for a model that was cut short, or given another batch.
    return replace(model, inputs=inputs, framework=framework if model.file else None)


def _with_example(spec: InputSpec, example: np.ndarray) -> InputSpec:
    """An example's integers are known to be valid. Its floats are often just zeros, on which a check shows little."""
    if example.dtype.kind == "f" or example.shape != spec.shape:
        return spec
    return replace(spec, default=lambda _: example)
