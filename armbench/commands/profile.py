"""`profile`: time for each layer."""

from __future__ import annotations

from typing import Any

from armbench.loading.models import Source
from armbench.measure.layer_times import by_layer, each_alone, from_events
from armbench.measure.recording import Recording
from armbench.measure.subject import load_subject
from armbench.options import Options
from armbench.results import store
from armbench.results.record import Profile, Result
from armbench.support import progress
from armbench.support.log import takes_verbose
from armbench.support.units import duration

PROFILED_S, MAX_PROFILED_RUNS = 1.0, 200


@takes_verbose
def profile(model: Source, **options: Any) -> Result:
    """Do what `armbench profile` does, and return the result. The keywords are its options."""
    subject = load_subject(model, Options(**options))
    store.make_ready(subject.options.results)
    with Recording(subject, "profile") as recording, progress.task(f"Profiling {subject.model.name}"):
        job = recording.prepare()
        runtime, instance = job.backend.runtime, recording.start(profile=True)
        whole_s = instance.time(0.1, 3, "warm-up").median
        count = subject.options.runs or min(max(round(PROFILED_S / whole_s), 3), MAX_PROFILED_RUNS)
        recording.describe(instance)
        recording.judge([instance.first_outputs])
        if events := instance.profile(count):
            method = f"{runtime.name}'s own profiler, median of {count} runs"
            times = list(from_events(events, count, runtime.format.steps(job.artifact.path)))
        else:
            method = "each operator timed alone, as a model of its own, since the runtime has no profiler for Python"
            times = list(each_alone(job, instance))
        total = duration(sum(step.seconds for step in times))
        method += f"; the layers add up to {total}, and the whole model took {duration(whole_s)}"
        recording.result.profile = Profile(method=method, layers=by_layer(times, subject.model.graph))
    return recording.save()
