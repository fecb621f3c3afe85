"""The search, on the device and against scripted timings, and the file that keeps its findings."""

import functools
import json
import math
import os
import re
from pathlib import Path

import numpy as np
import pytest
from opencl_cases import (
    FULL,
    KINDS,
    MALI,
    SAME,
    apply,
    check,
    conv,
    dense,
    device,
    given,
    graph_of,
    own_kernels,
    planned,
    separable,
    target,
    worker,
)
from support import ROOT

from armbench.graph import ops
from armbench.runtimes.opencl.choices import problems_in
from armbench.runtimes.opencl.tuner import Tuning, tune
from armbench.support.errors import ArmbenchError, UsageError
from armbench.worker.messages import Settings

TWINS = graph_of(conv(conv(given(1, 4, 9, 9), 4, name="a", pads=SAME), 4, name="b", pads=SAME))
PRODUCT = apply(ops.MatMul(), given(2, 9, 5), given(2, 5, 7))


def on_the_device(function="trial"):
    return functools.partial(getattr(worker(), function), Settings(cache=os.environ["ARMBENCH_CACHE"], threads=0))


def untimed(plans):
    """What a device gives if it does not time its launches."""
    return [{} for _ in plans]


def scripted(plans, **_):
    """Only the GEMM method, eight rows and work-groups of eight tiles of pixels gain anything."""
    products = [[launch for launch in plan["launches"] if launch["kernel"] in ("gemm", "direct")][-1] for plan in plans]
    return [
        10 - ("im2col" in plan["sources"]) - 2 * ("-DROWS=8 " in launch["options"]) - (launch["group"][1] == 8)
        for plan, launch in zip(plans, products, strict=True)
    ]


def tuned(graph=TWINS, facts=MALI, method=None, trial=scripted, tuning=None, type="f32", layer_times=untimed):
    tuning = tuning or Tuning()
    tune(graph, target(facts, type), method, tuning, trial, layer_times, lambda done, total: None)
    return tuning


def choices(tuning):
    return [choice for found in tuning.devices.values() for choice in found.values()]


def test_the_search_finds_the_fastest_within_the_method_asked_for():
    assert [(c.method, c.rows, c.group) for c in choices(tuned())] == [("gemm", 8, (4, 8))]
    assert [(c.method, c.rows) for c in choices(tuned(method="winograd"))] == [("winograd", 8)]


def test_from_a_gpus_defaults_it_finds_a_cpus_tile():
    def sums_pay(plans, **_):
        tiles = [re.findall(r"-D(?:ROWS|VECTORS|WIDTH)=(\d+)", plan["launches"][0]["options"]) for plan in plans]
        return [1 / math.prod(map(int, tile)) for tile in tiles]

    graph, tuning = graph_of(dense(given(9, 8), 80)), Tuning()
    tune(graph, target(MALI | KINDS["avx512"]), None, tuning, sums_pay, untimed, lambda *_: None, start=target())
    assert [(c.rows, c.vectors, c.width) for c in choices(tuning)] == [(5, 5, 16)]


@pytest.mark.parametrize(("best", "outputs"), [("pointwise", 8), ("separable", 40)])
def test_it_may_part_a_depthwise_layer_from_the_next_or_join_them(best, outputs):
    def trial(plans, **_):
        return [1 + (best not in plan["layer_methods"].values()) for plan in plans]

    graph = graph_of(conv(conv(given(1, 8, 5, 5), 8, groups=8), outputs, (1, 1)))
    assert problems_in(graph, None, target())[1].default(target()).method != best
    assert [choice.method for choice in choices(tuned(graph, trial=trial))] == ["depthwise", best]


def test_a_minor_layer_only_tries_what_won_for_a_like_one():
    graph, trials = graph_of(conv(conv(given(1, 4, 9, 9), 4, name="light"), 4, name="heavy")), []

    def trial(plans, inputs, **_):
        trials.append(inputs["x"].shape[1])
        return scripted(plans)

    def layer_times(plans):
        return [{"light": 1 / turn, "heavy": 99 / turn} for turn, _ in enumerate(plans, 1)]

    found = choices(tuned(graph, trial=trial, layer_times=layer_times))
    assert [(c.method, c.rows) for c in found] == [("gemm", 8)] * 2
    assert len(trials) > 5 and trials.index(9) == len(trials) - 1  # The light layer's input is 9 high.


@pytest.mark.parametrize(("tuned_seconds", "method"), [(0.9, "gemm"), (0.99, "direct"), (1.2, "direct")])
def test_a_winner_is_kept_only_if_it_is_faster_in_the_whole_network(tuned_seconds, method):
    def layer_times(plans):
        return [dict.fromkeys("ab", tuned_seconds if "im2col" in plan["sources"] else 1) for plan in plans]

    assert [choice.method for choice in choices(tuned(layer_times=layer_times))] == [method]


def test_the_device_times_each_layer_of_each_plan():
    graphs = [graph_of(dense(dense(given(1, 70), 9, "a"), 2, name)) for name in "bc"]
    times = on_the_device("layer_times")(plans=[planned(graph, **device()) for graph in graphs])
    assert [list(layers) for layers in times] == [["a", "b"], ["a", "c"]]
    assert all(0 < seconds < 1 for layers in times for seconds in layers.values())


def test_each_type_has_its_own_entries():
    [problem, _] = problems_in(TWINS, None, target(MALI | {"fp16": False}, "f16"))
    assert tuned().get(target(), problem)
    assert not tuned().get(target(type="f16"), problem)


def test_an_entry_of_the_first_release_still_applies():
    old = target(MALI | {"name": "pthread-haswell-AMD EPYC", "driver": "3.1+debian"})
    [problem] = problems_in(graph_of(dense(given(1, 2), 1)), None, old)
    assert Tuning.load(ROOT / "tests/fixtures/tuning_v1.json").get(old, problem).rows == 8


def test_a_gain_within_the_noise_keeps_the_default():
    [choice] = choices(tuned(trial=lambda plans, **_: [1.0] + [0.99] * (len(plans) - 1)))
    assert (choice.method, choice.rows, choice.vectors, choice.width) == ("direct", 4, 1, 4)


def test_only_shapes_that_the_device_lacks_are_searched():
    tuning, steps = tuned(), []
    for facts in (MALI, MALI | {"driver": "3.1"}):
        tune(TWINS, target(facts), None, tuning, scripted, untimed, lambda *step: steps.append(step))
    assert steps == [(0, 0), (0, 1), (1, 1)]


def test_the_key_changes_only_with_what_shapes_the_plan():
    untuned = Tuning().key(TWINS, target(), None)
    assert tuned(facts=MALI | {"name": "Mali-G52"}).key(TWINS, target(), None) == untuned
    assert tuned(graph_of(conv(given(1, 4, 5, 5), 4))).key(TWINS, target(), None) == untuned
    others = [tuned().key(TWINS, target(), None), Tuning().key(TWINS, target(), "gemm")]
    assert len({untuned, *others, Tuning().key(TWINS, target(MALI | {"max_buffer_bytes": 1 << 20}), None)}) == 4


def test_tuning_on_the_device_gives_a_plan_that_is_right_and_says_so():
    graph, facts = graph_of(dense(given(1, 70), 9)), device()
    tuning = tuned(graph, facts, trial=on_the_device(), layer_times=on_the_device("layer_times"))
    assert check(graph, tuning=tuning).describe().tuned
    assert not check(graph_of(dense(dense(given(1, 70), 9), 2)), tuning=tuning).describe().tuned


@pytest.mark.skipif(not FULL, reason="compiles every candidate; set ARMBENCH_FULL_TESTS=1")
@pytest.mark.parametrize("kind", KINDS)
def test_every_candidate_is_right(kind):
    def trial(**request):
        seconds = on_the_device()(**request)
        assert None not in seconds
        return seconds

    graph, facts = (
        graph_of(*TWINS.outputs.values(), *own_kernels()[:2], *own_kernels()[4:], *separable(), PRODUCT),
        device(**KINDS[kind]),
    )
    check(graph, facts=facts, tuning=tuned(graph, facts, trial=trial))


@pytest.mark.parametrize("fault", ["wrong", "nan", "does not compile"])
def test_a_faulty_candidate_is_never_accepted(fault):
    def trial(plans, constants, **request):
        if fault == "does not compile":
            plans = [plan | {"sources": {"dense": "not OpenCL"}} for plan in plans]
        factor = np.float32({"wrong": 1.001, "nan": np.nan}.get(fault, 1))
        constants = [(blob.view(np.float32) * factor).view(np.uint8) for blob in constants]
        return on_the_device()(plans=plans, constants=constants, **request)

    with pytest.raises(ArmbenchError, match="no kernel gave the right answer for 'fc'"):
        tuned(graph_of(dense(given(1, 70), 9, "fc")), device(), trial=trial)


def test_saving_merges_with_the_file():
    path = Path("new folder/tuning.json")
    assert Tuning.load(path) == Tuning()
    parts = [tuned(), tuned(method="direct"), tuned(facts=MALI | {"name": "Mali-G52"})]
    for part in parts:
        part.save(path)
    assert set(choices(Tuning.load(path))) == {choice for part in parts for choice in choices(part)}
    assert len(choices(Tuning.load(path))) == 3


def test_a_file_saved_by_an_editor_reads_the_same():
    tuned().save("tuning.json")
    Path("edited.json").write_text(f"\n{Path('tuning.json').read_text()}\n", "utf-8-sig", newline="\r\n")
    assert Tuning.load("edited.json") == tuned()


def test_an_entry_whose_method_cannot_run_its_layer_is_searched_again():
    tuned().save("tuning.json")
    Path("tuning.json").write_text(Path("tuning.json").read_text().replace('"gemm"', '"depthwise"'))
    assert tuned(tuning=Tuning.load("tuning.json")) == tuned()


def entry(**changes):
    choice = {"method": "gemm", "rows": 4, "vectors": 1, "width": 4, "group": [4, 4]} | changes
    return json.dumps({"armbench_tuning": 1, "devices": {"a device": {"a layer": choice}}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("config_id;lws_0;lws_1;lws_2\ngemm_f32_4_4_G71_MP8;4;1;1\n", "looks like a Compute Library tuner file"),
        ('{"armbench_tuning": 2, "layers": []}', "of version 2, from a newer armbench"),
        (entry()[:-9], "truncated"),
        ('{"schema": 1}', "missing required field `armbench_tuning`"),
        (entry(rows="1 -DOTHER"), "Expected `int`, got `str`"),
        (entry(rows=0), "Expected `int` >= 1"),
        (entry(width=5), "Invalid enum value 5"),
    ],
)
def test_another_file_is_refused_and_kept(text, message):
    Path("tuner.csv").write_text(text)
    for use in (Tuning.load, Tuning().save):
        with pytest.raises(UsageError, match=rf"tuner\.csv.*{re.escape(message)}"):
            use("tuner.csv")
    assert Path("tuner.csv").read_text() == text
