"""onnxruntime reads its telemetry switch as it is imported, so a spy looks at the switch at that moment."""

import shlex
import sys
from pathlib import Path

import pytest
from support import cli

SPY = """
import os, sys

def spy(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        switch = os.environ.get("ORT_DISABLE_TELEMETRY")
        place = "parent" if "-m" in sys.orig_argv else "remote" if "SSH_CONNECTION" in os.environ else "local"
        with open({log!r}, "a") as log:
            print(place, switch, file=log)
        if switch != "1":
            os._exit(9)  # before anything can be sent

sys.addaudithook(spy)
"""


@pytest.fixture
def spied(tmp_path, monkeypatch, own_cache):
    """Runs a command in which the parent quantises with onnxruntime, and returns what the spy saw."""
    log = tmp_path / "log"
    Path("sitecustomize.py").write_text(SPY.format(log=str(log)))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    # This Python drops the switch, so a worker cannot just have inherited it.
    python = tmp_path / "python"
    words = ["env", "-u", "ORT_DISABLE_TELEMETRY", f"PYTHONPATH={tmp_path}", sys.executable]
    python.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    python.chmod(0o755)

    def run(*flags):
        cli("run", "logreg", "--runtime", "onnxruntime", "--type", "int8", "--once", "--python", python, *flags)
        return set(log.read_text().splitlines())

    return run


def test_it_is_off_in_the_parent_and_in_a_local_worker(spied, monkeypatch):
    monkeypatch.delenv("SSH_CONNECTION", raising=False)
    assert spied() == {"parent 1", "local 1"}


def test_it_is_off_in_a_remote_worker(board, spied):
    assert spied("--host", board) == {"parent 1", "remote 1"}
