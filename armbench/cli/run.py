from __future__ import annotations

from typing import Any

import click

import armbench
from armbench.cli.common import LIMITS, MAX, RUNNING, command, finish, flags_of, with_ck_settings
from armbench.results import timer_file


@command(*RUNNING)
@click.argument("model", required=False)
@click.option("--save-image", metavar="FILE", help="Save the picture of --image with a detector's boxes drawn on it.")
@MAX
@flags_of(LIMITS)
def run(model: str | None, as_json: bool, **flags: Any) -> int:
    """Time a model, and check its answer.

    MODEL is a built-in name; a .py, .onnx, .tflite or .prototxt file; a bundle; a model that `train` saved; or a
    language model, as a .gguf file, a folder or hf:OWNER/NAME.
    CK_NETWORK, CK_BATCH_SIZE and CK_CONVOLUTION_METHOD stand in for what the command line leaves out.
    """
    timer_file.remove_stale(timer_file.location(flags["timer_file"]))
    model, flags = with_ck_settings(model, flags)
    return finish(armbench.run(model, **flags), as_json, flags)
