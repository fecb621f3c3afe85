from __future__ import annotations

from typing import Any

import click

import armbench
from armbench.cli.common import PREPARING, command
from armbench.options import InputOptions, PictureOptions
from armbench.options.flags import given
from armbench.views.terminal.trace import show_trace


@command(*PREPARING, InputOptions, PictureOptions, without=["labels", "save_output", "no_check"])
@click.argument("model")
def trace(model: str, as_json: bool, **flags: Any) -> int:
    """Show each layer's values, and name the first that is wrong."""
    report = armbench.trace(model, **given(flags))
    if as_json:
        print(report.to_json())
    else:
        show_trace(report)
    return 0 if report.status == "ok" else 1
