"""The order in which a backend stores a value's axes, tracked so that data moves only when it must."""

from __future__ import annotations

from dataclasses import dataclass

from armbench.graph.ops import Shape


@dataclass(frozen=True)
class Layout:
    """A value of `shape`, stored with its axes in `order`."""

    shape: Shape
    order: Shape

    @classmethod
    def plain(cls, shape: Shape) -> Layout:
        return cls(shape, tuple(range(len(shape))))

    @property
    def stored_shape(self) -> Shape:
        return tuple(self.shape[axis] for axis in self.order)

    @property
    def long_axes(self) -> list[int]:
        """The order that decides the bytes: axes of length 1 can stand anywhere."""
        return [axis for axis in self.order if self.shape[axis] > 1]

    def transposed(self, axes: Shape) -> Layout:
        """The same bytes, seen as the value's transpose."""
        return Layout(tuple(self.shape[axis] for axis in axes), tuple(axes.index(axis) for axis in self.order))

    def reshaped(self, shape: Shape) -> tuple[Layout, Layout]:
        """The nearest layout in which the value's bytes can be read as `shape`, and the layout that they then have."""
        groups = sorted(_matching_axes(self.shape, shape), key=lambda group: min(map(self.order.index, group[0])))
        before = _with_short_axes([axis for old, _ in groups for axis in old], self.shape)
        return before, _with_short_axes([axis for _, new in groups for axis in new], shape)


def _matching_axes(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """Split a reshape into its smallest parts: runs of old and of new axes that hold the same elements."""
    sides = [[axis for axis, length in enumerate(shape) if length > 1] for shape in (old, new)]
    groups: list[tuple[list[int], list[int]]] = []
    sizes = [1, 1]
    while sides[0] or sides[1]:
        if sizes[0] == sizes[1]:
            groups.append(([], []))
        side = int(sizes[0] > sizes[1])
        axis = sides[side].pop(0)
        groups[-1][side].append(axis)
        sizes[side] *= (old, new)[side][axis]
    return groups


def _with_short_axes(long_axes: list[int], shape: Shape) -> Layout:
    """Complete an order, leaving the axes of length 1 in their own places."""
    remaining = iter(long_axes)
    return Layout(shape, tuple(next(remaining) if length > 1 else axis for axis, length in enumerate(shape)))
