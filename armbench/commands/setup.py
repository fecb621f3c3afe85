"""`setup`: give a board that has no internet a Python with the runtimes, and remember how to start it."""

from __future__ import annotations

import shlex
import tempfile
from pathlib import Path

from armbench.machines import hosts
from armbench.machines.machine import Machine
from armbench.options import MachineOptions
from armbench.runtimes.fetching import fetch_wheels
from armbench.support import progress
from armbench.support.errors import UsageError
from armbench.support.files import file_hash
from armbench.worker import environment


def set_up_board(options: MachineOptions, command: str | None = None) -> list[str]:
    """Returns the names of the wheels that were installed. A container's `command` is only checked and remembered."""
    if not options.host:
        raise UsageError("name the board with --host. For this machine, `armbench doctor` says what to install")
    if command is not None and options.python:
        raise UsageError("--python and --command do not go together")
    hosts.remembered_command(options.host)  # a damaged config is refused before any work
    with Machine(options, [options.python or "python3"] if command is None else _words(command)) as machine:
        python, wheels = machine.python, []
        with tempfile.TemporaryDirectory() as folder:
            if command is None:
                wheels = fetch_wheels(machine, Path(folder))
            else:
                _check_cache_is_shared(machine, Path(folder))
            if wheels:
                paths = [machine.place({wheel: file_hash(wheel)}) for wheel in wheels]
                with progress.task(f"Installing on {options.host}"):
                    python = [machine.monitor.call("install", environment.install, paths)]
    hosts.remember_command(options.host, python)
    return [wheel.name for wheel in wheels]


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"cannot read --command: {error}") from None
    if not words:
        raise UsageError("--command is empty; it is the line that starts a Python: docker run -i IMAGE python3")
    return words


def _check_cache_is_shared(machine: Machine, folder: Path) -> None:
    """Every worker is a container of its own, and must see the models that another was sent."""
    note = folder / "note"
    note.write_text(folder.name)
    machine.place({note: file_hash(note)})
    with Machine(MachineOptions(host=machine.host), machine.python) as other:
        if other.lacks({note: file_hash(note)}):
            raise UsageError("each run of --command has a cache of its own. Share one: -v armbench-cache:/cache")
