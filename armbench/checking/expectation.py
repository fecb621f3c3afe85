"""The verdict on a run's answers. It is WRONG only on evidence, and a runtime never vouches for itself."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from armbench.checking import conditioning, rounding
from armbench.checking.distance import shows_little
from armbench.checking.expected_file import REFERENCE_NAME, ExpectedFile
from armbench.checking.references import GRAPH_REFERENCE, Reference, references_for
from armbench.checking.rounding import Arithmetic
from armbench.checking.yardstick import Outcome, Yardstick
from armbench.formats.format import Precision
from armbench.graph.graph import Graph, ends_in_softmax
from armbench.graph.model import Model
from armbench.graph.reference import Arrays
from armbench.options import CheckOptions
from armbench.results.identity import Identity
from armbench.results.record import Check, Config

Opinion = tuple[Reference, Arrays]
Evaluate = Callable[[Arrays], Arrays | None]
Draws = tuple[list[Arrays], Arrays]  # answers that differ only by rounding from the one beside them


class Expectation:
    """Making one asks the first reference that can run the model. The others are asked only if they are needed."""

    def __init__(
        self,
        model: Model,
        inputs: Arrays,
        precision: Precision,
        identity: Identity,
        options: CheckOptions,
        scaled: Graph | None = None,
    ) -> None:
        """`scaled` is the graph with the int8 scales that armbench gave it, if it did."""
        self._scaled = scaled
        self._model, self._inputs, self._identity, self._options = model, inputs, identity, options
        self._type, self._calibration = precision.type, precision.calibration
        self._softmax = softmax_outputs(model)
        self._excuse = _excuse(model, options)
        self._expected = ExpectedFile(options.expect) if options.expect else None
        if self._expected and model.graph:  # so that a misfit is refused before the work
            self._expected.fitted_to({name: node.shape for name, node in model.graph.outputs.items()})
        self._references = [] if self._excuse else references_for(model, identity)
        self._answers: dict[str, Arrays | None] = {}
        self._first = next(self._opinions(), None)
        self.swamped_outputs: list[str] = []  # at the last verdict

    @property
    def is_weak(self) -> bool:
        return self._first is not None and shows_little(self._first[1], self._softmax)

    def judge(
        self, answers: Sequence[Arrays], config: Config, arithmetic: Arithmetic, converted: bool, rerun: Evaluate
    ) -> Check:
        """`converted` says that the runtime got a conversion of the user's file. `rerun` gives it other inputs."""
        if self._expected and not self._excuse:
            verdict = self._against_file(self._expected, answers, arithmetic, rerun)
        elif self._first:
            yardstick = self._yardstick(arithmetic)
            verdict = self._weigh(answers, config, yardstick, converted)
            if verdict.passed is False and self._widen(yardstick):
                verdict = self._weigh(answers, config, yardstick, converted)
            self.swamped_outputs = yardstick.swamped_outputs()
        else:
            problems = "; ".join(str(reference.problem) for reference in self._references)
            verdict = Check(detail=self._excuse or problems or "there is no reference for a file of this kind")
        if self._options.no_check or self._options.tolerance:
            verdict.by_hand = "no-check" if self._options.no_check else "tolerance"
        return verdict

    def _against_file(
        self, file: ExpectedFile, answers: Sequence[Arrays], arithmetic: Arithmetic, rerun: Evaluate
    ) -> Check:
        """The file alone judges. The references, or else the runtime, only show how far rounding moves the model."""
        expected = file.fitted_to({name: values.shape for name, values in answers[0].items()})
        yardstick = self._yardstick(arithmetic)
        if _worst(yardstick, answers, expected).differs and not yardstick.fixed:
            if self._first:
                self._widen(yardstick)
            else:
                yardstick.calibrate(*self._nudged(rerun, answers[0], arithmetic))
        outcome, self.swamped_outputs = _worst(yardstick, answers, expected), yardstick.swamped_outputs()
        if outcome.agrees or outcome.differs:
            return _verdict(outcome.agrees, REFERENCE_NAME, outcome)
        return Check(reference=REFERENCE_NAME, detail=outcome.doubt)

    def _weigh(self, answers: Sequence[Arrays], config: Config, yardstick: Yardstick, converted: bool) -> Check:
        """One independent reference can pass an answer. To fail it takes two that agree, or a trusted one alone."""
        against = functools.partial(_worst, yardstick, answers)
        agreeing: list[Reference] = []
        differing: list[tuple[Reference, Arrays, Outcome]] = []
        for reference, expected in self._opinions():
            outcome = against(expected)
            if outcome.agrees:
                # A conversion was made from the same import as the graph's answer, so the file has to bear that out.
                borne_out = not (converted and reference.name == GRAPH_REFERENCE) or self._file_bears_out(against)
                if borne_out and _is_independent(reference, config):
                    return _verdict(True, reference.name, outcome)
                agreeing.append(reference)
            elif not outcome.differs:
                return Check(reference=reference.name, detail=outcome.doubt)
            elif self._model.framework and reference.name == self._model.framework.name:
                return _verdict(False, reference.name, outcome)  # the other references know only the export
            else:
                for earlier, earlier_answer, earlier_outcome in differing:
                    if not yardstick.compare(expected, earlier_answer).differs:
                        return _verdict(False, earlier.name, earlier_outcome)
                differing.append((reference, expected, outcome))
        return _unsettled(agreeing, [(reference, outcome) for reference, _, outcome in differing], config)

    def _opinions(self) -> Iterator[Opinion]:
        for reference in self._references:
            if (answer := self._answer_of(reference)) is not None:
                yield reference, answer

    def _answer_of(self, reference: Reference) -> Arrays | None:
        if reference.name not in self._answers:
            self._answers[reference.name] = reference.answer(self._inputs)
        return self._answers[reference.name]

    def _quickest(self) -> Opinion | None:
        """The file's own runtime, on the least plain of its plain kernels."""
        for reference in reversed(self._references):
            if reference.runtime and (answer := self._answer_of(reference)) is not None:
                return reference, answer
        return None

    def _file_bears_out(self, against: Callable[[Arrays], Outcome]) -> bool:
        if self._model.file and self._model.file.type not in ("f32", self._type):
            return True  # the file's own answer is cruder than this one, and cannot judge it
        own = self._quickest()
        return own is None or not against(own[1]).differs

    def _yardstick(self, arithmetic: Arithmetic) -> Yardstick:
        file = self._model.file
        stored_type = file.type if file else "f32"
        yardstick = Yardstick(
            arithmetic,
            self._softmax,
            lowered=self._type not in (stored_type, "f32"),
            selects=bool(file and file.selects),
            fixed=self._options.tolerance,
        )
        if not yardstick.fixed and (pair := self._rounded_and_not(arithmetic, yardstick.lowered)):
            yardstick.calibrate(*pair)
        return yardstick

    def _widen(self, yardstick: Yardstick) -> bool:
        """int8's calibrated ranges may be far wider than this input's own, or may clip it. Finding them is slow."""
        graph = self._model.graph
        if not (graph and self._calibration) or self._scaled or yardstick.fixed:
            return False
        pair = self._rounded_graph(graph, yardstick.arithmetic, calibrated=True)
        if pair:
            yardstick.calibrate(*pair)
        return bool(pair)

    def _rounded_and_not(self, arithmetic: Arithmetic, lowered: bool) -> Draws | None:
        if self._scaled:  # only its own layers are rounded, and to its own ranges
            return self._rounded_graph(self._scaled, rounding.OWN_INT8)
        if graph := self._model.graph:
            return self._rounded_graph(graph, arithmetic)
        if lowered or not self._first:  # the float model's conditioning says little of a cruder one's
            return None
        reference, clean = self._quickest() or self._first
        return self._nudged(reference.answer, clean, arithmetic)

    def _nudged(self, evaluate: Evaluate, clean: Arrays, arithmetic: Arithmetic) -> Draws:
        draws = []
        for draw in range(rounding.draws_for(values.size for values in clean.values())):
            inputs = conditioning.nudged(self._model, self._inputs, arithmetic.nudge, draw)
            if inputs and (noisy := evaluate(inputs)):
                draws.append(conditioning.with_approximate_sigmoids(noisy, self._softmax))
        return draws, clean

    def _rounded_graph(self, graph: Graph, arithmetic: Arithmetic, calibrated: bool = False) -> Draws | None:
        def stacked(inputs: Arrays) -> Arrays:
            draws = rounding.rounded(graph, inputs, arithmetic, self._calibration if calibrated else ())
            return {name: np.stack([draw[name] for draw in draws]) for name in graph.outputs}

        ranges = self._identity.calibration_sha256 if calibrated else self._scaled and self._scaled.structure_hash
        identity = self._identity.adding(code={"ranges": ranges})
        stacks = Reference(f"rounding in {arithmetic.name}", stacked, identity).answer(self._inputs)
        clean = next(self._answer_of(one) for one in self._references if one.name == GRAPH_REFERENCE)
        if not (stacks and clean):
            return None
        count = len(next(iter(stacks.values())))
        return [{name: stack[draw, ...] for name, stack in stacks.items()} for draw in range(count)], clean


def softmax_outputs(model: Model) -> frozenset[str]:
    outputs = model.graph.outputs if model.graph else {}
    in_graph = frozenset(name for name, node in outputs.items() if ends_in_softmax(node))
    return in_graph | model.file.ends_in_softmax if model.file else in_graph


def _excuse(model: Model, options: CheckOptions) -> str | None:
    if options.no_check:
        return "--no-check was given"
    if model.file and model.file.random:
        return "the model draws random numbers, so no two answers are alike"
    return None


def _is_independent(reference: Reference, config: Config) -> bool:
    return reference.runtime != config.runtime or (reference.apart and bool(config.delegated_share))


def _worst(yardstick: Yardstick, answers: Sequence[Arrays], expected: Arrays) -> Outcome:
    return max((yardstick.compare(answer, expected) for answer in answers), key=lambda one: one.badness)


def _verdict(passed: bool, reference: str, outcome: Outcome) -> Check:
    return Check(
        passed=passed,
        reference=reference,
        max_error=outcome.error if math.isfinite(outcome.error) else None,
        tolerance=outcome.tolerance,
        detail=outcome.place,
    )


def _unsettled(agreeing: list[Reference], differing: list[tuple[Reference, Outcome]], config: Config) -> Check:
    """Every reference has been asked, and neither one that can vouch nor two that object together were found."""
    if not differing:
        return Check(
            reference=agreeing[0].name, detail=f"only {config.runtime} can run it, and it cannot vouch for itself"
        )
    reference, outcome = differing[0]
    if reference.trusted and not agreeing and len(differing) == 1:
        return _verdict(False, reference.name, outcome)
    reason = f"{agreeing[0].name} agrees with the runtime" if agreeing else "no other reference bears that out"
    verdict = _verdict(False, reference.name, outcome)
    verdict.passed = None
    verdict.detail = f"{reference.name} gives another answer at {outcome.place}, but {reason}"
    return verdict
