import hashlib
import random
import shlex
import subprocess
import time
from pathlib import Path

import onnx
import pytest
from support import ARMBENCH, ONE_ROW, cli, cli_json, stored, wait_for, write_model

import armbench
from armbench.machines.machine import Machine
from armbench.measure.sweep.combinations import combinations, without_idle_options


def test_values_multiply_and_core_lists_stay_whole():
    options = {
        "threads": "1, 2",
        "type": "f32,qasymm8,int8",
        "cpus": ("big,little", "0,1"),
        "shape": ("x=1,3", "x=1,4"),
        "dim": ("n=8,16",),
    }
    runs = [row.options for row in combinations(["a", "b"], options)]
    assert len(runs) == 2 * 2 * 2 * 3 * 2 * 2
    assert {o.cpus for o in runs} == {"big", "little", "0,1"}
    assert {(o.shape["x"], o.dim["n"]) for o in runs} == {((1, 3), 8), ((1, 3), 16), ((1, 4), 8), ((1, 4), 16)}


@pytest.mark.parametrize(
    ("types", "given", "kept"),
    [
        ("f32,int8", {"calibration": "pictures"}, [False, True]),
        ("f32,int8-dynamic", {"keep_float": "conv1"}, [False, True]),
        ("int8,int8-dynamic", {"keep_float": "auto"}, [True, False]),
        ("f32,f16", {"calibration": "pictures"}, [False, True]),
        ("f32,f16", {"quantiser": "vendor"}, [True, True]),  # to be refused, and not dropped in silence
    ],
)
def test_an_option_goes_to_the_types_that_use_it(types, given, kept):
    (name,) = given
    assert [
        bool(getattr(row.options, name)) for row in without_idle_options(combinations(["a"], {"type": types, **given}))
    ] == kept


def test_dynamic_int8_keeps_its_layers_in_floats_beside_f32():
    options = {"runtime": "onnxruntime", "threads": 1, "keep_float": "ip1", "once": True}
    report = armbench.sweep("lenet", type="f32,int8-dynamic", **options)
    plain = armbench.run("lenet", type="int8-dynamic", **options)
    assert report.entries[1].result.model.artifact_sha256 == plain.model.artifact_sha256


@pytest.mark.long
def test_a_sweep_ends_in_a_choice_that_meets_the_limits(data, lenet_data):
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
    line += ["--type", "f32", "--threads", 1]
    line += [
        "--processes",
        2,
        "--max-latency",
        "p99:1s",
        "--max-memory",
        "1GB",
        "--min",
        "top1=95%",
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
        is_unscored = "guess" in command and reason is None  # it was slower than a row that met the limit
        assert reason is expected or is_unscored or expected in reason
    best = report["best"]
    assert best["command"].startswith("armbench run lenet")
    again = cli_json(*shlex.split(best["command"])[1:])
    assert hashlib.sha256(Path(best["artifact"]).read_bytes()).hexdigest() == again["model"]["artifact_sha256"]
    screen = cli(*line).stdout
    assert all(
        words in screen for words in ("Best: armbench run lenet", "not measured", "4 result(s) came from an earlier")
    )


def test_a_failure_does_not_stop_the_rest(data):
    report = armbench.sweep(data / "tflite/person_detect.tflite", "logreg", runtime="litert", threads=1, once=True)
    assert [entry.result.status for entry in report.entries] == ["failed", "ok"]
    assert report.best.command == "armbench run logreg --runtime litert --threads 1 --once"


def test_a_killed_sweep_loses_nothing_and_repeats_nothing():
    command = [*ARMBENCH, "sweep", "logreg", *ONE_ROW, "--batch", "1,2,3,4", "--processes", "1"]
    moments, seen = random.Random(0), {}
    for _ in range(2):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as sweep:
            wait_for(lambda: len(stored()) > len(seen) or sweep.poll() is not None)  # noqa: B023
            time.sleep(moments.uniform(0, 0.02))
            sweep.kill()
        now = {result["id"]: result for result in stored()}
        assert seen.items() <= now.items()
        seen = now
    report = cli_json(*command[len(ARMBENCH) :])
    batches = {result["model"]["batch"] for result in seen.values()}
    assert sum(entry["resumed"] for entry in report["entries"]) == len(batches) >= 2
    assert {result["model"]["batch"] for result in stored()} == {1, 2, 3, 4}


def test_a_changed_model_or_fresh_is_measured_again():
    def resumed(outputs, **options):
        write_model("m.py", f"FullyConnectedLayer({outputs}, DummyAccessor(), None)")
        return armbench.sweep("m.py", runtime="litert", threads=1, once=True, **options).entries[0].resumed

    assert [resumed(2), resumed(2), resumed(33), resumed(33, fresh=True)] == [False, True, False, False]


def test_runs_that_share_a_store_and_a_cold_cache_do_not_collide(own_cache):
    runs = [subprocess.Popen([*ARMBENCH, "run", "lenet", "--once"], stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [run.wait() for run in runs] == [0] * 4
    assert [result["check"]["passed"] for result in stored()] == [True] * 4
    assert len(list((own_cache / "entries").iterdir())) == 2  # the export and the reference


def test_two_boards_are_swept_side_by_side_over_one_login_each(sshd, board, second_board):
    logins, overlapped = sshd.logins(), False
    command = [*ARMBENCH, "sweep", "lenet", "--host", f"{board},{second_board}", "--batch", "1,2", "--processes", "2"]
    command += ONE_ROW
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
    report = armbench.sweep("logreg", runtime="litert", once=True)
    assert "before the sweep: The supply voltage" in capsys.readouterr().err
    assert "under-voltage" in {warning.code for warning in report.warnings}


def test_an_impossible_sweep_is_bad_usage():
    with pytest.raises(armbench.UsageError, match="no combination is possible: litert has no target cuda"):
        armbench.sweep("lenet", runtime="litert", target="cuda")


def test_the_answer_comes_first_with_its_ratios_to_the_runner_up_and_the_plain_default(scripted_sweep):
    lines = scripted_sweep(
        "logreg", "--runtime", "scripted", "--runtime-option", "ms=3/2", "--threads", "1,2"
    ).splitlines()
    first, words = lines[0], " ".join(lines[1 : lines.index("")])
    assert first.startswith("Best: armbench run logreg --runtime scripted --threads 2")
    assert "The runner-up, '1 thread', takes 1.50 times (" in words
    assert "The plain default, scripted in f32 on" in words
    assert [line.split()[0] for line in lines if " ms " in line and line[0].isdigit()] == ["2", "1"]
    assert len(stored()) == 2


def test_a_file_that_its_runtime_warns_of_gets_a_row_for_the_cleaned_file():
    graph = "g (float[1, 4] x, float[4] w) => (float[1, 4] y) <float[4] w = {1, 2, 3, 4}> { y = Mul(x, w) }"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}'), "old.onnx")
    report = armbench.sweep("old.onnx", runtime="onnxruntime", threads=1, processes=1)
    assert [entry.result.model.artifact for entry in report.entries] == ["original", "converted"]
    assert "--clean" in report.entries[1].command
