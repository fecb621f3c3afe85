"""What a machine can run: each runtime that it has, on its CPU and on each accelerator that works."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

from armbench.graph.model import Model
from armbench.machines.machine import Machine
from armbench.measure.sweep.shared import Shared
from armbench.measure.tryout import try_out
from armbench.options import Options
from armbench.results.record import Notice, System
from armbench.results.warnings import warning
from armbench.runtimes import registry
from armbench.runtimes.choosing import ALL, NoDevice, how_to_install, is_built_for, machine_with, setup_command
from armbench.runtimes.runtime import CPU_TARGETS, Runtime
from armbench.support import log
from armbench.support.errors import ArmbenchError
from armbench.support.privacy import anonymous
from armbench.worker.system.throttling import GPU_DEVICES


class Offer(NamedTuple):
    """A runtime and target that a machine can run."""

    runtime: Runtime
    target: str
    uses_threads: bool = True


class Survey:
    """`notices` say what the hardware could have run, and how to get it."""

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._offers: dict[tuple[str | None, ...], list[Offer]] = {}
        self.notices: list[Notice] = []

    def offers_for(self, options: Options, model: Model) -> list[Offer]:
        """Of the runtime and the target that they name, or else of every one for such a model."""
        runtimes = [one for one in registry.runtimes_for(model) if one.takes(model) or not model.language]
        question = options.host, options.python, options.runtime, options.target, *(one.name for one in runtimes)
        if question not in self._offers:
            self._offers[question] = list(self._survey(runtimes, self._shared.machine(options), options))
        return self._offers[question]

    def _survey(self, runtimes: list[Runtime], machine: Machine, options: Options) -> Iterator[Offer]:
        for runtime in self._installed(runtimes, machine, options):
            if options.target:
                yield from [Offer(runtime, options.target)] if options.target in runtime.targets else []
                continue
            targets = runtime.targets_on(machine)
            yield from (Offer(runtime, target) for target in targets if target in CPU_TARGETS)
            if options.runtime in (None, ALL) or targets[1:]:  # to name a runtime is to name its only target
                tried = (self._accelerator(runtime, one, machine, options) for one in _accelerators(runtime, machine))
                yield from filter(None, tried)

    def _installed(self, runtimes: list[Runtime], machine: Machine, options: Options) -> list[Runtime]:
        def is_there(runtime: Runtime) -> bool:
            if runtime.own_build(options):
                return True
            if not machine.is_arm:  # what a PC's distribution packages for Arm's sake has only reference kernels
                return machine.has(*runtime.modules)
            with ExitStack() as closing:
                return bool(machine_with(runtime, machine, options, closing))

        if options.runtime and options.runtime != ALL:
            return list(filter(is_there, [registry.named(options.runtime)]))
        if with_own_build := [one for one in runtimes if one.own_build(options)]:  # the others would refuse its option
            return with_own_build
        installed = list(filter(is_there, runtimes))
        lacking = [one for one in runtimes if one not in installed and is_built_for(one, machine)]
        if names := [runtime.name for runtime in lacking if _can_be_fetched(runtime, machine)]:
            remedy = f"`{setup_command(ALL, machine)}` fetches what it can"
            self._left_out(", ".join(names), options, "not installed", remedy)
        for runtime in lacking:
            if runtime.for_language:
                self._left_out(
                    runtime.name, options, "not installed", f"Install it with: {how_to_install(runtime, machine)}"
                )
            targets = [target for target in _accelerators(runtime, machine) if _has_hardware(machine.system, target)]
            if targets and not _can_be_fetched(runtime, machine):
                remedy = f"Install it with: {how_to_install(runtime, machine)}"
                self._left_out(f"{runtime.name} on {' and '.join(targets)}", options, "not installed", remedy)
        return installed

    def _accelerator(self, runtime: Runtime, target: str, machine: Machine, options: Options) -> Offer | None:
        """None if the target does not work, or is software on the CPU: that is never shipped, and is slow to time."""
        name, by_name = f"{runtime.name} on {target}", f"--runtime {runtime.name} --target {target}"
        try:
            config = try_out(runtime, target, options).draft.result.config
        except ArmbenchError as error:
            if isinstance(error, NoDevice) and not _has_hardware(machine.system, target):
                log.note(f"{name}: {error.cause}")
            else:
                self._left_out(name, options, error.cause, error.remedy or "`armbench doctor` says more")
            return None
        if config.device_type == "cpu":
            why = f"its device, {config.device}, is software on the CPU and no accelerator"
            self._left_out(name, options, why, f"To time it all the same, use {by_name}")
            return None
        return Offer(runtime, target, uses_threads=config.threads is not None)

    def _left_out(self, what: str, options: Options, why: str, remedy: str) -> None:
        where = f" ({options.host})" if options.host else ""
        message = f"The sweep left out {what}{where}: {why.rstrip('.')}."
        notice = warning("left-out", anonymous(message, options.host), anonymous(f"{remedy}.", options.host))
        self.notices += [] if notice in self.notices else [notice]


def _accelerators(runtime: Runtime, machine: Machine) -> list[str]:
    targets = [] if machine.meter.counts else runtime.targets_on(machine)
    return [target for target in targets if target not in CPU_TARGETS]


def _has_hardware(system: System, target: str) -> bool:
    """Whether the board is known to have a GPU for this target, whatever its drivers."""
    if system.jetson_release:
        return target != "cl"
    has_own_gpu = re.search("Raspberry Pi (Compute Module )?[45]", system.board or "")  # whose clock is the firmware's
    return bool(has_own_gpu or any(re.search(GPU_DEVICES, device.name) for device in system.devices))


def _can_be_fetched(runtime: Runtime, machine: Machine) -> bool:
    return bool(runtime.part_of_all and runtime.wheels and runtime.suits(machine))
