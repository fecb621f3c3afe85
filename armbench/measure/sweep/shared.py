"""What a sweep's rows share: each machine is opened once, and each model loaded once."""

from __future__ import annotations

import sys
from contextlib import ExitStack, suppress
from dataclasses import fields

from armbench.graph.model import Model
from armbench.loading.bundles import with_own_options
from armbench.loading.models import load_model
from armbench.machines import conditions
from armbench.machines.machine import Machine
from armbench.measure.subject import Scored, Subject, calibrated_on, load_subject, sized_by
from armbench.measure.sweep.combinations import Combination
from armbench.options import ModelOptions, Options
from armbench.runtimes import registry
from armbench.support.errors import ArmbenchError, UnsupportedError, UsageError

_ARRAYS = (".npy", ".npz")


class Shared(ExitStack):
    """`troubles` are what went wrong apart from the rows' own results: a board out of reach, or a full disk."""

    def __init__(self, scored: Scored | None = None) -> None:
        super().__init__()
        self._scored, self._dataset = scored, scored.path if scored else None
        self._machines: dict[tuple[str | None, str | None], Machine | str] = {}  # or why it cannot be opened
        self._models: dict[str, Model] = {}
        self.troubles: list[str] = []

    def note_trouble(self, trouble: str) -> None:
        if trouble not in self.troubles:
            self.troubles.append(trouble)

    def machine(self, options: Options) -> Machine:
        """It is opened again only if its connection has dropped."""
        place = options.host, options.python
        known = self._machines.get(place)
        if known is None or (isinstance(known, Machine) and known.link.dropped()):
            known = self._machines[place] = self._open(options)
        if isinstance(known, str):
            raise UnsupportedError(known)
        return known

    def model(self, combination: Combination) -> Model:
        """It is loaded again only for options that shape it. Arrays to calibrate on may settle its free sizes."""
        options = sized_by(self._dataset, with_own_options(combination.model, combination.options))
        shaping = [getattr(options, option.name) for option in fields(ModelOptions)]
        sizing = [path for path in (options.input, options.calibration) if path and path.lower().endswith(_ARRAYS)]
        key = repr([combination.model, shaping, sizing])
        if key not in self._models:
            self._models[key] = load_model(combination.model, options, registry.own_formats())
        return self._models[key]

    def with_calibration(self, combination: Combination) -> Combination:
        """On the sweep's dataset, if it is int8 and has no other. The row's command then says so."""
        with suppress(UsageError):  # which is for its row to report
            if self._dataset:
                options = calibrated_on(self._dataset, self.model(combination), combination.options)
                return Combination(combination.model, options)
        return combination

    def subject(self, combination: Combination) -> Subject:
        options = with_own_options(combination.model, combination.options)
        return load_subject(self.model(combination), options, combination.model, self._scored)

    def _open(self, options: Options) -> Machine | str:
        try:
            machine = self.enter_context(Machine(options))
            sensors = conditions.summarise(machine.readings()[-1:], [], machine.allowed_cpus, 0)
        except ArmbenchError as error:
            self.note_trouble(str(error))
            return str(error)
        for notice in conditions.notices(sensors):
            print(f"armbench: before the sweep: {notice.message} {notice.remedy}", file=sys.stderr)
        return machine
