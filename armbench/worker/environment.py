"""What this Python has, and adding wheels to it without pip, venv or a network."""

from __future__ import annotations

import os
import platform
import shlex
import shutil
import sys
import tempfile
import zipfile
from importlib import metadata


def glibc() -> str | None:
    library, version = platform.libc_ver()
    return version if library == "glibc" else None


def versions(packages: list[str]) -> dict[str, str]:
    """Without importing them, which may be what crashes."""
    found: dict[str, str] = {}
    for name in packages:
        for distribution in metadata.distributions(name=name.replace("-", "_")):
            found.setdefault(name, distribution.version)
    return found


def install(wheels: list[str]) -> str:
    """Unpack wheels beside a launcher that starts this Python with them, and return the launcher's path.

    The system's packages stay in view, and an earlier environment is replaced only once the new one is whole.
    """
    home = os.path.join(os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share"), "armbench")
    os.makedirs(home, exist_ok=True)
    packages = tempfile.mkdtemp(prefix="packages-", dir=home)
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(packages)
    launcher, partial = os.path.join(home, "python"), os.path.join(packages, "launcher")
    with open(partial, "w", encoding="utf-8") as file:
        path = shlex.quote(packages) + "${PYTHONPATH:+:$PYTHONPATH}"
        file.write(f'#!/bin/sh\nPYTHONPATH={path} exec {shlex.quote(sys.executable)} "$@"\n')
    os.chmod(partial, 0o755)
    os.replace(partial, launcher)
    for name in os.listdir(home):
        if name.startswith("packages-") and name != os.path.basename(packages):
            shutil.rmtree(os.path.join(home, name), ignore_errors=True)
    return launcher
