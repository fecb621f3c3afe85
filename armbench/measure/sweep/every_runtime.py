"""What `--runtime all` stands for: each runtime that a machine has, on its CPU and on each accelerator that works."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from armbench.graph.model import Model
from armbench.loading.models import load_model
from armbench.machines.link import Link
from armbench.machines.machine import Machine
from armbench.measure.trial import try_out
from armbench.options import Options
from armbench.results.record import Notice
from armbench.runtimes import registry
from armbench.runtimes.choosing import ALL, NoDevice, is_built_for, machine_with, setup_command
from armbench.runtimes.runtime import CPU_TARGETS, Runtime
from armbench.support import log
from armbench.support.errors import ArmbenchError, UsageError
from armbench.support.privacy import anonymous

Run = tuple[str, Options]


class Offer(NamedTuple):
    """A runtime and target that a machine can run. A `target` of None is the one asked for, or else the CPU."""

    runtime: Runtime
    target: str | None = None
    uses_threads: bool = True

    def applied_to(self, options: Options) -> Options:
        threads = options.threads if self.uses_threads else None
        return replace(options, runtime=self.runtime.name, target=self.target or options.target, threads=threads)


class EveryRuntime:
    """`notices` say what was left out, and why."""

    def __init__(self) -> None:
        self.notices: list[Notice] = []
        self._offers: dict[tuple[str | None, ...], list[Offer]] = {}
        self._links: list[Link] = []  # held, so that each board is logged in to once
        self._models: dict[str, Model | None] = {}

    def spelled_out(self, runs: list[Run]) -> list[Run]:
        """The same runs, with a run for each runtime and target in place of one for `all`."""
        each = [(model, one) for model, options in runs for one in self._in_place_of(model, options)]
        return list({options.command("run", model): (model, options) for model, options in each}.values())

    def _in_place_of(self, source: str, options: Options) -> list[Options]:
        if options.runtime != ALL:
            return [options]
        model, offers = self._model(source, options), self._offers_on(options)
        found = [offer.applied_to(options) for offer in offers if model and offer.runtime.takes(model)]
        return found or [replace(options, runtime=None)]  # its row will say what is wrong

    def _model(self, source: str, options: Options) -> Model | None:
        if not self._models.get(source):
            try:
                self._models[source] = load_model(source, options, registry.own_formats())
            except UsageError:
                self._models[source] = None
        return self._models[source]

    def _offers_on(self, options: Options) -> list[Offer]:
        place = options.host, options.python, options.target
        if place not in self._offers:
            try:
                self._offers[place] = list(self._survey(options))
            except UsageError:
                self._offers[place] = []
        return self._offers[place]

    def _survey(self, options: Options) -> Iterator[Offer]:
        with Machine(options) as machine:
            self._links.append(machine.link)
            for runtime in self._installed(machine, options):
                if options.target:
                    yield from [Offer(runtime)] if options.target in runtime.targets else []
                    continue
                for target in runtime.targets_on(machine):
                    if target in CPU_TARGETS:
                        yield Offer(runtime)
                    elif not machine.is_virtual and (offer := self._accelerator(runtime, target, options)):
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
            config = try_out(runtime, target, options).result.config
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
        notice = Notice("left-out", anonymous(message, options.host), anonymous(f"{remedy}.", options.host))
        self.notices += [] if notice in self.notices else [notice]


def _can_be_fetched(runtime: Runtime, machine: Machine) -> bool:
    return bool(runtime.part_of_all and runtime.wheels and is_built_for(runtime, machine) and runtime.suits(machine))
