"""Messages between armbench and a worker: JSON, with arrays and bytes sent raw behind it."""

from __future__ import annotations

import json
import struct
from typing import Any, Callable

GREETING = b"\narmbench worker ready\n"  # whatever a login shell printed comes before it
_LENGTH = struct.Struct("<I")


def send(write: Callable[[bytes], Any], message: Any) -> None:
    blobs = []

    def detach(value: Any) -> dict[str, Any]:
        if isinstance(value, bytes):
            blobs.append(value)
            return {"$bytes": len(value)}
        blobs.append(value.tobytes())
        return {"$bytes": value.nbytes, "dtype": value.dtype.str, "shape": value.shape}

    text = json.dumps(message, default=detach).encode()
    for part in (_LENGTH.pack(len(text)) + text, *blobs):
        write(part)


def receive(read: Callable[[int], bytes]) -> Any:
    """`read` returns exactly as many bytes as it is asked for, or raises."""

    def attach(value: dict[str, Any]) -> Any:
        if "$bytes" not in value:
            return value
        blob = read(value["$bytes"])
        if "dtype" not in value:
            return blob
        import numpy as np

        return np.frombuffer(blob, value["dtype"]).reshape(value["shape"]).copy()

    (length,) = _LENGTH.unpack(read(_LENGTH.size))
    return json.loads(read(length), object_hook=attach)
