"""The views of a profile, on made-up ones whose figures can be worked out by hand."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from made_up_results import profile, result, store

from armbench.cli.profile import profile as command
from armbench.support.errors import UsageError

A, B = "results/profile-000000.json", "results/profile-000001.json"


def made(minute, *layers, cost="time_s", **changes):
    """Each layer is a name, a kind, a cost and its multiply-adds."""
    total = sum(layer[2] for layer in layers)
    rows = [{"name": n, "op": "Op", "kind": k, cost: c, "share": c / total, "macs": m} for n, k, c, m in layers]
    return result(minute=minute, kind="profile", test_s=None, profile={"method": "made up", "layers": rows}, **changes)


@pytest.fixture
def pair():
    a = made(0, ("c1", "conv", 0.001, 10**6), ("relu", "elementwise", 0.001, None), ("c2", "conv", 0.003, 9 * 10**6))
    b = made(1, ("c1", "conv", 0.0015, 10**6), ("c2", "conv", 0.001, 9 * 10**6), sensors={"throttled": True})
    store([a, b])


def printed(*arguments, status=0):
    done = CliRunner(env={"COLUMNS": "80"}).invoke(command, arguments, catch_exceptions=False, standalone_mode=False)
    assert done.return_value == status
    lines = done.stdout.splitlines()
    assert [line for line in lines if len(line) > 80 or line != line.rstrip()] == []
    return [" ".join(line.split()) for line in lines]


def table(lines, title):
    start = next(index for index, line in enumerate(lines) if line.startswith(title))
    return lines[start + 1 : [*lines, ""].index("", start)]


def test_the_slowest_come_first_and_each_kind_has_its_total_and_rate(pair):
    """The convolutions do 10 million multiply-adds, or 20 million operations, in 4 ms."""
    lines = printed(A)
    assert table(lines, "slowest layers") == [
        "c2 Op 3.00 ms 60.0% 9,000,000 6.0",
        "c1 Op 1.00 ms 20.0% 1,000,000 2.0",
        "relu Op 1.00 ms 20.0%",
    ]
    assert table(lines, "kind") == [
        "conv 2 4.00 ms 80.0% 10,000,000 5.0",
        "elementwise 1 1.00 ms 20.0%",
        "all 3 5.00 ms 100.0% 10,000,000 4.0",
    ]


def test_the_rest_are_one_row_until_the_flag_lists_them():
    """Layer i takes i tenths of a millisecond, so the first 80 take 324 ms."""
    store([profile(layers=90)])
    *first, rest, hint = table(printed(A), "slowest layers")
    assert [line.split()[0] for line in first] == [f"lenet/{i}" for i in range(90, 80, -1)]
    assert rest == "80 more 324 ms 79.1%" and hint.startswith("--all-layers lists all 90")
    every = table(printed(A, "--all-layers"), "layer ")
    assert [line.split()[0] for line in every] == [f"lenet/{i}" for i in range(1, 91)]


def test_counts_have_multiply_adds_for_each_instruction():
    store([made(0, ("c1", "conv", 400_000, 10**6), cost="instructions")])
    assert table(printed(A), "kind")[0] == "conv 1 400,000 100.0% 1,000,000 2.5"


def test_two_are_side_by_side_with_the_largest_change_first(pair):
    lines = printed(A, B)
    assert table(lines, "most changed layers") == [
        "c2 3.00 ms 1.00 ms -2.00 ms 0.33",
        "relu 1.00 ms - -1.00 ms",
        "c1 1.00 ms 1.50 ms +500 µs 1.50",
    ]
    assert table(lines, "kind")[-1] == "all 5.00 ms 2.50 ms -2.50 ms 0.50"
    assert [line.endswith("marked throttled") for line in lines if line.startswith(("A l", "B l"))] == [False, True]
    assert [line.split()[0] for line in table(printed(A, B, "--all-layers"), "layer ")] == ["c1", "relu", "c2"]


def test_a_wrong_answer_on_either_side_is_the_exit_status():
    store([made(0, ("c1", "conv", 0.001, 1)), made(1, ("c1", "conv", 0.001, 1), status="wrong")])
    assert any(line.endswith("marked wrong") for line in printed(A, B, status=1))


def test_a_trace_lays_the_layers_end_to_end_in_microseconds(pair):
    printed(A, B, "--save-trace", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [(e["pid"], e["name"], e["ts"], e["dur"]) for e in events if e["ph"] == "X"] == [
        (1, "all layers", 0, 5000),
        (1, "c1", 0, 1000),
        (1, "relu", 1000, 1000),
        (1, "c2", 2000, 3000),
        (2, "all layers", 0, 2500),
        (2, "c1", 0, 1500),
        (2, "c2", 1500, 1000),
    ]
    names = [event["args"]["name"] for event in events if event["name"] == "process_name"]
    assert names[1] == "B: lenet, f32, litert, neon, 1 thread, board-a (marked throttled)"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((A, B, A), "one or two models, not 3"),
        (("results/run-000002.json",), "holds no profile"),
        (("gone.json",), "cannot read gone.json"),
        ((A, "results/profile-000003.json"), "cannot be put beside"),
        ((A, "lenet --host virtual:pi4"), "cannot be put beside"),
        ((A, "lenet --sustain 1s"), "--sustain is for `run`"),
        ((A, "lenet --results other"), "outside the quotes"),
        ((A, "lenet --nonsense"), "cannot read the run line"),
        ((A, "--save-trace", A), "one of this command's inputs"),
        ((A, "--save-trace", B), "never overwritten"),
    ],
)
def test_bad_usage(pair, arguments, message):
    store([result(minute=2), made(3, ("c1", "conv", 1000, 1), cost="instructions")])
    with pytest.raises(UsageError, match=message):
        printed(*arguments)


def test_a_very_small_ratio_does_not_read_as_zero():
    store([made(0, ("c1", "conv", 0.04, 1)), made(1, ("c1", "conv", 0.000052, 1))])
    assert table(printed(A, B), "kind")[0].split()[-1] == "0.0013"
