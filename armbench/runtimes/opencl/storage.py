"""How each of the graph's types is stored on a device. Types go by NumPy's names."""

from __future__ import annotations

import numpy as np

from armbench.graph.ops import FLOAT

HALF = "float16"
REALS = {"f32": FLOAT, "f16": HALF}  # by --type
C_NAMES = {FLOAT: "float", HALF: "half", "bool": "uchar"}
C_NAMES |= {"int8": "char", "int16": "short", "int32": "int", "int64": "long"}
C_NAMES |= {"uint8": "uchar", "uint16": "ushort", "uint32": "uint", "uint64": "ulong"}


def is_real(dtype: str) -> bool:
    return np.dtype(dtype).kind == "f"


def at_the_ends(dtype: str) -> str:
    """Inputs and outputs keep their own type, whatever --type is. Few GPUs have doubles, so the host converts those."""
    return FLOAT if dtype == "float64" else dtype


def converted(values: np.ndarray, dtype: str) -> np.ndarray:
    """A finite number stays finite. Attention's masks multiply the lowest float by 0, which infinity would make NaN."""
    if dtype == HALF:
        largest = float(np.finfo(HALF).max)
        values = np.where(np.isinf(values), values, values.clip(-largest, largest))
    return np.ascontiguousarray(values, dtype)
