"""A vendor's tool that turns one model file into another. It runs on this machine, wherever the runtime is.

None is trusted. Some write over their input, some crash, and some report success whatever happened. So each runs in a
child process, on copies, with a time limit, and has succeeded only if its output files are there.
"""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from armbench.support import cache, deadline, log, progress
from armbench.support.errors import UnsupportedError, reason_of, require
from armbench.support.files import NotWritten
from armbench.worker import telemetry

if TYPE_CHECKING:
    from importlib.metadata import Distribution

TIME_LIMIT_S = 900
REASON = "armbench's reason: "  # a child that is armbench's own code prints this before its last words
_FAULTS = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGTRAP)
_RAISED = re.compile(r"^Traceback .*\n(?: .*\n)+(\S.*)", re.MULTILINE)
_REASON_LINES, _REASON_CHARACTERS = 3, 400


class ConverterMissing(UnsupportedError):
    """It is neither in this environment nor in its own folder."""


class ConversionFailed(UnsupportedError):
    """It crashed, ran out of time, or wrote nothing."""


class ConverterCrashed(ConversionFailed):
    """By a fault of its own, which the same input brings on again."""


@dataclass(frozen=True)
class Converter:
    """`name` is its distribution's. `remedy` is the command that gets it, for the message when it is missing.

    It is taken from this environment if it is there, and else from a folder of its own, which `install` fills. Only the
    child process sees that folder, so what a converter pins cannot change what is timed. `switches` are variables
    for the child's environment.
    """

    name: str
    requirements: tuple[str, ...]
    remedy: str
    with_dependencies: bool = True
    switches: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def title(self) -> str:
        """What messages call it."""
        return self.name

    @property
    def folder(self) -> Path:
        return cache.folder() / "converters" / f"{self.name}-{sys.implementation.cache_tag}"

    @property
    def is_installed(self) -> bool:
        return bool(self._here() or self._apart())

    @property
    def version(self) -> str:
        return self._distribution().version

    def file(self, name: str) -> Path:
        """One that it installed, such as a program, by its path in the wheel."""
        return Path(str(self._distribution().locate_file(name)))

    def require(self) -> None:
        """Raise now if it is missing, and not after its inputs have been made."""
        self._distribution()

    def install(self) -> None:
        """Unless it is installed. The folder appears whole or not at all."""
        if self.is_installed:
            return
        require("pip", "pip", f"Installing {self.name}")
        flags = ["--only-binary=:all:", *([] if self.with_dependencies else ["--no-deps"])]
        with _made_whole(self.folder) as new, progress.task(f"Installing {self.name}"):
            command = [sys.executable, "-m", "pip", "install", "--target", str(new), *flags, *self.requirements]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            log.note(done.stdout + done.stderr, "pip")
            if done.returncode:
                raise UnsupportedError(f"pip could not install {self.name}: {last_words(done.stderr)}")

    def run(
        self,
        command: Sequence[str | Path],
        inputs: Mapping[str, Path],
        outputs: Mapping[str, Path],
        task: str,
        time_limit_s: float = TIME_LIMIT_S,
    ) -> str:
        """Run `command` in an empty folder, and return what it printed.

        The files or folders of `inputs` are first copied there, each under its key. Those that the keys of `outputs`
        name are then moved out. `task` completes the words "NAME could not".
        """
        environment = self._environment()
        beside_outputs = next(iter(outputs.values())).parent
        with tempfile.TemporaryDirectory(dir=beside_outputs) as scratch:
            folder = Path(scratch).absolute()
            for name, source in inputs.items():
                _copy(source, folder / name)
            status, printed = _call(command, folder, environment, time_limit_s)
            log.note(printed, self.name)
            if status and -status in _FAULTS:
                problem = f"{self.title} could not {task}: it crashed ({signal.Signals(-status).name})"
                raise ConverterCrashed(problem, "--verbose shows its log")
            if reason := _failure(status, printed, [folder / name for name in outputs], time_limit_s):
                raise ConversionFailed(f"{self.title} could not {task}: {reason}")
            for name, destination in outputs.items():
                shutil.move(folder / name, destination)
        return printed

    def _environment(self) -> dict[str, str]:
        self.require()
        environment = {**os.environ, **telemetry.SWITCHES, **self.switches}
        own = [] if self._here() else [str(self.folder)]
        inherited = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
        return environment | {"PYTHONPATH": os.pathsep.join(own + inherited)}

    def _distribution(self) -> Distribution:
        if found := self._here() or self._apart():
            return found
        raise ConverterMissing(f"this machine has no {self.title} to convert with", f"Install it with: {self.remedy}")

    def _here(self) -> Distribution | None:
        return _find(self.name, sys.path)

    def _apart(self) -> Distribution | None:
        return _find(self.name, [str(self.folder)])


def with_companions(files: Sequence[Path], first_as: str) -> dict[str, Path]:
    """As `inputs`: a model under a new name, and the files of its weights under the names that it knows them by."""
    model, *weights = files
    return {first_as: model} | {os.path.relpath(path, model.parent): path for path in weights}


def last_words(printed: str) -> str:
    """Of a Python that raised an error, the start of its message."""
    if REASON not in printed and (raised := _RAISED.findall(printed)):
        return raised[-1][:_REASON_CHARACTERS].strip()
    lines = [line.strip() for line in printed.rpartition(REASON)[2].splitlines() if line.strip()]
    return " ".join(lines[-_REASON_LINES:])[-_REASON_CHARACTERS:]


@contextmanager
def _made_whole(folder: Path) -> Iterator[Path]:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
            yield Path(scratch, "new")
            if folder.exists():
                folder.rename(Path(scratch, "damaged"))
            Path(scratch, "new").rename(folder)
    except OSError as error:
        raise NotWritten(f"to {folder}", reason_of(error), "Set ARMBENCH_CACHE to another folder") from None


def _find(name: str, path: list[str]) -> Distribution | None:
    from importlib.metadata import distributions

    return next(iter(distributions(name=name, path=path)), None)


def _copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, destination)
    else:
        shutil.copyfile(source, destination)


def _call(
    command: Sequence[str | Path], folder: Path, environment: Mapping[str, str], time_limit_s: float
) -> tuple[int | None, str]:
    """The status is None if it ran out of time."""
    with tempfile.TemporaryFile("w+", errors="replace", dir=folder) as output:
        try:
            status: int | None = subprocess.call(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=min(time_limit_s, deadline.left_s()),
            )
        except subprocess.TimeoutExpired:
            deadline.check()
            status = None
        except OSError as error:
            return 1, f"it does not start: {error}"
        output.seek(0)
        return status, output.read()


def _failure(status: int | None, printed: str, outputs: list[Path], time_limit_s: float) -> str | None:
    """A status of 0 proves nothing, but one that was cut short may have left half a file."""
    if status is None:
        return f"it did not finish in {time_limit_s:g} s"
    if status < 0:
        return f"it crashed ({signal.Signals(-status).name})"
    if status or not all(path.exists() for path in outputs) or not outputs[0].stat().st_size:
        return last_words(printed) or "it wrote nothing, and gave no reason"
    return None
