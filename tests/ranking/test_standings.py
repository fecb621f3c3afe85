"""Simulated races, whose true times are known."""

import numpy as np
import pytest
from scipy import stats

from armbench.ranking.standings import Standings, _student


def simulated(true, noise, sets, random):
    drift = np.exp(random.normal(0, 0.2, sets))
    scatter = np.exp(random.normal(0, noise, (len(true), sets)))
    return {row: {str(s): true[row] * drift[s] * scatter[row, s] for s in range(sets)} for row in range(len(true))}


def test_a_lead_of_five_percent_shows_through_drift_of_twenty():
    random = np.random.default_rng(0)
    races = [Standings(simulated([1] + [1.05] * 11, 0.02, 5, random)) for _ in range(100)]
    assert sum(min(range(12), key=standings.typical) == 0 for standings in races) >= 97


@pytest.mark.parametrize(("rows", "sets", "noise"), [(2, 5, 0.03), (12, 2, 0.05), (12, 5, 0.03), (30, 3, 0.02)])
def test_all_the_intervals_hold_together(rows, sets, noise):
    random, true, misses = np.random.default_rng(1), np.linspace(1, 2, rows), 0
    for _ in range(100):
        standings = Standings(simulated(true, noise, sets, random))
        intervals = [standings.interval(row, 0) for row in range(1, rows)]
        misses += not all(low <= ratio <= high for ratio, (low, high) in zip(true[1:], intervals, strict=True))
    assert misses <= 7


def test_an_anchor_links_heats():
    early = dict.fromkeys("abcde", 1.0)
    late = dict.fromkeys("vwxyz", 1.25)  # the machine has slowed
    first, second = (
        {name: factor * time for name, time in sets.items()} for factor, sets in ((1.2, early), (1.1, late))
    )
    standings = Standings({"anchor": early | late, "first": first, "second": second})
    assert standings.typical("second") / standings.typical("first") == pytest.approx(1.1 / 1.2, rel=1e-3)
    assert standings.interval("second", "first")[1] < 1


def test_one_unlucky_process_does_not_lose_a_lead():
    times = simulated([1, 1.04, 1.04, 1.04], 0.005, 5, np.random.default_rng(2))
    times[0]["3"] *= 1.4
    assert min(times, key=Standings(times).typical) == 0


def test_a_few_wild_rows_do_not_keep_a_hopeless_one_in():
    times = {"steady": {"a": 1, "b": 1}, "wild": {"a": 0.9, "b": 1.8}, "wilder": {"a": 2.2, "b": 1}}
    times |= {f"hopeless {n}": {"a": 4} for n in range(15)}
    low, _ = Standings(times).interval("hopeless 0", "steady")
    assert low > 1


@pytest.mark.parametrize("freedom", [3, 8, 50])
def test_students_t_errs_wide_and_not_by_much(freedom):
    assert 1 <= _student(0.002, freedom) / stats.t.isf(0.001, freedom) < 1.15
