"""How close to the float model the search must come."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from armbench.results.record import Closeness
from armbench.support.errors import UsageError
from armbench.tasks.fidelity import is_fidelity

DEFAULT_DRIFT = 0.02


@dataclass(frozen=True)
class Goal:
    """`minimums` are of fidelity metrics. Without any, the drift is bounded instead."""

    minimums: Mapping[str, float]

    @classmethod
    def of(cls, limits: Mapping[str, float]) -> Goal:
        """A limit that needs labels is for the scoring to test afterwards."""
        return cls({metric: least for metric, least in limits.items() if is_fidelity(metric)})

    @property
    def most_drift(self) -> float | None:
        return None if self.minimums else DEFAULT_DRIFT

    def is_met_by(self, found: Closeness) -> bool:
        for metric in self.minimums.keys() - found.metrics.keys():
            problem = f"--min {metric} cannot guide --keep-float auto: the calibration samples give no such metric"
            raise UsageError(problem, f"They give {', '.join(found.metrics)}")
        if not self.minimums:
            return found.drift <= DEFAULT_DRIFT
        return all(found.metrics[metric] >= least for metric, least in self.minimums.items())
