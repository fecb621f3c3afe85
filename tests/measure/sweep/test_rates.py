"""2,000 seeded sweeps on a simulated machine, whose true latencies are known."""

import math
import random

import pytest
from simulated_sweeps import Sweep, rows_of_threads

ROWS = 12


class Machine:
    """Its speed wanders, processes scatter, some are unlucky, and now and then something else disturbs one."""

    DRIFT, SCATTER = 0.1, 0.015  # standard deviations of a logarithm: from set to set, and among processes
    UNLUCKY, DISTURBED = 0.05, 0.01  # the chances of a process that is 5 to 30% slower, or 1.5 to 3 times

    def __init__(self, seed, true):
        self._random, self._true, self._speed = random.Random(seed), true, 0

    def in_set(self, rows):
        self._speed += self._random.gauss(0, self.DRIFT)
        return [self.true(row) * math.exp(self._speed) * self._luck() for row in rows]

    def true(self, row):
        return self._true[row.number] if row.listed else 2 * max(self._true)

    def _luck(self):
        chance, luck = self._random.random(), self._random.lognormvariate(0, self.SCATTER)
        if chance < self.DISTURBED:
            return luck * self._random.uniform(1.5, 3)
        return luck * self._random.uniform(1.05, 1.3) if chance < self.DISTURBED + self.UNLUCKY else luck


def swept(seed, true):
    """The best's number, whether it is claimed as the sole winner, and whether all the intervals hold the truth."""
    sweep = Sweep(rows_of_threads(ROWS), Machine(seed, true).in_set)
    best, entries = sweep.position.winner.number, sweep.report.entries
    is_sole = not any(entry.tied or entry.doubt == "disturbed" for entry in entries)
    pairs = [(entry.ci95, own / true[best]) for entry, own in zip(entries, true, strict=True) if entry.ci95]
    return best, is_sole, bool(pairs) and all(low <= ratio <= high for (low, high), ratio in pairs)


def with_a_lead(seed):
    leader = seed % ROWS
    best, _, holds = swept(seed, [0.001 if number == leader else 0.00105 for number in range(ROWS)])
    return best == leader, holds


@pytest.mark.long
def test_a_lead_of_five_percent_is_found_and_none_is_claimed_among_equals():
    found, hold_with_a_lead = zip(*map(with_a_lead, range(1000)), strict=True)
    _, claimed, hold_among_equals = zip(*(swept(seed, [0.001] * ROWS) for seed in range(1000, 2000)), strict=True)
    print(*map(sum, (found, claimed, hold_with_a_lead, hold_among_equals)))  # for docs/benchmarks.md
    assert sum(found) >= 950
    assert sum(claimed) <= 50
    assert sum(hold_with_a_lead) >= 930 and sum(hold_among_equals) >= 930
