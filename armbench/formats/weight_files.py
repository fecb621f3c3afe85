"""Finds a weight by its ACL file name, in whatever `--data` names."""

from __future__ import annotations

from armbench.formats import npy
from armbench.graph import ops


def stored_weight(data: str, file: str, shape: ops.Shape, layer: str) -> ops.Constant:
    return npy.weight(data, file, shape, layer)
