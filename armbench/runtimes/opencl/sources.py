"""The kernels' source. Each kernel is in the .cl file of its name, and is compiled as a program of its own."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from armbench.support.files import read_text

FOLDER = Path(__file__).parent / "kernels"


@cache
def source(kernel: str) -> str:
    """The whole program: the worker's compiler has no files to include."""
    return _with_includes(f'#include "common.cl"\n#include "{kernel}.cl"')


def _with_includes(text: str) -> str:
    return re.sub(r'#include "(.+)"', lambda match: _with_includes(read_text(FOLDER / match[1])), text)


@cache
def parameters(kernel: str) -> dict[str, str]:
    """The kernel's parameters in order, each with its type: buffer, int, int8 or float."""
    text = source(kernel).replace("\\\n", "")
    signature = re.findall(rf"kernel void {kernel}\((.*?)\)", text, re.DOTALL)[0]
    for macro, expansion in re.findall(r"#define (\w+_ARGS) (.*)", text):
        signature = signature.replace(macro, expansion)
    declarations = [(part, re.findall(r"\w+", part)) for part in signature.split(",")]
    return {words[-1]: "buffer" if "*" in part else words[0] for part, words in declarations}
