"""Opens damaged copies of the operators' test files, under a cap on time and memory: tflite_fuzz.py SEED ROUNDS.

It prints how many were imported, kept for LiteRT alone, and refused. Anything else is a traceback.
"""

import faulthandler
import json
import random
import resource
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from tflite_cases import CASES, built
from tflite_files import saved

from armbench.formats.onnx.export import write_onnx
from armbench.formats.sizes import Sizes
from armbench.formats.tflite.export import write_tflite
from armbench.formats.tflite.opening import open_tflite
from armbench.graph.inputs import default_inputs
from armbench.graph.reference import evaluate
from armbench.graph.rewrite import optimise
from armbench.support.errors import UsageError

SECONDS, BYTES = 20, 2 << 30
SMALL = 1 << 20  # a larger model is as valid, and only slow to work out
INTEGERS = (0, 1, 2, 3, 4, 5, 7, 9, 17, 100, 127, -1, -2, -5, 1000, 2**16, 2**30, 2**31 - 1, -(2**31))
FLOATS = (0.0, -1.0, 1e-40, 1e38, float("inf"), float("nan"))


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
        content = bytearray(path.read_bytes())
        for _ in range(draw.randint(1, 4)):
            content[draw.randrange(len(content))] ^= 1 << draw.randrange(8)
        path.write_bytes(content)
        return path
    fields = [(owner, name) for owner, name in places(net.model) if getattr(owner, name) is not None]
    for owner, name in draw.sample(fields, draw.randint(1, 3)):
        setattr(owner, name, changed(getattr(owner, name), draw))
    try:
        return saved(net.model, path)
    except Exception:  # the schema cannot hold that value
        return damaged(draw)


def outcome(path):
    try:
        model = open_tflite(path, Sizes())
        if not (graph := model.graph):
            assert model.import_problem
            return "kept"
        assert graph.structure_hash and graph.weights_hash
        if max(node.size for node in optimise(graph).nodes + graph.nodes) <= SMALL:
            outputs = evaluate(graph, default_inputs(model.inputs))
            assert all(outputs[name].shape == node.shape for name, node in graph.outputs.items())
            write_onnx(graph, Path("again.onnx"))
            write_tflite(graph, Path("again.tflite"))
    except UsageError:
        return "refused"
    return "imported"


def main(seed, rounds):
    resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
    counts = Counter()
    for number in range(rounds):
        Path("net.tflite").unlink(missing_ok=True)  # the last one may still be mapped
        faulthandler.dump_traceback_later(SECONDS, exit=True)
        counts[outcome(damaged(random.Random(f"{seed} {number}")))] += 1
    print(json.dumps(counts))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
