"""Stands between CMake and Zig, which spells a CPU's features in its own way: `python compiler.py ZIG cc ARGUMENTS`."""

from __future__ import annotations

import os
import sys

_FEATURES = {"fp16": "+fullfp16", "nosve": "-sve"}
_VERSIONS = {"armv8-a": "v8a", "armv8.2-a": "v8_2a", "armv8.6-a": "v8_6a", "armv9.2-a": "v9_2a"}


def for_zig(argument: str) -> str:
    if not argument.startswith("-march=armv"):
        return argument
    version, *features = argument.removeprefix("-march=").split("+")
    return f"-mcpu=generic+{_VERSIONS[version]}" + "".join(_FEATURES.get(name, f"+{name}") for name in features)


if __name__ == "__main__":
    os.execv(sys.argv[1], list(map(for_zig, sys.argv[1:])))
