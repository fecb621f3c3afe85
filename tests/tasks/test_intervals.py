import hashlib

import numpy as np
import pytest
from scipy import stats

from armbench.results.quantities import Quantity
from armbench.tasks.intervals import Draws, accuracy_of, losses


def mean_of(values, samples="same", metric=Quantity):
    draws = Draws(len(values))
    accuracy = accuracy_of(len(values), {"m": draws.sums(values) / draws.sums(np.ones(len(values)))}, metric)
    accuracy.redrawn.samples = samples
    return accuracy


def reach(value, bounds):
    return value - bounds[0], bounds[1] - value


@pytest.mark.parametrize("count", [100, 5000])
def test_an_interval_is_students_even_for_sorted_samples(count):
    values = np.sort(np.random.default_rng(0).normal(3, 2, count))
    accuracy, expected = mean_of(values), stats.ttest_1samp(values, 0).confidence_interval()
    assert reach(accuracy.metrics["m"], accuracy.ci95["m"]) == pytest.approx(reach(values.mean(), expected), rel=0.2)


def test_a_loss_is_paired_and_so_far_tighter_than_either_interval():
    random = np.random.default_rng(0)
    before = random.normal(0, 1, 300)
    after = before - random.normal(0.01, 0.02, 300)
    loss, expected = losses(mean_of(before), mean_of(after), Quantity)["m"], stats.ttest_rel(before, after)
    assert loss.value == pytest.approx(np.mean(before - after))
    assert reach(loss.value, loss.ci95) == pytest.approx(reach(loss.value, expected.confidence_interval()), rel=0.2)


def test_samples_that_happen_to_show_no_disagreement_do_not_prove_that_there_is_none():
    def share(name):
        return Quantity(name, counts=True)

    same = mean_of(np.ones(100), metric=share)
    upper = stats.binomtest(0, 100).proportion_ci(method="wilson").high
    assert losses(same, same, share)["m"].ci95 == pytest.approx((-upper, upper))


def test_other_samples_and_other_draws_are_never_paired():
    values = np.arange(9.0)
    later = mean_of(values)
    later.redrawn.version += 1
    assert losses(mean_of(values), mean_of(values, "other"), Quantity) == losses(mean_of(values), later, Quantity) == {}


def test_one_sample_has_no_interval():
    assert mean_of(np.ones(1)).ci95 == {}


def test_the_draws_of_this_version_never_change():
    """Stored results are paired by them."""
    draws = Draws(777)
    content = draws.group_of.astype("<i8").tobytes() + draws.weights.astype("<i8").tobytes()
    assert hashlib.sha256(content).hexdigest()[:16] == "1cb5fa9a86909612"
