"""Runs that notice each other. Other tests may be timing too, so these look only at the runs that they started."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import ARMBENCH, codes, wait_for

import armbench
from armbench.machines import conditions
from armbench.machines.machine import Machine
from armbench.options import MachineOptions
from armbench.worker.system import timings
from armbench.worker.system.folder import Folder


def runs_of(pid, runs=None):
    return [run for run in (timings.announced(Folder("/")) if runs is None else runs) if run.startswith(f"{pid}-")]


@pytest.fixture(autouse=True)
def watched(monkeypatch):
    """The processes whose runs the readings show."""
    pids, read = [os.getpid()], Machine.readings

    def only_watched(reading):
        return reading | {"timings": [run for pid in pids for run in runs_of(pid, reading["timings"])]}

    monkeypatch.setattr(Machine, "readings", lambda machine: [only_watched(reading) for reading in read(machine)])
    return pids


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


def test_a_run_beside_another_says_so_and_one_after_it_does_not(watched):
    command = [*ARMBENCH, "run", "logreg", "--sustain", "2min", "--period", "50ms"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as other:
        try:
            wait_for(lambda: runs_of(other.pid))
            watched.append(other.pid)
            beside = armbench.run("logreg", once=True)
        finally:
            other.kill()
    wait_for(lambda: not runs_of(other.pid))
    after = armbench.run("logreg", once=True)
    assert (beside.sensors.other_timings, "other-timing" in codes(beside)) == (1, True)
    assert (after.sensors.other_timings, "other-timing" in codes(after)) == (0, False)


def test_the_candidates_of_a_comparison_are_one_run():
    report = armbench.compare("logreg", "logreg", processes=1, runs=5)
    assert [result.sensors.other_timings for result in report.results] == [0, 0]
