"""The real `ck` package, offline, in folders of its own."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from planted import lost_biases
from support import cli, cli_json, missing, stored

import armbench
from armbench.integrations.ck.program import arguments


class Ck:
    def __init__(self, home):
        self.home = home
        self.env = {"HOME": str(home), "CK_REPOS": str(home / "CK")}
        self.tmp = home / "CK/local/program/armbench/tmp"

    def __call__(self, *words):
        command = [sys.executable, "-c", "from ck.kernel import cli; cli()", *words]
        env = {**os.environ, **self.env, "PWD": os.getcwd()}
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout

    def benchmark(self, **variables):
        settings = [f"--env.{name}={value}" for name, value in variables.items()]
        return self("benchmark", "program:armbench", "--skip_freq", "--repetitions=1", "--record", *settings)

    def points(self):
        return sorted(self.home.glob("CK/local/experiment/*/ckp-*.0001.json"))


@pytest.fixture
def ck(tmp_path):
    if not importlib.util.find_spec("ck"):
        missing("ck: pip install ck")
    ck = Ck(tmp_path / "home")
    ck.home.mkdir()
    ck("set", "kernel", "--var.check_missing_modules=no")
    assert cli_json("ck", "install", env=ck.env)["entry"] == str(ck.tmp.parent)
    return ck


def test_ck_records_setup_and_test_with_inference_as_the_headline(ck, lenet_data):
    Path("Pat's (own) weights").symlink_to(lenet_data)
    output = ck.benchmark(
        CK_NETWORK="lenet",
        CK_DATA="Pat's (own) weights",
        CK_TARGET="cpu",
        CK_RUNTIME="onnxruntime",
        CK_THREADS=1,
        CK_BATCH_SIZE=2,
        CK_EXTRA_FLAGS="--processes 1 --runs 7",
    )
    assert "* Failed: no" in output
    (result,), (point,) = stored(), ck.points()
    assert (result["model"]["weights"], result["model"]["batch"], result["test_s"]["count"]) == ("file", 2, 7)
    assert (result["config"]["runtime"], result["config"]["threads"]) == ("onnxruntime", 1)
    setup, test = (pytest.approx(result[phase]["median"], abs=1e-9) for phase in ("setup_s", "test_s"))
    run = json.loads(point.read_text())["characteristics_list"][0]["run"]
    assert run["run_time_state"] == {"setup": setup, "test": test}
    assert (run["execution_time"], run["run_success"], run["armbench"]["id"]) == (test, "yes", result["id"])
    assert json.loads((ck.tmp / "tmp-ck-timer.json").read_text())["execution_time"] == setup


def test_a_failure_after_a_success_leaves_nothing_to_collect(ck):
    assert "Execution time" in ck("run", "program:armbench", "--env.CK_ONCE=YES")
    assert stored()[0]["procedure"] == "once"
    assert len(list(ck.tmp.glob("tmp-ck-*.json"))) == 2
    output = ck.benchmark(CK_NETWORK="no_such_network")
    assert "* Failed: yes" in output and "no_such_network" in output.partition("* Failed")[2]
    assert not list(ck.tmp.glob("tmp-ck-*.json")) and not ck.points()


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["openvino", "ncnn", "mnn"])
def test_ck_runs_the_optional_runtimes(ck, runtime):
    assert "* Failed: no" in ck.benchmark(CK_RUNTIME=runtime, CK_THREADS=1, CK_ONCE="yes")
    assert [(result["config"]["runtime"], result["check"]["passed"]) for result in stored()] == [(runtime, True)]


def test_a_wrong_answer_is_a_failure(ck, plant, lenet_data):
    plant(lost_biases)
    armbench.run("lenet", data=lenet_data, once=True)  # leaves the faulty export in the cache
    output = ck.benchmark(CK_DATA=lenet_data, CK_ONCE="yes")
    assert "* Failed: yes" in output and "the answer was wrong" in output
    assert not list(ck.tmp.glob("tmp-ck-*.json")) and not ck.points()


def test_values_never_run_as_shell(ck):
    for value in ("a;>ran", "a $(touch ran)"):
        assert "would hand to the shell" in ck("run", "program:armbench", f"--env.CK_DATA={value}")
    assert not list(Path().rglob("ran")) and not stored()


def test_installing_again_renews_the_entry_but_spares_another_program(ck):
    meta = ck.tmp.parent / ".cm/meta.json"
    original = json.loads(meta.read_text())
    meta.write_text(json.dumps({**original, "run_cmds": {"old": {}}}))
    cli("ck", "install", env=ck.env)
    assert json.loads(meta.read_text()) == original
    meta.write_text("{}")
    assert "another program" in cli("ck", "install", env=ck.env, status=2).stderr
    assert meta.read_text() == "{}"


def test_variables_become_options():
    variables = {"CK_HOST": "pi@board", "CK_TYPE": "int8", "CK_ONCE": "1", "CK_EXTRA_FLAGS": "--image 'a cat.png'"}
    assert arguments(variables) == ["--host=pi@board", "--type=int8", "--once", "--image", "a cat.png"]
    for bad in ({"CK_ONCE": "maybe"}, {"CK_EXTRA_FLAGS": "--image 'a"}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            arguments(bad)
