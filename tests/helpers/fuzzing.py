"""Imports damaged files, and writes them out again, in a process with a cap on time and memory."""

import faulthandler
import json
import random
import resource
import subprocess
import sys
from collections import Counter
from pathlib import Path

from armbench.formats.onnx.export import write_onnx
from armbench.formats.sizes import Sizes
from armbench.formats.tflite.export import write_tflite
from armbench.graph.inputs import default_inputs
from armbench.graph.reference import evaluate
from armbench.graph.rewrite import optimise
from armbench.support.errors import UsageError

SECONDS, BYTES = 60, 2 << 30  # for each file
SMALL = 1 << 20  # a larger model is as valid, and only slow to work out
INTEGERS = (0, 1, 2, 3, 4, 5, 7, 9, 17, 100, 127, -1, -2, -5, 1000, 2**16, 2**30, 2**31 - 1, -(2**31))
FLOATS = (0.0, -1.0, 1e-40, 1e38, float("inf"), float("nan"))


def with_bits_flipped(content, draw):
    content = bytearray(content)
    for _ in range(draw.randint(1, 4)):
        content[draw.randrange(len(content))] ^= 1 << draw.randrange(8)
    return content


def outcome(opener, path):
    try:
        model = opener(path, Sizes())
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


def fuzz(opener, damaged, rounds):
    """Prints how many files were imported, kept for their own runtime, and refused. Anything else is a traceback."""
    resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
    counts = Counter()
    for number in range(rounds):
        faulthandler.dump_traceback_later(SECONDS, exit=True)
        path = damaged(random.Random(number))
        counts[outcome(opener, path)] += 1
        path.unlink()  # it may still be mapped, so the next one must not write over it
    print(json.dumps(counts))


def outcomes_of(script, *arguments):
    command = [sys.executable, "-W", "error::RuntimeWarning", script.__file__, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Counter(json.loads(done.stdout))
