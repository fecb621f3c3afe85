"""The operators in a TFLite file, under the names of the layers that they came from."""

from __future__ import annotations

import copy
from pathlib import Path
from typing import Any

import numpy as np

from armbench.formats.converting import layer_of
from armbench.formats.format import Step
from armbench.formats.tflite.file import packed, schema
from armbench.graph.reference import Arrays


class TfliteOperators:
    """Cuts a TFLite file into models of one operator each."""

    def __init__(self, path: Path, signature: str | None = None) -> None:
        self._bytes = path.read_bytes()
        self._model = model = schema.ModelT.InitFromPackedBuf(self._bytes)
        chosen = [s.subgraphIndex for s in model.signatureDefs or [] if s.signatureKey.decode() == signature]
        self._graph = graph = model.subgraphs[chosen[0] if chosen else 0]
        # Operators that only widen stored weights run at setup, and belong to whichever reads their result.
        self._widening = {
            op.outputs[0]: op for op in graph.operators if len(op.inputs) and all(map(self._is_stored, op.inputs))
        }
        names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
        self.steps = []
        for index, op in enumerate(graph.operators):
            code = model.operatorCodes[op.opcodeIndex]
            tensor = (graph.tensors[op.outputs[0]].name or b"").decode(errors="replace")
            kind = names.get(max(code.builtinCode, code.deprecatedBuiltinCode), "CUSTOM")
            self.steps.append(Step(layer_of(tensor) or f"#{index}", kind, (f"#{index}",)))

    @property
    def timed(self) -> list[int]:
        return [index for index, op in enumerate(self._graph.operators) if op.outputs[0] not in self._widening]

    def inputs_of(self, index: int) -> Arrays:
        """Stand-in values: zeros, which are valid as indices too."""
        types = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}
        tensors = {f"t{i}": self._graph.tensors[i] for i in self._fed(index)}
        return {name: np.zeros(() if t.shape is None else t.shape, types[t.type]) for name, t in tensors.items()}

    def write_alone(self, index: int, path: Path) -> None:
        op = self._graph.operators[index]
        operators = [copy.copy(o) for o in (*(self._widening[i] for i in op.inputs if i in self._widening), op)]
        used = [i for i in dict.fromkeys(int(i) for o in operators for i in (*o.inputs, *o.outputs)) if i >= 0]
        model, graph = copy.copy(self._model), schema.SubGraphT(operators=operators, tensors=[])
        model.buffers, model.subgraphs, model.signatureDefs = [schema.BufferT()], [graph], []
        for i in used:
            graph.tensors.append(tensor := copy.copy(self._graph.tensors[i]))
            tensor.name, tensor.buffer = f"t{i}", self._copied_buffer(model, tensor.buffer)
        for operator in operators:
            operator.inputs, operator.outputs = (
                [used.index(i) if i >= 0 else -1 for i in end] for end in (operator.inputs, operator.outputs)
            )
        graph.inputs, graph.outputs = [used.index(i) for i in self._fed(index)], operators[-1].outputs
        hints = [entry for entry in self._model.metadata or [] if entry.name == b"reduced_precision_support"]
        model.metadata = [schema.MetadataT(hint.name, self._copied_buffer(model, hint.buffer)) for hint in hints]
        path.write_bytes(packed(model))

    def _copied_buffer(self, model: Any, index: int) -> int:
        buffer = self._model.buffers[index]
        data = np.frombuffer(self._bytes, np.uint8, buffer.size, buffer.offset) if buffer.offset > 1 else buffer.data
        model.buffers.append(schema.BufferT(data=data))
        return len(model.buffers) - 1

    def _is_stored(self, tensor: int) -> bool:
        buffer = self._model.buffers[self._graph.tensors[tensor].buffer]
        return tensor < 0 or buffer.offset > 1 or (buffer.data is not None and len(buffer.data) > 0)

    def _fed(self, index: int) -> list[int]:
        inputs = dict.fromkeys(map(int, self._graph.operators[index].inputs))
        return [i for i in inputs if not self._is_stored(i) and i not in self._widening]
