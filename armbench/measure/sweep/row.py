"""One combination of a sweep, and what is known of it so far."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

from armbench.measure.recording import UNFINISHED, Recording
from armbench.measure.series import Series
from armbench.options import Options, RuntimeOptions, TypeOptions
from armbench.results.record import Result
from armbench.results.reports import Entry


@dataclass(eq=False)
class Row:
    """`times` holds its seconds for each sample, by the name of the set. `spent_s` is its share of those sets' time.

    One that is not `listed` is the plain default, which is raced only to be compared with.
    """

    model: str
    options: Options
    listed: bool = True
    entry: Entry = field(init=False)
    recording: Recording | None = None
    series: Series | None = None
    times: dict[str, float] = field(default_factory=dict)
    spent_s: float = 0

    def __post_init__(self) -> None:
        self.entry = Entry(command=self.options.command("run", self.model))

    @property
    def result(self) -> Result:
        assert self.entry.result
        return self.entry.result

    @property
    def batch(self) -> int:
        return self.result.model.batch or 1

    @property
    def is_sound(self) -> bool:
        """Whether it is possible, and has so far neither failed nor been wrong."""
        result = self.entry.result
        if not result or (result.check and result.check.passed is False):
            return False
        return result.status == "ok" or result.error_code == UNFINISHED

    @property
    def is_checked(self) -> bool:
        return bool(self.entry.result and self.result.check and self.result.check.passed)

    @property
    def can_win(self) -> bool:
        is_timed = self.is_sound and self.times and not self.result.system.emulated
        return bool(is_timed and self.listed and not self.entry.reason)

    def hot_for_each_sample(self) -> float:
        """A key that puts rows which were not run hot last, in the order that they had."""
        return (self.entry.hot_s or math.inf) / self.batch

    def changed(self, **options: object) -> Row:
        return Row(self.model, replace(self.options, **options))  # type: ignore[arg-type]

    def plain_default(self) -> Row:
        """What `run` does with this model on this machine, when it is not told how."""
        plain = self.changed(**vars(RuntimeOptions()), **vars(TypeOptions()), clean=False)
        plain.listed = False
        return plain
