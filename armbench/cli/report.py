"""armbench report"""

from __future__ import annotations

import sys
from pathlib import Path

import click

from armbench.cli.common import VERBOSE, flags_of
from armbench.options import DEFAULT_FOLDER
from armbench.support.errors import UsageError
from armbench.support.files import write_file

FORMATS = ("table", "wide", "csv", "markdown", "json", "html")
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
    "mark": "Only results with one of these marks, such as drift. 'doubtful' is any that weakens a result.",
    "no-mark": "Only results with none of these marks. --no-mark doubtful leaves the sound ones.",
}


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@click.option(
    "--results", type=click.Path(path_type=Path), metavar="DIR", help=f"The store.  [default: {DEFAULT_FOLDER}]"
)
@flags_of({f"--{name}": ("A,B", text) for name, text in FILTERS.items()}, multiple=True)
@click.option("--since", metavar="WHEN", help="Only from this UTC date (2026-12-25) or age (12h, 7d, 2w) on.")
@click.option(
    "--format",
    "form",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="Default: by the suffix of -o, else a table that fits the screen. wide has every column, a line a result.",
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
    from armbench.commands.report import WRITERS, filters_of, format_for, gather, refuse_if_result
    from armbench.commands.stored import json_schema, sources_of
    from armbench.reporting.table import printable
    from armbench.views import tables
    from armbench.views.terminal import layout, listing

    refuse_if_result(output)
    if schema:
        _deliver(json_schema(), output)
        return
    form = format_for(output, form) if output else _printed_format(form, as_json)
    sources = sources_of(paths, results)
    summary = gather(sources, filters_of(filters, since), output, form)
    for message in summary.skipped:
        click.echo(f"Skipped: {printable(message)}", err=True)
    if not summary.entries:
        places = ", ".join(map(str, sources))
        if summary.skipped and not summary.filtered_out:
            raise UsageError(f"no result in {places} could be read")
        cause = f": the filters left out all {summary.filtered_out}" if summary.filtered_out else f" in {places}"
        click.echo(f"No results{cause}.", err=True)
    if form != "table" or output:
        _deliver(WRITERS[form](summary), output)
    elif sys.stdout.isatty() and summary.entries:
        layout.put(*listing.blocks(summary, layout.screen_width()))
    else:
        _deliver(layout.plain(listing.blocks(summary, layout.screen_width()), layout.screen_width()), None)
    if as_json and output:
        click.echo(tables.as_json(summary), nl=False)


def _printed_format(form: str | None, as_json: bool) -> str:
    if as_json and form not in (None, "json"):
        raise UsageError(f"--json and --format {form} cannot share standard output: add -o FILE")
    return "json" if as_json else form or "table"


def _deliver(text: str, output: Path | None) -> None:
    if output is None:
        click.echo(text, nl=False)
        return
    write_file(output, text)
    click.echo(f"Wrote {output}", err=True)
