"""How rows stand to each other in quality: the floor among several networks, and who gets a tie in speed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from armbench.measure.sweep.row import Reason, Row
from armbench.results.reports import TieBreak
from armbench.tasks.fidelity import is_fidelity
from armbench.tasks.language import PERPLEXITY
from armbench.tasks.registry import metric_named

SAME_QUALITY = 0.001  # a share that even two runtimes in f32 may differ by
SAME_MEMORY = 1.05


class Score(NamedTuple):
    """Only those on the same `scale` compare: the same metric, and for a perplexity the same tokens."""

    metric: str
    value: float
    scale: object = None

    def loss_against(self, other: Score) -> float:
        """As a share of the other."""
        cost = metric_named(self.metric).cost
        return (cost(self.value) - cost(other.value)) / abs(other.value) if other.value else 0

    def __str__(self) -> str:
        return metric_named(self.metric).shown(self.value)


def scores_of(rows: Sequence[Row]) -> dict[Row, Score]:
    """By the labels, in the first metric. An exact row has the score of any other of its network."""
    own = {row: score for row in rows if (score := _score_of(row))}
    of_networks = {row.network: score for row, score in own.items() if row.is_exact}
    return {row: of_networks[row.network] for row in rows if row.is_exact and row.network in of_networks} | own


def _score_of(row: Row) -> Score | None:
    if not (accuracy := row.scored and row.scored.accuracy):
        return None
    if PERPLEXITY in accuracy.metrics:
        return Score(PERPLEXITY, accuracy.metrics[PERPLEXITY], accuracy.redrawn and accuracy.redrawn.samples)
    first = next(iter(accuracy.metrics), None)
    return Score(first, accuracy.metrics[first], first) if first and not is_fidelity(first) else None


def below_the_floor(rows: Sequence[Row], scores: dict[Row, Score], max_loss: float) -> dict[Row, Reason]:
    """Those that give up too much against their own network, or against another. All of `rows` could otherwise win."""
    scored, reasons = [row for row in rows if row in scores], {}
    for row in scored:
        own = scores[row]
        others = {scores[one]: "another model" for one in scored if one.network != row.network}
        if row.is_of_unknown_quality:
            others |= {scores[one]: "the model itself" for one in scores if one.network == row.network and one.is_true}
        best = max((score for score in others if score.scale == own.scale), key=own.loss_against, default=own)
        if own.loss_against(best) > max_loss:
            cost = f"its {metric_named(own.metric).label} is {own}, where {others[best]} has {best}"
            reasons[row] = Reason("degraded", f"{cost}, and a loss of {100 * max_loss:.3g}% is allowed")
    return reasons


def preferred(tied: Sequence[Row], scores: dict[Row, Score]) -> tuple[Row, TieBreak | None]:
    """The best in quality, and then the least in memory. `tied` has the fastest first, which needs no reason."""
    losses = _losses(tied, scores)
    good = [row for row in tied if losses[row] <= min(losses.values()) + SAME_QUALITY]
    choice = next(row for row in good if _memory(row) <= SAME_MEMORY * min(map(_memory, good)))
    return choice, None if choice is tied[0] else "memory" if tied[0] in good else "quality"


def _losses(rows: Sequence[Row], scores: dict[Row, Score]) -> dict[Row, float]:
    """By their scores, if all have one in the same metric. Otherwise each is held to its own float model."""
    metrics = {scores[row].scale if row in scores else None for row in rows}
    is_known = len({row.network for row in rows}) == 1 and all(row.quality or row.is_exact for row in rows)
    if not is_known and len(metrics) == 1 and None not in metrics:
        return {row: max(scores[row].loss_against(scores[other]) for other in rows) for row in rows}
    return {row: max(row.quality.loss, 0) if row.quality else 0 if row.is_true else math.inf for row in rows}


def _memory(row: Row) -> float:
    return (row.result and row.result.peak_rss_bytes) or math.inf
