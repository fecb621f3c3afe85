"""The errors that armbench reports in one line, without a traceback. Bundles carry this, for Python 3.8."""

from __future__ import annotations

import importlib
import shlex
import sys
import warnings
from contextlib import contextmanager
from types import ModuleType
from typing import Iterator


class ArmbenchError(Exception):
    """Something went wrong that the user can act on. The message gives the cause, and then any remedy."""

    exit_status = 1

    def __init__(self, cause: object = "", remedy: str | None = None) -> None:
        super().__init__(f"{cause}. {remedy}" if remedy else cause)
        self.cause, self.remedy = str(cause), remedy


class UsageError(ArmbenchError, ValueError):
    """A bad option, a file that cannot be read, or a target that is not there."""

    exit_status = 2


class UnsupportedError(UsageError):
    """A valid model or option that this format, runtime or machine cannot take."""


def reason_of(error: OSError) -> str:
    return error.strerror or str(error)


@contextmanager
def naming_unreadable(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot read {path}: {reason_of(error)}") from None
    except UnicodeDecodeError:
        raise UsageError(f"cannot read {path}: it is not UTF-8 text") from None


def require(module: str, package: str, purpose: str) -> ModuleType:
    """Import an optional module, or say how to install it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # LiteRT announces its plans for Python 3.10
            return importlib.import_module(module)
    except ImportError as error:
        command = f"{shlex.quote(sys.executable)} -m pip install {package}"
        raise UnsupportedError(f"{purpose} needs {module} ({error}). Install it with: {command}") from None
