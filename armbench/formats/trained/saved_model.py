"""The model file that `train` saves. docs/training.md describes it, and every later release must open it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import msgspec
import numpy as np

from armbench.formats.trained.archive import Archive
from armbench.graph import ops
from armbench.graph.graph import Graph, Node, in_order
from armbench.graph.model import InputSpec, Model
from armbench.graph.repertoire import require_basic
from armbench.graph.trainable import Measure, MeasureKind, Network
from armbench.pipeline.preprocessing import Preprocessing
from armbench.support.errors import UnsupportedError
from armbench.support.files import PathLike

Json = dict[str, Any]

# An op's attributes have the names of its fields. A stored example in the tests pins both.
OPS: dict[str, type[Any]] = {
    "input": ops.Input,
    "constant": ops.Constant,
    "conv": ops.Conv,
    "deconv": ops.Deconv,
    "dense": ops.Dense,
    "pool": ops.Pool,
    "unary": ops.Unary,
    "binary": ops.Binary,
    "batch_norm": ops.BatchNorm,
    "local_response_norm": ops.LocalResponseNorm,
    "softmax": ops.Softmax,
    "reduce": ops.Reduce,
    "reshape": ops.Reshape,
    "transpose": ops.Transpose,
    "concat": ops.Concat,
    "slice": ops.Slice,
    "pad": ops.Pad,
    "resize": ops.Resize,
    "dropout": ops.Dropout,
    "trace": ops.Trace,
}
_OP_NAMES = {op: name for name, op in OPS.items()}
_PREPROCESSING = ("bgr", "scale", "mean", "std", "crop_ratio", "interpolation")


@dataclass(frozen=True)
class SavedModel:
    """A network for any batch size. `constants` go by node number; of `specs`, the shapes do not count."""

    structure: Json
    constants: Mapping[int, ops.Constant]
    specs: Mapping[str, InputSpec]

    @classmethod
    def of(cls, build: Callable[[int], Network], specs: Mapping[str, InputSpec] | None = None) -> SavedModel:
        """Ops hold whole shapes, so two batch sizes are built, to see which numbers grow with the batch."""
        two, three = build(2), build(3)
        require_basic(two.nodes, f"cannot train {two.name}: the trainer has no")
        fixed = any(node.shape[0] != n for n, built in ((2, two), (3, three)) for node in built.inputs.values())
        constants = {i: node.op for i, node in enumerate(two.nodes) if isinstance(node.op, ops.Constant)}
        try:
            structure = _generalised(_structure(two), _structure(three))
            ops.expect(not fixed and all(three.nodes[i].shape == c.shape for i, c in constants.items()), "")
        except ValueError:
            raise UnsupportedError(f"cannot train {two.name}: it does not take batches of any size") from None
        plain = {name: InputSpec(node.shape) for name, node in two.inputs.items()}
        return cls(structure, constants, plain | dict(specs or {}))

    @classmethod
    def read(cls, path: PathLike) -> SavedModel:
        archive = Archive(path, "model")
        header = archive.header()
        with archive.understanding():
            structure = header["network"]
            records = enumerate(structure["nodes"])
            constants = {i: _constant(archive, i, r["attributes"]) for i, r in records if r["op"] == "constant"}
            specs = {name: _spec(archive, header["inputs"][name]) for name in structure["inputs"]}
            saved = cls(structure, constants, specs)
            saved.at(1)
        return saved

    def write(self, path: PathLike) -> None:
        arrays = {f"values/{number}": constant.load for number, constant in self.constants.items()}
        inputs: Json = {}
        for number, (name, spec) in enumerate(self.specs.items()):
            inputs[name] = {"channels_last": spec.channels_last}
            if preprocessing := spec.preprocessing:
                inputs[name]["preprocessing"] = {key: getattr(preprocessing, key) for key in _PREPROCESSING}
                if (mean := preprocessing.mean_image) is not None:
                    inputs[name]["mean_image"] = {"array": f"means/{number}", "shape": mean.shape}
                    arrays[f"means/{number}"] = mean.copy
        Archive(path, "model").write({"network": self.structure, "inputs": inputs}, arrays)

    def with_values(self, values: Mapping[int, Any]) -> SavedModel:
        """For writing: the fingerprints stay those of the old values."""
        changed = {i: replace(self.constants[i], load=partial(np.asarray, array)) for i, array in values.items()}
        return replace(self, constants={**self.constants, **changed})

    def at(self, batch: int) -> Network:
        structure = _sized(self.structure, batch)
        nodes: list[Node] = []
        for number, record in enumerate(structure["nodes"]):
            op = self.constants.get(number) or _op(record["op"], record["attributes"])
            nodes.append(Node(op, tuple(nodes[i] for i in record["inputs"]), tuple(record["layers"])))

        require_basic(nodes, "a saved model cannot hold")

        def named(key: str) -> dict[str, Node]:
            return {name: nodes[number] for name, number in structure[key].items()}

        def measure(m: Json) -> Measure:
            kind = msgspec.convert(m["kind"], MeasureKind)
            return Measure(m["name"], kind, nodes[m["target"]], nodes[m["prediction"]], m["top"])

        return Network(
            structure["name"],
            named("inputs"),
            named("outputs"),
            tuple(map(measure, structure["criteria"])),
            tuple(map(measure, structure["evaluations"])),
            named("names"),
            {nodes[number]: (rate, decay) for number, rate, decay in structure["multipliers"]},
            {nodes[number]: samples for number, samples in structure["time_constants"]},
        )


def is_saved_model(path: PathLike) -> bool:
    return Archive(path, "model").exists()


def open_saved_model(path: PathLike, batch: int | None = None) -> Model:
    """The network for inference, which leaves out the labels and the criteria."""
    saved = SavedModel.read(path)
    network = saved.at(batch or 1)
    needed = set(in_order(network.outputs.values()))
    inputs = {name: node for name, node in network.inputs.items() if node in needed}
    specs = {name: replace(saved.specs[name], shape=node.shape) for name, node in inputs.items()}
    return Model(network.name, specs, Graph(network.name, inputs, network.outputs, network.multipliers))


def _structure(network: Network) -> Json:
    numbers = {node: number for number, node in enumerate(network.nodes)}

    def record(node: Node) -> Json:
        assert not node.activation, "a model is saved as written, before any rewrite"
        inputs = [numbers[x] for x in node.inputs]
        return {
            "op": _OP_NAMES[type(node.op)],
            "attributes": _attributes(node.op),
            "inputs": inputs,
            "layers": node.layers,
        }

    def numbered(nodes: Mapping[str, Node]) -> dict[str, int]:
        return {name: numbers[node] for name, node in nodes.items() if node in numbers}

    def measure(m: Measure) -> Json:
        return {
            "name": m.name,
            "kind": m.kind,
            "target": numbers[m.target],
            "prediction": numbers[m.prediction],
            "top": m.top,
        }

    return {
        "name": network.name,
        "nodes": list(map(record, network.nodes)),
        "inputs": numbered(network.inputs),
        "outputs": numbered(network.outputs),
        "criteria": list(map(measure, network.criteria)),
        "evaluations": list(map(measure, network.evaluations)),
        "names": numbered(network.names),
        "multipliers": [(numbers[n], *pair) for n, pair in network.multipliers.items() if n in numbers],
        "time_constants": [(numbers[n], samples) for n, samples in network.time_constants.items() if n in numbers],
    }


def _attributes(op: Any) -> Json:
    match op:
        case ops.Constant():
            return {"shape": op.shape, "derived": op.origin == "derived", "file": op.file}
        case ops.Slice(ranges):
            return {"ranges": [(r.start, r.stop, r.step) for r in ranges]}
    return {field.name: getattr(op, field.name) for field in fields(op) if field.repr}


def _op(name: str, attributes: Json) -> ops.Op:
    if name == "slice":
        return ops.Slice(tuple(range(*limits) for limits in attributes["ranges"]))
    return msgspec.convert(attributes, OPS[name])


def _constant(archive: Archive, number: int, attributes: Json) -> ops.Constant:
    name, shape = f"values/{number}", tuple(attributes["shape"])
    load, fingerprint = partial(archive.array, name, shape), partial(archive.fingerprint, name)
    return ops.Constant(shape, load, fingerprint, "derived" if attributes["derived"] else "file", attributes["file"])


def _spec(archive: Archive, record: Json) -> InputSpec:
    preprocessing = None
    if settings := record.get("preprocessing"):
        mean = record.get("mean_image")
        settings = {key: tuple(value) if isinstance(value, list) else value for key, value in settings.items()}
        preprocessing = Preprocessing(**settings, mean_image=mean and archive.array(mean["array"], mean["shape"]))
    return InputSpec((), channels_last=record["channels_last"], preprocessing=preprocessing)


def _generalised(two: Any, three: Any) -> Any:
    """Merge what was built for batches of 2 and 3. ValueError means that more than the batch differs."""
    if isinstance(two, dict) and isinstance(three, dict) and two.keys() == three.keys():
        return {key: _generalised(two[key], three[key]) for key in two}
    if isinstance(two, list | tuple) and isinstance(three, list | tuple):
        return [_generalised(a, b) for a, b in zip(two, three, strict=True)]
    if two == three:
        return two
    if isinstance(two, int) and two * 3 == three * 2:
        return {"times batch": two // 2}
    raise ValueError


def _sized(value: Any, batch: int) -> Any:
    if isinstance(value, dict):
        if value.keys() == {"times batch"}:
            return value["times batch"] * batch
        return {key: _sized(item, batch) for key, item in value.items()}
    return [_sized(item, batch) for item in value] if isinstance(value, list) else value
