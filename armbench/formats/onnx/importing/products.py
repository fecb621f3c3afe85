"""ONNX's matrix products, as graph ops."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from armbench.formats.onnx.importing.call import Call, Converter
from armbench.graph import ops
from armbench.graph.building import supported
from armbench.graph.graph import Node


def _gemm(c: Call) -> Node:
    ops.expect(len(c.shape(0)) == len(c.shape(1)) == 2, "needs two matrices")
    x = c.transpose(c.x, (1, 0)) if c.attribute("transA", 0) else c.x
    weights = c.input(1) if c.attribute("transB", 0) else c.transpose(c.input(1), (1, 0))
    weights, beta = c.scaled(weights, c.attribute("alpha", 1.0)), c.attribute("beta", 1.0)
    if not c.has(2) or beta == 0:
        return c.op(ops.Dense(), x, weights)
    bias = c.scaled(c.input(2), beta)
    if bias.shape in (weights.shape[:1], (1, weights.shape[0])):
        return c.op(ops.Dense(), x, weights, c.reshape(bias, weights.shape[:1]))
    return c.binary("add", c.op(ops.Dense(), x, weights), bias)


class _Term(NamedTuple):
    """An operand of an Einsum, with a letter for each axis. Digits stand for the axes of an ellipsis."""

    node: Node
    letters: Sequence[str]

    def lengths(self, letters: Sequence[str]) -> list[int]:
        return [self.node.shape[self.letters.index(letter)] for letter in letters]


def _einsum(c: Call) -> Node:
    left, arrow, right = c.attribute("equation").replace(" ", "").partition("->")
    texts = zip(left.split(","), c.inputs, strict=True)
    terms = [_Term(x, _letters(text, len(x.shape) - len(text.replace("...", "")))) for text, x in texts]
    for term in terms:
        ops.expect(len(term.letters) == len(term.node.shape), f"'{left}' does not fit an operand of {term.node.shape}")
        supported(len(set(term.letters)) == len(term.letters), "taking a diagonal")
    if not arrow:
        right = "..." + "".join(sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1))
    result = _letters(right, max(sum(map(str.isdigit, term.letters)) for term in terms))

    def multiplied(a: _Term, index: int) -> _Term:
        return _contracted(c, a, terms[index], {*result, *(x for term in terms[index + 1 :] for x in term.letters)})

    product = _summed(c, reduce(multiplied, range(1, len(terms)), terms[0]), set(result))
    return _arranged(c, product, result)


def _letters(text: str, hidden: int) -> list[str]:
    before, ellipsis, after = text.partition("...")
    ops.expect(all(map(str.isalpha, before + after)), f"'{text}' is not a term of an equation")
    return [*before, *(map(str, reversed(range(hidden))) if ellipsis else ()), *after]


def _arranged(c: Call, term: _Term, letters: Sequence[str]) -> Node:
    return c.transpose(term.node, [term.letters.index(letter) for letter in letters])


def _summed(c: Call, term: _Term, kept: set[str]) -> _Term:
    axes = tuple(axis for axis, letter in enumerate(term.letters) if letter not in kept)
    letters = [letter for letter in term.letters if letter in kept]
    total = c.op(ops.Reduce("sum", axes), term.node) if axes else term.node
    return _Term(c.reshape(total, term.lengths(letters)), letters)


def _contracted(c: Call, a: _Term, b: _Term, kept: set[str]) -> _Term:
    """The product of two terms as one of matrices, summed over all but the `kept` letters."""
    a, b = _summed(c, a, {*kept, *b.letters}), _summed(c, b, {*kept, *a.letters})
    batch = [letter for letter in a.letters if letter in b.letters and letter in kept]
    inner = [letter for letter in a.letters if letter not in kept]
    rows, columns = ([x for x in term.letters if x not in batch + inner] for term in (a, b))
    ops.expect(a.lengths(inner) == b.lengths(inner), f"shapes {a.node.shape} and {b.node.shape} do not match")

    def matrices(term: _Term, down: list[str], across: list[str]) -> Node:
        shape = (*term.lengths(batch), math.prod(term.lengths(down)), math.prod(term.lengths(across)))
        return c.reshape(_arranged(c, term, batch + down + across), shape)

    product = c.matmul(matrices(a, rows, inner), matrices(b, inner, columns))
    shape = (*product.shape[:-2], *a.lengths(rows), *b.lengths(columns))
    return _Term(c.reshape(product, shape), batch + rows + columns)


CONVERTERS: dict[str, Converter] = {"Einsum": _einsum, "Gemm": _gemm, "MatMul": lambda c: c.matmul(*c.inputs)}
