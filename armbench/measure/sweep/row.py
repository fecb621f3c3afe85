"""One combination of a sweep, and what has been found out about it. Only the executor makes these."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from armbench.measure.sweep.combinations import Combination
from armbench.options import Options
from armbench.ranking.ratios import Evidence
from armbench.results.record import Quality, Result
from armbench.results.reports import Out


class State(Enum):
    NEW = auto()
    WAITING = auto()  # until its probe shows it to be worth preparing
    READY = auto()  # its artifact is on the machine
    TIMED = auto()
    COUNTED = auto()  # on a virtual board
    OUT = auto()  # it is impossible, or has failed or given a wrong answer


class Reason(NamedTuple):
    """Why a row cannot be chosen. Code reads the `kind`, and people the `text`."""

    kind: Out
    text: str


OUT_OF_TIME = Reason("out-of-time", "--total-budget ran out before it was timed")


@dataclass(frozen=True, eq=False)
class Row:
    """`number` is its place among the rows. One that is not `listed` is only to be compared with."""

    number: int
    combination: Combination
    listed: bool = True
    state: State = State.NEW
    reason: Reason | None = None
    """For a row that is OUT."""
    is_added: bool = False
    """Whether the sweep chose its runtime, target or type unasked, so that its failure is not the sweep's."""
    probe: int | None = None
    """The number of the row that times it with all layers in int8, unchecked. A repair will hardly beat that."""
    is_probe: bool = False

    configuration: str = ""
    """The same for two rows whose options come to the same on the machine."""
    can_be_cleaned: bool = False
    has_quality: bool = False
    """Whether armbench lowered its precision, so that it must be shown to be still good."""
    is_uncalibrated: bool = False
    """Whether it is int8 by generated samples, which nobody asked for."""

    result: Result | None = None
    """All of its turns so far."""
    resumed: bool = False
    sets: int = 0
    spent_s: float = 0
    evidence: Evidence | None = None
    """Of the figure that is raced, for each sample."""
    measures_power: bool = False
    is_on_gpu: bool = False

    alone: Result | None = None
    evidence_alone: Evidence | None = None
    scoring_was_tried: bool = False
    scored: Result | None = None

    @property
    def options(self) -> Options:
        return self.combination.options

    @property
    def command(self) -> str:
        return self.combination.command

    @property
    def quality(self) -> Quality | None:
        """What its lower precision cost, as far as that is known."""
        known = self.scored or self.result
        return known.quality if known else None

    @property
    def network(self) -> tuple[str, str | None]:
        """The same for rows that would give the same answers in f32."""
        return self.combination.model, self.result.model.sha256 if self.result else None

    @property
    def is_real(self) -> bool:
        return bool(self.result and self.result.system.meter.is_real)

    @property
    def is_checked(self) -> bool:
        return bool(self.result and self.result.check and self.result.check.passed)

    @property
    def is_exact(self) -> bool:
        return bool(self.result and self.result.is_exact)

    @property
    def is_true(self) -> bool:
        """Whether it gives the model's own answers: exactly, or as a quantised file does on its own runtime."""
        result = self.result
        is_untouched = result and result.model.artifact == "original" and result.model.type != "f32"
        return self.is_exact or bool(is_untouched and not self.has_quality)

    @property
    def is_of_unknown_quality(self) -> bool:
        """Such as a quantised file that was converted for another runtime, which rounds in its own way."""
        return not (self.is_true or self.has_quality)
