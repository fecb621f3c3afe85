"""The instructions of one warm inference on one thread. A count repeats, so it is taken once."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from armbench.machines.counters import counter_finding
from armbench.machines.failures import WorkerFailure
from armbench.machines.worker import Phase
from armbench.measure.recording import Recording
from armbench.measure.recording.draft import Draft
from armbench.measure.timing.estimating import Estimator
from armbench.options import OF_WORKLOADS, TimingOptions, flag
from armbench.results.identity import EMULATION
from armbench.results.record import Counters
from armbench.results.warnings import warning
from armbench.runtimes.instance import Instance
from armbench.runtimes.runtime import CPU_TARGETS, Backend
from armbench.support import cache, progress
from armbench.support.errors import UnsupportedError
from armbench.worker import counters

SHARE_OF_A_RUN, ALWAYS_AFFORDABLE_S = 0.05, 0.1  # what counting may add to a timed run
LITTLE_CORE_SLOWDOWN = 4
COUNTED_PROMPT = 32  # tokens
_NEED_A_CLOCK = ("sustain", "cooldown", "workload", *OF_WORKLOADS)


class _Emulated(NamedTuple):
    seconds: float | None
    bytes_needed: int
    counters: Counters


def count(recording: Recording) -> None:
    """The work that gives a count and no times. On a virtual board it also gives an estimate."""
    _check_can_count(recording.job.backend)
    _check_timing_options(recording.draft)
    recording.draft.result.procedure = "warm"
    with progress.task(f"Counting {recording.job.subject.model.name}"), recording.start() as instance:
        if recording.job.backend.machine.meter.counts:
            _count_and_estimate(recording, instance)
        else:
            count_instance(recording, instance)


def _count_and_estimate(recording: Recording, instance: Instance) -> None:
    """Both repeat, so they are cached. The answer is not: that is checked afresh."""
    estimator, result = Estimator(recording.job), recording.draft.result

    def emulate() -> _Emulated:
        bytes_needed = estimator.bytes_needed(instance)
        with progress.task(f"Estimating {recording.job.subject.model.name}"):
            seconds = estimator.seconds(instance, bytes_needed)
        return _Emulated(seconds, bytes_needed, count_instance(recording, instance))

    assert result.identity
    seconds, bytes_needed, result.counters = cache.cached_value(result.identity.key(EMULATION), _Emulated, emulate)
    if not recording.answers.first:
        recording.witness(instance)
    estimator.enter(recording, seconds, bytes_needed)


def count_instance(recording: Recording, instance: Instance) -> Counters:
    """The instance is left on one thread."""
    backend = recording.job.backend
    if backend.threads > 1:  # the threads that were asked for give the first answer and the facts
        recording.witness(instance)
        instance.reload_on_one_thread()
    recording.draft.result.counters = counted = _counters_of(instance, backend)
    if not counted:
        raise UnsupportedError("the CPU's counters gave no whole count", "Stop whatever else uses them, such as perf")
    if recording.job.subject.model.language and backend.machine.meter.counts:
        counted.prompt_instructions = _for_a_token_of_a_prompt(instance)
    recording.witness(instance)
    return counted


def _for_a_token_of_a_prompt(instance: Instance) -> int:
    from armbench.workloads.tokens import loop

    return instance.worker.call(Phase("count", COUNTED_PROMPT * instance.first_s), loop.count_prompt, COUNTED_PROMPT)


def _check_can_count(backend: Backend) -> None:
    if backend.target not in CPU_TARGETS:
        raise UnsupportedError(f"instructions are the CPU's, and say nothing of --target {backend.target}")
    finding = counter_finding(backend.machine)
    if finding.status != "ok":
        where = backend.machine.host or "this machine"
        raise UnsupportedError(f"cannot count instructions on {where}: {finding.detail}", finding.remedy)


def count_after_timing(instance: Instance, backend: Backend, latency_s: float, spent_s: float) -> Counters | None:
    """In a process whose timing is over, if the CPU can count and it adds little to a run that has taken `spent_s`."""
    inferences = 2 + LITTLE_CORE_SLOWDOWN * (len(_one_core_of_each_kind(backend)) - 1)
    cost_s = instance.setup_s + inferences * backend.threads * latency_s
    if backend.target not in CPU_TARGETS or cost_s > max(SHARE_OF_A_RUN * spent_s, ALWAYS_AFFORDABLE_S):
        return None
    with suppress(WorkerFailure, UnsupportedError):  # the timing stands without a count
        if instance.worker.call("count", counters.barred, backend.cpus[0]) is None:
            instance.reload_on_one_thread()
            return _counters_of(instance, backend)
    return None


def _counters_of(instance: Instance, backend: Backend) -> Counters | None:
    """Of an instance that is on one thread, and has run."""
    kinds = _one_core_of_each_kind(backend)
    own = next(iter(kinds))
    if backend.machine.meter.counts:
        return Counters(instructions=instance.count_on_emulator(), source="emulator", core=own)
    by_core = {name: counts for name, cpu in kinds.items() if (counts := instance.count_on_core(cpu))}
    if own not in by_core:
        return None
    return Counters(**by_core[own], source="pmu", core=own, by_core=by_core if len(kinds) > 1 else {})


def _one_core_of_each_kind(backend: Backend) -> dict[str, int]:
    """By the kinds' names, with the fastest that the run is on first."""
    machine, found = backend.machine, dict[str, int]()
    for usable in (backend.cpus, machine.allowed_cpus):
        for kind in machine.system.cores:
            if cpus := set(kind.cpus) & set(usable):
                found.setdefault(kind.name, min(cpus))
    return found or {"unknown": backend.cpus[0]}


def _check_timing_options(draft: Draft) -> None:
    given = [option.name for option in draft.subject.options.changed() if hasattr(TimingOptions, option.name)]
    if unfit := [name for name in given if name in _NEED_A_CLOCK]:
        raise UnsupportedError(f"{flag(unfit[0])} is about time, and here instructions are counted instead")
    if given:
        message = f"One warm inference was counted and nothing was timed, so {', '.join(map(flag, given))} did nothing."
        draft.warn(warning("not-timed", message))
