"""A model as the commands see it, whatever kind of file it came from."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from armbench.graph.graph import Graph
from armbench.graph.outputs import Output, outputs_of
from armbench.pipeline.inputs import Input
from armbench.support.errors import UnsupportedError
from armbench.support.files import file_hash

if TYPE_CHECKING:
    from armbench.language.facts import Language

INPUT_SEED = 42


@dataclass(frozen=True)
class Grid:
    """The values that a quantised input can hold: (step - zero_point) * scale, for each step of `dtype`."""

    dtype: str
    scale: float
    zero_point: int

    @property
    def limits(self) -> tuple[float, float]:
        steps = np.iinfo(self.dtype)
        return (steps.min - self.zero_point) * self.scale, (steps.max - self.zero_point) * self.scale


@dataclass(frozen=True)
class InputSpec(Input):
    """One input, in the model's declared layout.

    `dtype` is float32 for a quantised input too: the worker puts it on its `grid`. `default` is the model's own source.
    """

    default: Callable[[InputSpec], np.ndarray] | None = None
    grid: Grid | None = None

    @property
    def states_values(self) -> bool:
        """Whether its preprocessing says what values a picture's pixels are to become."""
        return self.preprocessing is not None and not self.preprocessing.guessed


@dataclass(frozen=True)
class ModelFile:
    """A user's own file. `paths` starts with the model itself.

    Its own runtimes get it untouched, if `as_it_is`. One that is `random` draws numbers, one that is `stateful` keeps
    values from one inference to the next. `outputs` has those whose kind its operators declare. Where the file of
    `missing_weights` is not there, its runtime makes them up.
    """

    format: str
    paths: tuple[Path, ...]
    type: str = "f32"
    signature: str | None = None
    parameters: int | None = None
    outputs: Mapping[str, Output] = field(default_factory=dict, compare=False)
    random: bool = False
    stateful: bool = False
    as_it_is: bool = True
    missing_weights: Path | None = None
    convolutional: bool | None = None
    """Whether most of its layers with weights are convolutions, where it has no graph to tell by."""

    @cached_property
    def hashes(self) -> dict[Path, str]:
        return {path: file_hash(path) for path in self.paths}


@dataclass(frozen=True)
class Hints:
    """What the model itself asks for. Options override each.

    `classes` are names, and `labels` a file of them. `class_count` is for outputs that do not show it. `keypoints` is
    how many a pose has, and how many values each takes.
    """

    target: str | None = None
    type: str | None = None
    threads: int | None = None
    convolution_method: str | None = None
    fast_math: bool = False
    labels: str | None = None
    classes: tuple[str, ...] = ()
    class_count: int | None = None
    keypoints: tuple[int, int] | None = None
    task: str | None = None


@dataclass(frozen=True)
class Framework:
    """The library that a model was written in, whose own answer is then the reference."""

    name: str
    version: str
    evaluate: Callable[[dict[str, np.ndarray]], dict[str, np.ndarray]]


@dataclass(frozen=True)
class Model:
    """`graph` is None for a file that could not be imported, and `import_problem` then says why.

    A language model has its `language` instead.
    """

    name: str
    inputs: Mapping[str, InputSpec]
    graph: Graph | None = None
    file: ModelFile | None = None
    import_problem: str | None = None
    hints: Hints = Hints()
    trace_transforms: Mapping[str, Callable[[np.ndarray], np.ndarray]] = field(default_factory=dict)
    framework: Framework | None = None
    language: Language | None = None

    @property
    def first_input(self) -> tuple[str, InputSpec]:
        """The one that pictures and datasets feed."""
        return next(iter(self.inputs.items()))

    @cached_property
    def outputs(self) -> Mapping[str, Output]:
        """What each is. A file that has no graph may declare only some."""
        return outputs_of(self.graph) if self.graph else self.file.outputs if self.file else {}

    def with_graph(self, graph: Graph) -> Model:
        """One that is made from this one, and so is neither its file nor its framework's."""
        return replace(self, graph=graph, file=None, framework=None)

    def graph_for(self, purpose: str) -> Graph:
        if not self.graph:
            problem = f"{purpose} needs the layers of {self.name}, which cannot be imported"
            raise UnsupportedError(f"{problem}: {self.import_problem}")
        return self.graph

    def refuse_language(self, purpose: str, remedy: str | None = None) -> None:
        if self.language:
            raise UnsupportedError(f"{purpose} does not take {self.name}, which is a language model", remedy)

    def with_first_input(self, **changes: Any) -> Model:
        name, spec = self.first_input
        return replace(self, inputs={**self.inputs, name: replace(spec, **changes)})

    @property
    def is_quantised(self) -> bool:
        """Whether its activations have int8 scales of their own, which every conversion then keeps."""
        if self.language:
            return False
        return self.file.type == "int8" if self.file else bool(self.graph and self.graph.is_quantised)

    @property
    def is_stateful(self) -> bool:
        """Whether its runtime keeps values from one inference to the next."""
        return bool(self.file and self.file.stateful)

    @property
    def batch(self) -> int:
        return next((spec.shape[0] for spec in self.inputs.values() if len(spec.shape) > 1), 1) or 1
