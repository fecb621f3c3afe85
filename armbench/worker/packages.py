"""The packages that `setup` adds to a board's Python, without pip, venv or a network."""

from __future__ import annotations

import glob
import os
import shlex
import shutil
import sys
import tempfile
import zipfile
from importlib import metadata

_PREFIX = "packages-"


def earlier() -> dict[str, str]:
    """The versions of what an earlier `setup` added, for whichever Python."""
    return versions_in(_folders())


def in_use() -> dict[str, str]:
    """The same, if this Python was started by the launcher."""
    return versions_in(_folders_in_use())


def versions_in(folders: list[str]) -> dict[str, str]:
    return {one.metadata["Name"]: one.version for one in metadata.distributions(path=folders) if one.metadata["Name"]}


def install(wheels: list[str]) -> str:
    """Unpack wheels beside a launcher that starts this Python with them, and return the launcher's path.

    The system's packages stay in view, and so do those in use. The earlier folder goes only once the new one is whole.
    """
    home = _home()
    os.makedirs(home, exist_ok=True)
    packages = tempfile.mkdtemp(prefix=_PREFIX, dir=home)
    for folder in _folders_in_use():
        shutil.copytree(folder, packages, dirs_exist_ok=True)
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(packages)
    launcher, partial = os.path.join(home, "python"), os.path.join(packages, "launcher")
    with open(partial, "w", encoding="utf-8") as file:
        path = shlex.quote(packages) + "${PYTHONPATH:+:$PYTHONPATH}"
        file.write(f'#!/bin/sh\nPYTHONPATH={path} exec {shlex.quote(sys.executable)} "$@"\n')
    os.chmod(partial, 0o755)
    os.replace(partial, launcher)
    for folder in _folders():
        if folder != packages:
            shutil.rmtree(folder, ignore_errors=True)
    return launcher


def _home() -> str:
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return os.path.abspath(os.path.join(data, "armbench"))


def _folders() -> list[str]:
    return glob.glob(os.path.join(glob.escape(_home()), _PREFIX + "*"))


def _folders_in_use() -> list[str]:
    return [folder for folder in _folders() if folder in sys.path]
