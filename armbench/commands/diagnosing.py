"""`doctor`, for programs."""

from __future__ import annotations

from armbench.commands.doctor import diagnose
from armbench.options import MachineOptions
from armbench.results.reports import Diagnosis
from armbench.support.log import takes_verbose


@takes_verbose
def doctor(*, host: str | None = None, python: str | None = None, timeout: float | None = None) -> Diagnosis:
    """Do what `armbench doctor` does, and return what it found."""
    return diagnose(MachineOptions(host=host, python=python, timeout=timeout))
