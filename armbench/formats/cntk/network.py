"""Networks from BrainScript and NDL, and edits to them from MEL."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from armbench.formats.cntk.config import Block, Item, Text
from armbench.formats.cntk.functions import Functions
from armbench.formats.cntk.language import BRAINSCRIPT, NDL, Interpreter, Scope, result
from armbench.formats.cntk.parameter import Parameter
from armbench.formats.trained.saved_model import SavedModel
from armbench.graph.graph import Node
from armbench.graph.trainable import Measure, Network
from armbench.support.errors import UsageError


def from_brainscript(item: Item, name: str, seed: int) -> SavedModel:
    sources = [item.owner.substitute(part) for part in item.parts]
    records = [source.parse(BRAINSCRIPT) for source in sources]

    def build(batch: int) -> Network:
        functions = Functions(batch, seed)
        scope = Scope(Interpreter(functions))
        for record, source in zip(records, sources, strict=True):
            later = Scope(scope.interpreter)
            later.define(record, source)
            scope.definitions |= later.definitions  # an override replaces members, as it does a block's keys
        return _network(name, functions, scope, sources[0].place())

    return SavedModel.of(build)


def from_ndl(block: Block, name: str, seed: int) -> SavedModel:
    description = block.text("networkDescription")
    paths = [*filter(None, block.text("ndlMacros", "").split("+")), description]
    files = [(source, source.parse(NDL)) for source in map(Text.read, paths)]

    def build(batch: int) -> Network:
        functions = Functions(batch, seed)
        interpreter = Interpreter(functions, ignore_case=True, substitute=block.substitute)
        top = Scope(interpreter)
        for source, tree in files:
            top.define(tree, source)
        outside = {key: d for key, d in top.definitions.items() if key not in ("load", "run") and not d.is_record}
        scope = Scope(interpreter, definitions=outside)
        for section in [*_sections("load", block, top), *_sections("run", block, top)]:
            if not top.holder(section) or not isinstance(record := top.member(section), Scope):
                raise UsageError(f"{description} has no section called {section}")
            scope.definitions |= record.definitions
        return _network(name, functions, scope, description)

    return SavedModel.of(build)


def _sections(key: str, block: Block, top: Scope) -> list[str]:
    value = top.member(key) if top.holder(key) else ""
    return list(filter(None, block.text(key, value.path if isinstance(value, Scope) else str(value)).split(":")))


def _network(name: str, functions: Functions, scope: Scope, place: str) -> Network:
    members = scope.members()
    roles = functions.roles
    for key, value in members.items():
        role = key.lower().removesuffix("nodes")
        if (
            key.lower().endswith("nodes")
            and (role := {"criteria": "criterion", "eval": "evaluation"}.get(role, role)) in roles
        ):
            roles[role] += value if isinstance(value, tuple) else [result(value)]
    for role, kind in (("criterion", Measure), ("evaluation", Measure), ("output", Node)):
        if not all(isinstance(value, kind) for value in roles[role]):
            wanted = "a criterion, such as SquareError" if kind is Measure else "a value that comes from an input"
            raise UsageError(f"{place}: each {role} node must be {wanted}")
    if not roles["criterion"]:
        raise UsageError(f"{place}: the network has no criterion node")
    for warning in functions.warnings if functions.batch == 2 else ():  # every network is built twice
        warnings.warn(warning, stacklevel=1)
    criteria = tuple(dict.fromkeys(roles["criterion"]))
    names = dict(_names(scope, "", set()))
    outputs = roles["output"] or [criteria[0].prediction]
    return Network(
        name,
        functions.inputs,
        {_output_name(node, names): node for node in outputs},
        criteria,
        tuple(m for m in dict.fromkeys(roles["evaluation"]) if m not in criteria),
        names,
        {p.node: (p.rate, 1.0) for p in functions.parameters if p.node and p.rate != 1},
        functions.time_constants,
    )


def _names(scope: Scope, prefix: str, around: set[Scope]) -> Iterator[tuple[str, Node]]:
    for key, definition in scope.definitions.items():
        value, name = scope.values.get(key), f"{prefix}{definition.tree.children[0]}"
        node = result(value).node if isinstance(result(value), Parameter) else result(value)
        if isinstance(node, Node):
            yield name, node
        if isinstance(value, Scope) and value not in around:
            yield from _names(value, f"{name}.", around | {scope})


def _output_name(node: Node, names: dict[str, Node]) -> str:
    own = (name for name, named in names.items() if named is node and "." not in name and name.lower() != "outputnodes")
    return next(own, node.name)


class EditScript:
    """MEL that loads one model, adds criteria or evaluation nodes to it, and saves it."""

    def __init__(self, block: Block) -> None:
        self._block, self._source = block, Text.read(block.text("editPath"))
        self._tree = self._source.parse(NDL)
        block.substitute(self._source)
        for call in self._tree.find_data("call"):
            function = str(call.children[0])
            if function.lower() not in {"loadmodel", "setdefaultmodel", "savemodel", *Functions(1, 0).table()}:
                raise UsageError(f"{self._source.place(call.meta.line)}: {function} is not supported in an edit")

    def run(self) -> dict[str, SavedModel]:
        """The models that the script saves, by path."""
        loaded, saved = self._edited(1)
        if not loaded or not saved:
            raise UsageError(f"{self._source.file} must load a model and save it")
        return {path: SavedModel.of(partial(self._network, path), loaded.specs) for path in saved}

    def _network(self, path: str, batch: int) -> Network:
        return self._edited(batch)[1][path]

    def _edited(self, batch: int) -> tuple[SavedModel | None, dict[str, Network]]:
        functions = Functions(batch, 0)
        saved: dict[str, Network] = {}
        loaded: list[tuple[SavedModel, Network]] = []

        def call(function: str, name: str, place: str, arguments: list[Any], options: dict[str, Any]) -> Any:
            match function.lower(), arguments:
                case "loadmodel", [str(path)] if not loaded:
                    model = SavedModel.read(path)
                    loaded.append((model, model.at(batch)))
                    nodes.values |= {key.lower(): node for key, node in loaded[0][1].names.items()}
                    return loaded[0][1]
                case "setdefaultmodel", [Network()]:
                    return None
                case "savemodel", [Network() as network, str(path)]:
                    criteria, evaluations = functions.roles["criterion"], functions.roles["evaluation"]
                    if not all(isinstance(value, Measure) for value in criteria + evaluations):
                        raise UsageError("only a criterion, such as SquareError, can have that tag")
                    if functions.inputs or functions.parameters or functions.roles["output"]:
                        raise UsageError("an edit cannot add inputs, parameters or outputs")
                    saved[str(path)] = replace(
                        network,
                        criteria=(*network.criteria, *criteria),
                        evaluations=(*network.evaluations, *evaluations),
                    )
                    return None
                case "loadmodel" | "setdefaultmodel" | "savemodel", _:
                    raise UsageError(
                        "an edit has one m = LoadModel(path), then SetDefaultModel(m) and SaveModel(m, path)"
                    )
            return functions(function, name, place, arguments, options)

        interpreter = Interpreter(call, ignore_case=True, substitute=self._block.substitute)
        nodes = Scope(interpreter)
        script = Scope(interpreter, parent=nodes)
        script.define(self._tree, self._source)
        script.members()
        return loaded[0][0] if loaded else None, saved
