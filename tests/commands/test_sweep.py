import hashlib
import random
import shlex
import subprocess
import time
from pathlib import Path

import pytest
from support import ARMBENCH, cli, cli_json, stored, wait_for, write_model

import armbench
from armbench.machines.machine import Machine
from armbench.measure.combinations import combinations


def test_values_multiply_and_core_lists_stay_whole():
    options = {
        "threads": "1, 2",
        "type": "f32,qasymm8,int8",
        "cpus": ("big,little", "0,1"),
        "shape": ("x=1,3", "x=1,4"),
        "dim": ("n=8,16",),
    }
    runs = combinations(["a", "b"], options)
    assert len(runs) == 2 * 2 * 2 * 3 * 2 * 2
    assert {o.cpus for _, o in runs} == {"big", "little", "0,1"}
    assert {(o.shape["x"], o.dim["n"]) for _, o in runs} == {((1, 3), 8), ((1, 3), 16), ((1, 4), 8), ((1, 4), 16)}


def test_calibration_goes_only_to_int8():
    runs = combinations(["a"], {"type": "f32,int8", "calibration": "pictures"})
    assert [(o.type, o.calibration) for _, o in runs] == [("f32", None), ("int8", "pictures")]


def test_a_sweep_ends_in_a_confirmed_choice_that_meets_the_limits(data, lenet_data):
    write_model("guess.py", "FullyConnectedLayer(10, DummyAccessor(), None)", shape="28, 28, 1")
    line = [
        "sweep",
        "lenet",
        "guess.py",
        "--runtime",
        "litert,onnxruntime",
        "--target",
        "cpu,cuda",
        "--data",
        lenet_data,
    ]
    line += [
        "--processes",
        2,
        "--max-latency",
        "p99:1s",
        "--max-memory",
        "1GB",
        "--min-top1",
        "95%",
        "--dataset",
        data / "mnist",
        "--limit",
        200,
    ]
    report = cli_json(*line)
    reasons = {entry["command"]: entry["reason"] for entry in report["entries"]}
    assert len(reasons) == 8
    for command, reason in reasons.items():
        expected = (
            "no target cuda"
            if "cuda" in command and "litert" in command
            else "onnxruntime-gpu"
            if "cuda" in command
            else "top-1 is below"
            if "guess" in command
            else None
        )
        assert reason is expected or expected in reason
    best = report["best"]
    assert best["command"].startswith("armbench run lenet")
    assert best["confirmation"]["sets"] == 2
    again = cli_json(*shlex.split(best["command"])[1:])
    assert hashlib.sha256(Path(best["artifact"]).read_bytes()).hexdigest() == again["model"]["artifact_sha256"]
    screen = cli(*line).stdout
    assert all(
        words in screen for words in ("Best: armbench run lenet", "not possible", "4 result(s) came from an earlier")
    )


def scripted(milliseconds, **options):
    """A sweep over one, two and three threads, which take these times."""
    settings = {"runtime": "scripted", "runtime_option": {"ms": milliseconds}, "threads": "1,2,3", "processes": 1}
    return armbench.sweep("logreg", **settings | options)


def test_the_fastest_is_chosen_and_confirmed_against_the_runner_up(plugins):
    best = scripted("3/1/2").best
    (runner_up,) = best.confirmation.comparisons
    assert "--threads 2" in best.command and "--threads 3" in runner_up.candidate
    assert runner_up.ratio == pytest.approx(2, rel=1e-5)


def test_the_fastest_is_the_fastest_for_each_sample(plugins):
    assert "--batch 4" in scripted("3", threads=1, batch="1,4").best.command


def test_a_limit_leaves_out_what_misses_it_and_can_leave_nothing(plugins):
    report = scripted("3/1/2", max_latency="1.5ms")
    assert [entry.reason is None for entry in report.entries] == [False, True, False]
    assert report.best.confirmation is None
    report = scripted("3/1/2", max_latency="0.5ms")
    assert (report.status, report.best, report.error) == ("failed", None, "nothing meets the limits")


def test_a_failure_does_not_stop_the_rest(data):
    report = armbench.sweep(data / "tflite" / "person_detect.tflite", "logreg", once=True)
    assert [entry.result.status for entry in report.entries] == ["failed", "ok"]
    assert report.best.command == "armbench run logreg --once"


def test_a_killed_sweep_loses_nothing_and_repeats_nothing():
    command = [*ARMBENCH, "sweep", "logreg", "--batch", "1,2,3,4,5,6,7,8", "--processes", "1"]
    moments, seen = random.Random(0), {}
    for _ in range(4):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as sweep:
            wait_for(lambda: len(stored()) > len(seen) or sweep.poll() is not None)  # noqa: B023
            time.sleep(moments.uniform(0, 0.4))
            sweep.kill()
        now = {result["id"]: result for result in stored()}
        assert seen.items() <= now.items()
        seen = now
    report = cli_json(*command[len(ARMBENCH) :])
    assert sum(entry["resumed"] for entry in report["entries"]) == len(seen) >= 4
    assert sorted(result["model"]["batch"] for result in stored()) == list(range(1, 9))


def test_a_changed_model_or_fresh_is_measured_again():
    def resumed(outputs, **options):
        write_model("m.py", f"FullyConnectedLayer({outputs}, DummyAccessor(), None)")
        return armbench.sweep("m.py", once=True, **options).entries[0].resumed

    assert [resumed(2), resumed(2), resumed(33), resumed(33, fresh=True)] == [False, True, False, False]


def test_runs_that_share_a_store_and_a_cold_cache_do_not_collide(own_cache):
    runs = [subprocess.Popen([*ARMBENCH, "run", "lenet", "--once"], stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [run.wait() for run in runs] == [0] * 4
    assert [result["check"]["passed"] for result in stored()] == [True] * 4
    assert len(list((own_cache / "entries").iterdir())) == 2


def test_two_boards_are_swept_side_by_side_over_one_login_each(sshd, board, second_board):
    logins, overlapped = sshd.logins(), False
    command = [*ARMBENCH, "sweep", "lenet", "--host", f"{board},{second_board}", "--batch", "1,2", "--processes", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sweep:
        while sweep.poll() is None:
            overlapped |= not stored() and all(sshd.cache(host).exists() for host in (board, second_board))
            time.sleep(0.05)
        assert "Best: armbench run lenet" in sweep.stdout.read()
    assert sweep.returncode == 0
    assert overlapped
    assert sorted((r["system"]["host"], r["model"]["batch"]) for r in stored()) == sorted(
        (host, n) for host in (board, second_board) for n in (1, 2)
    )
    assert sshd.logins() - logins == 2


def test_a_weak_power_supply_is_reported_before_the_sweep(monkeypatch, capsys):
    real = Machine.readings
    monkeypatch.setattr(Machine, "readings", lambda machine: [{**real(machine)[-1], "throttle_bits": 1}])
    report = armbench.sweep("logreg", once=True)
    assert "before the sweep: The supply voltage" in capsys.readouterr().err
    assert "under-voltage" in {warning.code for warning in report.warnings}


def test_an_impossible_sweep_is_bad_usage():
    with pytest.raises(armbench.UsageError, match="no combination is possible: litert has no target cuda"):
        armbench.sweep("lenet", runtime="litert", target="cuda")
