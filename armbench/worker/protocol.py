"""Messages between armbench and a worker: JSON, with arrays and bytes sent raw behind it."""

from __future__ import annotations

import dataclasses
import json
import struct
from typing import Any, Callable

from . import messages

GREETING = b"\narmbench worker ready\n"  # whatever a login shell printed comes before it
_LENGTH = struct.Struct("<I")


def send(write: Callable[[bytes], object], message: object) -> None:
    blobs: list[Any] = []

    def encode(value: Any) -> object:
        if dataclasses.is_dataclass(value):
            return {"$record": type(value).__name__, **vars(value)}
        if isinstance(value, bytes):
            blobs.append(value)
            return {"$bytes": len(value)}
        blobs.append(value.ravel().view("u1").data)  # with no copy, where it is in order
        return {"$bytes": value.nbytes, "dtype": value.dtype.str, "shape": value.shape}

    text = json.dumps(message, default=encode).encode()
    write(_LENGTH.pack(len(text)) + text)
    for blob in blobs:
        write(blob)


def receive(read: Callable[[int], bytes]) -> Any:
    """`read` returns exactly as many bytes as it is asked for, or raises."""

    def decode(members: dict[str, Any]) -> object:
        if "$record" in members:
            record = getattr(messages, members.pop("$record"))
            return record(**members)
        if "$bytes" not in members:
            return members
        blob = read(members["$bytes"])
        if "dtype" not in members:
            return blob
        import numpy as np

        return np.frombuffer(blob, members["dtype"]).reshape(members["shape"]).copy()

    (length,) = _LENGTH.unpack(read(_LENGTH.size))
    return json.loads(read(length), object_hook=decode)
