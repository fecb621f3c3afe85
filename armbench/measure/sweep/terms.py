"""What a sweep is asked, beyond its rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from armbench.ranking.limits import Limit
from armbench.results.quantities import HOT, LATENCY, STANDARD, Quantity

FINALISTS = 3  # that --sustain runs hot


@dataclass(frozen=True)
class Terms:
    """Rows race on the figure `raced`. One that processes cannot race on, such as a metric, may rank them `first`.

    `samples` counts those that are scored. `max_loss`, where they have labels, is how much of the best network's score
    another may give up. `process_s` is a guess at what a fresh process costs, until one has been timed.
    """

    margin: float
    limits: Sequence[Limit] = ()
    raced: str = LATENCY
    quantity: Quantity = STANDARD[LATENCY]
    first: tuple[str, Quantity] | None = None
    samples: int = 0
    max_loss: float | None = None
    sustain_s: float | None = None
    total_budget_s: float = math.inf
    process_s: float = 0.3

    @property
    def metric_limits(self) -> list[Limit]:
        return [limit for limit in self.limits if limit.is_metric]

    @property
    def timing_limits(self) -> list[Limit]:
        return [limit for limit in self.limits if not limit.is_metric]

    @property
    def finalists(self) -> int:
        return FINALISTS if self.sustain_s else 1

    @property
    def when_hot(self) -> str:
        """The figure by which --sustain chooses."""
        return HOT if self.raced == LATENCY else self.raced
