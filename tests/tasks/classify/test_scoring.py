import numpy as np
import pytest

from armbench.support.errors import UsageError
from armbench.tasks.classify.scoring import Scorer
from armbench.tasks.intervals import wilson_interval


def score(scores, labels, **options):
    scorer = Scorer(**options)
    scorer.add_scores(np.array(scores), np.array(labels))
    accuracy = scorer.accuracy()
    return accuracy.metrics["top1"], accuracy.metrics["top5"]


def test_batches_add_up_and_padding_is_ignored():
    falling = np.tile(np.arange(10.0, 0, -1), (3, 1))
    scorer = Scorer()
    scorer.add_scores(falling, np.array([0, 4, 5]))
    scorer.add_scores(falling[..., None, None], np.array([0]))
    accuracy = scorer.accuracy()
    assert (accuracy.count, accuracy.metrics["top1"], accuracy.metrics["top5"]) == (4, 0.5, 0.75)


def test_ties_count_against_the_model():
    assert score(np.zeros((2, 10), np.int8), [0, 9]) == (0, 0)
    assert score([[1, 1, 0, 0, 0, 0]], [0]) == (0, 1)


def test_nan_is_wrong():
    assert score([[np.nan, 0, 0], [9, np.nan, 0]], [0, 0]) == (0, 0)


def test_one_output_is_a_probability_or_a_logit():
    assert score([[0.9], [0.2], [0.5], [np.nan]], [1, 0, 1, 0]) == (0.5, 0.75)
    assert score([0.2, -3.0], [1, 0]) == (1, 1)


def test_offset_skips_the_background_class():
    scores = np.eye(1001)[[1, 1000]]
    assert score(scores, [0, 999], label_offset=1) == (1, 1)
    assert score(scores, [0, 999]) == (0, 0)


@pytest.mark.parametrize(("width", "label"), [(10, 10), (10, -1), (1, 2)])
def test_label_out_of_range(width, label):
    with pytest.raises(UsageError, match=f"sample 1 has the label {label}, but the model's classes are 0 to"):
        score(np.zeros((2, width)), [0, label])


def test_a_detector_cannot_be_scored():
    with pytest.raises(UsageError, match=r"\(1, 84, 100\) is not a row of class scores"):
        score(np.zeros((1, 84, 100)), [0])


@pytest.mark.parametrize(("hits", "count"), [(0, 20), (11, 12), (81, 263), (9916, 10000), (5, 5)])
def test_wilson_interval_agrees_with_scipy(hits, count):
    expected = pytest.importorskip("scipy.stats").binomtest(hits, count).proportion_ci(method="wilson")
    assert wilson_interval(hits, count) == pytest.approx(tuple(expected))
