"""What a sweep's rows share: each machine is opened once, and each model loaded once."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import fields, replace

from armbench.datasets.calibration import CALIBRATION_SAMPLES
from armbench.datasets.sounds import holds_sounds
from armbench.graph.model import Model
from armbench.loading.bundles import with_own_options
from armbench.loading.models import load_model
from armbench.machines import conditions
from armbench.machines.machine import Machine
from armbench.machines.virtual.boards import board_named
from armbench.measure.job import Job, prepare
from armbench.measure.quality.samples import Samples
from armbench.measure.subject import Subject, calibrated_on, load_subject, sized_by
from armbench.measure.sweep.combinations import Combination
from armbench.options import ModelOptions, Options
from armbench.options.flags import parse_run_line
from armbench.runtimes import registry
from armbench.runtimes.choosing import open_backend
from armbench.support.errors import ArmbenchError, UnsupportedError, UsageError

_ARRAYS = (".npy", ".npz")


class Shared(ExitStack):
    """`troubles` are what went wrong apart from the rows' own results: a board out of reach, or a full disk."""

    def __init__(self, samples: Samples | None = None) -> None:
        super().__init__()
        self.samples, self._dataset = samples, samples.path if samples else None
        self._hears_dataset = holds_sounds(self._dataset)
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
        options = sized_by(self._dataset, self._own_options(combination))
        shaping = [getattr(options, option.name) for option in fields(ModelOptions)]
        sizing = [path for path in (options.input, options.calibration) if path and path.lower().endswith(_ARRAYS)]
        key = repr([combination.model, shaping, sizing, options.audio and (options.sample_rate, options.constant)])
        if key not in self._models:
            self._models[key] = load_model(combination.model, options, registry.own_formats())
        return self._models[key]

    def can_calibrate(self, model: Model) -> bool:
        """Whether the dataset has samples to spare."""
        return bool(self.samples and len(self.samples.dataset_of(model)) > 1)

    def with_calibration(self, combinations: Sequence[Combination], set_aside: int | None) -> list[Combination]:
        """Each lower precision that has no samples gets some of the dataset's, which are then scored for no row."""
        combinations = combinations if self.samples else list(map(self._on_what_is_timed, combinations))
        needy = [one for one in combinations if self._needs_samples(one)]
        if not (self.samples and needy):
            return [one.changed(set_aside=set_aside) if one.options.samples else one for one in combinations]
        if not self.can_calibrate(model := self.model(needy[0])):
            problem = f"{self._dataset} has one sample, which cannot both calibrate a lower precision and score it"
            raise UsageError(problem, "Give others with --calibration")
        set_aside = set_aside or min(len(self.samples.dataset_of(model)) // 2, CALIBRATION_SAMPLES)
        self.samples = replace(self.samples, set_aside=set_aside)
        given = {"calibration": self._dataset, "set_aside": set_aside}
        return [one.changed(**given) if one in needy or self._may_use_samples(one) else one for one in combinations]

    def _own_options(self, one: Combination) -> Options:
        return with_own_options(one.model, one.options, self._hears_dataset)

    def _on_what_is_timed(self, one: Combination) -> Combination:
        with suppress(UsageError):  # which is for its row to report
            return Combination(one.model, calibrated_on(None, self.model(one), one.options))
        return one

    def _needs_samples(self, one: Combination) -> bool:
        with suppress(UsageError):  # which is for its row to report
            if self._dataset:
                return calibrated_on(self._dataset, self.model(one), one.options) != one.options
        return False

    def _may_use_samples(self, one: Combination) -> bool:
        """f16 can do without, but they show which layers overflow."""
        with suppress(UsageError):
            return one.options.type == "f16" and not one.options.calibration and self.subject(one.anywhere).is_lowered
        return False

    def subject(self, combination: Combination) -> Subject:
        options = self._own_options(combination)
        return load_subject(self.model(combination), options, combination.model, self.samples)

    def job(self, command: str) -> Job:
        """That of a row, by its command."""
        model, options = parse_run_line(command)
        subject = self.subject(Combination(model, Options(**options)))
        backend = open_backend(subject.model, subject.type, subject.options, self.machine(subject.options))
        return prepare(subject, self.enter_context(backend))

    def tells_speed(self, one: Combination) -> bool:
        with suppress(UsageError):
            meter = self.machine(one.options).meter
            has_estimates = meter.counts and board_named(str(one.options.host)).design.fit
            return meter.is_real or bool(has_estimates and not self.model(one).language)

        return True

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
