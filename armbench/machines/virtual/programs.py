"""The system's programs that a virtual board is made with."""

from __future__ import annotations

import contextlib
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from armbench.machines.virtual.boards import Architecture
from armbench.support import log, progress
from armbench.support.errors import UnsupportedError
from armbench.support.files import PathLike


class Programs(NamedTuple):
    qemu: str
    compiler: str
    mmdebstrap: str


def find(architecture: Architecture) -> Programs:
    """If any is missing, one message names all that has to be installed."""
    if sys.platform != "linux":
        raise UnsupportedError("a virtual board needs Linux. Run armbench in a Debian container or virtual machine")
    conda_forges, debians = f"qemu-execve-{architecture.qemu}", f"qemu-{architecture.qemu}"
    installed = list(filter(None, map(shutil.which, (conda_forges, debians))))
    qemu = next(filter(_takes_plugins, installed), None)
    compiler, mmdebstrap = shutil.which("cc") or shutil.which("gcc"), shutil.which("mmdebstrap")
    if qemu and compiler and mmdebstrap:
        return Programs(qemu, compiler, mmdebstrap)
    lacking = {debians: "qemu-user"} if not installed else {}
    lacking |= {"a C compiler": "gcc libc6-dev"} if not compiler else {}
    lacking |= {"mmdebstrap": "mmdebstrap debian-archive-keyring"} if not mmdebstrap else {}
    if lacking:
        remedy = f"Install with: sudo apt install {' '.join(lacking.values())}"
        raise UnsupportedError(f"a virtual board needs {' and '.join(lacking)}", remedy)
    cause = f"{installed[0]} takes no plugins, as no static build does, so it cannot count instructions"
    raise UnsupportedError(cause, f"Put one that does on PATH: Debian 12's qemu-user, or conda-forge's {conda_forges}")


def run(description: str, command: Sequence[PathLike]) -> None:
    """With progress, and with the end of what it printed if it fails."""
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    with process, progress.task(description):
        printed = None
        try:
            while printed is None:
                progress.redraw()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    printed, _ = process.communicate(timeout=progress.REDRAW_S)
        finally:
            process.terminate()
    log.note(printed)
    if process.returncode:
        ending = " ".join(printed.strip().splitlines()[-6:])[-700:]
        raise UnsupportedError(f"{Path(command[0]).name} failed: {ending}", "--verbose shows all that it printed")


def _takes_plugins(qemu: str) -> bool:
    try:
        return b"-plugin" in subprocess.run([qemu, "-h"], capture_output=True).stdout
    except OSError:
        return False
