"""--host, over a real sshd on loopback."""

import getpass
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from support import ARMBENCH, cli, cli_json, is_gone, wait_for

import armbench
from armbench.machines.failures import WorkerFailure
from armbench.machines.machine import Machine
from armbench.options import MachineOptions
from armbench.support.files import file_hash


def stamps(folder):
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.rglob("*.tflite")}


def test_lenet_runs_on_an_emulated_board_and_is_sent_once(sshd, board, arm_python, lenet_data):
    python = sshd.home() / "my 'python'"
    python.symlink_to(arm_python)
    line = ["run", "lenet", "--data", lenet_data, "--host", board, "--once"]
    result = cli_json(*line, "--python", "~/my 'python'", "--runtime=armnn", "--target=neon", "--strict")
    assert (result["check"]["passed"], result["config"]["backends"]) == (True, ["CpuAcc"])
    assert (result["system"]["arch"], result["system"]["host"]) == ("aarch64", board)
    sent = stamps(sshd.cache())
    assert result["model"]["artifact_sha256"] in map(file_hash, sent)
    assert cli_json(*line, "--runtime=litert")["check"]["passed"]
    assert stamps(sshd.cache()) == sent
    wait_for(lambda: not sshd.workers())


def test_many_workers_share_one_login_and_the_user_is_not_recorded(sshd, board, data):
    model = shutil.copy(data / "onnx/mnist.onnx", 'it\'s a "model" $(x).onnx')
    before, user = sshd.logins(), getpass.getuser()
    result = cli_json("run", model, "--host", f"{user}@{board}", "--processes=3", "--runs=3")
    assert (result["status"], len(result["processes"]), sshd.logins() - before) == ("ok", 3, 1)
    assert result["system"]["host"] == board and f"{user}@" not in json.dumps(result)


def test_each_host_has_its_own_cache(sshd, second_board):
    assert not sshd.cache(second_board).exists()
    assert armbench.run("logreg", host=second_board, once=True).status == "ok"
    assert stamps(sshd.cache(second_board))


@pytest.mark.parametrize("victim", ["client", "server", "armbench"])
def test_a_dropped_link_leaves_no_worker(sshd, board, victim):
    wait_for(lambda: not sshd.workers())
    command = [*ARMBENCH, "run", "logreg", "--runtime=onnxruntime", "--host", board, "--sustain=10min", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        try:
            wait_for(lambda: any("onnxruntime" in Path(f"/proc/{w.pid}/maps").read_text() for w in sshd.workers()))
            workers, parent = sshd.workers(), psutil.Process(run.pid)
            master = next(child for child in parent.children() if "ControlMaster=yes" in child.cmdline())
            session = psutil.Process(sshd.process.pid).children(recursive=True)
            victims = {"client": [master], "armbench": [parent], "server": [p for p in session if "sshd" in p.name()]}
            for process in victims[victim]:
                process.send_signal(signal.SIGKILL)
            output, errors = run.communicate(timeout=60)
        finally:
            run.kill()
    wait_for(lambda: all(map(is_gone, [*workers, master])))
    if victim != "armbench":
        assert run.returncode == 1 and "Traceback" not in errors
        (stored,) = Path("results").glob("*.json")
        assert json.loads(stored.read_text()) == json.loads(output)
        assert json.loads(output)["status"] == "failed" and "connection to board was lost" in output


def test_a_half_sent_or_damaged_file_is_never_used(sshd, board, monkeypatch):
    model = Path("weights.bin")
    model.write_bytes(os.urandom(9 << 20))
    files = {model: file_hash(model)}
    with Machine(MachineOptions(host=board)) as machine, pytest.raises(WorkerFailure, match="was lost"):
        call = machine.monitor.call

        def drop_after_one_chunk(phase, function, **arguments):
            answer = call(phase, function, **arguments)
            if function.__name__ == "append":
                machine.link._master.kill()
                machine.link._master.wait()
            return answer

        monkeypatch.setattr(machine.monitor, "call", drop_after_one_chunk)
        machine.place(files)
    assert not list(sshd.cache().rglob(model.name))
    with Machine(MachineOptions(host=board)) as machine:
        there = Path(machine.place(files))
        assert there.read_bytes() == model.read_bytes() and os.listdir(there.parent) == [model.name]
        there.write_bytes(b"cut short by a power failure")
        assert Path(machine.place(files)).read_bytes() == model.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--host=-v"], "not starting with '-'"),
        (["--host=with-no-key"], "cannot reach with-no-key: "),
        (["--host=board", "--python=/no/such/python"], "cannot use /no/such/python"),
    ],
)
def test_a_board_that_cannot_be_used_gets_one_message(board, arguments, message):
    done = cli("run", "logreg", *arguments, status=2)
    assert message in done.stderr and len(done.stderr.splitlines()) == 1
