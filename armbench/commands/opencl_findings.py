"""`doctor`'s look at OpenCL: the drivers and the loader, apart from each other and from any runtime."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from armbench.machines.failures import WorkerFailure
from armbench.machines.machine import Machine
from armbench.results.record import System
from armbench.results.reports import Diagnostic
from armbench.runtimes import registry
from armbench.support.errors import ArmbenchError
from armbench.worker.system import opencl_driver

_DRIVER, _LOADER = "OpenCL driver", "OpenCL loader"
_RUSTICL, _CLOVER = "rusticl.icd", "mesa.icd"  # Mesa's package registers both, whatever GPU there is.
_MESA = "sudo apt install mesa-opencl-icd"
_GROUPS = "this user is in the video and render groups"


def examine_opencl(machine: Machine) -> tuple[list[Diagnostic], Sequence[Mapping[str, object]]]:
    """The findings, and the devices."""
    drivers = machine.monitor.call("start", opencl_driver.drivers)
    try:
        survey = _survey(machine)
    except WorkerFailure as error:
        return [Diagnostic(_DRIVER, "broken", str(error), "Remove it from /etc/OpenCL/vendors, or update it")], []
    devices, loader_error = survey["devices"], survey["loader_error"]
    if not drivers and not devices:
        return [Diagnostic(_DRIVER, "missing", "none is registered", _how_to_get_opencl(machine.system))], []
    findings = [_driver(drivers, survey)]
    if _RUSTICL in drivers and not loader_error:
        findings += _switched_off(machine, devices)
    if loader_error:
        findings.append(Diagnostic(_LOADER, "missing", loader_error, "sudo apt install ocl-icd-libopencl1"))
    else:
        findings.append(Diagnostic(_LOADER, "ok", _listing(devices) or "libOpenCL.so.1"))
    for runtime in registry.runtimes():
        try:
            if machine.has(*runtime.modules) and (numbered := runtime.list_devices(machine)):
                return findings, numbered
        except ArmbenchError as error:
            findings.append(broken(runtime.modules[0], error))
    return findings, devices


def broken(name: str, error: ArmbenchError) -> Diagnostic:
    return Diagnostic(name, "broken", error.cause, error.remedy or "Install it again, or another version of it")


def _survey(machine: Machine, rusticl_enable: str | None = None) -> opencl_driver.Survey:
    with machine.start_worker() as worker:
        return worker.call("OpenCL", opencl_driver.survey, rusticl_enable)


def _driver(drivers: list[str], survey: opencl_driver.Survey) -> Diagnostic:
    registered = ", ".join(drivers) or "the loader's own"
    if survey["devices"] or survey["loader_error"]:
        return Diagnostic(_DRIVER, "ok", registered)
    if vendors := [name for name in drivers if name not in (_RUSTICL, _CLOVER)]:
        remedy = f"Check that the library which it names exists, and that {_GROUPS}"
        return Diagnostic(_DRIVER, "broken", f"{', '.join(vendors)} gives no device", remedy)
    remedy = f"It needs RUSTICL_ENABLE, a Mesa that is new enough for this GPU, and that {_GROUPS}"
    return Diagnostic(_DRIVER, "missing", "Mesa is installed, and offers no device", remedy)


def _switched_off(machine: Machine, devices: list[opencl_driver.OpenClDevice]) -> list[Diagnostic]:
    """rusticl offers a device only if a variable names its driver, so this tries that in a worker of its own."""
    name = machine.monitor.call("start", opencl_driver.rusticl_name)
    try:
        more = [device for device in _survey(machine, name)["devices"] if device not in devices]
    except WorkerFailure as error:
        return [Diagnostic("Mesa's rusticl", "missing", f"with RUSTICL_ENABLE={name}, {error}", "Update Mesa")]
    remedy = f"Set RUSTICL_ENABLE={name}" + (" in the board's /etc/environment" if machine.host else "")
    return [Diagnostic("Mesa's rusticl", "missing", f"{_listing(more)} is switched off", remedy)] if more else []


def _listing(devices: list[opencl_driver.OpenClDevice]) -> str:
    return "; ".join(f"{device['name']} ({device['type']})" for device in devices)


def _how_to_get_opencl(system: System) -> str:
    if system.jetson_release:
        return "A Jetson has no OpenCL: use --target cuda or tensorrt"
    if "Raspberry Pi" in (system.board or ""):
        return f"A recent Mesa has an experimental one for a Pi 4 or 5: {_MESA}, and set RUSTICL_ENABLE=v3d"
    return (
        "A Mali needs its vendor's libmali and a file in /etc/OpenCL/vendors that names it, or Mesa's rusticl: "
        f"{_MESA}. To run OpenCL on the CPU: sudo apt install pocl-opencl-icd"
    )
