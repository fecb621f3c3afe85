"""`doctor`: what a machine can run, found by running it, and how to get the rest."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, Literal

from armbench import __version__
from armbench.integrations.mlperf.scenario import LOADGEN_INSTALL
from armbench.machines import conditions
from armbench.machines.failures import WorkerFailure
from armbench.machines.machine import Machine
from armbench.measure.backend import SYSTEM_PYTHON
from armbench.measure.job import Job
from armbench.options import MachineOptions, Options
from armbench.results.record import Notice, Record, Sensors, System
from armbench.runtimes.registry import RUNTIMES
from armbench.support import progress
from armbench.support.errors import ArmbenchError

TINY_MODEL = "logreg"
_PACKAGES = ["numpy", "ai-edge-litert", "tflite-runtime", "onnxruntime", "onnxruntime-gpu", "pyarmnn", "pyopencl"]
_NO_32_BIT_BUILD = "Install a 64-bit OS: it has no NEON build for 32-bit Arm"
_MALI_DRIVER = "A Mali needs its vendor's libmali, and a file in /etc/OpenCL/vendors that names it"


class Finding(Record):
    """`missing` is for what is simply not there, and `broken` for what is there and does not work."""

    name: str
    status: Literal["ok", "missing", "broken"]
    detail: str
    remedy: str | None = None


class Diagnosis(Record, kw_only=True):
    """`status` is ok when some runtime works and nothing is broken."""

    status: Literal["ok", "failed"]
    armbench: str
    python: str
    system: System
    packages: dict[str, str]
    sensors: Sensors
    opencl_devices: list[dict[str, Any]]
    findings: list[Finding]
    warnings: list[Notice]


def diagnose(options: MachineOptions) -> Diagnosis:
    with Machine(options) as machine:
        system = machine.system
        packages = machine.monitor.call("start", "environment.versions", packages=_PACKAGES)
        system.numpy = packages.get("numpy")
        opencl, devices = _opencl(machine)
        machine.readings()
        runs = [_try(name, target, machine, options) for name, target in _trials(machine, bool(devices))]
        readings = machine.readings()
    findings = [*runs, *opencl, _loadgen(machine)]
    works = any(run.status == "ok" for run in runs) and all(finding.status != "broken" for finding in findings)
    sensors = conditions.summarise(readings, [], machine.allowed_cpus, 0)
    sensors.other_load = None  # most of it was these trials
    return Diagnosis(
        status="ok" if works else "failed",
        armbench=__version__,
        python=shlex.join(machine.python),
        system=system,
        packages=packages,
        sensors=sensors,
        opencl_devices=devices,
        findings=findings,
        warnings=[*conditions.notices(sensors), *_notices(system)],
    )


def _trials(machine: Machine, has_opencl: bool) -> Iterator[tuple[str, str]]:
    yield from ((name, "neon" if machine.is_arm else "cpu") for name in ("litert", "onnxruntime", "armnn"))
    if machine.system.jetson_release:
        yield from (("onnxruntime", "cuda"), ("onnxruntime", "tensorrt"))
    if has_opencl:
        yield "opencl", "cl"
    if has_opencl and machine.is_arm:
        yield "armnn", "cl"


def _try(runtime: str, target: str, machine: Machine, options: MachineOptions) -> Finding:
    """Importing is not enough: a runtime built for another NumPy fails only when it loads a model."""
    name = f"{runtime} on {target}"
    job = Job(TINY_MODEL, Options(runtime=runtime, target=target, **asdict(options)))
    installed = machine.has(runtime)
    try:
        with progress.task(f"Trying {name}"), job:
            installed = job.backend.machine.has(runtime)
            instance = job.start()
            job.describe(instance)
            job.judge([instance.first_outputs])
    except ArmbenchError as error:
        if (runtime, target) == ("armnn", "cl"):
            remedy = "Use a Mali's own driver, and: sudo apt install 'libarmnn-gpuacc-backend*'"
            return Finding(name, "missing", "OpenCL has a device, but Arm NN's GpuAcc does not run on it", remedy)
        if not installed:
            return Finding(name, "missing", "not installed", _how_to_install(runtime, machine))
        return _broken(name, str(error))
    result, config = job.result, job.result.config
    if result.error:
        return _broken(name, result.error)
    if result.status == "wrong":
        return Finding(name, "broken", f"{config.runtime_version} gave a wrong answer", "Install another version")
    where = f", in {SYSTEM_PYTHON}" * (job.backend.machine.python != machine.python)
    return Finding(name, "ok", f"{config.runtime_version}, {config.kernels} kernels{where}")


def _broken(name: str, error: str) -> Finding:
    """armbench's messages give the cause in their first sentence, and the remedy after it."""
    detail, _, remedy = error.partition(". ")
    return Finding(name, "broken", detail, remedy or "Install it again, or another version of it")


def _how_to_install(runtime: str, machine: Machine) -> str:
    if machine.system.bits == 32 and runtime in ("onnxruntime", "armnn"):
        return _NO_32_BIT_BUILD
    if machine.host and runtime != "armnn":
        return f"armbench setup --host {machine.host}"
    return RUNTIMES[runtime].install


def _opencl(machine: Machine) -> tuple[list[Finding], list[dict[str, Any]]]:
    """The driver and the loader, apart from each other and from any runtime; and the devices."""
    drivers = machine.monitor.call("start", "opencl_driver.drivers")
    try:
        with machine.start_worker() as worker:
            survey = worker.call("OpenCL", "opencl_driver.survey")
    except WorkerFailure as error:
        return [Finding("OpenCL driver", "broken", str(error), "Remove it from /etc/OpenCL/vendors, or update it")], []
    devices, loader_error = survey["devices"], survey["loader_error"]
    registered = ", ".join(drivers) or "the loader's own"
    if devices or (drivers and loader_error):
        findings = [Finding("OpenCL driver", "ok", registered)]
    elif drivers:
        remedy = "Check that the library which it names exists, and that this user is in the video and render groups"
        findings = [Finding("OpenCL driver", "broken", f"{registered} gives no device", remedy)]
    else:
        return [Finding("OpenCL driver", "missing", "none is registered", _how_to_get_opencl(machine.system))], []
    if loader_error:
        findings.append(Finding("OpenCL loader", "missing", loader_error, "sudo apt install ocl-icd-libopencl1"))
    else:
        listing = "; ".join(f"{device['name']} ({device['type']})" for device in devices)
        findings.append(Finding("OpenCL loader", "ok", listing or "libOpenCL.so.1"))
    if machine.has("opencl"):  # pyopencl brings a loader of its own, and its numbers are those of --device
        try:
            with machine.start_worker() as worker:
                devices = worker.call("import opencl", "runtimes.opencl.devices") or devices
        except ArmbenchError as error:
            findings.append(_broken("pyopencl", str(error)))
    return findings, devices


def _how_to_get_opencl(system: System) -> str:
    if system.jetson_release:
        return "A Jetson has no OpenCL: use --target cuda or tensorrt"
    if "Raspberry Pi" in (system.board or ""):
        return "A Raspberry Pi has no OpenCL: use --target neon"
    return f"{_MALI_DRIVER}. To run OpenCL on the CPU: sudo apt install pocl-opencl-icd"


def _loadgen(machine: Machine) -> Finding:
    if "mlperf_loadgen" in machine.modules:
        return Finding("MLPerf LoadGen", "ok", "installed")
    return Finding("MLPerf LoadGen", "missing", "only `armbench mlperf` needs it", LOADGEN_INSTALL)


def _notices(system: System) -> Iterator[Notice]:
    if system.bits == 32:
        message = "This Python is 32-bit, for which tflite-runtime is the only runtime with NEON kernels."
        yield Notice("32-bit", message, "Install a 64-bit OS to get LiteRT, onnxruntime and Arm NN.")
    if system.emulated:
        yield Notice("emulated", "This machine is emulated: answers are real, and times mean nothing.", "Use a board.")
