"""A fresh worker with one model loaded."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from armbench.formats.artifact import Artifact
from armbench.graph.reference import Arrays
from armbench.machines.failures import WorkerFailure
from armbench.machines.machine import Machine
from armbench.machines.worker import Phase, Worker
from armbench.runtimes.choosing import how_to_install, outdated
from armbench.runtimes.runtime import Runtime
from armbench.support import log, progress
from armbench.support.errors import UnsupportedError
from armbench.worker import counters, emulator, inference
from armbench.worker.messages import Block, Event, Facts, Imported, Loop, Memory, Settings, Turn

_BACK_TO_BACK, _ALONE = Loop(), Turn()
_TRACING = 3  # times as long as plain emulation on one core


def import_runtime(worker: Worker, runtime: Runtime) -> Imported:
    worker.send_module(runtime.adapter)
    return worker.call(f"import {runtime.name}", inference.import_adapter, runtime.adapter)


class Instance:
    """Making one starts a worker on `cpus` and imports the runtime there. `load` comes next."""

    first_outputs: Arrays
    setup_s = first_s = 0.0
    loaded_rss_bytes = 0
    is_stateful = False

    def __init__(self, machine: Machine, runtime: Runtime, cpus: list[int]) -> None:
        self._machine, self._runtime, self._cpus = machine, runtime, cpus
        self._start()

    def _start(self) -> None:
        self.worker = self._machine.start_worker()
        self.numpy_version = self._machine.settle_in(self.worker, self._cpus)
        with self._blaming_an_old_release():
            imported = import_runtime(self.worker, self._runtime)
        self.import_s, self.version = imported.seconds, imported.version

    def load(self, artifact: Artifact, path: str, settings: Settings, inputs: Arrays, build_s: float = 0) -> Instance:
        """`path` is the artifact's place on the machine. An engine may take `build_s` here or at the first run."""
        self.artifact, self._path, self._build_s = artifact, path, build_s
        self._threads = settings.threads
        self._feeds = artifact.to_file_layout(inputs)
        self._settings = replace(
            settings,
            shapes=_shapes(self._feeds),
            signature=artifact.signature,
            key=artifact.hash[:32],
            verbose=log.is_verbose(),
        )
        with (
            progress.task("Building or loading the engine") if build_s else nullcontext(),
            self._blaming_an_old_release(),
        ):
            self.setup_s = self.worker.call(Phase("setup", build_s), inference.set_up, path, self._settings)
        self.loaded_rss_bytes = self.worker.call("setup", inference.memory).peak_rss_bytes
        return self

    def run_first(self) -> Instance:
        with self._blaming_an_old_release():
            first = self.worker.call(Phase("first", self._build_s), inference.run_once, self._feeds)
        self.first_s, self.first_outputs = first.seconds, self.artifact.to_declared_layout(first.outputs)
        return self

    @contextmanager
    def _blaming_an_old_release(self) -> Iterator[None]:
        """One that works all the same is left to: the check judges its answer."""
        try:
            yield
        except WorkerFailure as failure:
            if failure.code in ("raised", "crashed") and (age := outdated(self._runtime, self._machine)):
                remedy = f"Get a newer one with: {how_to_install(self._runtime, self._machine)}"
                raise UnsupportedError(f"{age}, and {failure.cause}", remedy) from None
            raise

    def replace_model(self, path: str, feeds: Arrays) -> None:
        """Load and run another file in this process, for work in which the process does not matter."""
        settings = replace(self._settings, shapes=_shapes(feeds), signature=None)
        self.worker.call("setup", inference.set_up, path, settings)
        self.worker.call("first", inference.run_once, feeds)
        self._feeds = feeds

    def reload_on_one_thread(self) -> None:
        """Idle threads spin, which a count would include. The model is warm afterwards."""
        self._settings = replace(self._settings, threads=1)
        if self._runtime.keeps_its_threads:
            self.close()
            self._start()
        else:
            self.worker.call("count", counters.unload)
        self.worker.call(Phase("count", self.setup_s), inference.set_up, self._path, self._settings)
        self.worker.call(self._counting(), inference.run_once, self._feeds)

    def count_on_emulator(self) -> int:
        return self.worker.call(self._counting(), emulator.count)

    def count_on_core(self, cpu: int) -> counters.Counts | None:
        return self.worker.call(self._counting(), counters.on_core, cpu)

    def profile_on_emulator(self) -> list[Event] | None:
        return self.worker.call(Phase("profile", self.setup_s + 2 * self.first_s), emulator.profile)

    def trace(self, folder: str, warm_below_bytes: int, with_fresh_inputs: bool = False) -> bool:
        phase = Phase("estimate", _TRACING * self.first_s * self._threads)
        inputs = self._feeds if with_fresh_inputs else None
        return self.worker.call(phase, emulator.trace, folder, warm_below_bytes, inputs)

    def trace_profile(self, folder: str) -> list[Event] | None:
        expected_s = _TRACING * (self.setup_s + 2 * self.first_s * self._threads)
        return self.worker.call(Phase("profile", expected_s), emulator.trace_profile, folder)

    def _counting(self) -> Phase:
        return Phase("count", self.first_s * self._threads)

    def __enter__(self) -> Instance:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.worker.close()

    def run(self, inputs: Arrays) -> Arrays:
        return self.run_each([inputs])[0]

    def run_each(self, batches: list[Arrays]) -> list[Arrays]:
        """No sample meets the state that another has left."""
        feeds = [self.artifact.to_file_layout(inputs) for inputs in batches]
        phase = Phase("test", (self.first_s + self.setup_s * self.is_stateful) * len(feeds))
        answers = self.worker.call(phase, inference.run_each, feeds, self.is_stateful)
        return [self.artifact.to_declared_layout(outputs) for outputs in answers]

    def time(
        self, seconds: float, at_least: int, phase: str = "test", loop: Loop = _BACK_TO_BACK, turn: Turn = _ALONE
    ) -> Block:
        self.worker.send_module(loop.module)
        expected_s = seconds + max(at_least, loop.inferences) * max(self.first_s, loop.rest_s)
        return self.worker.call(Phase(phase, expected_s), inference.time_block, loop, seconds, at_least, turn)

    def carry_on(self, inputs: Arrays) -> Arrays:
        """With whatever state the runtime has kept."""
        feeds = self.artifact.to_file_layout(inputs)
        answer = self.worker.call(Phase("test", self.first_s), inference.run_once, feeds)
        return self.artifact.to_declared_layout(answer.outputs)

    def outputs(self) -> Arrays:
        return self.artifact.to_declared_layout(self.worker.call("test", inference.outputs))

    def memory(self) -> Memory:
        return self.worker.call("test", inference.memory)

    def describe(self) -> Facts:
        """Ask this last: a runtime may load the model again, with its profiler on, to find out."""
        return self.worker.call(Phase("describe", self.setup_s + 2 * self.first_s), inference.describe)

    def profile(self, count: int) -> list[Event] | None:
        return self.worker.call(Phase("profile", self.setup_s + count * self.first_s), inference.profile, count)


def _shapes(feeds: Arrays) -> dict[str, list[int]]:
    return {name: list(x.shape) for name, x in feeds.items()}
