"""A profile's layers, added up by kind or paired with another profile's. A cost is seconds, or instructions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from armbench.results.record import LayerTime, Profile
from armbench.support.units import duration


def is_counted(profile: Profile) -> bool:
    return any(layer.instructions for layer in profile.layers)


def cost_of(layer: LayerTime) -> float:
    return layer.instructions or layer.time_s or 0


def kind_of(layer: LayerTime) -> str:
    """The runtime's own word stands in where the model has no graph, and in older results."""
    return layer.kind or layer.op


def shown(cost: float, counted: bool) -> str:
    return f"{cost:,.0f}" if counted else duration(cost)


@dataclass(frozen=True)
class Total:
    name: str
    count: int
    cost: float
    share: float
    macs: int


def total_of(name: str, layers: Sequence[LayerTime]) -> Total:
    share, macs = sum(layer.share for layer in layers), sum(layer.macs or 0 for layer in layers)
    return Total(name, len(layers), sum(map(cost_of, layers)), share, macs)


def by_layer(profile: Profile) -> list[Total]:
    return [total_of(layer.name, [layer]) for layer in profile.layers]


def by_kind(profile: Profile) -> list[Total]:
    """The costliest first."""
    kinds = defaultdict(list)
    for layer in profile.layers:
        kinds[kind_of(layer)].append(layer)
    return sorted((total_of(kind, layers) for kind, layers in kinds.items()), key=lambda total: -total.cost)


@dataclass(frozen=True)
class Pair:
    """A cost is None where that profile has no such row."""

    name: str
    a: float | None
    b: float | None

    @property
    def change(self) -> float:
        return (self.b or 0) - (self.a or 0)

    @property
    def ratio(self) -> float | None:
        return self.b / self.a if self.a and self.b is not None else None


def paired(first: Iterable[Total], second: Iterable[Total]) -> list[Pair]:
    """By name: in the first's order, and then those that only the second has."""
    a, b = ({total.name: total.cost for total in totals} for totals in (first, second))
    return [Pair(name, a.get(name), b.get(name)) for name in a | b]


def sum_of(name: str, pairs: Sequence[Pair]) -> Pair:
    return Pair(name, sum(pair.a or 0 for pair in pairs), sum(pair.b or 0 for pair in pairs))
