from __future__ import annotations

import json
from typing import Any

import click

import armbench
from armbench.cli.common import command
from armbench.options import ModelOptions, PictureOptions, TypeOptions
from armbench.options.flags import given
from armbench.support.units import size


@command(ModelOptions, TypeOptions, PictureOptions)
@click.argument("model")
@click.option(
    "-o", "--output", metavar="OUT", required=True, help="OUT.onnx, OUT.tflite, or a folder for .npy weights."
)
def export(model: str, output: str, as_json: bool, **flags: Any) -> None:
    """Write a model as ONNX, as TFLite, or as ACL's tree of .npy files."""
    paths = armbench.export(model, output, **given(flags))
    if as_json:
        print(json.dumps({"status": "ok", "files": list(map(str, paths))}, indent=2))
    else:
        what = " and ".join(map(str, paths)) if len(paths) <= 2 else f"{len(paths)} files in {output}"
        print(f"Wrote {what} ({size(sum(path.stat().st_size for path in paths))})")
