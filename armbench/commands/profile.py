"""`profile`: time for each layer, or on a virtual board, an estimate and instructions."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from armbench.commands.report import refuse_if_result
from armbench.commands.stored import read_result
from armbench.formats.format import Format
from armbench.loading.bundles import is_bundle
from armbench.loading.models import Source
from armbench.measure.job import Job
from armbench.measure.layer_times import Cost, by_layer, each_alone, estimates_by_layer, from_events, load_each_alone
from armbench.measure.recording import Recording, record_and_store
from armbench.measure.recording.draft import Draft
from armbench.measure.subject import Subject, load_subject
from armbench.measure.timing.counting import count_instance
from armbench.measure.timing.estimating import Estimator
from armbench.measure.timing.watch import Watch
from armbench.options import Options, TimingOptions, flag
from armbench.options.flags import parse_run_line
from armbench.reporting.layer_costs import is_counted
from armbench.results.meters import Meter
from armbench.results.record import LayerEstimate, Notice, Profile, Result
from armbench.results.warnings import warning
from armbench.runtimes.runtime import Runtime
from armbench.support import progress
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, write_file
from armbench.support.log import takes_verbose
from armbench.support.overwriting import sparing_inputs
from armbench.support.units import duration
from armbench.views import perfetto
from armbench.worker.emulator import COUNTED_A_SECOND

PROFILED_S, MAX_PROFILED_RUNS = 1.0, 200
ALONE_S = 0.03
SWAMPED = 3  # times the whole model's time. Past it, the layers' sum is mostly the cost of timing them
_ALONE = "alone, as a model of its own, since the runtime has no profiler for Python"
_ONLY_FOR_RUN = {*(option.name for option in fields(TimingOptions)), "labels", "save_output", "timer_file"} - {"runs"}


@takes_verbose
def profile(model: Source, save_trace: PathLike | None = None, **options: Any) -> Result:
    """Do what `armbench profile` does, and return the result. The keywords are its options."""
    refuse_if_result(save_trace)
    with sparing_inputs(writes=[save_trace]):
        subject = load_subject(model, Options(**options))
    return _profile_all([subject], save_trace)[0]


def profile_each(candidates: Sequence[str], save_trace: PathLike | None = None, **shared: Any) -> list[Result]:
    """Each candidate is a model, a `run` line or a stored profile. `shared` is for the lines that do not set it."""
    with sparing_inputs(writes=[save_trace]):
        loaded = [_stored(one) if is_stored(one) else load_subject(*_read_line(one, shared)) for one in candidates]
    refuse_if_result(save_trace)
    if len(set(map(_is_counted, loaded))) > 1:
        cause = "a virtual board's instructions cannot be put beside another machine's times"
        raise UsageError(cause, "Profile both on virtual boards, or neither")
    return _profile_all(loaded, save_trace)


def is_stored(candidate: str) -> bool:
    return candidate.lower().endswith(".json") and not _is_line(candidate) and not is_bundle(candidate)


def _is_line(text: str) -> bool:
    return (" --" in text or text.startswith("armbench ")) and not os.path.exists(text)


def _read_line(text: str, shared: Mapping[str, Any]) -> tuple[str, Options]:
    model, own = parse_run_line(text.removeprefix("armbench profile ")) if _is_line(text) else (text, {})
    if "results" in own:
        raise UsageError("--results is for both profiles: give it outside the quotes")
    if unwanted := [name for name in own if name in _ONLY_FOR_RUN]:
        raise UsageError(f"{flag(unwanted[0])} is for `run`, not for a profile")
    return model, Options(**{**shared, **own})


def _stored(path: str) -> Result:
    result = read_result(path)
    if not result.profile:
        raise UsageError(f"{path} holds no profile", "Make one with `armbench profile MODEL`")
    return result


def _is_counted(candidate: Subject | Result) -> bool:
    if isinstance(candidate, Subject):
        return Meter.of(candidate.options.host).counts
    return bool(candidate.profile and is_counted(candidate.profile))


def _profile_all(candidates: Sequence[Subject | Result], trace: PathLike | None) -> list[Result]:
    for subject in (one for one in candidates if isinstance(one, Subject)):
        subject.model.refuse_language("profile")
    results = [_measure(one) if isinstance(one, Subject) else one for one in candidates]
    if trace and any(result.profile for result in results):
        write_file(trace, perfetto.as_trace(results))
    return results


def _measure(subject: Subject) -> Result:
    with progress.task(f"Profiling {subject.model.name}"):
        return record_and_store(Draft(subject, "profile"), _enter_profile)


def _enter_profile(recording: Recording) -> None:
    """Heat and other programs distort a profile as they do a run, so it gets the same warnings."""
    if recording.job.backend.machine.meter.counts:
        recording.draft.result.profile = _counted(recording)
        return
    watch = Watch(recording)
    recording.draft.result.profile = _timed(recording)
    watch.read()
    watch.enter_in(recording.draft)


def _timed(recording: Recording) -> Profile:
    job, runs = recording.job, recording.job.subject.options.runs
    runtime, instance = job.backend.runtime, recording.start(profile=True)
    whole_s = instance.time(0.1, 3, "warm-up").median
    count = runs or min(max(round(PROFILED_S / whole_s), 3), MAX_PROFILED_RUNS)
    recording.witness(instance)
    if events := instance.profile(count):
        method = f"{_profiler(runtime)}, {runtime.profile_average} of {count} runs"
        costs = list(from_events(events, count, _format_of(job).steps(job.artifact.path)))
    else:
        method = f"each operator timed {_ALONE}"
        costs = list(each_alone(job, instance, lambda: instance.time(ALONE_S, runs or 3, "profile").median))
    total_s = sum(step.amount for step in costs)
    method += f"; the layers add up to {duration(total_s)}, and the whole model took {duration(whole_s)}"
    if total_s > SWAMPED * whole_s:
        recording.draft.warn(_swamped(total_s / whole_s))
    return Profile(method=method, layers=by_layer(costs, job.subject.model.graph))


def _swamped(ratio: float) -> Notice:
    message = f"The layers add up to {ratio:.0f} times the whole model, so the rows mostly show the cost of profiling."
    return warning("rough-profile", message)


def _counted(recording: Recording) -> Profile:
    job, runtime = recording.job, recording.job.backend.runtime
    estimates = _estimated(recording)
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
    layers = by_layer(costs, job.subject.model.graph, counted=True)
    for layer in layers:
        layer.estimate = estimates.get(layer.name)
    if estimates:
        method += "; the layers' estimates have the cost of profiling taken out, and add up to the whole model's"
    return Profile(method=method, layers=layers)


def _estimated(recording: Recording) -> dict[str, LayerEstimate]:
    """By the layers' names, and on the threads that were asked for. The whole model's estimate is entered too."""
    job, estimator = recording.job, Estimator(recording.job)
    with recording.start(profile=True) as instance:
        bytes_needed = estimator.bytes_needed(instance)
        estimator.enter(recording, estimator.seconds(instance, bytes_needed), bytes_needed)
        if not (whole := recording.draft.result.estimate):
            return {}
        if profiles := estimator.profiled(instance):
            steps = _format_of(job).steps(job.artifact.path)
            total, arithmetic = (list(from_events(events, 1, steps)) for events in profiles)
        else:
            alone = [(step, estimator.alone(instance)) for step in load_each_alone(job, instance)]
            total = [Cost(step.layer, step.op, seconds.total) for step, seconds in alone]
            arithmetic = [Cost(step.layer, step.op, seconds.arithmetic) for step, seconds in alone]
    return estimates_by_layer(whole.s, total, arithmetic, job.subject.model.graph)


def _profiler(runtime: Runtime) -> str:
    return runtime.profiler or f"{runtime.name}'s own profiler"


def _format_of(job: Job) -> Format:
    options = replace(job.subject.options, enable_tuner=False)  # any tuning is done
    return job.backend.runtime.format_for(job.subject.model, job.backend, options)
