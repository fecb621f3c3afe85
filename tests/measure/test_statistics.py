"""Seeded simulations of processes that disagree, stopping rules included."""

import math

import numpy as np
import pytest

from armbench.measure import statistics
from armbench.measure.sampling import enough
from armbench.measure.verdicts import Rule
from armbench.options import Options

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
        count = next(n for n in range(1, 101) if enough(medians[:n], n, options))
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
    random, rule, covered, trials = np.random.default_rng(2), Rule(0.02), 0, TRIALS // 3
    for _ in range(trials):
        ratios = [simulated_set(random, ratio, spread, outliers, drift)]
        while not rule.enough([ratios], len(ratios) >= most_sets):
            ratios.append(simulated_set(random, ratio, spread, outliers, drift))
        _, (low, high) = statistics.ratio_estimate(ratios)
        covered += low <= ratio <= high
    assert covered / trials >= COVERAGE


def test_intervals_use_the_textbook_ranks():
    # Tables give rank 5 of 20 for the sign test, and a critical sum of 5 for 10 signed ranks, at 2% two-sided.
    assert statistics.median_interval(range(1, 21)) == (5, 16)
    ratios = [math.exp(2**i / 1000) for i in range(10)]
    means = sorted(math.sqrt(a * b) for i, a in enumerate(ratios) for b in ratios[i:])
    assert statistics.ratio_estimate(ratios)[1] == (means[5], means[-6])
    assert statistics.median_interval([1.0]) is None


@pytest.mark.parametrize(
    ("interval", "expected"),
    [
        ((1.021, 1.1), "slower"),
        ((0.9, 0.98), "faster"),
        ((0.981, 1.02), "same"),
        ((1.0, 1.03), "inconclusive"),
        ((0.9, 0.981), "inconclusive"),
        (None, "inconclusive"),
    ],
)
def test_verdicts(interval, expected):
    assert statistics.verdict(interval, 0.02) == expected


@pytest.mark.parametrize("count", [5, 12, 100])
def test_drift_is_noticed_and_noise_is_seldom_taken_for_it(count):
    random = np.random.default_rng(3)

    def rate(shape):
        return np.mean([statistics.drift(list(shape * random.normal(1, 0.02, count))) is not None for _ in range(300)])

    assert rate(np.ones(count)) < 0.03
    assert rate(np.linspace(1, 1.3, count)) > 0.9
    assert rate(np.where(np.arange(count) < 0.4 * count, 1, 1.5)) > 0.9
