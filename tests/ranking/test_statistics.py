"""Seeded simulations of processes that disagree, stopping rules included."""

import functools
import math

import numpy as np
import pytest

from armbench.options import Options
from armbench.ranking import statistics
from armbench.ranking.comparing import Question
from armbench.ranking.ratios import Evidence, Ranking, Ratio
from armbench.ranking.stopping import comparison_is_over, run_is_over
from armbench.results.quantities import STANDARD

TRIALS = 1500
COVERAGE = 0.93


def process_effects(random, count, spread, outliers):
    """Logs of how much slower each process is. An outlier is a process that is 10 to 100% slower."""
    return random.normal(0, spread, count) + (random.random(count) < outliers) * random.uniform(0.1, 0.7, count)


@pytest.mark.parametrize("budget", [1, 12, 60])
@pytest.mark.parametrize(("spread", "outliers"), [(0.01, 0), (0.03, 0), (0.02, 0.1), (0.08, 0.2)])
def test_the_interval_of_run_covers_the_true_median(spread, outliers, budget):
    random, options, covered = np.random.default_rng(1), Options(budget=budget), 0
    truth = math.exp(np.median(process_effects(random, 400_000, spread, outliers)))
    for _ in range(TRIALS // 2):
        medians = np.exp(process_effects(random, 100, spread, outliers)).tolist()
        count = next(n for n in range(1, 101) if run_is_over(medians[:n], medians[:n], n, options))
        low, high = statistics.median_interval(medians[:count])
        covered += low <= truth <= high
    assert covered / (TRIALS // 2) >= COVERAGE


def simulated_set(random, ratio, spread, outliers, drift, rounds=12):
    """One set's ratio as `compare` takes it: the median over shuffled rounds, while the machine's speed wanders."""
    machine = np.cumsum(random.normal(drift / 4, drift, 2 * rounds)).reshape(rounds, 2)
    turns = random.permuted(machine, axis=1) + random.normal(0, 0.01, (rounds, 2))
    times = np.exp(turns + process_effects(random, 2, spread, outliers)) * [1, ratio]
    return float(np.median(times[:, 1] / times[:, 0]))


@pytest.mark.parametrize("ratio", [1, 1.02, 1.05])  # at the margin, stopping early is most tempting
@pytest.mark.parametrize(
    ("spread", "outliers", "drift", "most_sets"), [(0.01, 0, 0, 5), (0.02, 0.1, 0.03, 14), (0.015, 0.05, 0.05, 32)]
)
def test_the_interval_of_compare_covers_the_true_ratio(ratio, spread, outliers, drift, most_sets):
    random, question, covered, trials = np.random.default_rng(2), Question("test_s", STANDARD["test_s"], 0.02), 0, 500
    for _ in range(trials):
        evidence = [Evidence(1), Evidence(1)]
        for sets in range(1, 101):
            speed = math.exp(random.normal(0, 0.2))
            evidence[0].turns[str(sets)] = speed
            evidence[1].turns[str(sets)] = speed * simulated_set(random, ratio, spread, outliers, drift)
            if comparison_is_over(sets, sets >= most_sets, functools.partial(question.is_settled, evidence)):
                break
        low, high = Ranking(dict(enumerate(evidence)), question.quantity).ratio(1, 0).interval or (0, math.inf)
        covered += low <= ratio <= high
    assert covered / trials >= COVERAGE


def test_intervals_use_the_textbook_ranks():
    # Tables give rank 5 of 20 for the sign test, at 2% two-sided.
    assert statistics.median_interval(range(1, 21)) == (5, 16)
    assert statistics.median_interval([1.0]) is None


@pytest.mark.parametrize(
    ("interval", "expected"),
    [
        ((1.021, 1.1), "worse"),
        ((0.9, 0.98), "better"),
        ((0.981, 1.02), "same"),
        ((1.0, 1.03), "inconclusive"),
        ((0.9, 0.981), "inconclusive"),
        (None, "inconclusive"),
    ],
)
def test_verdicts(interval, expected):
    assert Ratio(1, interval).verdict(0.02) == expected
    assert Ratio(1, interval, better="higher").inverse().verdict(0.02) == expected


@pytest.mark.parametrize("count", [5, 12, 100])
def test_drift_is_noticed_and_noise_is_seldom_taken_for_it(count):
    random = np.random.default_rng(3)

    def rate(shape):
        return np.mean([statistics.drift(list(shape * random.normal(1, 0.02, count))) is not None for _ in range(300)])

    assert rate(np.ones(count)) < 0.03
    assert rate(np.linspace(1, 1.3, count)) > 0.9
    assert rate(np.where(np.arange(count) < 0.4 * count, 1, 1.5)) > 0.9
