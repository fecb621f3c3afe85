"""Settles which runtime and target run a model, and says so wherever that is not what was asked for."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from armbench.graph.model import Model
from armbench.machines.cpus import choose_cpus
from armbench.machines.failures import WorkerFailure
from armbench.machines.machine import Machine
from armbench.options import Options, flag
from armbench.results.record import Notice
from armbench.runtimes.registry import RUNTIMES, Runtime
from armbench.support.errors import UnsupportedError, UsageError

SYSTEM_PYTHON = "/usr/bin/python3"
_PARTICULAR_OPTIONS = [name for runtime in RUNTIMES.values() for name in runtime.options]
_NO_OPENCL = (
    "this machine has no OpenCL device that a runtime can use. A Mali needs libmali and a file in /etc/OpenCL/vendors, "
    "then `pip install pyopencl` or Arm NN's GpuAcc backend. A Raspberry Pi has no OpenCL: use --target neon. "
    "A Jetson has none: use --target cuda or tensorrt. `armbench doctor` says which part is missing"
)


@dataclass(frozen=True)
class Backend:
    """`target` is what really runs. `device` holds the facts of the `opencl` runtime's device."""

    machine: Machine
    runtime: Runtime
    target_requested: str
    target: str
    type: str
    threads: int
    cpus: list[int]
    fast_math: bool
    device: dict[str, Any] | None
    notices: list[Notice]

    @property
    def fallback(self) -> bool:
        return self.target_requested not in (self.target, "cpu")


def model_type(model: Model, options: Options) -> str:
    return options.type or model.hints.type or (model.file.type if model.file else "f32")


def choose_backend(model: Model, options: Options, machine: Machine, closing: ExitStack) -> Backend:
    """Any other Machine that has to be opened is entered into `closing`."""
    chooser = _Chooser(model, options, machine, closing)
    implied = "cl" if options.runtime == "opencl" else None
    requested = options.target or implied or model.hints.target or ("neon" if machine.is_arm else "cpu")
    target, found = requested, chooser.find_opencl() if requested == "cl" and not options.delegate else None
    if not machine.is_arm and (target == "neon" or (target == "cl" and not found and not options.delegate)):
        cause = "this machine is not Arm" if target == "neon" else "there is no OpenCL device that a runtime can use"
        remedy = "Use an Arm board, here or with --host." if target == "neon" else f"{RUNTIMES['opencl'].install}."
        if options.strict:
            raise UnsupportedError(f"--target {target} would fall back to the CPU, since {cause}, and --strict is set")
        message = f"Target {target} was asked for, but {cause}: this ran on the {machine.system.arch} CPU."
        chooser.notices.append(Notice("target-fallback", message, remedy))
        target = "cpu"
    if not found and target == "cl" and not options.delegate:
        raise UnsupportedError(_NO_OPENCL)
    runtime, machine = found or chooser.find(target)
    cpus = choose_cpus(options.cpus, machine.system, machine.allowed_cpus)
    one_thread = runtime.name == "armnn" and (target == "cl" or not machine.is_arm)  # only CpuAcc has a pool
    threads = options.threads or (1 if one_thread else model.hints.threads or len(cpus))
    if not options.cpus and threads > len(cpus):
        cpus = machine.allowed_cpus
    fast_math = "fast_math" in runtime.options and (options.fast_math or model.hints.fast_math)
    notices = chooser.notices + _notices(model, options, runtime, machine)
    if threads > len(cpus):
        message = f"{threads} threads share {len(cpus)} core(s)."
        notices.append(Notice("too-many-threads", message, "Lower --threads, or widen --cpus."))
    kind = model_type(model, options)
    return Backend(machine, runtime, requested, target, kind, threads, cpus, fast_math, chooser.device, notices)


class _Chooser:
    def __init__(self, model: Model, options: Options, machine: Machine, closing: ExitStack) -> None:
        self.model, self.options, self.machine, self.closing = model, options, machine, closing
        self.notices: list[Notice] = []
        self.device: dict[str, Any] | None = None

    def find(self, target: str) -> tuple[Runtime, Machine]:
        suitable = self._suitable(target)
        for runtime in suitable:
            if machine := self._machine_with(runtime):
                return self._chosen(runtime, machine)
        raise self._not_installed(suitable[0])

    def find_opencl(self) -> tuple[Runtime, Machine] | None:
        """Arm NN's GpuAcc where it works, else armbench's own kernels."""
        asked = self.options.runtime
        if asked and "cl" not in RUNTIMES[asked].targets and not self.machine.is_arm:
            return None
        for runtime in self._suitable("cl", required=bool(asked or (self.options.target and self.machine.is_arm))):
            if runtime.name == "armnn" and not self.machine.is_arm:
                continue
            machine = self._machine_with(runtime)
            if asked and not machine:
                raise self._not_installed(runtime)
            if machine and self._has_device(runtime, machine):
                return self._chosen(runtime, machine)
        if asked == "opencl":
            raise UnsupportedError(_NO_OPENCL)
        return None

    def _suitable(self, target: str, required: bool = True) -> list[Runtime]:
        """The runtimes that could do the job, with those that run the user's own file untouched first."""
        runtimes = [RUNTIMES[self.options.runtime]] if self.options.runtime else list(RUNTIMES.values())
        if file := self.model.file:
            runtimes.sort(key=lambda runtime: runtime.format != file.format)
        problems = {runtime: self._problem(runtime, target) for runtime in runtimes}
        suitable = [runtime for runtime, problem in problems.items() if not problem]
        if required and not suitable:
            likeliest = next((runtime for runtime in runtimes if target in runtime.targets), runtimes[0])
            raise UnsupportedError(str(problems[likeliest]))
        return suitable

    def _problem(self, runtime: Runtime, target: str) -> str | None:
        model, options = self.model, self.options
        if target not in runtime.targets and not (options.delegate and "delegate" in runtime.options):
            others = " or ".join(other.name for other in RUNTIMES.values() if target in other.targets)
            return f"{runtime.name} has no target {target}; use --runtime {others}"
        if model.file and not model.graph and runtime.format != model.file.format:
            able = " or ".join(other.name for other in RUNTIMES.values() if other.format == model.file.format)
            return f"{runtime.name} cannot run {model.file.paths[0]}: {model.import_problem}. It can run on {able}"
        if (kind := model_type(model, options)) not in runtime.types:
            return f"{runtime.name} does not run {kind}; it has {', '.join(runtime.types)}"
        for name in _PARTICULAR_OPTIONS:
            if getattr(options, name) and name not in runtime.options:
                owner = next(other for other in RUNTIMES.values() if name in other.options)
                return f"{runtime.name} has no {flag(name)}; that is for --runtime {owner.name}"
        return None

    def _machine_with(self, runtime: Runtime) -> Machine | None:
        if self.machine.has(runtime.name):
            return self.machine
        if runtime.name != "armnn" or self.options.python or len(self.machine.python) > 1:
            return None
        try:  # PyArmNN is not on PyPI: distributions build it for their own Python
            system = self.closing.enter_context(Machine(replace(self.options, python=SYSTEM_PYTHON)))
        except UsageError:
            return None
        return system if system.has(runtime.name) else None

    def _has_device(self, runtime: Runtime, machine: Machine) -> bool:
        with machine.start_worker() as worker:
            if runtime.name == "opencl":
                devices = worker.call("import opencl", "runtimes.opencl.devices", choice=self.options.device)
                self.device = devices[0] if devices else None
                return bool(devices)
            try:
                return worker.call("import armnn", "runtimes.armnn.gpu_works")
            except WorkerFailure:
                return False

    def _chosen(self, runtime: Runtime, machine: Machine) -> tuple[Runtime, Machine]:
        if machine is not self.machine:
            message = f"{self.machine.python[0]} has no PyArmNN, so {SYSTEM_PYTHON} ran the model."
            self.notices.append(Notice("system-python", message, "Choose an interpreter with --python."))
        return runtime, machine

    def _not_installed(self, runtime: Runtime) -> UnsupportedError:
        host = self.machine.host
        where = " ".join(self.machine.python) + (f" on {host}" if host else "")
        how = f"armbench setup --host {host}" if host and runtime.name != "armnn" else runtime.install
        return UnsupportedError(f"{where} has no {runtime.name}. Install it with: {how}")


def _notices(model: Model, options: Options, runtime: Runtime, machine: Machine) -> list[Notice]:
    notices = []
    if machine.system.emulated:
        message = "This ran under emulation: the answer is real, and the times mean nothing."
        notices.append(Notice("emulated", message, "Time it on a real board."))
    method = options.convolution_method or model.hints.convolution_method
    if method not in (None, "default") and runtime.name != "opencl":
        message = f"The convolution method '{method}' has no effect on {runtime.name}, which picks its own."
        notices.append(Notice("hint-ignored", message, "Use --runtime opencl to choose the method."))
    if model.hints.fast_math and "fast_math" not in runtime.options:
        message = f"The model's fast-math hint has no effect on {runtime.name}."
        notices.append(Notice("hint-ignored", message, "Use --runtime armnn."))
    return notices
