from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

from armbench.cli.common import command
from armbench.options import ModelOptions, Options, PictureOptions, TypeOptions
from armbench.options.flags import given
from armbench.support.units import size


@command(ModelOptions, TypeOptions, PictureOptions)
@click.argument("model")
@click.option(
    "-o", "--output", metavar="OUT", required=True, help="OUT.onnx, OUT.tflite, or a folder for .npy weights."
)
def export(model: str, output: str, as_json: bool, **flags: Any) -> None:
    """Write a model as ONNX, as TFLite, or as ACL's tree of .npy files."""
    from armbench.commands.export import export_with_notices

    paths, notices, quantisation = export_with_notices(model, Path(output), Options(**given(flags)))
    for notice in notices:
        click.echo(f"warning: {notice.message} {notice.remedy}", err=True)
    if as_json:
        document = {"status": "ok", "files": list(map(str, paths)), "warnings": [n.to_dict() for n in notices]}
        print(json.dumps({**document, "quantisation": quantisation and quantisation.to_dict()}, indent=2))
    else:
        if quantisation:
            from armbench.views.terminal.quantisation import show_quantisation

            show_quantisation(quantisation)
        what = " and ".join(map(str, paths)) if len(paths) <= 2 else f"{len(paths)} files in {output}"
        print(f"Wrote {what} ({size(sum(path.stat().st_size for path in paths))})")
