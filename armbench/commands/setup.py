"""`setup`: give a board that has no internet a Python with the runtimes, or build a virtual board."""

from __future__ import annotations

import shlex
import tempfile
from pathlib import Path

from armbench.machines import hosts
from armbench.machines.machine import Machine
from armbench.machines.virtual import boards, building
from armbench.options import MachineOptions
from armbench.runtimes import registry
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
    if boards.is_virtual(options.host):
        if command is not None or options.python:
            raise UsageError(f"--python and --command do not go with {options.host}, which has its own Python")
        return _build_virtual(boards.board_named(options.host), options)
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


def _build_virtual(board: boards.Board, options: MachineOptions) -> list[str]:
    def fetch(python: Path, folder: Path) -> list[Path]:
        with Machine(options, [str(python)]) as machine:
            return fetch_wheels(machine, folder)

    runtimes = registry.runtimes() if board.core.architecture == boards.ARM64 else []
    packages = [name for runtime in runtimes for name in runtime.debian_packages.get(board.release, ())]
    return building.build(board, packages, fetch)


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
