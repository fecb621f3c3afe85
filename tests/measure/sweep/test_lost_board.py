"""Sweeps in which a board goes away. The boards are logins to the tests' own sshd."""

from contextlib import suppress

import psutil
import pytest
from support import ONE_ROW, cli_json, stored, wait_for

import armbench
from armbench.measure.sweep import executor, shared
from armbench.measure.timing.series import Series

pytestmark = pytest.mark.long


class Power:
    """A board's switch. Off, its processes die and it takes no login."""

    def __init__(self, sshd, host):
        self._sshd, self._host = sshd, host
        self._keys = (sshd.folder / "keys").read_text()

    def off(self):
        others = [line for line in self._keys.splitlines(keepends=True) if f"/{self._host}/login" not in line]
        (self._sshd.folder / "keys").write_text("".join(others))
        home = str(self._sshd.home(self._host))
        workers = [worker for worker in self._sshd.workers() if worker.environ().get("HOME") == home]
        for connection in psutil.Process(self._sshd.process.pid).children():
            if set(workers) & set(under := connection.children(recursive=True)):
                for process in [connection, *under]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
        wait_for(lambda: not set(workers) & set(self._sshd.workers()))

    def on(self):
        (self._sshd.folder / "keys").write_text(self._keys)


@pytest.fixture
def power(sshd, second_board, monkeypatch):
    monkeypatch.setattr(executor, "SET_S", 0)
    switch = Power(sshd, second_board)
    yield switch
    switch.on()


def before(monkeypatch, owner, name, action, when=lambda *arguments: True):
    """Does `action` once, ahead of the first such call that `when` accepts."""
    real = getattr(owner, name)

    def wrapped(*arguments):
        if when(*arguments):
            monkeypatch.setattr(owner, name, real)
            action()
        return real(*arguments)

    monkeypatch.setattr(owner, name, wrapped)


MOMENTS = {
    "while rows are prepared": (shared.Shared, "subject", lambda _, row: row.options.threads == 2 and on_second(row)),
    "within a set": (Series, "finish", lambda series, *_: on_second(series)),
    "between sets": (executor, "next_step", lambda rows, *_: all(row.sets > 1 for row in rows if row.listed)),
}


def slow(name):
    return pytest.param(name, marks=pytest.mark.slow)


def on_second(row_or_series):
    return row_or_series.options.host == "second-board"


@pytest.mark.parametrize("moment", [name if name == "within a set" else slow(name) for name in MOMENTS])
def test_a_board_that_is_lost_costs_only_its_own_rows_and_the_same_command_resumes(
    board, second_board, power, monkeypatch, moment
):
    def sweep():
        return armbench.sweep("logreg", host=[board, second_board], threads=[1, 2], processes=3, runtime="litert")

    owner, name, when = MOMENTS[moment]
    before(monkeypatch, owner, name, power.off, when)
    report = sweep()
    kept = [entry for entry in report.entries if second_board not in entry.command]
    lost = [entry for entry in report.entries if second_board in entry.command]
    assert report.status == "failed"
    assert [entry.result.status for entry in kept] == ["ok", "ok"]
    assert report.best.command in [entry.command for entry in kept]
    assert any(second_board in (entry.reason or "") for entry in lost)

    power.on()
    again = sweep()
    assert (again.status, [entry.result.status for entry in again.entries]) == ("ok", ["ok"] * 4)
    assert all(entry.resumed for entry in again.entries if second_board not in entry.command)


def test_a_board_that_cannot_be_reached_fails_the_command_and_not_the_other_rows(board, second_board, power):
    power.off()
    report = cli_json("sweep", "logreg", "--host", f"{board},{second_board}", *ONE_ROW, "--once", status=1)
    assert second_board in report["error"] and report["best"]["command"] == report["entries"][0]["command"]
    assert {result["system"]["host"] for result in stored()} == {board}
