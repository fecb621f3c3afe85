"""Wheels for another machine's Python, fetched by this one's pip."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from armbench.support import progress

_OLDEST_GLIBC_MINOR = 17


def pip_target(python: str, arch: str, glibc: str) -> list[str]:
    """pip's options for wheels that suit this Python. It does not work out the older manylinux tags by itself."""
    minors = range(int(glibc.split(".")[1]), _OLDEST_GLIBC_MINOR - 1, -1)
    platforms = [*(f"manylinux_2_{minor}" for minor in minors), "manylinux2014", "linux"]
    return [f"--python-version={python}", *(f"--platform={name}_{arch}" for name in platforms)]


class Pip:
    """A growing set of requirements, and one consistent set of wheels for them."""

    def __init__(self, target: list[str], folder: Path) -> None:
        self._target, self._folder = target, folder
        self._requirements: list[str] = []
        self.wheels: list[Path] = []
        self.complaint = ""

    def add(self, requirements: Sequence[str]) -> bool:
        folder = tempfile.mkdtemp(dir=self._folder)
        command = [sys.executable, "-m", "pip", "download", "--only-binary=:all:", "--dest", folder, *self._target]
        package = next(word for word in requirements if not word.startswith("-"))
        with progress.task(f"Fetching {package}"):
            done = subprocess.run([*command, *self._requirements, *requirements], capture_output=True, text=True)
        if done.returncode:
            self.complaint = " ".join(done.stderr.strip().splitlines()[-2:])[-500:]
        else:
            self._requirements += requirements
            self.wheels = sorted(Path(folder).glob("*.whl"))
        return not done.returncode
