"""Which of a graph's layers run in int8, given those that are named to stay in floats."""

from __future__ import annotations

import fnmatch
import re
from collections import Counter
from collections.abc import Collection, Iterable

from armbench.graph import ops
from armbench.graph.graph import Graph, Node, keeps_its_size
from armbench.support.errors import UsageError

AUTO, NONE = "auto", "none"
LOGISTIC = ops.Unary("logistic")
_ARITHMETIC = (ops.Binary("add"), ops.Binary("sub"), ops.Binary("mul"))


def named(graph: Graph, patterns: Iterable[str]) -> set[Node]:
    """A layer's own name is never taken for a wildcard."""
    layers: dict[str, set[Node]] = {}
    for node in graph.nodes:
        for layer in node.layers or (node.name,):
            layers.setdefault(layer, set()).add(node)
    found: set[Node] = set()
    for pattern in (pattern for pattern in patterns if pattern not in (AUTO, NONE)):
        matches = [pattern] if pattern in layers else fnmatch.filter(layers, pattern)
        if not matches:
            raise UsageError(f"--keep-float: {graph.name} has no layer '{pattern}'; `armbench profile` lists them")
        found.update(*(layers[match] for match in matches))
    return found


def pattern_for(layer: str) -> str:
    """What names the layer in a list that has commas between its items."""
    if layer in (AUTO, NONE):
        return f"[{layer[0]}]{layer[1:]}"
    if "," in layer or layer != layer.strip():
        return re.sub(r"[,\s*\[]", "?", layer)
    return layer


def shares(graph: Graph) -> dict[str, float]:
    """Each layer that int8 has products in, with its share of all the multiply-adds."""
    macs: Counter[str] = Counter()
    for node in filter(is_product, graph.nodes):
        macs[node.name] += node.macs
    total = sum(node.macs for node in graph.nodes)
    return {layer: count / total for layer, count in macs.items()}


def is_product(node: Node) -> bool:
    """A layer with multiply-adds that int8 has kernels for."""
    if isinstance(node.op, ops.MatMul):
        return True
    return bool(node.macs) and all(_is_stored(x) for x in node.inputs[1:])


def in_integers(graph: Graph, kept: Collection[Node]) -> set[Node]:
    """The products that are not `kept` in floats, and the light layers on the way from one of those to another.

    Rounding any other layer would lose precision and save no conversion.
    """
    products = {node for node in graph.nodes if is_product(node) and node not in kept}
    light = {node for node in graph.nodes if _is_light(node) and node not in kept}
    feeding: set[Node] = set()
    for node in reversed(graph.nodes):
        if node in products or (node in light and node in feeding):
            feeding.update(node.inputs)
    found = set(products)
    for node in graph.nodes:
        if node in light and node in feeding and all(x in found or _is_stored(x) for x in node.inputs):
            found.add(node)
    return found


def _is_light(node: Node) -> bool:
    """Runtimes do it in int8, and it has no multiply-adds."""
    is_join = isinstance(node.op, ops.Concat) or node.op in _ARITHMETIC
    return node.dtype == ops.FLOAT and (is_join or node.op in (LOGISTIC, ops.RELU, ops.RELU6) or only_selects(node))


def only_selects(node: Node) -> bool:
    """Its values are some of its input's."""
    match node.op:
        case ops.Reshape() | ops.Transpose() | ops.Slice() | ops.Pad(value=0) | ops.Pool("max"):
            return True
        case ops.Resize(mode="nearest"):
            return True
    return False


def kindred(graph: Graph) -> dict[Node, set[Node]]:
    """For each tensor, all that are joined to it by operators that keep the size of their values."""
    groups = {node: {node} for node in graph.nodes if node.dtype == ops.FLOAT and not _is_stored(node)}
    for node in list(groups):
        if keeps_its_size(node):
            joined = groups[node].union(*(groups.get(x, ()) for x in node.inputs))
            groups |= dict.fromkeys(joined, joined)
    return groups


def _is_stored(node: Node) -> bool:
    return isinstance(node.op, ops.Constant)
