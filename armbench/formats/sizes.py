"""Settles the dimensions that a model file leaves free."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from armbench.graph.ops import Shape
from armbench.options import ModelOptions
from armbench.support.errors import UsageError

Dimension = int | str | None  # fixed, free with a name, or free without one
Declared = Mapping[str, Sequence[Dimension] | None]  # by input; None where even the rank is unknown
Place = tuple[str, int]  # an input and one of its axes

VALUE_LIMIT = 2**31 - 1


class FixedBatchError(UsageError):
    """--batch asks for another batch than the file's."""


@dataclass(frozen=True)
class Sizes:
    """What --batch, --shape and --dim say."""

    batch: int | None = None
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    dims: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, options: ModelOptions) -> Sizes:
        return cls(options.batch, options.shape, options.dim)

    def settle(self, declared: Declared, source: object) -> dict[str, Shape]:
        """Each input's shape. A free batch is 1 unless it is given; every other free dimension must be given."""
        self._check_names(declared, source)
        inputs = {name: _with_rank(name, dims, self.shapes, source) for name, dims in declared.items()}
        # Dimensions of one name are one unknown; a nameless one is an unknown of its own.
        free = {
            (name, axis): (name, axis) if dim is None else dim
            for name, dims in inputs.items()
            for axis, dim in enumerate(dims)
            if not isinstance(dim, int)
        }
        batches = [free[place] for place in _batch_places(inputs)]
        known: dict[str | Place, tuple[int, str]] = {}
        for unknown, length, flag in self._given(inputs, free, batches, source):
            if length < 1:
                raise UsageError(f"{flag}: a size must be at least 1")
            if known.setdefault(unknown, (length, flag))[0] != length:
                which = f"'{unknown}'" if isinstance(unknown, str) else "the batch"
                raise UsageError(f"{known[unknown][1]} and {flag} disagree about {which} in {source}")
        batch = next((known[unknown][0] for unknown in batches if unknown in known), 1)
        lengths = dict.fromkeys(batches, batch) | {unknown: length for unknown, (length, _) in known.items()}
        settled = {
            name: [lengths.get(free[name, axis], dim) if (name, axis) in free else dim for axis, dim in enumerate(dims)]
            for name, dims in inputs.items()
        }
        shapes = _complete(settled, source)
        fixed = next((shape[0] for shape in shapes.values() if len(shape) > 1), 1)
        if not batches and self.batch not in (None, fixed):
            raise FixedBatchError(f"{source} has a fixed batch of {fixed}, so it cannot take --batch {self.batch}")
        return shapes

    def _check_names(self, declared: Declared, source: object) -> None:
        dimensions = dict.fromkeys(dim for dims in declared.values() for dim in dims or () if isinstance(dim, str))
        for flag, kind, given, names in (
            ("--shape", "input", self.shapes, declared),
            ("--dim", "named free dimension", self.dims, dimensions),
        ):
            for name in given:
                if name not in names:
                    raise UsageError(f"{flag}: {source} has no {kind} '{name}'; it has {', '.join(names) or 'none'}")

    def _given(
        self,
        inputs: Mapping[str, Sequence[Dimension]],
        free: Mapping[Place, str | Place],
        batches: list[str | Place],
        source: object,
    ) -> Iterator[tuple[str | Place, int, str]]:
        """Each length that a flag gives to an unknown, with that flag."""
        if self.batch is not None:
            yield from ((unknown, self.batch, f"--batch {self.batch}") for unknown in batches)
        yield from ((name, length, f"--dim {name}={length}") for name, length in self.dims.items())
        for name, shape in self.shapes.items():
            flag, dims = f"--shape {name}={_listed(shape)}", inputs[name]
            same_rank = len(shape) == len(dims)
            if not same_rank or any(isinstance(dim, int) and dim != n for dim, n in zip(dims, shape, strict=True)):
                raise UsageError(f"{flag} does not fit {source}, where that input is ({_listed(dims)})")
            yield from ((free[name, axis], n, flag) for axis, n in enumerate(shape) if (name, axis) in free)


def _with_rank(
    name: str, dims: Sequence[Dimension] | None, shapes: Mapping[str, Shape], source: object
) -> Sequence[Dimension]:
    if dims is None and name not in shapes:
        example = shlex.quote(f"{name}=1,3,224,224")
        raise UsageError(f"{source} does not give the shape of input '{name}': give it, as in --shape {example}")
    return [None] * len(shapes[name]) if dims is None else dims


def _batch_places(inputs: Mapping[str, Sequence[Dimension]]) -> Iterator[Place]:
    """A dimension with "batch" in its name, else the first of several, unless its name is used further in."""
    inner = {dim for dims in inputs.values() for dim in dims[1:] if isinstance(dim, str)}
    for name, dims in inputs.items():
        named = [axis for axis, dim in enumerate(dims) if isinstance(dim, str) and "batch" in dim.lower()]
        if named:
            yield name, named[0]
        elif len(dims) > 1 and not isinstance(dims[0], int) and dims[0] not in inner:
            yield name, 0


def _complete(inputs: Mapping[str, Sequence[Dimension]], source: object) -> dict[str, Shape]:
    flags: list[str] = []
    for name, dims in inputs.items():
        if None in dims:
            blanks = ",".join(str(dim) if isinstance(dim, int) else "N" for dim in dims)
            flags.append(f"--shape {shlex.quote(f'{name}={blanks}')}")
        else:
            flags += [f"--dim {shlex.quote(f'{dim}=N')}" for dim in dims if isinstance(dim, str)]
    if flags:
        raise UsageError(f"{source} has free dimensions: give {' '.join(dict.fromkeys(flags))}, with a size for each N")
    shapes = {name: tuple(dim for dim in dims if isinstance(dim, int)) for name, dims in inputs.items()}
    for name, shape in shapes.items():
        if not 0 < math.prod(shape) <= VALUE_LIMIT:
            raise UsageError(f"input '{name}' of {source} is {shape}: an input holds from 1 to {VALUE_LIMIT:,} values")
    return shapes


def _listed(dims: Sequence[Dimension]) -> str:
    return ",".join("?" if dim is None else str(dim) for dim in dims)
