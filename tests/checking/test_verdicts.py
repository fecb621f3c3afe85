"""Right answers are never called WRONG, and the verdict says what it rests on."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from direct import finished, started
from planted import lost_biases, spoiled
from support import cli, cli_json, compared, recording_for

import armbench
from armbench.checking.rounding import DYNAMIC_INT8, F16, F32, INT8, exact, rounded
from armbench.formats.onnx import Onnx
from armbench.frontend import DummyAccessor, FullyConnectedLayer
from armbench.graph import ops
from armbench.graph.graph import Graph, Node, constant
from armbench.graph.outputs import Output
from armbench.loading.models import ModelOptions, load_model
from armbench.support.units import told_apart

RUNTIMES = ("litert", "onnxruntime")


@pytest.fixture
def faults(data):
    return data / "faults"


def onnx_file(graph, opset=17, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.float32(x), name) for name, x in weights.items())
    onnx.save(model, "model.onnx")
    return "model.onnx"


def unimportable(body="y = Atan(x)", **weights):
    return onnx_file(f"g (float[1, 40] x) => (float[1, 40] y) {{ {body} }}", **weights)


def spoiled_verdict(model, spoil, **options):
    with recording_for(model, **options) as recording:
        instance = recording.start()
        recording.witness(instance)
        return recording.answers.verdict_on(
            [{name: spoil(y) for name, y in instance.first_outputs.items()}], recording.draft.result
        )


def test_an_old_opset_does_not_mislead_onnxs_evaluator(faults):
    path = faults / "bn_attention_opset11.onnx"
    (spec,) = load_model(path, ModelOptions()).inputs.values()
    np.save("x.npy", np.random.default_rng(42).random(spec.shape, np.float32))
    result = armbench.run(path, input="x.npy", once=True, save_output="y.npy")
    assert result.check.passed
    np.testing.assert_allclose(np.load("y.npy").ravel()[:3], [1.04127, 0.52095, 0.59114], atol=1e-5)
    with recording_for(path, input="x.npy") as recording:
        (evaluated,) = Onnx().evaluate(path, recording.job.subject.inputs).values()
    np.testing.assert_allclose(evaluated.ravel()[:3], [1.04127, 0.52095, 0.59114], atol=1e-5)


def test_a_reference_at_fault_is_not_enough_to_blame_a_runtime(monkeypatch, own_cache):
    monkeypatch.setattr(Onnx, "evaluate", lambda self, path, inputs: {"y": inputs["x"] + 1})
    result = armbench.run(unimportable(), once=True)
    assert (result.status, result.check.passed) == ("ok", None)
    assert "onnx-reference gives another answer" in result.check.detail
    assert "onnxruntime-plain agrees with the runtime" in result.check.detail


def test_two_references_that_agree_are():
    verdict = spoiled_verdict(unimportable(), lambda y: 1.001 * y)
    assert (verdict.passed, verdict.reference) == (False, "onnx-reference")


def test_a_runtime_never_vouches_for_itself(faults):
    result = armbench.run(faults / "zipmap.onnx", processes=1, save_output="y.npy")
    assert (result.status, result.check.passed) == ("ok", None) and "cannot vouch for itself" in result.check.detail
    assert np.load("y.npy").sum() == pytest.approx(1)


def test_a_faulty_import_does_not_pass_by_agreeing_with_itself(data, monkeypatch, own_cache):
    real = Onnx.open

    def faulty(self, path, options):
        model = real(self, path, options)
        layers = [node.name for node in model.graph.nodes if type(node.op).__name__ == "Conv"]
        return replace(model, graph=spoiled(model.graph, layers[:1], 1, np.negative))

    monkeypatch.setattr(Onnx, "open", faulty)
    converted, original = (armbench.run(data / "onnx/mnist.onnx", runtime=name, once=True) for name in RUNTIMES)
    assert (converted.check.passed, converted.check.reference) == (False, "onnx-reference")
    assert (original.check.passed, original.check.reference) == (True, "onnx-reference")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_sigmoid_near_zero_is_allowed_its_own_error(faults, runtime):
    assert armbench.run(faults / "quiet_sigmoid.onnx", runtime=runtime, once=True).check.passed is not False


@pytest.mark.parametrize("last", ["Identity", "Atan"], ids=["imported", "not imported"])
def test_the_tolerance_follows_the_models_conditioning(last):
    """A small difference of large sums loses five digits, and a plain sum none."""
    w = np.random.default_rng(0).standard_normal((40, 40))

    def verdict(other):
        model = unimportable(f"a = MatMul(x, w) b = MatMul(x, v) c = Sub(a, b) y = {last}(c)", w=w, v=other)
        return armbench.run(model, once=True).check

    touchy, plain = verdict(w * (1 + 1e-4)), verdict(-w)
    assert touchy.passed and touchy.tolerance > 1e-3
    assert plain.passed and plain.tolerance < 1e-4


def test_a_softmax_over_huge_logits_passes():
    w = 3000 + np.random.default_rng(0).standard_normal((40, 40))
    result = armbench.run(unimportable("a = MatMul(x, w) y = Softmax(a)", w=w), runtime="litert", once=True)
    assert result.check.passed and result.check.max_error > 1e-4


def test_f16_weights_with_f32_arithmetic_get_a_tolerance_that_suits_f32(faults):
    result = armbench.run(faults / "f16w.tflite", once=True)
    assert result.check.passed and (result.config.precision == "f16" or result.check.tolerance < 1e-4)


@pytest.mark.parametrize("name", ["noise.onnx", "random_length.onnx"])
def test_a_random_model_is_timed_and_not_checked(faults, name):
    result = armbench.run(faults / name, processes=1)
    assert (result.status, result.check.passed) == ("ok", None) and "random" in result.check.detail
    assert result.test_s.count > 3


def test_a_model_with_state_is_judged_on_its_first_answer(faults):
    assert armbench.run(faults / "stream_state.tflite", processes=1).check.passed
    assert spoiled_verdict(faults / "stream_state.tflite", lambda y: y + 0.01).passed is False


def test_detections_in_another_order_pass_and_other_detections_do_not(faults):
    assert armbench.run(faults / "ssd_int8.tflite", once=True).check.passed
    assert spoiled_verdict(faults / "ssd_int8.tflite", lambda y: y * 0.5).passed is False


def test_rows_are_matched_whole_and_a_few_strays_leave_a_doubt():
    random = np.random.default_rng(0)
    wanted = {"boxes": random.random((1, 20, 4)), "scores": random.random((1, 20))}
    order, rows = random.permutation(20), dict.fromkeys(wanted, Output("rows"))
    shuffled = {name: values[:, order] for name, values in wanted.items()}
    assert compared(shuffled, wanted, F32, **rows).error == 0
    assert compared(shuffled, wanted, F32).differs
    assert compared(wanted | {"scores": shuffled["scores"]}, wanted, F32, **rows).differs
    one_fewer = compared({name: values[:, 1:] for name, values in shuffled.items()}, wanted, F32, **rows)
    assert (one_fewer.error, one_fewer.differs, one_fewer.is_within(1)) == (0.05, False, False)


def test_rows_past_the_count_are_left_out_and_a_wrong_count_is_not():
    wanted, kinds = {"rows": np.arange(1.0, 41).reshape(1, 10, 4), "n": np.array([3.0])}, {"n": Output("count")}
    stale = wanted | {"rows": np.where(wanted["rows"] > 12, np.nan, wanted["rows"])}
    assert compared(stale, wanted, F32, rows=Output("rows"), **kinds).error == 0
    assert compared(wanted | {"n": np.array([1.0])}, wanted, F32, rows=Output("rows"), **kinds).differs


def test_a_changed_label_is_wrong_in_f32_and_a_doubt_in_int8():
    got, wanted = {"y": np.array([3])}, {"y": np.array([4])}
    assert compared(got, wanted, F32).differs
    assert not compared(got, wanted, INT8).differs and not compared(got, wanted, INT8).is_within(1)


def test_a_tolerance_by_hand_and_no_check_are_recorded_and_marked(plant):
    assert cli_json("run", "lenet", "--once", "--tolerance", "1e-12", status=1)["check"]["tolerance"] == 1e-12
    assert "(set by --tolerance)" in cli("run", "lenet", "--once", "--tolerance", "25%").stdout
    plant(lost_biases)
    result = armbench.run("lenet", batch=2, once=True, no_check=True)
    assert (result.status, result.check.passed, result.check.by_hand) == ("ok", None, "no-check")
    of_load = ("shared", "busy", "swapping", "drift", "wide-interval")
    marks = sorted([mark for mark in row["marks"] if mark not in of_load] for row in cli_json("report")["results"])
    assert marks == [["cold", "own-tolerance"], ["cold", "unchecked"], ["wrong", "cold", "own-tolerance"]]


@pytest.mark.parametrize(
    ("error", "tolerance", "shown"),
    [(1.04e-4, 1e-4, ("0.000104", "0.0001")), (0.18, 0.25, ("0.18", "0.25")), (3.14e-7, 1e-5, ("3.1e-07", "1e-05"))],
)
def test_enough_digits_are_shown(error, tolerance, shown):
    assert told_apart(error, tolerance) == shown


@pytest.mark.parametrize("arithmetic", [F32, F16, DYNAMIC_INT8], ids=lambda arithmetic: arithmetic.name)
def test_a_single_score_is_not_failed_by_one_lucky_draw(arithmetic):
    """The runtime is stood in for by a draw of the same rounding that the yardstick has not seen."""
    layers = [FullyConnectedLayer(count, DummyAccessor(), None) for count in (30, 1)]
    graph = finished(started(30) << layers[0] << layers[1])
    for x in np.random.default_rng(0).random((40, 1, 30), np.float32):
        clean, (unseen, *draws) = exact(graph, {"input": x}), rounded(graph, {"input": x}, arithmetic)
        assert len(draws) == 7 and not compared(unseen, clean, arithmetic, draws).differs


def test_a_half_precision_softmax_may_flush_tiny_probabilities_to_zero():
    """XNNPACK's answer for LeNet on a Cortex-A76."""
    exact = np.array(
        [6.792457e-04, 2e-11, 4.475948e-03, 1.48e-5, 1.9e-7, 2.96e-5, 1.55e-5, 4.6e-10, 0.9947732, 1.15e-5]
    )
    flushed = np.array([6.785393e-04, 0, 4.436493e-03, 0, 0, 0, 0, 0, 0.9951172, 0])
    how = {"arithmetic": F16, "fixed": 0.016, "y": Output("probabilities")}
    assert not compared({"y": flushed}, {"y": exact}, **how).differs
    flushed[0] = 0
    assert compared({"y": flushed}, {"y": exact}, **how).differs


@pytest.mark.parametrize(
    ("spoil", "passes"),
    [
        (lambda scores: scores, True),
        (lambda scores: scores * (scores > 1e-7), True),  # as a runtime's sigmoid gives them
        (lambda scores: scores * 0, False),
        (lambda scores: scores * (scores > 0.97), False),
        (lambda scores: np.round(scores / 2.5) * 2.5, False),  # on the boxes' steps
        (lambda scores: scores / 4, False),
        (lambda scores: np.minimum(scores, 0.05), False),
    ],
)
def test_boxes_in_pixels_do_not_hide_the_scores_beside_them(spoil, passes):
    random = np.random.default_rng(0)
    boxes, logits = random.uniform(0, 640, (1, 500, 4)), random.normal(-7, 1.5, (1, 500, 20))
    logits[0, :20, 0], logits[0, 5:, 19] = 3, -17

    def answer(noise, spoil=np.positive):
        scores = 1 / (1 + np.exp(-logits - random.normal(0, noise, logits.shape)))
        return {"y": np.concatenate([boxes, spoil(scores)], axis=2)}

    assert compared(answer(0.4, spoil), answer(0), INT8, [answer(0.4)]).differs != passes


def test_the_rounding_for_f16_is_as_large_as_that_of_sums_really_made_in_f16():
    random = np.random.default_rng(0)
    x, weights = (random.normal(size=shape).astype(np.float16) for shape in ((1, 512), (400, 512)))
    sums = np.zeros(400, np.float16)
    for column, value in zip(weights.T, x[0], strict=True):
        sums = (sums + column.astype(float) * float(value)).astype(np.float16)
    given = Node(ops.Input((1, 512)))
    graph = Graph("dense", {"x": given}, {"y": Node(ops.Dense(), (given, constant(np.float32(weights))))})
    right = exact(graph, {"x": np.float32(x)})["y"]
    (modelled,) = rounded(graph, {"x": np.float32(x)}, F16)
    assert np.std(modelled["y"] - right) == pytest.approx(np.std(sums - right), rel=0.2)


def test_a_zeroed_winner_is_wrong_even_where_rounding_is_a_twentieth_of_it():
    clean = np.linspace(-0.5, 0.5, 1000)
    clean[7] = 1
    noisy, zeroed = clean.copy(), clean.copy()
    noisy[::20] += 0.055
    zeroed[7] = 0
    draws = [{"y": noisy + 0.02 * np.sin(np.arange(1000)) * (noisy == clean)}]
    assert not compared({"y": noisy}, {"y": clean}, INT8, draws).differs
    assert compared({"y": zeroed}, {"y": clean}, INT8, draws).differs
