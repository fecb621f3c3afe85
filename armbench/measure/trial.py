"""A tiny model, run and checked. Importing is not enough: a runtime built for another NumPy fails only on a model."""

from __future__ import annotations

from armbench.measure.recording import Recording
from armbench.measure.subject import load_subject
from armbench.options import MachineOptions, Options
from armbench.runtimes.runtime import Runtime
from armbench.support import progress

TINY_MODEL = "logreg"


def try_out(runtime: Runtime, target: str, where: MachineOptions) -> Recording:
    """Raises what stops it, a worker's failure too. Nothing is stored."""
    options = Options(runtime=runtime.name, target=target, host=where.host, python=where.python, timeout=where.timeout)
    with progress.task(f"Trying {runtime.name} on {target}"), Recording(load_subject(TINY_MODEL, options)) as recording:
        recording.prepare()
        instance = recording.start()
        recording.describe(instance)
        recording.judge([instance.first_outputs])
    if recording.failure:
        raise recording.failure
    return recording
