"""Seeded faults, run on the real runtimes and put before the check.

A fault counts if it moves the float64 answer at least ten times as far as a sound run at that precision does. That rule
uses a distance of its own, and nothing of the check's.
"""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
from support import recording_for

from armbench.graph import ops, reference
from armbench.graph.graph import constant
from armbench.graph.inputs import default_inputs
from armbench.graph.rewrite import optimise, rewrite
from armbench.measure.job import prepare

FACTOR = 10
RUNTIMES = ("litert", "onnxruntime")


def distance(outputs, exact):
    """The largest difference in any output, over that output's largest value."""
    return max(np.abs(outputs[name] - y).max() / np.abs(y).max() for name, y in exact.items())


def _with_operand(node, position, change):
    operands = list(node.inputs)
    operands[position] = constant(change(reference.compute(operands[position])))
    return replace(node, inputs=tuple(operands))


def _has_weights(node):
    return isinstance(node.op, ops.Conv | ops.Dense) and all(isinstance(x.op, ops.Constant) for x in node.inputs[1:])


def _can_transpose(node):
    return _has_weights(node) and node.inputs[1].shape[-1] == node.inputs[1].shape[-2] > 1


def _swap_first_and_last(weights):
    return weights[[len(weights) - 1, *range(1, len(weights) - 1), 0]]


# Each fault in the graph: the nodes that it suits, and what becomes of one.
IN_THE_GRAPH = {
    "dropped bias": (lambda n: _has_weights(n) and len(n.inputs) == 3, lambda n: _with_operand(n, 2, np.zeros_like)),
    "dropped activation": (
        lambda n: n.activation or (isinstance(n.op, ops.Unary) and n.op.kind != "sqrt"),
        lambda n: replace(n, activation=None) if n.activation else n.inputs[0],
    ),
    "swapped channels": (
        lambda n: _has_weights(n) and n.inputs[1].shape[0] > 1,
        lambda n: _with_operand(n, 1, _swap_first_and_last),
    ),
    "transposed weights": (_can_transpose, lambda n: _with_operand(n, 1, lambda w: w.swapaxes(-1, -2))),
}


def faulty_graphs(graph, each, chance):
    graph = optimise(graph)
    computed = [node for node in graph.nodes if node.inputs]
    for kind, (suits, spoil) in IN_THE_GRAPH.items():
        places = [index for index, node in enumerate(computed) if suits(node)]
        for place in chance.sample(places, min(each, len(places))):
            turns = iter(range(len(computed)))
            yield kind, rewrite(graph, lambda _, node: spoil(node) if next(turns) == place else node)  # noqa: B023


def without_winner(outputs):
    name, values = next(iter(outputs.items()))
    spoiled = values.copy()
    spoiled.flat[values.argmax()] = 0
    return outputs | {name: spoiled}


def try_faults(model, type, each=1, seed=0, **options):
    """Counts of "clean" runs, "false alarms", faults that "count" and those "caught"; and the missed faults."""
    chance, counts, missed = random.Random(seed), Counter(), []
    for runtime in RUNTIMES:
        with recording_for(model, runtime=runtime, type=type, **options) as recording:
            job, instance = recording.job, recording.start()
            recording.witness(instance)
            stale = instance.run(default_inputs(job.subject.model.inputs, seed=1))
            counts["clean"] += 1
            counts["false alarms"] += (
                recording.answers.verdict_on([instance.first_outputs], recording.draft.result).passed is False
            )
            for kind, outputs in _faulty_answers(job, instance.first_outputs, stale, each, chance):
                counts["count"] += 1
                if recording.answers.verdict_on([outputs], recording.draft.result).passed is False:
                    counts["caught"] += 1
                else:
                    missed.append(f"{kind} on {runtime}")
    return counts, missed


def _faulty_answers(job, clean, stale, each, chance):
    """Only those that count."""
    subject = job.subject
    graph, inputs = subject.model.graph, subject.inputs
    exact = reference.evaluate(graph, inputs, np.float64)
    threshold = FACTOR * distance(clean, exact)
    if distance(without_winner(exact), exact) > threshold:
        yield "zeroed winner", without_winner(clean)
    if distance(reference.evaluate(graph, default_inputs(subject.model.inputs, seed=1), np.float64), exact) > threshold:
        yield "stale output", stale
    for kind, faulty in faulty_graphs(graph, each, chance):
        if distance(reference.evaluate(faulty, inputs, np.float64), exact) > threshold:
            with prepare(subject.with_graph(faulty), job.backend).start() as instance:
                yield kind, instance.first_outputs


def models_of_every_kind(data):
    """Each with its options. For int8 they are calibrated on a few real pictures."""
    pictures = {"image": data / "photos/chelsea.png", "calibration": data / "photos"}
    digits = {"calibration": data / "mnist"}
    return {
        "LeNet, trained": ("lenet", {"data": str(data / "lenet"), **digits}),
        "Logistic regression": ("logreg", {}),
        "mnist.onnx, which gives logits": (data / "onnx/mnist.onnx", {"scale": "1/255", **digits}),
        "SqueezeNet": ("squeezenet_v1_1", pictures),
        "MobileNetV2": ("mobilenet_v2", pictures),
        "UltraFace": (data / "modern/ultraface_rfb_320.onnx", {"mean": 127, "std": 128, **pictures}),
        "MobileViT": (data / "modern/mobilevit_xxs_random.onnx", {"scale": "1/255", **pictures}),
    }


def options_at(type, options):
    return {name: value for name, value in options.items() if name != "calibration" or type == "int8"}
