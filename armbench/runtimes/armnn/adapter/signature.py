"""Arm NN knows a TFLite file's tensors by their own names, and armbench by its signature's. This reads both.

The numbers are those of the fields in TFLite's schema.
"""

from __future__ import annotations

import mmap

from armbench.worker.flatbuffer import Table


def tensor_names(path: str, signature: str | None) -> tuple[dict[str, str], dict[str, str]]:
    """The tensor's own name for each input, and for each output."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        model = Table(content)
        subgraph = model.tables(2)[0]
        names = [tensor.text(3) for tensor in subgraph.tables(0)]
        if signature is None:
            inputs, outputs = ({names[index]: names[index] for index in subgraph.numbers(end)} for end in (1, 2))
        else:
            entry = next(entry for entry in model.tables(7) if entry.text(2) == signature)
            inputs, outputs = ({item.text(0): names[item.number(1)] for item in entry.tables(end)} for end in (0, 1))
    return inputs, outputs
