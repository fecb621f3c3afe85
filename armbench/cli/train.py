"""`armbench train`."""

from __future__ import annotations

import warnings

import click

from armbench.cli.common import VERBOSE
from armbench.support.errors import require


@click.command()
@click.argument("config")
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@VERBOSE
def train(config: str, overrides: tuple[str, ...]) -> None:
    """Run a training recipe in CNTK's configuration language.

    A key inside a block is overridden like this: 'Train=[SGD=[maxEpochs=3]]'. The other commands take the file at
    modelPath as MODEL.
    """
    for module in ("lark", "jax", "optax"):
        require(module, "jax optax lark", "training")
    from armbench.training.recipe import run_recipe

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: click.echo(f"warning: {message}", err=True)
        run_recipe(config.removeprefix("configFile="), overrides)
