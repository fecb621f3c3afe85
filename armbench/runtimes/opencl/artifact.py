"""The `opencl` runtime's artifact: a plan for the chosen device, tuned on it if asked."""

from __future__ import annotations

import functools
from pathlib import Path

from armbench.graph.model import Model
from armbench.measure.artifacts import Artifact
from armbench.measure.backend import Backend
from armbench.options import Options
from armbench.runtimes.opencl.planner import write_plan
from armbench.runtimes.opencl.tuner import tune
from armbench.runtimes.opencl.tuning import Tuning
from armbench.support import cache, progress


def build_plan(model: Model, backend: Backend, options: Options) -> Artifact:
    graph, device, method = model.graph, backend.device, options.convolution_method
    assert graph and device
    path = options.tuner_file or cache.folder() / "tuning.json"
    tuning = Tuning.load(path)
    if options.enable_tuner:
        with backend.machine.start_worker() as worker, progress.task(f"Tuning {model.name}") as update:
            worker.call("start", "inference.pin", cpus=backend.cpus)
            settings = {"device": options.device, "threads": backend.threads}
            settings["cache"] = worker.call("start", "store.cache_folder")
            try:
                tune(
                    graph,
                    device,
                    method,
                    tuning,
                    functools.partial(worker.call, "tuning", "runtimes.opencl.trial", settings=settings),
                    update,
                )
            finally:  # an interrupted search keeps the layers that it finished
                tuning.save(path)

    def plan(folder: Path) -> list[Path]:
        with progress.task(f"Planning {model.name}"):
            return write_plan(graph, folder / "model.plan", device, method, tuning)

    return Artifact(
        cache.cached(("plan", graph.structure_hash, graph.weights_hash, tuning.key(graph, device, method)), plan)
    )
