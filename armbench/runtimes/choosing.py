"""Settles which runtime and target run a model, and says so wherever that is not what was asked for."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import NamedTuple

from armbench.graph.model import Model
from armbench.machines.cpus import choose_cpus, default_threads
from armbench.machines.machine import Machine
from armbench.options import MachineOptions, Options, flag
from armbench.results.meters import Meter
from armbench.results.record import Notice
from armbench.results.warnings import warning
from armbench.runtimes import registry
from armbench.runtimes.language import LanguageRuntime
from armbench.runtimes.runtime import CPU_TARGETS, Backend, Device, Runtime
from armbench.support import progress
from armbench.support.errors import UnsupportedError, UsageError
from armbench.worker import environment

ALL = "all"  # as a runtime's name, to `sweep` and `setup`
_HINTS = ("convolution_method",)  # a runtime that lacks one of these options warns, and is not refused
_NO_BUILD = "Install a 64-bit OS: it has no NEON build for 32-bit Arm"
_NO_OPENCL = (
    "A Mali needs libmali and a file in /etc/OpenCL/vendors, then `pip install pyopencl` or Arm NN's GpuAcc backend. "
    "Mesa's rusticl drives a Mali or a Raspberry Pi's GPU, but only once RUSTICL_ENABLE names it. "
    "A Jetson has no OpenCL: use --target cuda or tensorrt. "
    "`armbench doctor` says which part is missing"
)


class NotInstalled(UnsupportedError):
    """The machine's Python lacks the runtime."""


class NoDevice(UnsupportedError):
    """The machine lacks the target, or no runtime can use it."""


class _Found(NamedTuple):
    runtime: Runtime
    machine: Machine
    device: Device | None


@contextmanager
def open_backend(model: Model, type: str, options: Options, shared: Machine | None = None) -> Iterator[Backend]:
    """Every worker that is started for it ends with the block. `shared` is the machine, if that is already open."""
    with ExitStack() as closing:
        with progress.task(f"Connecting to {options.host}" if options.host else "Starting"):
            machine = closing.enter_context(shared.lent() if shared else Machine(options))
            backend = _Chooser(model, type, options, machine, closing).backend()
        yield backend


class _Chooser:
    def __init__(self, model: Model, type: str, options: Options, machine: Machine, closing: ExitStack) -> None:
        self.model, self.type, self.options, self.machine, self.closing = model, type, options, machine, closing
        self.asked = registry.named(options.runtime) if options.runtime else None
        self.notices: list[Notice] = []

    def backend(self) -> Backend:
        options, hints = self.options, self.model.hints
        requested = self._requested_target()
        target, (runtime, machine, device) = self._settle(requested)
        cpus = choose_cpus(options.cpus, machine.system, machine.allowed_cpus)
        asked = options.threads or runtime.default_threads(machine, target) or hints.threads
        threads = asked or _threads_of_a_stream(default_threads(cpus, machine.system), options)
        if not options.cpus and threads > len(cpus):
            cpus = machine.allowed_cpus
        self._note_oddities(runtime, machine)
        if threads > len(cpus):
            self.notices.append(warning("too-many-threads", f"{threads} threads share {len(cpus)} core(s)."))
        elif threads > 1 and threads * options.stream_count > len(cpus) and not options.period:
            message = f"{options.streams} streams of {threads} threads share {len(cpus)} core(s)."
            self.notices.append(warning("too-many-threads", message))
        if (quota := machine.system.cpu_limit) and min(threads, len(cpus)) > quota:
            message = (
                f"{threads} thread(s) have a CPU quota of {quota:g} core(s), so the kernel pauses them now and then."
            )
            self.notices.append(warning("cpu-quota", message))
        is_set_by_option = options.runtime_option.get(runtime.fast_math_option or "") == "1"
        fast_math = runtime.has_fast_math(machine) and (options.fast_math or hints.fast_math or is_set_by_option)
        return Backend(machine, runtime, requested, target, threads, cpus, fast_math, device, self.notices)

    def _requested_target(self) -> str:
        if self.options.target:
            return self.options.target
        if self.asked and not _runs_on_cpu(self.asked):
            return self.asked.targets[0]
        return self.model.hints.target or ("neon" if self.machine.is_arm else "cpu")

    def _settle(self, requested: str) -> tuple[str, _Found]:
        """Off Arm, ACL's two targets fall back to the CPU, so that a script written for a board runs anywhere."""
        is_arm = self.machine.is_arm
        if requested == "neon" and not is_arm:
            return self._fall_back(requested, "this machine is not Arm")
        if requested != "cl" or self.options.delegate:
            return requested, self._find(requested)
        if found := self._find_opencl():
            return requested, found
        if is_arm or (self.asked and not _runs_on_cpu(self.asked)):
            raise NoDevice("this machine has no OpenCL device that a runtime can use", _NO_OPENCL)
        hints = [runtime.install for runtime in registry.runtimes() if "cl" in runtime.targets_on(self.machine)]
        return self._fall_back(requested, "there is no OpenCL device that a runtime can use", f"{hints[0]}.")

    def _fall_back(self, requested: str, cause: str, remedy: str | None = None) -> tuple[str, _Found]:
        if self.options.strict:
            problem = f"--target {requested} would fall back to the CPU, since {cause}"
            raise UnsupportedError(f"{problem}, and --strict is set")
        message = f"Target {requested} was asked for, but {cause}: this ran on the {self.machine.system.arch} CPU."
        self.notices.append(warning("target-fallback", message, remedy))
        return "cpu", self._find("cpu")

    def _find(self, target: str) -> _Found:
        lacking, deviceless = [], []
        for runtime in self._suitable(target):
            machine = self._machine_with(runtime)
            if not machine:
                lacking.append(runtime)
            elif target in CPU_TARGETS or self.options.delegate:
                return _Found(runtime, machine, None)
            elif device := runtime.find_device(machine, target, self.options):
                return _Found(runtime, machine, device)
            else:
                deviceless.append(runtime)
        if deviceless:
            raise NoDevice(f"{deviceless[0].name} finds no {target} device", deviceless[0].device_remedy)
        raise not_installed(lacking[0], self.machine) if lacking else self._unsuitable(target)

    def _find_opencl(self) -> _Found | None:
        if self.asked and not self.machine.is_arm and "cl" not in self.asked.targets_on(self.machine):
            return None
        suitable = list(self._suitable("cl"))
        if not suitable and (self.asked or (self.options.target and self.machine.is_arm)):
            raise self._unsuitable("cl")
        for runtime in suitable:
            if "cl" not in runtime.targets_on(self.machine):
                continue
            machine = self._machine_with(runtime)
            if self.asked and not machine:
                raise not_installed(runtime, self.machine)
            if machine and (device := runtime.find_device(machine, "cl", self.options)):
                return _Found(runtime, machine, device)
        return None

    def _candidates(self) -> Iterator[Runtime]:
        """Those that run the user's own file untouched come first."""
        if self.asked:
            yield self.asked
            return
        file = self.model.file
        if file:
            yield from (runtime for runtime in registry.runtimes_for(self.model) if runtime.reads(file.format))
        yield from (one for one in registry.runtimes_for(self.model) if not file or not one.reads(file.format))

    def _suitable(self, target: str) -> Iterator[Runtime]:
        return (runtime for runtime in self._candidates() if not self._problem(runtime, target))

    def _unsuitable(self, target: str) -> UnsupportedError:
        candidates = list(self._candidates())
        likeliest = next((runtime for runtime in candidates if target in runtime.targets), candidates[0])
        return UnsupportedError(self._problem(likeliest, target))

    def _problem(self, runtime: Runtime, target: str) -> str | None:
        return problem_of(runtime, target, self.model, self.type, self.options, self.machine)

    def _machine_with(self, runtime: Runtime) -> Machine | None:
        if runtime.own_build(self.options):
            return self.machine
        return machine_with(runtime, self.machine, self.options, self.closing)

    def _note_oddities(self, runtime: Runtime, machine: Machine) -> None:
        hints, note = self.model.hints, self.notices.append
        if machine is not self.machine:
            message = f"{self.machine.python[0]} has no {runtime.name}, so {machine.python[0]} ran the model."
            note(warning("system-python", message))
        if machine.meter is Meter.EMULATED_CLOCK:
            note(warning("emulated", "This ran under emulation: the answer is real, and the times mean nothing."))
        method = self.options.convolution_method or hints.convolution_method
        if method not in (None, "default") and "convolution_method" not in runtime.options:
            message = f"The convolution method '{method}' has no effect on {runtime.name}, which picks its own."
            note(warning("hint-ignored", message, f"Use --runtime {_owner('convolution_method')} to choose it."))
        if hints.fast_math and not runtime.has_fast_math(machine):
            message = f"The model's fast-math hint has no effect on {runtime.name}."
            note(warning("hint-ignored", message, f"Use --runtime {_owner('fast_math')}."))


def _threads_of_a_stream(cores: int, options: Options) -> int:
    """Streams share the cores out. The most streams fit with one thread each."""
    return 1 if options.seeks_capacity else max(cores // options.stream_count, 1)


def problem_of(
    runtime: Runtime, target: str, model: Model, type: str, options: Options, machine: Machine
) -> str | None:
    """Why it could not run the model so, even if it were installed."""
    if runtime.for_language != bool(model.language):
        able = " or ".join(other.name for other in registry.runtimes() if other.takes(model))
        return f"{runtime.name} runs {'only' if runtime.for_language else 'no'} language models; use --runtime {able}"
    if isinstance(runtime, LanguageRuntime):
        return runtime.problem_with(model, type, target)
    if target not in runtime.targets and not (options.delegate and "delegate" in runtime.options):
        able = " or ".join(other.name for other in registry.runtimes() if target in other.targets)
        return f"{runtime.name} has no target {target}; use --runtime {able}"
    if not runtime.takes(model):
        cause = model.import_problem or f"it runs only {runtime.format.name} files, which armbench cannot make"
        name = model.file.paths[0] if model.file else model.name
        return f"{runtime.name} cannot run {name}: {cause}. {_other_ways(model)}"
    if type not in runtime.types and not _is_own_file(runtime, model, type):
        but = f" except from an unchanged {runtime.format.name} file" if type in runtime.given_types else ""
        return f"{runtime.name} does not run {type}{but}; it has {', '.join(runtime.types)}"
    for owner in registry.built_in():
        for name in owner.options:
            if getattr(options, name) and name not in (*runtime.options, *_HINTS):
                return f"{runtime.name} has no {flag(name)}; that is for --runtime {_owner(name)}"
    if options.fast_math and not runtime.has_fast_math(machine):
        return f"{runtime.name} has --fast-math only on an Arm CPU with {runtime.fast_math_needs}"
    return None


def _other_ways(model: Model) -> str:
    """For a file that cannot be imported. A vendor's converter may refuse it too."""
    able = [runtime for runtime in registry.runtimes() if runtime.takes(model)]
    direct = [runtime.name for runtime in able if model.graph or not model.file or runtime.reads(model.file.format)]
    converted = [runtime.name for runtime in able if runtime.name not in direct]
    perhaps = f", and perhaps through the converter of {' or '.join(converted)}" if converted else ""
    return f"It can run on {' or '.join(direct)}{perhaps}"


def machine_with(runtime: Runtime, machine: Machine, options: MachineOptions, closing: ExitStack) -> Machine | None:
    """`machine`, or the same one with its system's Python, if the runtime is only there."""
    if machine.has(*runtime.modules):
        return machine
    chosen_python = options.python or len(machine.python) > 1
    if not runtime.system_python or chosen_python:
        return None
    try:
        system = closing.enter_context(Machine(replace(options, python=runtime.system_python)))
    except UsageError:
        return None
    return system if system.has(*runtime.modules) else None


def setup_command(name: str, machine: Machine) -> str:
    """The line that fetches a runtime, or `all`, for this very Python."""
    host = ["--host", machine.host] if machine.host else []
    python = ["--python", machine.chosen_python] if machine.chosen_python else []
    return shlex.join(["armbench", "setup", *host, *python, "--runtime", name])


def outdated(runtime: Runtime, machine: Machine) -> str | None:
    """Says so, if the machine has it only in releases that are older than the least."""

    def numbers(version: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", version)]

    found = machine.monitor.call("start", environment.versions, list(runtime.least_versions))
    if not found or any(numbers(found[name]) >= numbers(runtime.least_versions[name]) for name in found):
        return None
    name = next(iter(found))
    return f"{name} {found[name]} is older than {runtime.least_versions[name]}, the oldest that armbench is tested with"


def not_installed(runtime: Runtime, machine: Machine) -> NotInstalled:
    where = " ".join(machine.python) + (f" on {machine.host}" if machine.host else "")
    remedy = f"Install it with: {how_to_install(runtime, machine)}" if is_built_for(runtime, machine) else _NO_BUILD
    return NotInstalled(f"{where} has no {runtime.name}", remedy)


def how_to_install(runtime: Runtime, machine: Machine) -> str:
    is_built_in = machine.is_virtual and runtime.debian_packages
    is_container = len(machine.python) > 1
    if not is_container and (is_built_in or (runtime.wheels and runtime.suits(machine))):
        return setup_command(runtime.name, machine)
    return runtime.install


def is_built_for(runtime: Runtime, machine: Machine) -> bool:
    return machine.system.bits != 32 or runtime.wheels_32_bit is not None


def _is_own_file(runtime: Runtime, model: Model, type: str) -> bool:
    """A runtime's own file runs at the type that it has, even where armbench cannot make that type."""
    own, file = runtime.own_format, model.file
    if not (file and file.as_it_is and file.type == type):
        return False
    return bool(own and file.format == own.name) or (file.format == runtime.format.name and type in runtime.given_types)


def _runs_on_cpu(runtime: Runtime) -> bool:
    return "cpu" in runtime.targets


def _owner(option: str) -> str:
    return " or ".join(runtime.name for runtime in registry.built_in() if _has_anywhere(runtime, option))


def _has_anywhere(runtime: Runtime, option: str) -> bool:
    return option in runtime.options and not (option == "fast_math" and runtime.fast_math_needs)
