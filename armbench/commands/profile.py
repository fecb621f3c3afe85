"""`profile`: time for each layer, or on a virtual board, instructions."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from armbench.formats.format import Format
from armbench.loading.models import Source
from armbench.machines import conditions
from armbench.measure.counting import count_instance
from armbench.measure.job import Job
from armbench.measure.layer_times import by_layer, each_alone, from_events
from armbench.measure.recording import Recording
from armbench.measure.subject import load_subject
from armbench.options import Options
from armbench.results import store
from armbench.results.record import Profile, Result
from armbench.runtimes.runtime import Runtime
from armbench.support import progress
from armbench.support.log import takes_verbose
from armbench.support.units import duration
from armbench.worker.counters import COUNTED_A_SECOND

PROFILED_S, MAX_PROFILED_RUNS = 1.0, 200
ALONE_S = 0.03
_ALONE = "alone, as a model of its own, since the runtime has no profiler for Python"


@takes_verbose
def profile(model: Source, **options: Any) -> Result:
    """Do what `armbench profile` does, and return the result. The keywords are its options."""
    subject = load_subject(model, Options(**options))
    store.make_ready(subject.options.results)
    with Recording(subject, "profile") as recording, progress.task(f"Profiling {subject.model.name}"):
        is_virtual = recording.prepare().backend.machine.is_virtual
        recording.result.profile = _counted(recording) if is_virtual else _timed(recording)
    return recording.save()


def _timed(recording: Recording) -> Profile:
    job, runs = recording.job, recording.options.runs
    conditions.announce_timing(job.backend.machine)
    runtime, instance = job.backend.runtime, recording.start(profile=True)
    whole_s = instance.time(0.1, 3, "warm-up").median
    count = runs or min(max(round(PROFILED_S / whole_s), 3), MAX_PROFILED_RUNS)
    recording.describe(instance)
    recording.judge([instance.first_outputs])
    if events := instance.profile(count):
        method = f"{_profiler(runtime)}, {runtime.profile_average} of {count} runs"
        costs = list(from_events(events, count, _format_of(job).steps(job.artifact.path)))
    else:
        method = f"each operator timed {_ALONE}"
        costs = list(each_alone(job, instance, lambda: instance.time(ALONE_S, runs or 3, "profile").median))
    total = duration(sum(step.amount for step in costs))
    method += f"; the layers add up to {total}, and the whole model took {duration(whole_s)}"
    return Profile(method=method, layers=by_layer(costs, job.subject.model.graph))


def _counted(recording: Recording) -> Profile:
    job, runtime = recording.job, recording.job.backend.runtime
    instance = recording.start(profile=True)
    whole = count_instance(recording, instance)
    if events := instance.profile_on_emulator():
        method = f"{_profiler(runtime)}, on a clock that counts instructions"
        costs = list(from_events(events, 1, _format_of(job).steps(job.artifact.path), COUNTED_A_SECOND))
    else:
        method = f"each operator counted {_ALONE}"
        costs = list(each_alone(job, instance, instance.count_on_emulator))
    total = sum(step.amount for step in costs)
    method += f"; the layers add up to {total:,.0f} instructions, and the whole model took {whole.instructions:,}"
    return Profile(method=method, layers=by_layer(costs, job.subject.model.graph, counted=True))


def _profiler(runtime: Runtime) -> str:
    return runtime.profiler or f"{runtime.name}'s own profiler"


def _format_of(job: Job) -> Format:
    options = replace(job.subject.options, enable_tuner=False)  # any tuning is done
    return job.backend.runtime.format_for(job.subject.model, job.backend, options)
