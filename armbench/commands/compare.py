"""`compare`: is B slower than A?"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from armbench.commands.run import measure
from armbench.commands.stored import read_result
from armbench.measure.interleaving import interleave
from armbench.measure.recording import UNFINISHED, Recording
from armbench.measure.subject import Subject, load_subject
from armbench.measure.verdicts import Rule, judge
from armbench.options import DEFAULT_MARGIN, Options, parsed, values
from armbench.options.flags import parse_run_line
from armbench.results import store
from armbench.results.record import Result
from armbench.results.reports import ComparisonReport
from armbench.support.errors import UsageError
from armbench.support.files import PathLike
from armbench.support.log import takes_verbose

RESULT_SUFFIXES = (".json", ".txt")


@takes_verbose
def compare(
    *candidates: PathLike | Result,
    margin: str | float = DEFAULT_MARGIN,
    fail_slower: str | float | None = None,
    **options: Any,
) -> ComparisonReport:
    """Do what `armbench compare` does. Each candidate is a `run` line, a result file or a Result.

    The other keywords are `run`'s options, for every line that does not set them itself.
    """
    if len(candidates) < 2:
        raise UsageError("compare needs at least two candidates")
    rule = Rule(parsed("margin", values.percentage, margin), parsed("fail_slower", values.percentage, fail_slower))
    names = [(c.command or c.model.name) if isinstance(c, Result) else str(c) for c in candidates]
    loaded = [_load(candidate, options) for candidate in candidates]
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


def _load(candidate: PathLike | Result, shared: Mapping[str, Any]) -> Subject | Result:
    if isinstance(candidate, Result):
        return candidate
    text = str(candidate)
    if text.lower().endswith(RESULT_SUFFIXES) and (Path(text).exists() or " -" not in text):
        return read_result(Path(text))
    model, own = (text, {}) if Path(text).is_file() else parse_run_line(text)
    options = Options(**{**shared, **own})
    if options.sustain or options.save_output:
        raise UsageError("--sustain and --save-output are for `run`, not for a comparison")
    return load_subject(model, options)
