import json
import shlex
from pathlib import Path

import psutil
import pytest
from made_up_results import evaluation, result, store
from support import cli, cli_json, codes, job_for, stored

import armbench
from armbench.commands.report import summarise_files
from armbench.machines.machine import Machine
from armbench.reporting.contests import contests_of
from armbench.runtimes.instance import Instance
from armbench.worker.messages import Turn


def result_file(name, median, ci95, procedure="warm", **system):
    result = {
        "schema": 1,
        "status": "ok",
        "procedure": procedure,
        "model": {"name": "m"},
        "config": {},
        "system": system,
    }
    Path(name).write_text(json.dumps({**result, "test_s": {"median": median, "ci95": ci95}}))
    return name


def taking(milliseconds):
    return f"logreg --runtime scripted --runtime-option ms={milliseconds}"


@pytest.mark.long
@pytest.mark.parametrize(
    ("milliseconds", "verdict", "gate", "status"),
    [
        (1.1, "slower", "failed", 1),
        (1.04, "slower", "passed", 0),
        (1.01, "same", "passed", 0),
        (0.9, "faster", "passed", 0),
    ],
)
def test_the_verdict_and_the_gate_follow_the_times(plugins, milliseconds, verdict, gate, status):
    lines = [taking(1), taking(milliseconds)]
    report = cli_json("compare", *lines, "--threads", 1, "--processes", 5, "--fail-slower", "5%", status=status)
    (comparison,) = report["comparisons"]
    assert (comparison["verdict"], report["gate"], report["sets"]) == (verdict, gate, 5)
    assert [comparison["ratio"], *comparison["ci95"]] == pytest.approx([milliseconds] * 3, rel=0.01)
    assert sorted(r["id"] for r in stored()) == sorted(r["id"] for r in report["results"])
    assert all(r["config"]["threads"] == 1 and r["check"]["passed"] for r in stored())


def test_blocks_take_turns_in_a_shuffled_order(monkeypatch):
    turns, real = [], Instance.time

    def time(instance, seconds, at_least, phase="test", **manner):
        turns.extend([instance] * (phase == "test"))
        return real(instance, seconds, at_least, phase, **manner)

    monkeypatch.setattr(Instance, "time", time)
    armbench.compare("logreg", "logreg", "logreg", processes=2)
    rounds = [tuple(turns[i : i + 3]) for i in range(0, len(turns), 3)]
    assert all(len(set(players)) == 3 for players in rounds)
    assert len(set(turns)) == 6
    assert len(set(rounds)) > 2


def test_a_waiting_worker_has_no_running_thread():
    with job_for("lenet", runtime="onnxruntime", threads=2, batch=8) as job:
        instance = job.start()
        instance.time(0.05, 1, turn=Turn(settle=True))
        tasks = psutil.Process(instance.worker._process.pid).threads()[1:]
        states = [Path(f"/proc/{task.id}/stat").read_text().rpartition(")")[2].split()[0] for task in tasks]
    assert len(states) >= 2
    assert "R" not in states


def test_candidates_that_do_not_fit_together_take_turns_whole(plugins, monkeypatch):
    monkeypatch.setattr(Machine, "available_bytes", lambda machine: 100e6)
    most, real = [], Instance.time

    def time(*arguments, **named):
        most.append(len(psutil.Process().children()))
        return real(*arguments, **named)

    monkeypatch.setattr(Instance, "time", time)
    before = len(psutil.Process().children())
    report = armbench.compare(taking(1), taking(3), processes=2)
    assert max(most) - before == 3  # two monitors and one worker
    assert [warning.code for warning in report.warnings] == ["not-interleaved"]
    assert report.comparisons[0].ratio == pytest.approx(3, rel=0.01)


def test_cold_against_warm_gets_no_verdict():
    report = cli_json("compare", "logreg", "logreg --once", "--budget", 0, "--fail-slower", "5%", status=3)
    assert report["comparisons"][0]["verdict"] is None
    assert "unlike-procedures" in codes(report)
    assert (
        "no verdict"
        in cli("compare", result_file("a.json", 1, [0.9, 1.1]), result_file("b.json", 9, None, "once")).stdout
    )


@pytest.mark.parametrize(
    ("median", "ci95", "verdict", "status"),
    [
        (1.2, [1.19, 1.21], "slower", 1),
        (1.04, [1.035, 1.042], "slower", 0),
        (1, [0.995, 1.005], "same", 0),
        (0.8, [0.79, 0.81], "faster", 0),
        (1.03, [0.98, 1.1], "inconclusive", 3),
    ],
)
def test_stored_results_and_the_gate(median, ci95, verdict, status):
    a, b = (
        result_file("old one.json", 1, [0.998, 1.002], kernel="6.1"),
        result_file("b.json", median, ci95, kernel="6.6"),
    )
    report = cli_json("compare", a, b, "--fail-slower", "5%", status=status)
    assert (report["comparisons"][0]["ratio"], report["comparisons"][0]["verdict"]) == (median, verdict)
    (warning,) = report["warnings"]
    assert "not interleaved" in warning["message"]
    assert "kernel 6.1 against 6.6" in warning["message"]


def test_compare_and_report_both_refuse_a_ratio_to_a_throttled_result():
    store([result(config={"threads": 2}), result(median=0.004, minute=1, sensors={"throttled": True})])
    report = cli_json("compare", *sorted(Path("results").iterdir()), "--fail-slower", "5%", status=3)
    (comparison,) = report["comparisons"]
    assert (comparison["ratio"], comparison["verdict"], report["gate"]) == (None, "inconclusive", "inconclusive")
    assert "too-disturbed" in codes(report)
    armbench.report(output="report.html")
    assert "too disturbed to compare" in Path("report.html").read_text()


def test_results_that_took_turns_give_the_same_ratio_again_and_in_a_report():
    live = armbench.compare("logreg --threads 1", "logreg --threads 2 --runtime onnxruntime", processes=4)
    again = armbench.compare(*sorted(armbench.load_results(), key=lambda one: one.config.threads))
    assert (again.comparisons[0].ci95, again.sets, again.warnings) == (live.comparisons[0].ci95, 4, live.warnings)
    (contest,) = contests_of(summarise_files(["results"], details=True).entries)
    first, later = sorted(contest.ranked, key=lambda entry: entry.row.threads)
    assert contest.ratio(later, first).value == pytest.approx(live.comparisons[0].ratio)


def test_two_evaluations_are_compared_by_a_metric():
    report = armbench.compare(evaluation(top1=0.99), evaluation(top1=0.9), by="top1", fail_slower="5%")
    (comparison,) = report.comparisons
    assert (comparison.ratio, comparison.verdict, report.gate) == (pytest.approx(0.9 / 0.99), "worse", "failed")
    with pytest.raises(armbench.UsageError, match="'top1' is none of this run's measurements: test_s, "):
        armbench.compare("logreg", "lenet", by="top1")


def test_a_stored_result_against_a_live_line():
    before = armbench.run("logreg", processes=2)
    report = armbench.compare(before, "lenet --batch 8 --processes 2")
    assert report.sets is None
    assert "name logreg against lenet" in report.warnings[0].message


def test_a_candidate_that_fails_is_named_and_stored(data):
    broken = shlex.quote(str(data / "tflite/person_detect.tflite"))
    report = cli_json("compare", "logreg", broken, status=1)
    assert report["status"] == "failed"
    assert "person_detect" in report["error"]
    assert report["comparisons"][0]["verdict"] is None
    assert [result["error_code"] for result in report["results"]] == ["unfinished", "raised"]
    assert [result["status"] for result in stored()] == ["failed"]
