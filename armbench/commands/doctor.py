"""`doctor`: what a machine can run, found by running it, and how to get the rest."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from armbench import __version__
from armbench.commands.opencl_findings import broken, examine_opencl
from armbench.formats.converter import ConverterMissing
from armbench.integrations.mlperf import LOADGEN_INSTALL, LOADGEN_MODULE
from armbench.loading.models import load_model
from armbench.machines import conditions
from armbench.machines.counters import counter_finding
from armbench.machines.machine import Machine
from armbench.measure.tryout import TINY_MODEL, try_out
from armbench.options import MachineOptions, Options
from armbench.results.record import Notice, System
from armbench.results.reports import Diagnosis, Diagnostic, Timed
from armbench.results.warnings import warning
from armbench.runtimes import registry, vulkan
from armbench.runtimes.choosing import NoDevice, NotInstalled, how_to_install, is_built_for, not_installed
from armbench.runtimes.instance import import_runtime
from armbench.runtimes.runtime import CPU_TARGETS, Runtime
from armbench.support.errors import ArmbenchError
from armbench.support.log import takes_verbose
from armbench.worker import environment
from armbench.worker.system.sensors import Reading


@takes_verbose
def doctor(
    *, host: str | None = None, python: str | None = None, timeout: float | None = None, thorough: bool = False
) -> Diagnosis:
    """Do what `armbench doctor` does, and return what it found."""
    options = MachineOptions(host=host, python=python, timeout=timeout)
    with Machine(options) as machine:
        system, runtimes = machine.system, list(registry.runtimes())
        names = [package for runtime in runtimes for package in runtime.packages]
        packages = machine.monitor.call("start", environment.versions, ["numpy", *names])
        system.numpy = packages.get("numpy")
        opencl, devices = ([], []) if machine.is_virtual else examine_opencl(machine)
        machine.readings()
        runs = [run for runtime in runtimes for run in _trials(runtime, machine, options, bool(devices))]
        readings = machine.readings()
        findings = [*runs, *_converters(runtimes), *opencl, counter_finding(machine)]
        if not machine.is_virtual:
            findings += [vulkan.examine(machine), *_firmware(system, readings[-1]), _loadgen(machine)]
        timings: list[Timed] = []
        if thorough:
            timings, more = _thoroughly(runs, machine, options)
            findings += more
    works = any(run.status == "ok" for run in runs) and all(finding.status != "broken" for finding in findings)
    sensors = conditions.summarise(readings, [], machine.allowed_cpus, 0, on_gpu=bool(devices or system.jetson_release))
    sensors.other_load = None  # most of it was these trials
    return Diagnosis(
        status="ok" if works else "failed",
        armbench=__version__,
        python=shlex.join(machine.python),
        system=system,
        packages=packages,
        sensors=sensors,
        opencl_devices=list(devices),
        findings=findings,
        timings=timings,
        warnings=[*conditions.notices(sensors), *_notices(machine)],
    )


def _thoroughly(
    runs: list[Diagnostic], machine: Machine, options: MachineOptions
) -> tuple[list[Timed], list[Diagnostic]]:
    from armbench.commands import thorough

    names, model = {run.name for run in runs if run.status == "ok"}, load_model(TINY_MODEL, Options())
    able = [runtime for runtime in registry.runtimes() if runtime.takes(model)]
    working = [(one, target) for one in able for target in one.targets if f"{one.name} on {target}" in names]
    types = list(thorough.in_each_type(working, options))
    timings, findings = thorough.time_networks(working, machine, options)
    return timings, types + findings


def _trials(runtime: Runtime, machine: Machine, options: MachineOptions, has_opencl: bool) -> Iterator[Diagnostic]:
    """A runtime that is not installed gets one finding, whatever its targets."""
    for target in runtime.targets_on(machine):
        if target in CPU_TARGETS or (not machine.is_virtual and (target != "cl" or has_opencl)):
            name = f"{runtime.name} on {target}"
            try:
                yield _try(name, runtime, target, machine, options)
            except NotInstalled as error:
                remedy = how_to_install(runtime, machine) if is_built_for(runtime, machine) else error.remedy
                yield Diagnostic(name, "missing", "not installed", remedy)
                return
            except (NoDevice, ConverterMissing) as error:
                yield Diagnostic(name, "missing", error.cause, error.remedy)
            except ArmbenchError as error:
                yield broken(name, error)


def _try(name: str, runtime: Runtime, target: str, machine: Machine, options: MachineOptions) -> Diagnostic:
    if not runtime.takes(load_model(TINY_MODEL, Options())):
        version = _imported_version(runtime, machine)
        runs = "language models" if runtime.for_language else "its own files"
        return Diagnostic(name, "ok", f"{version}, only imported: it runs {runs} alone")
    recording = try_out(runtime, target, options)
    config = recording.draft.result.config
    if recording.draft.finished().status == "wrong":
        return Diagnostic(name, "broken", f"{config.runtime_version} gave a wrong answer", "Install another version")
    detail = f"{config.runtime_version}, {config.kernels} kernels"
    python = recording.job.backend.machine.python
    return Diagnostic(name, "ok", detail if python == machine.python else f"{detail}, in {python[0]}")


def _imported_version(runtime: Runtime, machine: Machine) -> str:
    if not machine.has(*runtime.modules):
        raise not_installed(runtime, machine)
    with machine.start_worker() as worker:
        return import_runtime(worker, runtime).version


def _converters(runtimes: list[Runtime]) -> Iterator[Diagnostic]:
    """They are this machine's, whichever is examined."""
    for converter in dict.fromkeys(converter for runtime in runtimes for converter in runtime.converters):
        name = f"converter {converter.title}"
        users = " and ".join(runtime.name for runtime in runtimes if converter in runtime.converters)
        if converter.is_installed:
            yield Diagnostic(name, "ok", f"{converter.version}, on this machine, for {users}")
        else:
            yield Diagnostic(name, "missing", f"not on this machine, for {users}", converter.remedy)


def _firmware(system: System, reading: Reading) -> Iterator[Diagnostic]:
    if "Raspberry Pi" in (system.board or "") and system.meter.is_real and "throttle_bits" not in reading:
        remedy = (
            "Install vcgencmd and join the video group. A container also needs /dev/vcio_gencmd, or an older /dev/vcio"
        )
        yield Diagnostic("vcgencmd", "missing", "the firmware does not answer, so throttling cannot be seen", remedy)


def _loadgen(machine: Machine) -> Diagnostic:
    if machine.has(LOADGEN_MODULE):
        return Diagnostic("MLPerf LoadGen", "ok", "installed")
    return Diagnostic("MLPerf LoadGen", "missing", "only `armbench mlperf` needs it", LOADGEN_INSTALL)


def _notices(machine: Machine) -> Iterator[Notice]:
    if machine.system.bits == 32:
        yield warning("32-bit", "This Python is 32-bit, for which few runtimes have a build.")
    if machine.meter.counts:
        message = "This board is virtual: answers and counts of instructions are real, and times are estimated."
        yield warning("emulated", message)
    elif not machine.meter.is_real:
        yield warning("emulated", "This machine is emulated: answers are real, and times mean nothing.")
