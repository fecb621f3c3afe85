from __future__ import annotations

from typing import Any

import click

import armbench
from armbench.cli.common import FORMAT, MARGIN, RUNNING, command, exit_status, show_blocks
from armbench.options.flags import given
from armbench.reporting.comparison import blocks


@command(*RUNNING, without=["sustain", "interval", "labels", "save_output", "timer_file"])
@click.argument("candidates", nargs=-1, required=True, metavar="A B [C...]")
@click.option("--by", metavar="NAME", help="Which measurement. Default: time, or instructions on a virtual board.")
@MARGIN
@click.option("--fail-slower", metavar="PERCENT", help="A gate: exit 1 if one is slower by more, and 3 if unsure.")
@click.option("--same-answers", is_flag=True, help="A gate: exit 1 if one gives another answer than the first.")
@FORMAT
def compare(candidates: tuple[str, ...], as_json: bool, format: str, **flags: Any) -> int:
    """Say whether each candidate is faster than the first, slower or the same.

    Each is a quoted `run` line without the word run, a bundle or a result file. Options here apply to every line.
    """
    report = armbench.compare(*candidates, **given(flags))
    if as_json:
        print(report.to_json())
    else:
        show_blocks(blocks(report), format)
    return exit_status(report)
