import numpy as np
import pytest
from detectors import task_named, v8_output
from scipy import stats

from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.graph.model import InputSpec, Model
from armbench.tasks.fidelity import Fidelity, answers, drift, fidelity
from armbench.tasks.unknown import Unknown


def pair(name, expected, actual, **model):
    task = task_named(name, **model)
    named = (
        [one if isinstance(one, dict) else {"y": np.array(one, float)} for one in side] for side in (expected, actual)
    )
    return [answers(task, side) for side in named]


def test_cosine_snr_and_top1_by_hand():
    metrics = fidelity(*pair("classify", [[[3, 4]], [[0, 5]]], [[[4, 3]], [[0, 5]]]))
    assert metrics == pytest.approx({"agreement": 0.5, "cosine": 49 / 50, "snr_db": 10 * np.log10(50 / 2)})


def test_the_worst_output_speaks_for_the_model_and_each_has_its_own():
    expected = {"big": np.full((1, 2, 2), 100.0), "small": np.full((1, 2, 2), 0.1)}
    metrics = fidelity(*pair("fidelity", [expected], [{**expected, "small": np.full((1, 2, 2), 0.11)}]))
    assert "agreement" not in metrics
    assert (metrics["snr_db"], metrics["snr_db:small"], metrics["snr_db:big"]) == pytest.approx((20, 20, 150))


@pytest.mark.parametrize("actual", [[[1, np.nan]], [[1, 2, 3]]])
def test_nans_and_other_sizes_count_as_all_lost(actual):
    tally = Fidelity()
    tally.add(*pair("classify", [[[1, 2]]], [actual]))
    assert tally.metrics() == {"agreement": 0, "cosine": 0, "snr_db": 0}
    assert [notice.code for notice in tally.notices] == ["unusable-output"]


def test_a_few_samples_that_all_agree_leave_room_for_doubt():
    tally = Fidelity()
    tally.add(*pair("classify", [[[1, 2]]] * 12, [[[1, 2]]] * 12))
    assert tally.accuracy().ci95["agreement"] == pytest.approx(stats.binomtest(12, 12).proportion_ci(method="wilson"))


def test_the_padding_of_a_batch_is_left_out():
    task = task_named("classify", batch=3)
    expected, actual = ({"y": np.array([[1.0, 0], [0, 1], last])} for last in ([1, 0], [0, 9]))
    assert fidelity(answers(task, [expected], 2), answers(task, [actual], 2))["agreement"] == 1


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("rows", "agreement"), [([0, 1], 1), ([1, 2], 1 / 3), ([], 0)])
def test_a_mask_agrees_by_its_iou_however_much_is_background(channels, order, rows, agreement):
    expected, actual = np.full((2, 1, channels, 16, 16), 0.4)
    expected[0, -1, :2] = actual[0, -1, rows] = 0.6
    sides = pair("segment", [expected.transpose(order)], [actual.transpose(order)], side=16)
    assert fidelity(*sides)["agreement"] == pytest.approx(agreement)


@pytest.mark.parametrize("length", [10, 128, 1404])
def test_landmarks_and_embeddings_have_no_agreement(length):
    values = np.random.default_rng(0).normal(size=(1, length))
    assert fidelity(*pair("fidelity", [values], [values])).keys() == {"cosine", "snr_db"}


def test_depths_have_no_agreement():
    assert "agreement" not in fidelity(*pair("fidelity", [np.full((1, 1, 4, 4), 5)], [np.ones((1, 1, 4, 4))], side=4))


LEFT, RIGHT = (12, 12, 20, 20), (48, 48, 20, 20)


@pytest.mark.parametrize(
    ("actual", "agreement"),
    [
        ([(0, 0.8, *LEFT), (1, 0.21, 49, 47, 20, 20)], 1),
        ([(0, 0.9, *LEFT), (1, 0.1, *RIGHT)], 2 / 3),
        ([(0, 0.9, *LEFT), (0, 0.26, *RIGHT)], 2 / 4),
        ([(0, 0.9, *LEFT), (1, 0.26, 48, 20, 20, 20)], 2 / 4),
        ([(0, 0.9, *LEFT), (1, 0.26, *RIGHT), (1, 0.5, *LEFT)], 4 / 5),
        ([], 0),
    ],
)
def test_detections_agree_by_class_and_overlap(actual, agreement):
    sides = pair("detect:yolo", [v8_output((0, 0.9, *LEFT), (1, 0.26, *RIGHT))], [v8_output(*actual)])
    assert fidelity(*sides)["agreement"] == pytest.approx(agreement)


def test_two_detectors_that_find_nothing_do_not_agree_for_that():
    assert "agreement" not in fidelity(*pair("detect:yolo", [v8_output()], [v8_output()]))


def test_drift_sees_scores_and_boxes_that_the_cosine_does_not():
    expected = v8_output((0, 0.8, *LEFT))
    background_moved = expected.copy()
    background_moved[0, :4, 1:] += 5

    def moved(actual):
        return drift(*pair("detect:yolo", [expected], [actual]))

    assert fidelity(*pair("detect:yolo", [expected], [v8_output((0, 0, *LEFT))]))["cosine"] > 0.9999
    assert moved(v8_output((0, 0, *LEFT))) == pytest.approx(1)
    assert moved(v8_output((0, 0.72, *LEFT))) == pytest.approx(0.1**2)
    assert moved(v8_output((0, 0.8, 12, 12, 20, 18))) == pytest.approx(0.1**2)
    assert moved(background_moved) == 0


def test_drift_pairs_the_rows_of_a_model_that_sorts_them():
    first, second = [0, 0, 20, 20, 0.8, 0], [30, 30, 50, 50, 0.6, 1]
    assert drift(*pair("detect:yolo", [[[first, second]]], [[[second, first]]])) == 0
    assert drift(*pair("detect:yolo", [[[first, second]]], [[[first, [0] * 6]]])) == pytest.approx(0.36)


def test_a_masks_drift_is_the_share_of_its_area_that_changes_side():
    x = Node(ops.Input((1, 1, 10, 10)))
    graph = Graph("mask", {"x": x}, {"y": Node(ops.Unary("logistic"), (x,))})
    task, mask = Unknown(Model("mask", {"x": InputSpec(x.shape)}, graph)), np.full(x.shape, 0.1)
    mask[..., :5] = 0.9
    moved = mask + 0.3  # no pixel crosses for that
    moved[0, 0, 0, :2], moved[0, 0, 0, 8:] = 0.4, (0.6, np.nan)
    assert drift(answers(task, [{"y": mask}]), answers(task, [{"y": moved}])) == 4 / 50
