"""Fuzzes the TFLite importer with damaged copies of the operators' test files: tflite_fuzz.py ROUNDS."""

import sys

import numpy as np
from fuzzing import FLOATS, INTEGERS, fuzz, with_bits_flipped
from tflite_cases import CASES, built
from tflite_files import saved

from armbench.formats.tflite.opening import open_tflite


def places(table):
    """Every field of a table and of those within it, as (owner, name)."""
    for name, value in vars(table).items():
        yield table, name
        for inner in value if isinstance(value, list) else [value]:
            if hasattr(inner, "Pack"):
                yield from places(inner)


def changed(value, draw):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return draw.choice(INTEGERS if isinstance(value, int) else FLOATS)
    if isinstance(value, np.ndarray) and len(value) >= 4:  # a buffer, and often a shape or an axis
        words = value[: len(value) // 4 * 4].view(np.int32).tolist()
        return np.array(changed(words, draw) or [], np.int32).view(np.uint8)
    if not isinstance(value, list) or not value or draw.random() < 0.1:
        return None
    at = draw.randrange(len(value))
    entry = changed(value[at], draw) if isinstance(value[at], int | float) else draw.choice(value)
    return [*value[:at], *draw.choice([[entry], [entry], [], [entry, entry]]), *value[at + 1 :]]


def damaged(draw):
    """Mostly a valid flatbuffer with senseless fields, which gets further than flipped bits do."""
    net, path = built(draw.choice(list(CASES)))
    if draw.random() < 0.2:
        path.write_bytes(with_bits_flipped(path.read_bytes(), draw))
        return path
    fields = [(owner, name) for owner, name in places(net.model) if getattr(owner, name) is not None]
    for owner, name in draw.sample(fields, draw.randint(1, 3)):
        setattr(owner, name, changed(getattr(owner, name), draw))
    try:
        return saved(net.model, path)
    except Exception:  # the schema cannot hold that value
        return damaged(draw)


if __name__ == "__main__":
    fuzz(open_tflite, damaged, int(sys.argv[1]))
