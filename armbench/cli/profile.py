from __future__ import annotations

from typing import Any

import click

import armbench
from armbench.cli.common import PREPARING, command, finish
from armbench.options import InputOptions, PictureOptions, StoreOptions
from armbench.options.flags import given


@command(*PREPARING, InputOptions, PictureOptions, StoreOptions, without=["labels", "save_output", "timer_file"])
@click.argument("model")
@click.option("--runs", metavar="N", help="Profiled runs. Default: by time.")
def profile(model: str, as_json: bool, **flags: Any) -> int:
    """Show the time that each layer takes, or on a virtual board, its instructions."""
    return finish(armbench.profile(model, **given(flags)), as_json, flags)
