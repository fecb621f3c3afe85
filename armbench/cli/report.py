"""armbench report"""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from pathlib import Path

import click

from armbench.cli.common import VERBOSE
from armbench.options import DEFAULT_FOLDER, TYPE
from armbench.support.errors import UsageError
from armbench.support.files import atomic_write
from armbench.support.overwriting import refuse_if_input, sparing_inputs

SUFFIXES = {".txt": "table", ".csv": "csv", ".md": "markdown", ".json": "json", ".html": "html", ".htm": "html"}
FILTERS = {
    "model": "Only these models.",
    "runtime": "Only these runtimes.",
    "host": "Only these machines, by host, board or architecture.",
    "target": "Only results that really ran on these targets.",
    "type": "Only these types.",
    "batch": "Only these batch sizes.",
    "threads": "Only these thread counts.",
    "status": "Only ok, wrong or failed.",
    "kind": "Only run, eval or profile.",
}


def _filter_options(command: Callable) -> Callable:
    for name, text in reversed(FILTERS.items()):
        command = click.option(f"--{name}", multiple=True, metavar="A,B", help=text)(command)
    return command


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@click.option(
    "--results", type=click.Path(path_type=Path), metavar="DIR", help=f"The store.  [default: {DEFAULT_FOLDER}]"
)
@_filter_options
@click.option("--since", metavar="WHEN", help="Only from this UTC date (2026-12-25) or age (12h, 7d, 2w) on.")
@click.option(
    "--format",
    "form",
    type=click.Choice(list(dict.fromkeys(SUFFIXES.values())), case_sensitive=False),
    help="Default: by the suffix of -o, else a table.",
)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
@click.option("--schema", is_flag=True, help="Print the JSON Schema of a stored result instead.")
@VERBOSE
def report(
    paths: tuple[Path, ...],
    results: Path | None,
    since: str | None,
    form: str | None,
    as_json: bool,
    output: Path | None,
    schema: bool,
    **filters: tuple[str, ...],
) -> None:
    """Show stored results as a table, CSV, Markdown, JSON or an HTML page.

    A PATH is a result, a CK timer file, a LoadGen summary, or a folder of them. Filters take * as a wildcard.
    """
    from armbench.commands.report import summarise_files
    from armbench.commands.stored import json_schema
    from armbench.views import page, tables
    from armbench.views.summary import Filters

    if output and _is_result(output):
        raise UsageError(f"{output} is a result, and results are never overwritten: choose another name")
    if schema:
        _deliver(json_schema(), output)
        return
    form = _format(form, as_json, output)
    sources = [*paths, results] if results else list(paths) or [Path(DEFAULT_FOLDER)]
    if not paths and not sources[0].exists():
        raise UsageError(f"there are no results in {sources[0]} yet: `armbench run MODEL` makes one")
    patterns = {name: _patterns(name, given) for name, given in filters.items()}
    with sparing_inputs():
        summary = summarise_files(sources, Filters(patterns, _since(since) if since else None), details=form == "html")
        if output and not _is_report(output):  # a damaged result, or a later release's, is an input all the same
            refuse_if_input(output)
    for message in summary.skipped:
        click.echo(f"Skipped: {tables.printable(message)}", err=True)
    if not summary.entries:
        places = ", ".join(map(str, sources))
        if summary.skipped and not summary.filtered_out:
            raise UsageError(f"no result in {places} could be read")
        cause = f": the filters left out all {summary.filtered_out}" if summary.filtered_out else f" in {places}"
        click.echo(f"No results{cause}.", err=True)
    writers = {
        "table": tables.terminal,
        "csv": tables.as_csv,
        "markdown": tables.markdown,
        "json": tables.as_json,
        "html": page.as_html,
    }
    _deliver(writers[form](summary), output)
    if as_json and output:
        click.echo(tables.as_json(summary), nl=False)


def _format(form: str | None, as_json: bool, output: Path | None) -> str:
    if output:
        if not form and output.suffix.lower() not in SUFFIXES:
            raise UsageError(f"cannot tell the format of {output}: end it in {', '.join(SUFFIXES)}, or give --format")
        return form or SUFFIXES[output.suffix.lower()]
    if as_json and form not in (None, "json"):
        raise UsageError(f"--json and --format {form} cannot share standard output: add -o FILE")
    return "json" if as_json else form or "table"


def _patterns(name: str, given: tuple[str, ...]) -> list[str]:
    words = [word.strip().lower() for value in given for word in value.split(",") if word.strip()]
    return [_in_full(name, word) for word in words]


def _in_full(name: str, word: str) -> str:
    """A runtime or a type may go by another name. Anything else is a pattern."""
    if name == "runtime":
        from armbench.runtimes import registry

        runtime = registry.find(word)
        return runtime.name if runtime else word
    with contextlib.suppress(ValueError):
        return TYPE(word) if name == "type" else word
    return word


def _since(text: str) -> datetime:
    try:
        if age := re.fullmatch(r"(\d+) ?([hdw])", text.lower()):
            return datetime.now(timezone.utc) - timedelta(hours=int(age[1]) * {"h": 1, "d": 24, "w": 168}[age[2]])
        when = datetime.fromisoformat(text.upper().replace("Z", "+00:00"))
    except (ValueError, OverflowError):
        raise UsageError(f"--since takes a date such as 2026-12-25 or an age such as 7d, not '{text}'") from None
    return when if when.tzinfo else when.replace(tzinfo=timezone.utc)


def _is_result(path: Path) -> bool:
    from armbench.commands.stored import read_result

    try:
        return path.is_file() and bool(read_result(path))
    except UsageError:
        return False


def _is_report(path: Path) -> bool:
    """Whether it is an earlier JSON report, which is among the files read where it lies beside the results."""
    with contextlib.suppress(OSError, ValueError, RecursionError):
        document = json.loads(path.read_bytes()) if path.is_file() else None
        return isinstance(document, dict) and document.keys() >= {"results", "skipped"}
    return False


def _deliver(text: str, output: Path | None) -> None:
    if output is None:
        click.echo(text, nl=False)
        return
    with atomic_write(output) as file:
        file.write(text.encode())
    click.echo(f"Wrote {output}", err=True)
