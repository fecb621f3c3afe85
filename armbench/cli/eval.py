from __future__ import annotations

from typing import Any

import click

import armbench
from armbench.cli.common import PREPARING, command, finish
from armbench.options import PictureOptions, StoreOptions
from armbench.options.flags import given


@command(*PREPARING, PictureOptions, StoreOptions, without=["timer_file"])
@click.argument("model")
@click.option("--dataset", metavar="PATH", required=True, help="MNIST, class folders, a .npz, or a list of pictures.")
@click.option("--limit", metavar="N", help="Score only N samples: the first, or a folder's classes in turn.")
@click.option("--label-offset", metavar="N", help="Added to each label: 1 where the model's class 0 is the background.")
def eval(model: str, dataset: str, as_json: bool, **flags: Any) -> int:
    """Measure top-1 and top-5 accuracy."""
    return finish(armbench.evaluate(model, dataset, **given(flags)), as_json, flags)
