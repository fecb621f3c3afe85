"""`compare`: is B slower than A?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from armbench.commands.run import measure
from armbench.commands.stored import read_result
from armbench.loading.bundles import is_bundle
from armbench.machines.virtual.boards import is_virtual
from armbench.measure import same_answers as answers
from armbench.measure.counting import count
from armbench.measure.interleaving import interleave
from armbench.measure.recording import UNFINISHED, Recording
from armbench.measure.subject import Subject, load_subject
from armbench.measure.verdicts import Rule, judge, unlike_counts, worst
from armbench.options import DEFAULT_MARGIN, Options, parsed, values
from armbench.options.flags import parse_run_line
from armbench.results import store
from armbench.results.record import Check, Result
from armbench.results.reports import ComparisonReport, Gate
from armbench.support.errors import UsageError
from armbench.support.files import PathLike
from armbench.support.log import takes_verbose

RESULT_SUFFIXES = (".json", ".txt")
_GATES: dict[bool | None, Gate] = {True: "passed", False: "failed", None: "inconclusive"}


@takes_verbose
def compare(
    *candidates: PathLike | Result,
    by: str | None = None,
    margin: str | float = DEFAULT_MARGIN,
    fail_slower: str | float | None = None,
    same_answers: bool = False,
    **options: Any,
) -> ComparisonReport:
    """Do what `armbench compare` does. Each candidate is a `run` line, a bundle, a result file or a Result.

    The other keywords are `run`'s options, for every line that does not set them itself.
    """
    if len(candidates) < 2:
        raise UsageError("compare needs at least two candidates")
    rule = Rule(parsed("margin", values.percentage, margin), parsed("fail_slower", values.percentage, fail_slower))
    by = parsed("by", values.choice("time", "instructions"), by)
    names = [(c.command or c.model.name) if isinstance(c, Result) else str(c) for c in candidates]
    loaded = [_load(candidate, options) for candidate in candidates]
    pairs = _pairs_to_answer(names, loaded) if same_answers else []
    report = _compare(names, loaded, rule, by)
    if pairs and report.status == "ok":
        _gate_on_answers(report, [answers.same_answers(*pair) for pair in pairs])
    return report


def _compare(names: Sequence[str], loaded: Sequence[Subject | Result], rule: Rule, by: str | None) -> ComparisonReport:
    untimed = [name for name, candidate in zip(names, loaded, strict=True) if _has_only_a_count(candidate)]
    if by == "time" and untimed:
        raise UsageError(f"'{untimed[0]}' is counted, and has no time to compare", "Use --by instructions")
    if by == "instructions" or untimed:
        return _by_instructions(names, loaded, replace(rule, by="instructions"))
    subjects = [candidate for candidate in loaded if isinstance(candidate, Subject)]
    if len(subjects) < len(loaded):
        return judge(names, [measure(c) if isinstance(c, Subject) else c for c in loaded], rule)
    for subject in subjects:
        store.make_ready(subject.options.results)
    recordings = [Recording(subject) for subject in subjects]
    report = interleave(names, recordings, rule)
    for recording in recordings:
        if recording.result.error_code != UNFINISHED:
            recording.save()
    return report


def _pairs_to_answer(names: Sequence[str], loaded: Sequence[Subject | Result]) -> list[tuple[Subject, Subject]]:
    subjects = []
    for name, candidate in zip(names, loaded, strict=True):
        if isinstance(candidate, Result):
            raise UsageError(f"--same-answers needs models to run, and '{name}' is a stored result")
        subjects.append(candidate)
        answers.refuse_unlike_inputs(subjects[0], candidate)
    return [(subjects[0], later) for later in subjects[1:]]


def _gate_on_answers(report: ComparisonReport, checks: Sequence[Check]) -> None:
    for comparison, check in zip(report.comparisons, checks, strict=True):
        comparison.answers = check
    report.gate = worst([report.gate or "passed", *(_GATES[check.passed] for check in checks)])


def _has_only_a_count(candidate: Subject | Result) -> bool:
    if isinstance(candidate, Subject):
        return is_virtual(candidate.options.host)
    return is_virtual(candidate.system.host) or bool(candidate.counters and not candidate.test_s)


def _by_instructions(names: Sequence[str], loaded: Sequence[Subject | Result], rule: Rule) -> ComparisonReport:
    """A stored count stands for a fresh one only where the same code ran on the same core."""
    for name, candidate in zip(names, loaded, strict=True):
        if isinstance(candidate, Result) and candidate.status == "ok" and not candidate.counters:
            raise UsageError(f"'{name}' holds no count of instructions", "Run it on a virtual board, or see `doctor`")
    first, *others = results = [_counted(c) if isinstance(c, Subject) else c for c in loaded]
    for name, candidate, later in zip(names[1:], loaded[1:], others, strict=True):
        either_is_stored = isinstance(loaded[0], Result) or isinstance(candidate, Result)
        if either_is_stored and first.counters and later.counters and (unlike := unlike_counts(first, later)):
            cause = f"a stored count cannot be compared here: '{name}' differs from '{names[0]}' in {unlike}"
            raise UsageError(cause, "Count the stored one again, or give both as run lines")
    return judge(names, results, rule)


def _counted(subject: Subject) -> Result:
    store.make_ready(subject.options.results)
    with Recording(subject) as recording:
        recording.prepare()
        count(recording)
    return recording.save()


def _load(candidate: PathLike | Result, shared: Mapping[str, Any]) -> Subject | Result:
    if isinstance(candidate, Result):
        return candidate
    text = str(candidate)
    if text.lower().endswith(RESULT_SUFFIXES) and (Path(text).exists() or " -" not in text):
        return read_result(Path(text))
    model, own = (text, {}) if Path(text).is_file() or is_bundle(text) else parse_run_line(text)
    options = Options(**{**shared, **own})
    if options.sustain or options.save_output:
        raise UsageError("--sustain and --save-output are for `run`, not for a comparison")
    return load_subject(model, options)
