"""The operators in a TFLite file, under the names of the layers that they came from."""

from __future__ import annotations

import copy
from pathlib import Path
from typing import Any

import numpy as np

from armbench.formats.converting import layer_of
from armbench.formats.format import Step
from armbench.formats.tflite.file import packed, schema
from armbench.formats.tflite.importing.source import TfliteFile, dtype_of, listed, name_of
from armbench.graph.reference import Arrays


class TfliteOperators:
    """Cuts a TFLite file into models of one operator each."""

    def __init__(self, path: Path, signature: str | None = None) -> None:
        self._source = source = TfliteFile(path)
        chosen = [s.subgraphIndex for s in source.model.signatureDefs or [] if s.signatureKey.decode() == signature]
        self._graph = graph = source.model.subgraphs[chosen[0] if chosen else 0]
        # Operators that only widen stored weights run at setup, and belong to whichever reads their result.
        self._widening = {
            op.outputs[0]: op for op in graph.operators if len(op.inputs) and all(map(self._is_stored, op.inputs))
        }
        self.steps = [
            Step(layer_of(name_of(graph.tensors[op.outputs[0]])) or f"#{index}", source.kind(op), (f"#{index}",))
            for index, op in enumerate(graph.operators)
        ]

    @property
    def timed(self) -> list[int]:
        return [index for index, op in enumerate(self._graph.operators) if op.outputs[0] not in self._widening]

    def inputs_of(self, index: int) -> Arrays:
        """Stand-in values: zeros, which are valid as indices too."""
        tensors = {f"t{i}": self._graph.tensors[i] for i in self._fed(index)}
        return {name: np.zeros(listed(t.shape), dtype_of(t)) for name, t in tensors.items()}

    def write_alone(self, index: int, path: Path) -> None:
        op = self._graph.operators[index]
        operators = [copy.copy(o) for o in (*(self._widening[i] for i in op.inputs if i in self._widening), op)]
        used = [i for i in dict.fromkeys(int(i) for o in operators for i in (*o.inputs, *o.outputs)) if i >= 0]
        model, graph = copy.copy(self._source.model), schema.SubGraphT(operators=operators, tensors=[])
        model.buffers, model.subgraphs, model.signatureDefs = [schema.BufferT()], [graph], []
        for i in used:
            graph.tensors.append(tensor := copy.copy(self._graph.tensors[i]))
            tensor.name, tensor.buffer = f"t{i}", self._copied_buffer(model, tensor)
        for operator in operators:
            operator.inputs, operator.outputs = (
                [used.index(i) if i >= 0 else -1 for i in end] for end in (operator.inputs, operator.outputs)
            )
        graph.inputs, graph.outputs = [used.index(i) for i in self._fed(index)], operators[-1].outputs
        hints = [entry for entry in self._source.model.metadata or [] if entry.name == b"reduced_precision_support"]
        model.metadata = [schema.MetadataT(hint.name, self._copied_buffer(model, hint)) for hint in hints]
        path.write_bytes(packed(model))

    def _copied_buffer(self, model: Any, owner: Any) -> int:
        data = self._source.stored_bytes(owner)
        model.buffers.append(schema.BufferT(data=data if len(data) else None))
        return len(model.buffers) - 1

    def _is_stored(self, tensor: int) -> bool:
        return tensor < 0 or len(self._source.stored_bytes(self._graph.tensors[tensor])) > 0

    def _fed(self, index: int) -> list[int]:
        inputs = dict.fromkeys(map(int, self._graph.operators[index].inputs))
        return [i for i in inputs if not self._is_stored(i) and i not in self._widening]
