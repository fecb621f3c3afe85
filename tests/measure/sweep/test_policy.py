"""The policy by itself. Row N takes the Nth of the given times, in milliseconds."""

import itertools
from dataclasses import replace

import pytest
from simulated_sweeps import Sweep, rows_of_threads, sound

from armbench.measure.sweep.combinations import Combination
from armbench.measure.sweep.policy import Prepare, Race, RunAlone, Score, next_step
from armbench.measure.sweep.position import Position
from armbench.measure.sweep.row import Reason, Row, State
from armbench.measure.sweep.terms import Terms
from armbench.options import Options
from armbench.ranking.limits import parse_limits
from armbench.results.quantities import TIMED
from armbench.results.record import Check, ModelInfo, Quality
from armbench.results.warnings import warning
from armbench.tasks.registry import metric_named

OTHERS_MS = 50  # of the plain default, and of any row that the sweep adds


def of_row(values, scale=0.001, others=OTHERS_MS):
    return lambda row: scale * (values[row.number] if row.number < len(values) else others)


def sweep(
    milliseconds,
    options=None,
    alone=None,
    top1=None,
    traits=lambda row: {},
    least=None,
    most=None,
    of_result=lambda row: {},
    rows=None,
    **terms,
):
    terms = Terms(0.02, parse_limits(TIMED, least, most), samples=100 if top1 else 0, **terms)
    rows, seconds = rows or rows_of_threads(len(milliseconds), **options or {}), of_row(milliseconds)
    figures = of_row(alone or milliseconds), top1 and of_row(top1, 1, others=1)
    return Sweep(rows, lambda group: list(map(seconds, group)), terms, *figures, traits, of_result)


def best(swept):
    return swept.position.winner and swept.position.winner.number


def test_the_hopeless_cost_one_process_and_the_runner_up_gets_five():
    swept = sweep([9, 1, 1.4, 1.2])
    assert (best(swept), swept.sets) == (1, [1, 6, 2, 5])  # the plain default joins after the first set
    assert [entry.ratio for entry in swept.report.entries] == pytest.approx([9, 1, 1.4, 1.2], rel=0.05)
    assert [entry.place for entry in swept.report.entries] == [4, 1, 3, 2]
    assert not any(entry.tied for entry in swept.report.entries)


def test_a_row_that_had_one_process_has_no_interval():
    entries = sweep([9, 1, 1.2]).report.entries
    assert [(entry.ci95 is None, entry.doubt) for entry in entries] == [
        (True, "no-interval"),
        (True, None),
        (False, None),
    ]


def test_the_same_rows_always_give_the_same_step():
    swept = sweep([1, 1.2])
    rows = [replace(swept.rows[0], sets=3), *swept.rows[1:]]
    assert next_step(rows, swept.terms, 0) == next_step(rows, swept.terms, 0) == Race([[rows[0]]])
    assert next_step(swept.rows, swept.terms, 0) is None


def test_equal_rows_are_tied():
    assert sorted(entry.tied for entry in sweep([1, 1, 3]).report.entries) == [False, False, True]


@pytest.mark.parametrize("options", [{"once": True}, {"processes": 1}])
def test_one_sample_gives_no_interval_and_no_winner(options):
    swept = sweep([5.29, 1], options)
    assert (best(swept), swept.report.status) == (None, "ok")
    assert {(entry.ratio, entry.ci95, entry.tied) for entry in swept.report.entries} == {(None, None, False)}
    assert [one.code for one in swept.report.warnings] == ["one-process"]
    assert best(sweep([5.29], options)) == 0  # with no rival, there is nothing to compare


def test_a_row_that_is_too_disturbed_is_not_called_tied():
    wild = itertools.cycle([0.0004, 0.03, 0.002, 0.009])
    swept = Sweep(
        rows_of_threads(2, processes=3), lambda group: [next(wild) if row.number == 1 else 0.001 for row in group]
    )
    _, entry = swept.report.entries
    assert (entry.doubt, entry.ratio, entry.ci95, entry.tied) == ("disturbed", None, None, False)
    assert "too disturbed to compare" in swept.report.warnings[0].message


def test_latencies_agree_with_ratios_when_the_machine_slows_after_a_row_has_dropped_out():
    slowdown = itertools.chain([1], itertools.repeat(3))

    def in_set(group):
        factor = next(slowdown)
        return [factor * of_row([1.08, 3.1, 1.5])(row) for row in group]

    swept = Sweep(rows_of_threads(3), in_set)
    assert [round(1000 * row.evidence.value, 2) for row in swept.rows[:2]] == [3.24, 3.1] and best(swept) == 0
    leader, dropped, _ = swept.report.entries
    assert dropped.value / leader.value == pytest.approx(dropped.ratio) and dropped.ratio > 2


def test_a_limit_leaves_out_what_misses_it_and_can_leave_nothing():
    swept = sweep([3, 1, 2], most="latency=1.5ms")
    assert [entry.out for entry in swept.report.entries] == ["limit", None, "limit"]
    swept = sweep([3, 1], most="latency=0.5ms")
    assert (best(swept), swept.report.error, swept.sets) == (None, "nothing meets the limits", [1, 1])


def test_a_leader_that_misses_the_limit_alone_gives_way_and_those_that_it_beat_come_back():
    swept = sweep([1, 1.2, 1.5], alone=[3, 1.2, 1.5], most="test_s=2ms")
    assert (best(swept), swept.rows_of(RunAlone), swept.sets[2]) == (1, [0, 1], 5)
    assert swept.report.entries[0].reason == "alone, latency is over 2.00 ms"


def test_with_sustain_the_three_finalists_are_chosen_among_when_hot():
    swept = sweep([1, 1.1, 1.2, 1.3], alone=[5, 3, 4, 1], sustain_s=60)
    assert (best(swept), swept.rows_of(RunAlone)) == (1, [0, 1, 2])
    assert [entry.place for entry in swept.report.entries] == [3, 1, 2, 4]


@pytest.mark.parametrize(("budget_s", "sustain_s"), [(1.3, None), (5, None), (12, None), (200, 60)])
def test_a_total_budget_holds_and_still_gives_an_answer(budget_s, sustain_s):
    swept = sweep([1 + n / 300 for n in range(12)], total_budget_s=budget_s, sustain_s=sustain_s)
    assert best(swept) == 0 and swept.elapsed_s <= budget_s
    assert len(swept.rows_of(RunAlone)) == (3 if sustain_s else 0)


def lowered(loss):
    quality = Quality(passed=True, metric="top1", loss=loss, limit=0.03, samples=100)
    return {"model": ModelInfo(name="model", type="int8"), "quality": quality}


@pytest.mark.parametrize(
    ("milliseconds", "results", "winner", "why"),
    [
        ([1, 1.005], [lowered(0.02), {}], 1, "quality"),
        ([1, 1.005], [lowered(0.02), lowered(0.01)], 1, "quality"),
        ([1, 1.005], [lowered(0.02) | {"peak_rss_bytes": 10}, {"peak_rss_bytes": 99}], 1, "quality"),
        ([1, 1.005], [{"peak_rss_bytes": 99}, {"peak_rss_bytes": 60}], 1, "memory"),
        ([1, 1.005], [{"peak_rss_bytes": 99}, {"peak_rss_bytes": 98}], 0, None),
        ([1, 1.2], [lowered(0.02), {}], 0, None),
    ],
)
def test_a_tie_goes_to_the_better_quality_and_then_to_less_memory(milliseconds, results, winner, why):
    swept = sweep(milliseconds, of_result=lambda row: results[row.number] if row.listed else {})
    assert (best(swept), swept.position.tie_break, swept.report.entries[winner].place) == (winner, why, 1)


def test_the_winner_of_a_tie_is_the_one_whose_limits_are_tested():
    memory = lambda row: {"peak_rss_bytes": 60 if row.number else 99}  # noqa: E731
    assert sweep([1, 1.005], of_result=memory, most="latency=2ms").rows_of(RunAlone) == [1]


MODELS = [Combination(name, Options(threads=1)) for name in ("quick", "middling", "slow")]


@pytest.mark.parametrize(
    ("top1", "limit", "winner"),
    [([0.13, 0.5, 0.99], None, 2), ([0.13, 0.97, 0.99], None, 1), ([0.13, 0.5, 0.99], "latency=3ms", 1)],
)
def test_with_no_minimum_the_floor_is_set_by_the_best_model_that_meets_the_limits(top1, limit, winner):
    swept = sweep([1, 2, 5], rows=MODELS, top1=top1, max_loss=0.03, most=limit)
    assert (best(swept), swept.report.entries[0].out) == (winner, "degraded")
    assert swept.report.entries[0].reason.startswith("its top-1 is 13.00%, where another model has")


@pytest.mark.parametrize(("top1", "winner"), [(0.26, 1), (0.295, 0)])
def test_a_quantised_file_that_was_converted_is_held_to_its_own_runtimes_score(top1, winner):
    def of_result(row):
        return {"model": ModelInfo(name="model", type="int8", artifact="original" if row.number == 1 else "converted")}

    assert best(sweep([1, 2], top1=[top1, 0.3], max_loss=0.03, of_result=of_result)) == winner


def with_probes(count):
    """One float row, then so many in int8, and then their probes."""
    each = rows_of_threads(1 + 2 * count)
    waiting = [Row(n, each[n], state=State.WAITING, probe=n + count) for n in range(1, 1 + count)]
    probes = [Row(n, each[n], listed=False, is_probe=True) for n in range(1 + count, len(each))]
    return [Row(0, each[0]), *waiting, *probes]


def test_int8_is_paid_for_only_where_its_probe_could_win():
    swept = sweep([5, 4.5, 2.2, 9, 4, 2, 8], rows=with_probes(3))
    assert (best(swept), [n for n in swept.rows_of(Prepare) if n in (1, 2, 3)]) == (2, [2])
    assert [(entry.out, entry.at_best) for entry in swept.report.entries[1::2]] == [
        ("hopeless", pytest.approx(0.004)),
        ("hopeless", pytest.approx(0.008)),
    ]


def test_a_hopeless_row_gets_its_turn_when_the_one_that_beat_it_proves_ruined():
    ruined = lowered(0.5)
    ruined["quality"].passed = False
    swept = sweep([5, 4.2, 2.2, 4, 2], rows=with_probes(2), of_result=lambda row: ruined if row.number == 2 else {})
    assert (best(swept), swept.report.entries[2].out, swept.report.status) == (1, "degraded", "ok")


def test_a_probe_that_fell_on_slow_kernels_rules_nothing_out():
    fell = lambda row: {"warnings": [warning("outside-delegate", "")]} if row.is_probe else {}  # noqa: E731
    assert best(sweep([5, 3, 9], rows=with_probes(1), of_result=fell)) == 1


@pytest.mark.parametrize(("alone", "limit", "winner"), [(1, None, 1), (1, "latency=1.5ms", 1), (3, None, 0)])
def test_the_best_gpu_row_runs_alone_before_it_is_dropped(alone, limit, winner):
    on_gpu = lambda row: {"is_on_gpu": row.number in (1, 2)}  # noqa: E731
    swept = sweep([2, 4, 6], alone=[2, alone, 1], traits=on_gpu, most=limit)
    assert (best(swept), swept.rows_of(RunAlone)) == (winner, [1])
    assert swept.report.entries[1 - winner].ratio == pytest.approx(2 if winner else 1.5, rel=0.02)


def test_a_leader_is_scored_before_the_race_is_spent_on_it():
    swept = sweep([1, 1.2, 1.4], top1=[0.5, 0.99, 0.99], least="top1=90%")
    assert (best(swept), swept.rows_of(Score), swept.sets[0]) == (1, [0, 1], 2)
    assert swept.report.entries[0].reason == "top-1 is below 90.00%"


def test_a_lowered_row_is_scored_before_it_may_win_and_an_uncalibrated_one_never_does():
    traits = lambda row: {"is_uncalibrated": row.number == 0, "has_quality": row.number == 1}  # noqa: E731
    swept = sweep([1, 2, 4], top1=[0.9, 0.9, 0.9], traits=traits)
    assert (best(swept), swept.report.entries[0].out, swept.rows_of(Score)[0]) == (1, "uncalibrated", 1)
    first_score = next(number for number, step in enumerate(swept.steps) if isinstance(step, Score))
    assert any(isinstance(step, Race) for step in swept.steps[first_score:])


def test_by_a_metric_the_best_score_wins_and_speed_decides_among_its_equals():
    swept = sweep([1, 3, 2, 9], top1=[0.9, 0.99, 0.99, 0.999], first=("top1", metric_named("top1")), most="latency=5ms")
    assert (best(swept), swept.report.by, swept.report.raced) == (2, "top1", "test_s")
    assert 3 not in swept.rows_of(Score)[:3]


def test_an_unchecked_row_wins_only_when_no_row_is_checked():
    swept = sweep([1, 2])
    first, second = (replace(row, result=sound(check=Check())) for row in swept.rows[:2])
    assert Position([first, swept.rows[1]], swept.terms).reasons[first].kind == "unchecked"
    assert Position([first, second], swept.terms).winner is first


def test_a_row_that_is_out_is_never_raced():
    impossible = {"state": State.OUT, "reason": Reason("impossible", "no such target")}
    swept = sweep([1, 2], traits=lambda row: impossible if row.number == 0 else {})
    assert (best(swept), swept.sets[0], swept.report.entries[0].out) == (1, 0, "impossible")


def test_the_plain_default_is_raced_only_if_no_row_comes_to_the_same():
    assert sweep([1, 2]).rows[2].sets == 5
    twin = sweep([1, 2], traits=lambda row: {"configuration": "all cores"} if row.number else {})
    assert (twin.rows_of(Prepare), twin.rows[2].sets) == ([0, 1, 2], 0)


def test_boards_race_at_the_same_time_and_then_their_leaders_meet():
    rows = [Combination("model", Options(host=host, threads=threads)) for host in "ab" for threads in (1, 2)]
    swept = Sweep(rows, lambda group: list(map(of_row([4, 2, 3, 1]), group)))
    groups = [
        [{row.number for row in group} for group in step.groups] for step in swept.steps if isinstance(step, Race)
    ]
    assert (best(swept), groups[0], groups[-1]) == (3, [{0, 1}, {2, 3}], [{1, 3}])
