"""Builds a virtual board. Packages are only unpacked, so it takes no root, binfmt_misc or chroot."""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from armbench.machines.virtual import boards, launcher, programs
from armbench.machines.virtual.boards import Board
from armbench.machines.virtual.programs import Programs
from armbench.support import progress
from armbench.support.errors import UsageError

# Given a Python and a folder, it fetches into the folder the wheels that this Python lacks.
FetchWheels = Callable[[Path, Path], list[Path]]

_BASE = ("base-files", "python3", "python3-numpy", "libstdc++6")
_RECORD = "packages.txt"
_SCRATCH = ".building-"


def build(board: Board, debian_packages: Collection[str], fetch: FetchWheels) -> list[str]:
    """Returns the names of the wheels that were installed. A system that lacks nothing is kept as it is."""
    tools = programs.find(board.core.architecture)
    packages = ",".join(sorted({*_BASE, *debian_packages}))
    with _alone_in(boards.home()) as scratch:
        if (board.system / _RECORD).exists() and (board.system / _RECORD).read_text() == packages:
            python = launcher.write(board, board.folder, board.system, tools)
            if not fetch(python, scratch):
                return []
        system = scratch / "system"
        _unpack_debian(board, packages, system, tools)
        wheels = fetch(launcher.write(board, scratch / "board", system, tools), scratch)
        _unpack_wheels(wheels, system)
        (system / _RECORD).write_text(packages)
        if board.system.exists():
            board.system.rename(scratch / "replaced")
        system.rename(board.system)  # only a whole system ever has this name
        launcher.write(board, board.folder, board.system, tools)
    return [wheel.name for wheel in wheels]


@contextmanager
def _alone_in(home: Path) -> Iterator[Path]:
    """Wait for any other setup, clear what a killed one left, and give a scratch folder."""
    try:
        home.mkdir(parents=True, exist_ok=True)
        with open(home / ".lock", "w") as lock:
            with progress.task("Waiting for another setup"):
                fcntl.flock(lock, fcntl.LOCK_EX)
            for abandoned in home.glob(f"{_SCRATCH}*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=home, ignore_cleanup_errors=True) as scratch:
                yield Path(scratch)
    except OSError as error:
        raise UsageError(f"cannot build a virtual board in {home}: {error.strerror}", "Set ARMBENCH_CACHE") from None


def _unpack_debian(board: Board, packages: str, system: Path, tools: Programs) -> None:
    # No package's script runs in this variant, so the warning against doing it as root does not apply.
    how = ["--variant=extract", "--mode=chrootless", "--skip=check/chrootless"]
    what = [f"--arch={board.core.architecture.debian}", f"--include={packages}", board.release]
    programs.run(f"Fetching Debian {board.release}", [tools.mmdebstrap, *how, *what, system])
    for choice in ("blas", "lapack"):  # what their scripts would have done
        for library in system.glob(f"usr/lib/*/{choice}/lib*.so.3"):
            (library.parents[1] / library.name).symlink_to(os.path.join(choice, library.name))


def _unpack_wheels(wheels: list[Path], system: Path) -> None:
    (library,) = system.glob("usr/lib/python3.*")
    with progress.task("Unpacking the wheels", len(wheels)) as update:
        for done, wheel in enumerate(wheels):
            update(done)
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(system / "usr/local/lib" / library.name / "dist-packages")
