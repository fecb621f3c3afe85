"""From a plain installation outside the checkout, through one `setup`, to a sweep of every runtime."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

pytestmark = pytest.mark.slow

RUNTIMES = {"litert", "onnxruntime", "openvino", "ncnn", "mnn"}


def call(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def distributions(*folders):
    return {path.name.partition("-")[0].lower() for folder in folders for path in Path(folder).rglob("*.dist-info")}


def test_one_setup_gives_yolo_a_checked_row_on_every_runtime(data, own_cache, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    Path("source").mkdir()
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "source")
    for name in ("armbench", "models", "weights"):
        shutil.copytree(ROOT / name, Path("source", name))
    call(sys.executable, "-m", "venv", "env")
    call("env/bin/pip", "install", "--no-compile", "./source")
    shutil.rmtree("source")
    assert not distributions("env") & {"openvino", "ncnn", "pnnx", "mnn"}

    call("env/bin/armbench", "setup", "--runtime", "all")
    fetched = distributions("env", own_cache)
    assert "pnnx" in fetched and not fetched & {"torch", "openvino_telemetry", "executorch"}

    line = ("sweep", data / "modern/yolo11n_random.onnx", "--runtime", "all", "--processes", 1, "--runs", 3)
    report = json.loads(call("env/bin/armbench", *line, "--json"))
    rows = [entry["result"] for entry in report["entries"] if entry["result"]]
    passed = {
        row["config"]["runtime"] for row in rows if row["check"]["passed"] and row["config"]["precision"] == "f32"
    }
    assert passed >= RUNTIMES, [(entry["command"], entry["reason"]) for entry in report["entries"]]
