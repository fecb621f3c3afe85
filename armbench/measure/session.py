"""What `graph.finalize()` and `graph.run()` do in a plain script."""

from __future__ import annotations

import sys
import weakref

from armbench.graph.model import Model
from armbench.graph.reference import Arrays
from armbench.measure.job import Job
from armbench.measure.probes import Traces
from armbench.options import Options


class Session:
    """Setup ends before any inference, so that the script's first `run` is cold, as in ACL."""

    def __init__(self, model: Model) -> None:
        self._job = job = Job(model, Options())
        weakref.finalize(self, job.close)
        self._traces = Traces.of(model)
        self._instance = job.load(self._traces.graph if self._traces else None)
        for notice in job.result.warnings:
            print(f"armbench: {notice.message}", file=sys.stderr)

    def run(self) -> Arrays:
        outputs = self._instance.run(self._job.inputs)
        return self._traces.log(outputs) if self._traces else outputs
