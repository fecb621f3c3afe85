"""`profile`: time for each layer, from the runtime's own profiler where Python can reach one."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from armbench.formats.tflite.operators import Step, TfliteOperators, steps_in
from armbench.graph import ops
from armbench.graph.graph import Graph
from armbench.graph.rewrite import optimise, without_traces
from armbench.measure.job import Job, Source
from armbench.options import Options
from armbench.results import store
from armbench.results.record import LayerTime, Profile, Result
from armbench.runtimes.instance import Instance
from armbench.support import cache, progress
from armbench.support.units import duration

PROFILED_S, MAX_PROFILED_RUNS = 1.0, 200
ALONE_S = 0.03
RUNTIME_OWN = "(runtime)"  # work that is no layer's, such as reordering data


def profile(model: Source, **options: Any) -> Result:
    """Do what `armbench profile` does, and return the result. The keywords are its options."""
    job = Job(model, Options(**options), "profile")
    store.make_ready(job.options.results)
    with job, progress.task(f"Profiling {job.model.name}"):
        job.prepare()
        instance = job.start(profile=True)
        whole_s = instance.time(0.1, 3, "warm-up").median
        count = job.options.runs or min(max(round(PROFILED_S / whole_s), 3), MAX_PROFILED_RUNS)
        job.describe(instance)
        job.judge([instance.first_outputs])
        if events := instance.profile(count):
            method = f"{job.backend.runtime.name}'s own profiler, median of {count} runs"
            times = list(_from_events(events, count, steps_in(job.artifact.path, job.backend.runtime.format)))
        else:
            method = "each operator timed alone, as a model of its own, since the runtime has no profiler for Python"
            times = list(_each_alone(job, instance))
        total = duration(sum(seconds for _, _, seconds in times))
        method += f"; the layers add up to {total}, and the whole model took {duration(whole_s)}"
        job.result.profile = Profile(method=method, layers=_by_layer(times, job.model.graph))
    store.save(job.result, job.options.results)
    return job.result


def _from_events(
    events: list[tuple[str, str, float]], count: int, steps: list[Step]
) -> Iterator[tuple[str, str, float]]:
    layers = {alias: step.layer for step in steps for alias in step.aliases}
    seconds = defaultdict(list)
    for name, op, elapsed in events:
        seconds[name, op].append(elapsed)
    for (name, op), values in seconds.items():
        # Runtimes name a fused step after one of its parts, with something added.
        known = [
            alias for alias in layers if alias in name and re.search(rf"(?<![^\W_]){re.escape(alias)}(?![^\W_])", name)
        ]
        layer = layers[max(known, key=len)] if known else RUNTIME_OWN if steps else name
        yield layer, op, median(values) * len(values) / count


def _each_alone(job: Job, instance: Instance) -> Iterator[tuple[str, str, float]]:
    operators = TfliteOperators(job.artifact.path, job.artifact.signature)

    def cut(folder: Path) -> list[Path]:
        for index in operators.timed:
            operators.write_alone(index, folder / f"{index}.tflite")
        return [folder / f"{index}.tflite" for index in operators.timed]

    files = cache.cached(("operators", job.artifact.hash, job.artifact.signature), cut)
    folder = job.backend.machine.place(files).rpartition("/")[0]
    with progress.task("Timing each operator", len(files)) as update:
        for done, index in enumerate(operators.timed):
            update(done)
            instance.replace_model(f"{folder}/{index}.tflite", operators.inputs_of(index))
            step = operators.steps[index]
            yield step.layer, step.op, instance.time(ALONE_S, job.options.runs or 3, "profile").median


def _by_layer(times: list[tuple[str, str, float]], graph: Graph | None) -> list[LayerTime]:
    """Add up the steps of each layer. Layers that were merged share the first one's row."""
    owners: dict[str, str] = {}
    macs: dict[str, int] = defaultdict(int)
    if graph:
        graph = optimise(without_traces(graph))
        for node in graph.nodes:
            owners |= dict.fromkeys(node.layers, node.name)
            macs[node.name] += node.macs
        owners |= dict.fromkeys(graph.inputs, RUNTIME_OWN)
        for name, node in graph.outputs.items():  # a file names the last step after the output
            while isinstance(node.op, ops.Reshape | ops.Transpose) and node.inputs[0].inputs:
                node = node.inputs[0]
            owners[name] = node.name
    steps = defaultdict(list)
    for layer, op, seconds in times:
        steps[owners.get(layer, RUNTIME_OWN if layer.startswith("graph_") else layer)].append((op, seconds))
    total = sum(seconds for _, _, seconds in times) or 1
    layers = []
    for name, parts in steps.items():
        seconds, work = sum(elapsed for _, elapsed in parts), macs.get(name) or None
        kinds, gflops = " + ".join(dict(parts)), 2e-9 * work / seconds if work and seconds else None
        layers.append(LayerTime(name=name, op=kinds, time_s=seconds, share=seconds / total, macs=work, gflops=gflops))
    return layers
