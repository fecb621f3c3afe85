"""How close to the float model the search must come."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from armbench.results.record import Closeness
from armbench.support.errors import UsageError
from armbench.tasks.fidelity import is_fidelity

DRIFT_FOR_LOSS = 2 / 3  # a trained detector loses about 3% of its mAP at a drift of 2%


@dataclass(frozen=True)
class Goal:
    """`minimums` are of fidelity metrics. Without any, there is a `most_drift` instead."""

    minimums: Mapping[str, float]
    most_drift: float | None

    @classmethod
    def of(cls, limits: Mapping[str, float], max_loss: float) -> Goal:
        """A limit that needs labels is for the scoring to test afterwards."""
        minimums = {metric: least for metric, least in limits.items() if is_fidelity(metric)}
        return cls(minimums, None if minimums else DRIFT_FOR_LOSS * max_loss)

    def is_met_by(self, found: Closeness) -> bool:
        for metric in self.minimums.keys() - found.metrics.keys():
            problem = f"--min {metric} cannot guide --keep-float auto: the calibration samples give no such metric"
            raise UsageError(problem, f"They give {', '.join(found.metrics)}")
        if self.most_drift is not None:
            return found.drift <= self.most_drift
        return all(found.metrics[metric] >= least for metric, least in self.minimums.items())
