"""`report`: stored results, reduced to what the views show."""

from __future__ import annotations

import contextlib
import difflib
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import msgspec

from armbench.commands.stored import read_result, read_results, sources_of
from armbench.options import TYPE
from armbench.options.values import items_of
from armbench.reporting.summary import DOUBTFUL, Filters, Summary, summarise
from armbench.results.warnings import MARKS, mark_of
from armbench.runtimes import registry
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, write_file
from armbench.support.log import takes_verbose
from armbench.support.overwriting import refuse_if_input, sparing_inputs
from armbench.views import markdown, notebook, page, tables
from armbench.views.terminal import layout, listing

SUFFIXES = {".txt": "table", ".csv": "csv", ".md": "markdown", ".json": "json", ".html": "html", ".htm": "html"}
WRITERS: dict[str, Callable[[Summary], str]] = {
    "table": lambda summary: layout.plain(listing.blocks(summary, layout.WIDTH), layout.WIDTH),
    "wide": lambda summary: layout.plain(tables.blocks(summary)),
    "csv": tables.as_csv,
    "markdown": lambda summary: markdown.as_markdown(tables.blocks(summary)),
    "json": tables.as_json,
    "html": page.as_html,
}

Wanted = str | int | Sequence[str | int] | None


@dataclass(frozen=True, repr=False)
class Report:
    _summary: Summary

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each result, oldest first, with the columns of the CSV."""
        return msgspec.to_builtins(self._summary.rows)

    @property
    def skipped(self) -> list[str]:
        """What was wrong with each file that could not be read."""
        return self._summary.skipped

    def _page(self) -> notebook.Page:
        rows = self._summary.rows
        return notebook.page_of_rows(f"{len(rows)} result(s)", rows, [f"Skipped: {text}" for text in self.skipped])

    def __repr__(self) -> str:
        return self._page().as_text()

    def _repr_html_(self) -> str:
        return self._page().as_html()


@takes_verbose
def report(
    *paths: PathLike,
    results: PathLike | None = None,
    output: PathLike | None = None,
    format: str | None = None,
    since: str | date | None = None,
    model: Wanted = None,
    runtime: Wanted = None,
    host: Wanted = None,
    target: Wanted = None,
    type: Wanted = None,
    batch: Wanted = None,
    threads: Wanted = None,
    status: Wanted = None,
    kind: Wanted = None,
    mark: Wanted = None,
    no_mark: Wanted = None,
) -> Report:
    """Do what `armbench report` does, and return its rows. The keywords are its options, with `output` for -o."""
    wanted = {"model": model, "runtime": runtime, "host": host, "target": target, "type": type}
    wanted |= {"batch": batch, "threads": threads, "status": status, "kind": kind, "mark": mark, "no_mark": no_mark}
    if format and not output:
        raise UsageError("format is that of the file to write, so it needs output")
    path = Path(output) if output else None
    form = format_for(path, format) if path else None
    summary = gather(sources_of(paths, results), filters_of(wanted, since), path, form)
    if path and form:
        write_file(path, WRITERS[form](summary))
    return Report(summary)


def gather(sources: Sequence[Path], filters: Filters, output: Path | None, form: str | None) -> Summary:
    """What to write to `output`, which must not be one of the files that are read."""
    refuse_if_result(output)
    with sparing_inputs():
        summary = summarise_files(sources, filters, details=form == "html")
        if output and not _is_report(output):  # a damaged result, or a later release's, is an input all the same
            refuse_if_input(output)
    return summary


def summarise_files(paths: Iterable[PathLike], filters: Filters | None = None, details: bool = False) -> Summary:
    skipped: list[str] = []
    summary = summarise(read_results(paths, skipped.append), filters, details)
    summary.skipped = [message.encode(errors="replace").decode() for message in skipped]
    return summary


def format_for(output: Path, form: str | None) -> str:
    if form and form.lower() not in WRITERS:
        raise UsageError(f"--format must be one of {', '.join(WRITERS)}, not '{form}'")
    if not form and output.suffix.lower() not in SUFFIXES:
        raise UsageError(f"cannot tell the format of {output}: end it in {', '.join(SUFFIXES)}, or give --format")
    return form.lower() if form else SUFFIXES[output.suffix.lower()]


def filters_of(wanted: Mapping[str, Wanted], since: str | date | None) -> Filters:
    patterns = {name: _patterns(name, given) for name, given in wanted.items() if given is not None}
    return Filters(patterns, _since(str(since)) if since else None)


def refuse_if_result(output: PathLike | None) -> None:
    try:
        is_result = output and Path(output).is_file() and read_result(output)
    except UsageError:
        return
    if is_result:
        raise UsageError(f"{output} is a result, and results are never overwritten: choose another name")


def _patterns(name: str, given: Wanted) -> list[str]:
    return [_in_full(name, str(item).lower()) for item in items_of(given) if item != ""]


def _in_full(name: str, word: str) -> str:
    """A runtime, a type or a mark may go by another name. Anything else is a pattern."""
    if name == "runtime":
        runtime = registry.find(word)
        return runtime.name if runtime else word
    if name in ("mark", "no_mark"):
        return _mark(word)
    with contextlib.suppress(ValueError):
        return TYPE(word) if name == "type" else word
    return word


def _mark(word: str) -> str:
    """A misspelt --no-mark would let through all that it was meant to keep out, so a near miss is refused."""
    word, known = mark_of(word) or word, [DOUBTFUL, *MARKS]
    if word not in known and "*" not in word and (near := difflib.get_close_matches(word, known, 1, cutoff=0.75)):
        raise UsageError(f"there is no mark '{word}'", f"Did you mean '{near[0]}'?")
    return word


def _since(text: str) -> datetime:
    try:
        if age := re.fullmatch(r"(\d+) ?([hdw])", text.lower()):
            return datetime.now(timezone.utc) - timedelta(hours=int(age[1]) * {"h": 1, "d": 24, "w": 168}[age[2]])
        when = datetime.fromisoformat(text.upper().replace("Z", "+00:00"))
    except (ValueError, OverflowError):
        raise UsageError(f"--since takes a date such as 2026-12-25 or an age such as 7d, not '{text}'") from None
    return when if when.tzinfo else when.replace(tzinfo=timezone.utc)


def _is_report(path: Path) -> bool:
    """Whether it is an earlier JSON report, which is among the files read where it lies beside the results."""
    with contextlib.suppress(OSError, ValueError, RecursionError):
        document = json.loads(path.read_bytes()) if path.is_file() else None
        return isinstance(document, dict) and document.keys() >= {"results", "skipped"}
    return False
