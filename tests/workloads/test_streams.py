"""The scripted runtime's device serves one inference at a time, in a known time, so the right figures are known."""

import shlex
import time
from pathlib import Path

import psutil
import pytest
import stand_ins
from bundles import manifest
from sounds import recurrent, speech
from support import cli, cli_json, codes, is_gone

import armbench
from armbench.machines.machine import Machine
from armbench.measure.timing.watch import Watch
from armbench.ranking import capacity
from armbench.results.record import Sensors
from armbench.support.errors import UsageError
from armbench.worker.loop import Tally
from armbench.workloads.paced import loop

pytestmark = pytest.mark.usefixtures("plugins")
DEVICE = "--runtime scripted --runtime-option device=lock"


def on_device(ms, *more):
    return {"runtime": "scripted", "runtime_option": ["device=lock", f"ms={ms}", *more], "threads": 1}


def workers_left():
    return [
        child
        for child in psutil.Process().children(recursive=True)
        if not is_gone(child) and "armbench worker" in child.cmdline()[-1]
    ]


@pytest.fixture
def short_trials(monkeypatch):
    monkeypatch.setattr(capacity, "glimpse_s", lambda period_s: 3 * period_s)
    monkeypatch.setattr(capacity, "confirming_s", lambda period_s: 3 * period_s)


def test_streams_share_the_cores_out_and_add_their_memory_up():
    one, two = (armbench.run("lenet", streams=count, processes=1, runs=200) for count in (1, 2))
    assert (two.config.streams, two.config.threads) == (2, max(one.config.threads // 2, 1))
    assert two.check.passed and next(iter(two.measurements)) == "throughput"
    assert 1.2 * one.peak_rss_bytes < two.peak_rss_bytes < 2 * one.peak_rss_bytes


def test_throughput_is_that_of_all_together_and_counts_a_batchs_samples():
    result = armbench.run("logreg", streams=3, batch=4, processes=1, min="throughput=100", **on_device(50))
    assert result.measurements["throughput"].value == pytest.approx(80, rel=0.2) and result.gate == "failed"


class Clock:
    """Stands for the time, and for a model whose inferences take these seconds."""

    def __init__(self, monkeypatch, seconds):
        self.now, self.seconds = 0, iter(seconds)
        monkeypatch.setattr(time, "monotonic", lambda: self.now)
        monkeypatch.setattr(time, "sleep", self.pass_)

    def pass_(self, seconds):
        self.now += seconds

    def infer(self):
        self.pass_(next(self.seconds))


@pytest.mark.parametrize(
    ("seconds", "waits", "late"),
    [([4, 25, 4, 4, 4], [4, 25, 19, 13, 7], 3), ([40] * 5, [40, 70, 60, 50, 40], 5), ([4] * 5, [4] * 5, 0)],
    ids=["a stall delays those behind it", "those still waiting are given up", "all in time"],
)
def test_frames_come_on_schedule_and_wait_their_turn(seconds, waits, late, monkeypatch):
    tally = Tally()
    figures = loop.run(Clock(monkeypatch, seconds), 50, 1, tally, period=10, queues=True)
    assert (list(tally.kept), figures) == (waits, {"due": 5, "late": late})


def test_a_frames_latency_includes_its_wait_and_late_ones_are_counted():
    fine, behind = (
        armbench.run("logreg", streams=n, period="250ms", processes=1, runs=4, **on_device(100)) for n in (1, 4)
    )
    assert (fine.pacing.count, fine.pacing.missed, behind.pacing.count) == (4, 0, 16)
    assert behind.pacing.missed >= 8 and behind.measurements["frame_p99_s"].value > 0.5


@pytest.mark.parametrize("guess", [1, 9, 13, 14, 40, 500])
@pytest.mark.parametrize("most", [0, 1, 13, 64])
def test_the_search_finds_the_edge_in_a_few_trials(most, guess):
    tried = []
    assert capacity.most_streams(guess, lambda count: tried.append(count) or count <= most, lambda count: True) == most
    assert len(tried) == len(set(tried)) <= 12 and 1 <= min(tried) <= max(tried) <= 64


def test_the_longer_run_has_the_last_word():
    assert capacity.most_streams(10, lambda count: count <= 12, lambda count: count <= 9) == 9


def test_the_most_streams_are_found_and_reported(short_trials):
    result = armbench.run("logreg", streams="max", period="350ms", min="streams=4", **on_device(100))
    assert (result.capacity.streams, result.capacity.limited_by, result.gate) == (3, "cores", "failed")
    assert (result.config.streams, result.pacing.count, result.pacing.missed) == (3, 9, 0)
    assert 4 in [trial.streams for trial in result.capacity.trials] and not workers_left()
    armbench.report(output="report.html")
    assert "This machine serves 3 streams at 2.86 frames a second" in Path("report.html").read_text()


def test_none_is_served_where_one_frame_takes_too_long():
    flags = f"{DEVICE} --runtime-option ms=30 --period 10ms --streams max".split()
    assert cli("run", "logreg", *flags).stdout.startswith("This machine serves no stream at 100 frames a second")
    assert "not even one stream meets the deadline" in cli("sweep", "logreg", *flags, "--threads", 1, status=1).stdout


def test_memory_or_heat_may_be_what_runs_out(short_trials, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Machine, "available_bytes", lambda machine: 70 << 20)
        assert armbench.run("logreg", streams="max", period="200ms", **on_device(20)).capacity.limited_by == "memory"
        with pytest.raises(UsageError, match=r"8 streams of logreg do not fit in memory: each takes .* room for 1$"):
            armbench.run("logreg", streams=8)
        assert not workers_left()
    monkeypatch.setattr(Watch, "during", lambda watch, blocks: Sensors(throttled=True, throttled_by=["cpu"]))
    hot = armbench.run("logreg", streams="max", period="150ms", min="streams=1", **on_device(100))
    assert (hot.capacity.streams, hot.capacity.limited_by, hot.gate) == (1, "heat", "passed")


def test_every_streams_answer_is_checked():
    assert armbench.run("logreg", streams=3, processes=1, runs=2, **on_device(1, "process-3=wrong")).status == "wrong"


def test_a_stream_that_dies_is_named_and_none_is_left():
    result = armbench.run("logreg", streams=3, processes=1, warmup=1, **on_device(10, "process-2=dies"))
    assert (result.status, result.error_code) == ("failed", "crashed") and not workers_left()
    assert " of 3 was killed (SIGKILL), most likely for lack of memory" in result.error


@pytest.mark.long
def test_a_sweep_chooses_the_threads_that_serve_most_and_says_so_first(short_trials, scripted_sweep):
    """Two threads take the device for 100 ms, and one for 160."""
    stand_ins.provide("pictures")
    flags = f"{DEVICE} --runtime-option ms=160/100 --threads 1,2 --type f32 --processes 2 --runs 1".split()
    screen = scripted_sweep(
        "lenet",
        "--frames",
        "pictures",
        "--period",
        "370ms",
        "--streams",
        "max",
        "--runtime",
        "scripted",
        *flags,
        "-o",
        "ship",
    )
    assert screen.startswith(
        "This machine serves 3 cameras at 2.7 frames a second, with lenet on scripted in f32 on 2 threads each."
    )
    assert (manifest()["figures"]["capacity"]["streams"], manifest()["settings"]["threads"]) == (3, 2)


def test_a_sweep_takes_several_numbers_of_streams():
    report = armbench.sweep("logreg", streams="1,2", runtime="litert", threads=1, processes=2, runs=50)
    assert report.by == "throughput" and sorted(entry.result.config.streams for entry in report.entries) == [1, 2]


@pytest.mark.long
def test_more_streams_than_one_connection_has_sessions(board):
    stand_ins.provide("pictures")
    result = armbench.run("lenet", host=board, frames="pictures", streams=12, period="200ms", processes=1, runs=3)
    assert (result.status, result.pacing.count) == ("ok", 36)


def test_a_neighbour_runs_meanwhile_and_each_has_figures_alone_and_together():
    other = f"logreg {DEVICE} --runtime-option ms=60"
    result = armbench.run("logreg", beside=other, period="150ms", runs=5, processes=1, **on_device(20))
    own, neighbour = result.company
    assert (own.line, neighbour.line, neighbour.check.passed) == (None, other, True)
    assert own.together.latency_s.median > 1.25 * own.alone.latency_s.median
    assert result.test_s.median == own.together.latency_s.median
    assert (own.alone.missed, neighbour.alone.missed) == (0, None) and not workers_left()


def test_a_neighbour_hears_its_sound_as_fast_as_it_is_spoken():
    beside = ["--beside", f"{recurrent()} --audio {speech()} --threads 1", "--beside", "logreg --period 50ms"]
    result = cli_json("run", "lenet", *beside, "--processes", 1, "--threads", 1)
    rates = [one["alone"]["throughput"] for one in result["company"][1:]]
    assert 100 < rates[0] < 251 and rates[1] == pytest.approx(20, rel=0.3)
    assert result["command"].count("--beside") == 2
    assert "together" in cli(*shlex.split(result["command"])[1:]).stdout


@pytest.mark.parametrize(("fault", "status"), [("wrong", "wrong"), ("dies", "failed")])
def test_a_neighbour_that_is_wrong_or_dies_is_named(fault, status):
    other = f"logreg {DEVICE} --runtime-option ms=5 --runtime-option process-1={fault}"
    result = armbench.run("lenet", beside=other, processes=1, threads=1)
    assert result.status == status and "the neighbour logreg" in (result.error or result.check.detail)
    assert ("wrong-answer" in codes(result)) == (fault == "wrong") and not workers_left()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"streams": "max"}, "--streams max needs a deadline"),
        ({"streams": 65}, "--streams must be max, or a whole number from 1 to 64"),
        ({"streams": "max", "period": "1s", "runs": 3}, "--streams max chooses its own runs"),
        ({"beside": "lenet --host pi"}, "cannot have its own --host"),
        ({"beside": "lenet --period 1s --streams max"}, "needs a number of streams"),
        ({"beside": "lenet.onnx"}, "there is no model file or built-in model 'lenet.onnx'"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_work(options, cause):
    with pytest.raises(UsageError, match=cause):
        armbench.run("logreg", **options)
    assert not Path("results").exists()


@pytest.mark.parametrize("period_s", [0.01, 0.5, 1, 10])
def test_a_confirming_run_has_frames_enough_to_show_one_in_a_hundred(period_s):
    assert capacity.confirming_s(period_s) / period_s >= 100
