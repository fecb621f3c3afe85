from __future__ import annotations

from typing import Any

import click

import armbench
from armbench.cli.common import MAX, PREPARING, command, finish, flags_of
from armbench.options import InputOptions, PictureOptions, StoreOptions
from armbench.options.flags import given

SCORING = {
    "--limit": ("N", "Score only N samples: the first, or a folder's classes in turn. Of a text, N tokens."),
    "--label-offset": ("N", "Added to each label: 1 where the model's class 0 is the background."),
    "--labels": ("FILE", "The model's classes, one a line, to match with the dataset's by name."),
    "--reference": ("MODEL", "The float model to measure fidelity against. Default: MODEL itself, in f32."),
}


@command(
    *PREPARING,
    InputOptions,
    PictureOptions,
    StoreOptions,
    without=["image", "audio", "labels", "save_output", "timer_file"],
)
@click.argument("model")
@click.option(
    "--dataset",
    metavar="PATH",
    help="Pictures, sounds or arrays, with or without labels. For a language model, a text, which may be left out.",
)
@flags_of(SCORING)
@MAX
@click.option("--baseline", metavar="RESULT", help="An earlier result on the same samples, to give the loss against.")
def eval(model: str, dataset: str | None, as_json: bool, **flags: Any) -> int:
    """Measure a model's quality: top-1, mAP, mIoU, KL divergence, or with no labels its fidelity to f32.

    The exit status is 1 if a metric is below its --min, or above its --max, if a lower --type loses more than
    --max-loss, or if the score is near chance.
    """
    return finish(armbench.evaluate(model, dataset, **given(flags)), as_json, flags)
