"""`doctor`: what a machine can run, found by running it, and how to get the rest."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import asdict

from armbench import __version__
from armbench.commands.opencl_findings import broken, examine_opencl
from armbench.integrations.mlperf import LOADGEN_INSTALL, LOADGEN_MODULE
from armbench.machines import conditions
from armbench.machines.counters import counter_finding
from armbench.machines.machine import Machine
from armbench.measure.recording import Recording
from armbench.measure.subject import load_subject
from armbench.options import MachineOptions, Options
from armbench.results.record import Notice, System
from armbench.results.reports import Diagnosis, Finding
from armbench.runtimes import registry
from armbench.runtimes.choosing import NoDevice, NotInstalled, how_to_install
from armbench.runtimes.runtime import Runtime
from armbench.support import progress
from armbench.support.errors import ArmbenchError
from armbench.worker import environment
from armbench.worker.sensors import Reading

TINY_MODEL = "logreg"
_NO_32_BIT_BUILD = "Install a 64-bit OS: it has no NEON build for 32-bit Arm"


def diagnose(options: MachineOptions) -> Diagnosis:
    with Machine(options) as machine:
        system = machine.system
        names = [package for runtime in registry.runtimes() for package in runtime.packages]
        packages = machine.monitor.call("start", environment.versions, ["numpy", *names])
        system.numpy = packages.get("numpy")
        opencl, devices = ([], []) if machine.is_virtual else examine_opencl(machine)
        machine.readings()
        runs = [_try(runtime, target, machine, options) for runtime, target in _trials(machine, bool(devices))]
        readings = machine.readings()
        findings = [*runs, *opencl, counter_finding(machine)]
        if not machine.is_virtual:
            findings += [*_firmware(system, readings[-1]), _loadgen(machine)]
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
        warnings=[*conditions.notices(sensors), *_notices(machine)],
    )


def _trials(machine: Machine, has_opencl: bool) -> Iterator[tuple[Runtime, str]]:
    for runtime in registry.runtimes():
        for target in runtime.targets_on(machine):
            if target != "cl" or has_opencl:
                yield runtime, target


def _try(runtime: Runtime, target: str, machine: Machine, options: MachineOptions) -> Finding:
    """Importing is not enough: a runtime built for another NumPy fails only when it loads a model."""
    name = f"{runtime.name} on {target}"
    subject = load_subject(TINY_MODEL, Options(runtime=runtime.name, target=target, **asdict(options)))
    try:
        with progress.task(f"Trying {name}"), Recording(subject) as recording:
            job = recording.prepare()
            instance = recording.start()
            recording.describe(instance)
            recording.judge([instance.first_outputs])
    except NotInstalled:
        unbuilt = machine.system.bits == 32 and runtime.wheels_32_bit is None
        return Finding(
            name, "missing", "not installed", _NO_32_BIT_BUILD if unbuilt else how_to_install(runtime, machine)
        )
    except NoDevice:
        return Finding(name, "missing", f"{runtime.name} finds no device that it can use", runtime.device_remedy)
    except ArmbenchError as error:
        return broken(name, error)
    if recording.failure:
        return broken(name, recording.failure)
    config = recording.result.config
    if recording.is_wrong:
        return Finding(name, "broken", f"{config.runtime_version} gave a wrong answer", "Install another version")
    detail = f"{config.runtime_version}, {config.kernels} kernels"
    python = job.backend.machine.python
    return Finding(name, "ok", detail if python == machine.python else f"{detail}, in {python[0]}")


def _firmware(system: System, reading: Reading) -> Iterator[Finding]:
    if "Raspberry Pi" in (system.board or "") and not system.emulated and "throttle_bits" not in reading:
        remedy = (
            "Install vcgencmd and join the video group. A container also needs /dev/vcio_gencmd, or an older /dev/vcio"
        )
        yield Finding("vcgencmd", "missing", "the firmware does not answer, so throttling cannot be seen", remedy)


def _loadgen(machine: Machine) -> Finding:
    if machine.has(LOADGEN_MODULE):
        return Finding("MLPerf LoadGen", "ok", "installed")
    return Finding("MLPerf LoadGen", "missing", "only `armbench mlperf` needs it", LOADGEN_INSTALL)


def _notices(machine: Machine) -> Iterator[Notice]:
    if machine.system.bits == 32:
        message = "This Python is 32-bit, for which tflite-runtime is the only runtime with NEON kernels."
        yield Notice("32-bit", message, "Install a 64-bit OS to get LiteRT, onnxruntime and Arm NN.")
    if machine.is_virtual:
        message = "This board is virtual: answers and counts of instructions are real, and nothing is timed."
        yield Notice("emulated", message, "For times, use a real board.")
    elif machine.system.emulated:
        yield Notice("emulated", "This machine is emulated: answers are real, and times mean nothing.", "Use a board.")
