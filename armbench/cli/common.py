"""What the commands share: their flags, made from armbench.options, and how they end."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click

from armbench import options as o
from armbench.options.flags import Flag, flag_for, given
from armbench.results import store
from armbench.results.record import Result
from armbench.support import log
from armbench.support.errors import UsageError

if TYPE_CHECKING:
    from armbench.reporting.table import Block
    from armbench.results.reports import ComparisonReport, SweepReport

_GATE_STATUS = {"failed": 1, "inconclusive": 3}
PREPARING = (o.ModelOptions, o.RuntimeOptions, o.TypeOptions, o.MachineOptions, o.CheckOptions)
RUNNING = (*PREPARING, o.TimingOptions, o.InputOptions, o.PictureOptions, o.StoreOptions)
MARGIN = click.option(
    "--margin", metavar="PERCENT", help=f"Smaller differences count as the same. Default: {o.DEFAULT_MARGIN}."
)
FORMAT = click.option(
    "--format",
    type=click.Choice(["table", "markdown"], case_sensitive=False),
    default="table",
    help="markdown suits a pull request.",
)
LIMITS = {
    "--max-latency": ("TIME", "A limit on the median, as 33ms, or on a tail, as p99:33ms."),
    "--max-memory": ("SIZE", "A limit on the worker's peak memory, such as 200MB."),
}
MAX = click.option(
    "--max", metavar="NAME=VALUE", multiple=True, help="The most that a figure may be, such as setup_s=2s."
)


def flags_of(table: Mapping[str, tuple[str, str]], multiple: bool = False) -> Callable[[Callable], Callable]:
    """`table` has each flag's placeholder and help."""

    def decorate(function: Callable) -> Callable:
        for name, (metavar, help) in reversed(list(table.items())):
            function = click.option(name, metavar=metavar, multiple=multiple, help=help)(function)
        return function

    return decorate


def _be_verbose(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    context.with_resource(log.verbose(wanted))


VERBOSE = click.option(
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_be_verbose,
    help="Show each step, the runtime's own log and a worker's traceback, on standard error.",
)


class Command(click.Command):
    """Lists its many flags in sections."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, rows in self.sections(ctx):
            with formatter.section(title):
                formatter.write_dl(rows, col_max=28)

    def sections(self, ctx: click.Context) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        options = [parameter for parameter in self.get_params(ctx) if isinstance(parameter, click.Option)]
        shown = [(getattr(option, "section", Flag.section), option.get_help_record(ctx)) for option in options]
        shown.sort(key=lambda entry: entry[0] != Flag.section)
        for title, entries in itertools.groupby(shown, lambda entry: entry[0]):
            yield title, [row for _, row in entries if row]


def command(*groups: type, without: Collection[str] = (), repeated: Collection[str] = ()) -> Callable[..., Command]:
    """Make a command with the flags of these groups of options, --json and --verbose."""

    def decorate(function: Callable[..., Any]) -> Command:
        made = click.command(cls=Command)(function)
        made.params.append(Flag(["--json", "as_json"], is_flag=True, help="Print one JSON document and nothing else."))
        VERBOSE(made)
        for group in groups:
            for option in fields(group):
                if option.name not in without:
                    flag = flag_for(option, option.name in repeated)
                    flag.section, flag.help = str(group.__doc__), _with_names(flag.help or "")
                    made.params.append(flag)
        return made

    return decorate


def _with_names(help: str) -> str:
    """Options know no runtime, so their help has blanks for the names."""
    if "{" not in help:
        return help
    from armbench.runtimes import registry

    targets = registry.targets_of(registry.built_in())
    return help.format(runtimes=", ".join(registry.BUILT_IN), targets=", ".join(targets))


def with_ck_settings(model: str | None, flags: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Fill in from CK's variables whatever the command line leaves out."""
    from armbench.frontend import get_batch_size, get_convolution_method

    flags = given(flags)
    if not (model := model or os.environ.get("CK_NETWORK")):
        raise UsageError("name a model, as in `armbench run lenet`, or set CK_NETWORK")
    if "batch" not in flags and os.environ.get("CK_BATCH_SIZE"):
        flags["batch"] = get_batch_size()
    if "convolution_method" not in flags and os.environ.get("CK_CONVOLUTION_METHOD"):
        flags["convolution_method"] = get_convolution_method().value
    return model, flags


def finish(result: Result, as_json: bool, flags: dict[str, Any]) -> int:
    """Show a stored result, and return the exit status that it calls for."""
    if as_json:
        print(result.to_json())
    else:
        show(result)
        say_saved([result], flags)
    return exit_status(result)


def show_blocks(blocks: Iterable[Block], format: str) -> None:
    """In the --format that was asked for."""
    from armbench.views.markdown import as_markdown
    from armbench.views.terminal.layout import put

    if format == "markdown":
        print(as_markdown(blocks), end="")
    else:
        put(*blocks)


def show(result: Result, all_layers: bool = False) -> None:
    from armbench.views.terminal import quantisation
    from armbench.views.terminal import result as screen

    if result.quantisation:
        quantisation.show_quantisation(result.quantisation)
    screen.show(result, all_layers)


def say_saved(results: Sequence[Result], flags: dict[str, Any], other_file: str | None = None) -> None:
    from armbench.reporting.table import Whole
    from armbench.views.terminal.layout import put

    paths = [store.path_of(result, flags.get("results") or o.DEFAULT_FOLDER) for result in results]
    if lines := [Whole(f"Saved {path}", "dim") for path in (*paths, other_file) if path]:
        put("", *lines)


def exit_status(outcome: Result | ComparisonReport | SweepReport) -> int:
    return _GATE_STATUS.get(outcome.gate or "", 0) if outcome.status == "ok" else 1
