from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

from armbench.cli.common import command, flags_of
from armbench.cli.eval import SCORING
from armbench.options import CheckOptions, InputOptions, ModelOptions, PictureOptions, TypeOptions
from armbench.options.flags import given
from armbench.support.units import size


@command(ModelOptions, TypeOptions, PictureOptions, InputOptions, CheckOptions, without=["labels", "save_output"])
@click.argument("model")
@click.option(
    "-o", "--output", metavar="OUT", required=True, help="OUT.onnx, OUT.tflite, or a folder for .npy weights."
)
@click.option("--dataset", metavar="PATH", help="Judge what a lower precision costs on this, by its labels.")
@flags_of({flag: about for flag, about in SCORING.items() if flag != "--reference"})
def export(model: str, output: str, as_json: bool, **flags: Any) -> None:
    """Write a model as ONNX, as TFLite, or as ACL's tree of .npy files.

    The file is run and checked first. It is not written if its answer is wrong, or if it has lost too much.
    """
    from armbench.commands.export import export_with_notices

    paths, notices, quantisation, check, quality = export_with_notices(model, Path(output), **given(flags))
    for notice in notices:
        click.echo(f"warning: {notice.message} {notice.remedy}", err=True)
    if as_json:
        records = {"quantisation": quantisation, "check": check, "quality": quality}
        document = {"status": "ok", "files": list(map(str, paths)), "warnings": [n.to_dict() for n in notices]}
        print(json.dumps(document | {name: one and one.to_dict() for name, one in records.items()}, indent=2))
        return
    from armbench.views.terminal.quantisation import show_quantisation
    from armbench.views.terminal.result import show_verdicts

    if quantisation:
        show_quantisation(quantisation)
    show_verdicts(check, quality)
    what = " and ".join(map(str, paths)) if len(paths) <= 2 else f"{len(paths)} files in {output}"
    print(f"Wrote {what} ({size(sum(path.stat().st_size for path in paths))})")
