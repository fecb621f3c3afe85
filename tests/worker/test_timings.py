"""Runs that notice each other. Other tests may be timing too, so these look only at the runs that they started."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import wait_for

from armbench.machines import conditions
from armbench.machines.machine import Machine
from armbench.options import MachineOptions
from armbench.worker import timings
from armbench.worker.folder import Folder


def runs_of(pid, runs=None):
    return [run for run in (timings.announced(Folder("/")) if runs is None else runs) if run.startswith(f"{pid}-")]


@pytest.fixture(autouse=True)
def ignore_other_tests(monkeypatch):
    read = Machine.readings
    monkeypatch.setattr(
        Machine, "readings", lambda self: [r | {"timings": runs_of(os.getpid(), r["timings"])} for r in read(self)]
    )


def others_seen_by(machine):
    return conditions.summarise(machine.readings()[-1:], [], [], 0).other_timings


def in_another_thread(function, *arguments):
    with ThreadPoolExecutor() as pool:
        return pool.submit(function, *arguments).result()


def test_a_run_over_ssh_is_seen_until_it_is_killed(board, tmp_path):
    python = ["sh", "-c", 'echo $$ > "$0"; exec python3 "$@"', str(tmp_path / "pid")]
    with Machine(MachineOptions()) as here, Machine(MachineOptions(host=board), python) as there:
        holder = int(Path("pid").read_text())
        conditions.announce_timing(here)
        assert others_seen_by(here) == 0
        in_another_thread(conditions.announce_timing, there)
        assert others_seen_by(here) == 1
        os.kill(holder, signal.SIGKILL)
        wait_for(lambda: others_seen_by(here) == 0)
    assert runs_of(os.getpid()) == []


def test_several_monitors_of_one_run_are_one_run():
    with Machine(MachineOptions()) as first, Machine(MachineOptions()) as second:
        conditions.announce_timing(first)
        conditions.announce_timing(second)
        assert (others_seen_by(first), in_another_thread(others_seen_by, first)) == (0, 1)
