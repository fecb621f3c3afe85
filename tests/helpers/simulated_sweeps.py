"""Plays the executor's part for the sweep's policy, with invented figures. No worker starts and no file is read."""

import functools
from dataclasses import replace
from statistics import median

from armbench.measure.sweep.answer import report_of
from armbench.measure.sweep.combinations import Combination
from armbench.measure.sweep.policy import Prepare, Race, RunAlone, Score, next_step
from armbench.measure.sweep.position import Position
from armbench.measure.sweep.row import Row, State
from armbench.measure.sweep.terms import Terms
from armbench.options import Options
from armbench.ranking.ratios import Evidence
from armbench.results.quantities import STANDARD
from armbench.results.record import Accuracy, Check, Config, ModelInfo, Process, Result, System

PROCESS_S = 0.3  # to start a worker and give it its turns, as on the machine of the benchmarks


@functools.cache
def rows_of_threads(count, **options):
    """Row N has N threads, counting from 1. Their plain default has none."""
    return [Combination("model", Options(threads=threads, **options)) for threads in range(1, count + 1)]


def sound(**fields):
    known = {"model": ModelInfo(name="model", type="f32"), "config": Config(), "system": System()}
    return Result(schema=2, status="ok", procedure="warm", **{"check": Check(passed=True), **known, **fields})


class Sweep:
    """`in_set` takes the rows of a set and gives their latencies. `alone` and `top1` each take a row.

    `traits` gives further fields for a row that has been prepared. `of_result` gives those of its result.
    `steps` are those that the policy asked for.
    """

    def __init__(
        self, combinations, in_set, terms=None, alone=None, top1=None, traits=lambda row: {}, of_result=lambda row: {}
    ):
        self._in_set, self._alone, self._top1, self._traits = in_set, alone, top1, traits
        self._of_result = of_result
        self.rows = [one if isinstance(one, Row) else Row(number, one) for number, one in enumerate(combinations)]
        self.terms, self.steps, self.elapsed_s = terms or Terms(margin=0.02), [], 0
        while step := next_step(self.rows, self.terms, self.elapsed_s):
            self.steps.append(step)
            self._do(step)
        self.position = Position(self.rows, self.terms, for_choosing=True)

    @functools.cached_property
    def report(self):
        return report_of(self.position, None, [])

    @property
    def sets(self):
        return [row.sets for row in self.rows if row.listed]

    def rows_of(self, kind):
        return [step.row.number for step in self.steps if isinstance(step, kind)]

    def _do(self, step):
        match step:
            case Prepare(row):
                ready = {"state": State.READY, "configuration": str(row.number)} | self._traits(row)
                self.rows[row.number : row.number + 1] = [replace(row, **ready)]
            case Race(groups):
                for number, group in enumerate(groups):
                    self._one_set(group, f"{len(self.steps)}.{number}")
            case Score(row):
                scored = sound(accuracy=Accuracy(count=100, metrics={"top1": self._top1(row)}))
                scored.quality = row.result.quality
                self.rows[row.number] = replace(row, scoring_was_tried=True, scored=scored)
            case RunAlone(row):
                names = ("test_s", "hot_s") if self.terms.sustain_s else ("test_s",)
                measurements = dict.fromkeys(names, STANDARD["test_s"].measured(self._alone(row)))
                seconds = self._alone(row)
                evidence = Evidence(seconds, (0.99 * seconds, 1.01 * seconds)) if row.is_on_gpu else None
                self.rows[row.number] = replace(row, alone=sound(measurements=measurements), evidence_alone=evidence)
                self.elapsed_s += self.terms.sustain_s or 5 * PROCESS_S

    def _one_set(self, group, name):
        for row, seconds in zip(group, self._in_set(group), strict=True):
            turns = {**(row.evidence.turns if row.evidence else {}), name: seconds}
            processes = [*(row.result.processes if row.result else ()), Process(median_s=seconds)]
            typical = median(turns.values())
            measurements = {"test_s": STANDARD["test_s"].measured(typical)}
            result = sound(processes=processes, measurements=measurements, **self._of_result(row))
            timed = {
                "result": result,
                "evidence": Evidence(typical, (0.99 * typical, 1.01 * typical), turns),
                "sets": len(turns),
            }
            self.rows[row.number] = replace(row, state=State.TIMED, spent_s=row.spent_s + PROCESS_S, **timed)
            self.elapsed_s += PROCESS_S
