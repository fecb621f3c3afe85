"""`setup`: give a board that has no internet a Python with the runtimes, and remember how to start it."""

from __future__ import annotations

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from armbench.machines import hosts
from armbench.machines.machine import Machine
from armbench.options import MachineOptions
from armbench.support import progress
from armbench.support.errors import UnsupportedError, UsageError, require
from armbench.support.files import file_hash

# Each runtime's choices, the best first. pip judges a wheel's needs by this Python, so it misses an older one's.
_CHOICES = {
    "litert": (["ai-edge-litert"], ["tflite-runtime", "numpy<2"]),
    "onnxruntime": (["onnxruntime"],),
    "opencl": (["pyopencl", "typing-extensions", "importlib-resources"],),
}
_OLDEST_GLIBC_MINOR = 17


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
                wheels = _fetch(machine, Path(folder))
            else:
                _check_cache_is_shared(machine, Path(folder))
            if wheels:
                paths = [machine.place({wheel: file_hash(wheel)}) for wheel in wheels]
                with progress.task(f"Installing on {options.host}"):
                    python = [machine.monitor.call("install", "environment.install", wheels=paths)]
    hosts.remember_command(options.host, python)
    return [wheel.name for wheel in wheels]


def pip_target(python: str, arch: str, glibc: str) -> list[str]:
    """pip's options for wheels that suit this Python. It does not work out the older manylinux tags by itself."""
    minors = range(int(glibc.split(".")[1]), _OLDEST_GLIBC_MINOR - 1, -1)
    platforms = [*(f"manylinux_2_{minor}" for minor in minors), "manylinux2014", "linux"]
    return [f"--python-version={python}", *(f"--platform={name}_{arch}" for name in platforms)]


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


def _fetch(machine: Machine, folder: Path) -> list[Path]:
    """Wheels for what the board's Python lacks. What it has is kept: a Jetson's onnxruntime may be the GPU build."""
    call, system = machine.monitor.call, machine.system
    wanted = [name for name in _CHOICES if not machine.has(name)]
    if not call("start", "opencl_driver.drivers") and "opencl" in wanted:
        wanted.remove("opencl")
    if not wanted:
        return []
    require("pip", "pip", "Fetching wheels")
    if not (glibc := call("start", "environment.glibc")):
        raise UnsupportedError(f"{machine.host} has no glibc, which the runtimes' wheels need; use a container")
    pip = _Pip(pip_target(str(system.python), str(system.arch), glibc), folder)
    own_numpy = call("start", "environment.versions", packages=["numpy"]).get("numpy", "")
    # The board's own packages may have been built for its NumPy 1. PyPI has no NumPy for 32-bit Arm.
    if not pip.add(["numpy<2" if own_numpy.startswith("1.") or system.bits == 32 else "numpy"]):
        if system.bits == 64:
            raise UnsupportedError(f"pip could not fetch NumPy for {machine.host}: {pip.complaint}")
        if not own_numpy:
            raise UnsupportedError(f"{machine.host} is 32-bit and has no NumPy. There: sudo apt install python3-numpy")
        added = ["litert" in wanted and pip.add(["--no-deps", "tflite-runtime"])]
    else:
        added = [any(pip.add(choice) for choice in _CHOICES[name]) for name in wanted]
    if not any(added) and not any(map(machine.has, (*_CHOICES, "armnn"))):
        board = f"Python {system.python} on {system.arch} with glibc {glibc}"
        raise UnsupportedError(f"pip found no runtime for {board}: {pip.complaint}")
    return pip.wheels if any(added) else []


class _Pip:
    """A growing set of requirements, and one consistent set of wheels for them."""

    def __init__(self, target: list[str], folder: Path) -> None:
        self._target, self._folder = target, folder
        self._requirements: list[str] = []
        self.wheels: list[Path] = []
        self.complaint = ""

    def add(self, requirements: list[str]) -> bool:
        folder = tempfile.mkdtemp(dir=self._folder)
        command = [sys.executable, "-m", "pip", "download", "--only-binary=:all:", "--dest", folder, *self._target]
        with progress.task(f"Fetching {requirements[-1] if requirements[0][0] == '-' else requirements[0]}"):
            done = subprocess.run([*command, *self._requirements, *requirements], capture_output=True, text=True)
        if done.returncode:
            self.complaint = " ".join(done.stderr.strip().splitlines()[-2:])[-500:]
        else:
            self._requirements += requirements
            self.wheels = sorted(Path(folder).glob("*.whl"))
        return not done.returncode
