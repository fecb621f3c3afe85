"""What a sweep is about to try, and roughly how long that will take. The figures are guesses from a model's size."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from armbench.machines.machine import Machine
from armbench.machines.virtual.boards import is_virtual
from armbench.measure.mixed import searches
from armbench.measure.sweep.policy import CLOSING_PROCESSES, SAMPLE_S, SETS_TO_LEAD
from armbench.measure.sweep.row import Row
from armbench.measure.sweep.shared import Shared
from armbench.measure.sweep.terms import Terms
from armbench.measure.timing.crew import SHORTEST_S
from armbench.measure.timing.turns import MIN_ROUNDS
from armbench.options import Options
from armbench.ranking.stopping import MIN_SETS
from armbench.runtimes import registry
from armbench.support.errors import UsageError

PC_MACS_PER_S, PC_PROCESS_S = 40e9, 0.3
BOARD_SLOWDOWN, EMULATION_SLOWDOWN = 6, 60
RUNS_IN_A_PROCESS, RUNS_IN_A_CHECK = 12, 30
PREPARING_S = 0.4
SEARCH_RUNS_BY_LAYER, SEARCH_RUNS_BY_SAMPLE = 10, 30
ENGINE_SHARE = 0.1  # of the time that a runtime is allowed for building
BUNDLE_PROCESSES = 3
TOKENS_A_STEP, CONVERTING_S = 6, 5
TOKENS_IN_A_ROW = 6000  # for its check, its score and a second set


@dataclass(frozen=True)
class _Size:
    """`run_s` is an inference on a PC, and `sample_s` a sample that is scored. Converting takes `preparing_s`."""

    run_s: float = 0
    layers: int = 0
    slowdown: float = 1
    sample_s: float = 0
    preparing_s: float = PREPARING_S

    @property
    def process_s(self) -> float:
        return self.slowdown * (PC_PROCESS_S + RUNS_IN_A_PROCESS * self.run_s)


class Plan:
    def __init__(self, rows: Sequence[Row], terms: Terms, shared: Shared) -> None:
        self._rows, self._terms, self._shared = [row for row in rows if row.listed], terms, shared
        self._sizes = {row: self._size_of(row) for row in self._rows}
        self._quickest = min(self._sizes.values(), key=lambda size: size.process_s)

    def within_budget(self, elapsed_s: float, with_bundle: bool) -> Terms:
        """The terms, with time kept back for the bundle. A budget that could not give an answer is refused."""
        terms, process_s = self._terms, self._quickest.process_s
        bundle_s = BUNDLE_PROCESSES * process_s * with_bundle
        processes = min(len(self._rows), 2) * SETS_TO_LEAD + CLOSING_PROCESSES * bool(terms.limits or terms.samples)
        least_s = elapsed_s + processes * process_s + self._hot_s + bundle_s
        if terms.total_budget_s < least_s:
            hot = (
                f", of which {'--streams max' if terms.seeks_capacity else '--sustain'} takes {self._hot_s:g} s"
                if self._hot_s
                else ""
            )
            problem = f"--total-budget {terms.total_budget_s:g}s is too short for an answer"
            raise UsageError(problem, f"This sweep needs at least {math.ceil(least_s)} s{hot}")
        return replace(terms, total_budget_s=terms.total_budget_s - bundle_s, process_s=process_s)

    def sentences(self) -> Iterator[str]:
        options, seconds, budget_s = [row.options for row in self._rows], self._seconds(), self._terms.total_budget_s
        places = (" on ".join(filter(None, [one.runtime, one.target])) for one in options)
        threads = _listed(map(str, sorted(filter(None, (one.threads for one in options)))))
        axes = [
            _listed(places),
            _listed(one.type for one in options),
            threads and f"{threads} thread{'s' * (threads != '1')}",
        ]
        what = "; ".join(filter(None, axes))
        yield f"Sweeping {len(options):,} row{'s' * bool(options[1:])}{': ' * bool(what)}{what}."
        if (samples := self._shared.samples) and samples.set_aside:
            yield f"{samples.set_aside} samples are set aside to calibrate on, and {self._terms.samples:,} are scored."
        cut_short = f", but --total-budget ends it after {budget_s:g} s" if budget_s < seconds else ""
        yield f"By a rough estimate that takes {_roughly(seconds)}, or less with a warm cache{cut_short}."

    @property
    def _hot_s(self) -> float:
        return min(self._terms.finalists, len(self._rows)) * self._terms.alone_s

    def _seconds(self) -> float:
        first_sets = sum(self._first_set_s(row, size) for row, size in self._sizes.items())
        first = self._rows[0].options
        fixed = first.once or first.processes or all(is_virtual(row.options.host) for row in self._rows)
        later_sets = 0 if fixed else min(len(self._rows), 3) * MIN_SETS * _process_s(first, self._quickest)
        scoring = (
            min(len(self._rows), 3)
            * self._terms.samples
            * (self._quickest.slowdown * self._quickest.sample_s + SAMPLE_S)
        )
        by_model = {
            row.combination.model: self._search_s(row)
            for row in self._rows
            if searches(row.options) and self._sizes[row].layers
        }
        return first_sets + later_sets + scoring + sum(by_model.values()) + self._hot_s

    def _first_set_s(self, row: Row, size: _Size) -> float:
        options = row.options
        build_s = registry.named(options.runtime).build_seconds(options.target or "") if options.runtime else 0
        return size.preparing_s + (options.processes or 1) * _process_s(options, size) + ENGINE_SHARE * build_s

    def _search_s(self, row: Row) -> float:
        """It runs on this machine."""
        size, samples = self._sizes[row], row.options.set_aside or 64
        runs = SEARCH_RUNS_BY_LAYER * size.layers + SEARCH_RUNS_BY_SAMPLE * samples
        return runs * size.run_s * (1 if row.options.host else size.slowdown)

    def _size_of(self, row: Row) -> _Size:
        with suppress(UsageError):  # its row will say what is wrong
            model, slowdown = self._shared.model(row.combination), _slowdown(self._shared.machine(row.options))
            if model.language and model.file:
                return _of_language((model.file.parameters or 0) / PC_MACS_PER_S, row.options, slowdown)
            macs = [node.macs for node in model.graph.nodes if node.macs] if model.graph else []
            run_s = sum(macs) / PC_MACS_PER_S
            return _Size(run_s, len(macs), slowdown, run_s, PREPARING_S + RUNS_IN_A_CHECK * run_s)
        return _Size()


def _of_language(token_s: float, options: Options, slowdown: float) -> _Size:
    """`token_s` is for a token of a prompt. A process's one pass stands for all its runs."""
    tokens = options.prompt_tokens + options.depth + TOKENS_A_STEP * options.generate
    preparing_s = CONVERTING_S + slowdown * TOKENS_IN_A_ROW * token_s
    return _Size(tokens * token_s / RUNS_IN_A_PROCESS, 0, slowdown, token_s, preparing_s)


def _process_s(options: Options, size: _Size) -> float:
    workers = options.stream_count + len(options.beside or ())
    return workers * size.process_s + (MIN_ROUNDS * SHORTEST_S if workers > 1 or options.frames else 0)


def _slowdown(machine: Machine) -> float:
    return EMULATION_SLOWDOWN if machine.system.emulated else BOARD_SLOWDOWN if machine.is_arm else 1


def _listed(words: Iterable[str | None]) -> str:
    return ", ".join(dict.fromkeys(filter(None, words)))


def _roughly(seconds: float) -> str:
    if seconds < 55:
        return f"{5 * math.ceil(seconds / 5)} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{round(seconds / 3600)} h"
