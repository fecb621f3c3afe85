"""What `--runtime all` stands for: each runtime that a machine has, on its CPU and on each accelerator that works."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import NamedTuple

from armbench.machines.machine import Machine
from armbench.measure.sweep.combinations import Combination
from armbench.measure.sweep.shared import Shared
from armbench.measure.tryout import try_out
from armbench.options import Options
from armbench.results.record import Notice
from armbench.results.warnings import warning
from armbench.runtimes import registry
from armbench.runtimes.choosing import ALL, NoDevice, is_built_for, machine_with, setup_command
from armbench.runtimes.runtime import CPU_TARGETS, Runtime
from armbench.support import log
from armbench.support.errors import ArmbenchError, UsageError
from armbench.support.privacy import anonymous


class Offer(NamedTuple):
    """A runtime and target that a machine can run. A `target` of None is the one asked for, or else the CPU."""

    runtime: Runtime
    target: str | None = None
    uses_threads: bool = True

    def applied_to(self, given: Combination) -> Combination:
        threads = given.options.threads if self.uses_threads else None
        return given.changed(runtime=self.runtime.name, target=self.target or given.options.target, threads=threads)


class EveryRuntime:
    """`notices` say what was left out, and why."""

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._offers: dict[tuple[str | None, ...], list[Offer]] = {}
        self.notices: list[Notice] = []

    def spelled_out(self, combinations: list[Combination]) -> list[Combination]:
        """The same, with one for each runtime and target in place of one for `all`."""
        return list(dict.fromkeys(one for given in combinations for one in self._in_place_of(given)))

    def _in_place_of(self, given: Combination) -> list[Combination]:
        if given.options.runtime != ALL:
            return [given]
        unnamed, found = given.changed(runtime=None), []
        with suppress(UsageError):  # its row will say what is wrong
            model = self._shared.model(unnamed)
            found = [offer.applied_to(given) for offer in self._offers_on(given.options) if offer.runtime.takes(model)]
        return found or [unnamed]

    def _offers_on(self, options: Options) -> list[Offer]:
        place = options.host, options.python, options.target
        if place not in self._offers:
            self._offers[place] = list(self._survey(self._shared.machine(options), options))
        return self._offers[place]

    def _survey(self, machine: Machine, options: Options) -> Iterator[Offer]:
        for runtime in self._installed(machine, options):
            if options.target:
                yield from [Offer(runtime)] if options.target in runtime.targets else []
                continue
            for target in runtime.targets_on(machine):
                if target in CPU_TARGETS:
                    yield Offer(runtime)
                elif not machine.meter.counts and (offer := self._accelerator(runtime, target, options)):
                    yield offer

    def _installed(self, machine: Machine, options: Options) -> list[Runtime]:
        def is_there(runtime: Runtime) -> bool:
            if not machine.is_arm:  # what a PC's distribution packages for Arm's sake has only reference kernels
                return machine.has(*runtime.modules)
            with ExitStack() as closing:
                return bool(machine_with(runtime, machine, options, closing))

        installed = list(filter(is_there, registry.runtimes()))
        lacking = [runtime for runtime in registry.runtimes() if runtime not in installed]
        if names := [runtime.name for runtime in lacking if _can_be_fetched(runtime, machine)]:
            remedy = f"`{setup_command(ALL, machine)}` fetches what it can"
            self._left_out(", ".join(names), options, "not installed", remedy)
        return installed

    def _accelerator(self, runtime: Runtime, target: str, options: Options) -> Offer | None:
        """None if the target does not work, or is software on the CPU: that is never shipped, and is slow to time."""
        name, by_name = f"{runtime.name} on {target}", f"--runtime {runtime.name} --target {target}"
        try:
            config = try_out(runtime, target, options).draft.result.config
        except NoDevice as error:
            log.note(f"{name}: {error.cause}")
            return None
        except ArmbenchError as error:
            self._left_out(name, options, error.cause, error.remedy or "`armbench doctor` says more")
            return None
        if config.device_type == "cpu":
            why = f"its device, {config.device}, is software on the CPU and no accelerator"
            self._left_out(name, options, why, f"To time it all the same, use {by_name}")
            return None
        return Offer(runtime, target, uses_threads=config.threads is not None)

    def _left_out(self, what: str, options: Options, why: str, remedy: str) -> None:
        where = f" ({options.host})" if options.host else ""
        message = f"--runtime all left out {what}{where}: {why}."
        notice = warning("left-out", anonymous(message, options.host), anonymous(f"{remedy}.", options.host))
        self.notices += [] if notice in self.notices else [notice]


def _can_be_fetched(runtime: Runtime, machine: Machine) -> bool:
    return bool(runtime.part_of_all and runtime.wheels and is_built_for(runtime, machine) and runtime.suits(machine))
