import json
import shlex
from pathlib import Path

import psutil
import pytest
from support import cli, cli_json, codes, job_for, stored

import armbench
from armbench.machines.machine import Machine
from armbench.runtimes.instance import Instance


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
    report = cli_json("compare", *lines, "--threads", 1, "--processes", 2, "--fail-slower", "5%", status=status)
    (comparison,) = report["comparisons"]
    assert (comparison["verdict"], report["gate"], report["sets"]) == (verdict, gate, 2)
    assert [comparison["ratio"], *comparison["ci95"]] == pytest.approx([milliseconds] * 3, rel=1e-5)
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
        instance.time(0.05, 1, settle=True)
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
    assert report.comparisons[0].ratio == pytest.approx(3, rel=1e-5)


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


def test_a_stored_result_against_a_live_line():
    before = armbench.run("logreg", processes=2)
    report = armbench.compare(before, "lenet --batch 8 --processes 2")
    assert report.sets is None
    assert "name logreg against lenet" in report.warnings[0].message


def test_a_candidate_that_fails_is_named_and_stored(data):
    broken = shlex.quote(str(data / "tflite" / "person_detect.tflite"))
    report = cli_json("compare", "logreg", broken, status=1)
    assert report["status"] == "failed"
    assert "person_detect" in report["error"]
    assert report["comparisons"][0]["verdict"] is None
    assert [result["error_code"] for result in report["results"]] == ["unfinished", "raised"]
    assert [result["status"] for result in stored()] == ["failed"]
