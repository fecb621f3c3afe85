"""The one finding: how the others stand to the best, in the same words for a sweep and for a report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from armbench.ranking.ratios import Ratio, Standing
from armbench.results.quantities import SECONDS, Quantity
from armbench.support.units import factor

MOST_NAMED = 3

Sentence = list[Any]  # text, and the candidates that it cites, whose names each view writes in its own way


@dataclass
class Finding:
    """`standing` says what the `leader` is, and `figure` is its own. `trades` are of lower precisions."""

    standing: str
    leader: Any = None
    figure: str = ""
    speed: list[Sentence] = field(default_factory=list)
    trades: list[Sentence] = field(default_factory=list)
    notes: list[Sentence] = field(default_factory=list)


Rival = tuple[Any, Ratio, Standing | None]  # a candidate, its ratio to the leader, and what that shows


def finding_of(leader: Any, figure: str, rivals: Sequence[Rival], quantity: Quantity) -> Finding:
    """`rivals` have the best first. The leader is called the best only if every one of them is clearly behind."""
    best = "Fastest" if quantity.unit == SECONDS else f"Best {quantity.label}"
    is_clear = all(standing == "behind" for _, _, standing in rivals)
    standing = "The only one ranked" if not rivals else best if is_clear else f"Ahead, but not clearly {best.lower()}"
    return Finding(standing, leader, figure, list(_lead(rivals, quantity)))


def _lead(rivals: Sequence[Rival], quantity: Quantity) -> Iterator[Sentence]:
    if tied := [rival for rival, _, standing in rivals if standing == "tied"]:
        yield ["It cannot be told from ", *listed(tied), "."]
    if disturbed := [rival for rival, ratio, _ in rivals if ratio.doubt == "disturbed"]:
        yield ["The timings were too disturbed to compare it with ", *listed(disturbed), "."]
    if vague := [rival for rival, ratio, standing in rivals if not standing and ratio.doubt != "disturbed"]:
        yield ["Too few processes were timed for an interval against ", *listed(vague), "."]
    behind = [(rival, ratio) for rival, ratio, standing in rivals if standing == "behind" and ratio.value]
    if behind:
        rival, ratio = behind[0]
        which = "The runner-up" if rival is rivals[0][0] else "The first that is clearly behind"
        yield [f"{which}, ", rival, f", {costs(ratio, quantity)}."]


def costs(ratio: Ratio, quantity: Quantity) -> str:
    """What the ratio says of the candidate that is above its line."""
    return f"takes {times(ratio)} as long" if quantity.unit == SECONDS else f"has {times(ratio)} the {quantity.label}"


def times(ratio: Ratio) -> str:
    assert ratio.value is not None
    return f"{factor(ratio.value)} times" + (f" ({bounds(ratio.interval)})" if ratio.interval else "")


def bounds(interval: tuple[float, float]) -> str:
    return " to ".join(map(factor, interval))


def listed(candidates: Sequence[Any]) -> Sentence:
    named: Sentence = [*candidates]
    if len(named) > MOST_NAMED:
        named[MOST_NAMED - 1 :] = [f"{len(named) - MOST_NAMED + 1} more that the table names"]
    joints = [*[", "] * (len(named) - 2), " and "] if len(named) > 1 else []
    return [named[0], *(part for pair in zip(joints, named[1:], strict=True) for part in pair)]
