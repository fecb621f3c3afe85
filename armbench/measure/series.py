"""The processes of one job, from their raw blocks to the timings in its result."""

from __future__ import annotations

import contextlib
import math
import time
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from armbench.graph.reference import Arrays
from armbench.machines import conditions
from armbench.machines.failures import WorkerFailure
from armbench.measure import statistics
from armbench.measure.recording import Recording
from armbench.results.record import Latency, Moment, Notice, Pacing, Process, Timing
from armbench.runtimes.instance import Instance
from armbench.runtimes.runtime import CPU_TARGETS
from armbench.support import progress
from armbench.support.errors import UnsupportedError
from armbench.worker.messages import Block
from armbench.worker.sensors import Reading

STORED_SAMPLES = 200  # of each process
STORED_MOMENTS = 600
WIDE_INTERVAL = 0.05
COOLDOWN_POLL_S = 1.0


@dataclass
class Trial:
    """A live process of a series. `typical_s` is its latency as it warmed up."""

    instance: Instance
    typical_s: float
    blocks: list[Block] = field(default_factory=list)

    def time(
        self,
        seconds: float,
        at_least: int,
        period: float | None = None,
        lead_in: float = 0,
        settle: bool = False,
        core: int | None = None,
    ) -> Block:
        block = self.instance.time(seconds, at_least, period=period, lead_in=lead_in, settle=settle, core=core)
        self.blocks.append(block)
        return block


class Series:
    """Its recording has been prepared."""

    def __init__(self, recording: Recording) -> None:
        self.recording, self.options, self.machine = recording, recording.options, recording.job.backend.machine
        if self.machine.is_virtual:
            cause = f"{self.machine.host} is emulated, and its seconds are no board's"
            raise UnsupportedError(cause, "`run`, `profile` and `compare --by instructions` count instructions there")
        self.medians: list[float] = []
        self.first_outputs: Arrays = {}
        self._blocks: list[Block] = []
        self._readings = self._cool_down()
        conditions.announce_timing(self.machine)
        self._start = time.monotonic()
        self._own_cpu_s = self.machine.link.own_cpu_s()
        self.measures_power = "watts" in self._readings[-1]

    def start(self, settle: bool = False) -> Trial:
        """A fresh process, warmed up."""
        options, instance = self.options, self.recording.start()
        if options.once or options.warmup == 0:
            return Trial(instance, instance.first_s)
        seconds = 0 if options.warmup else min(max(5 * instance.first_s, 0.02), 1)
        return Trial(instance, instance.time(seconds, options.warmup or 1, "warm-up", settle=settle).median)

    def finish(self, trial: Trial) -> None:
        with trial.instance:
            self.take_figures(trial)

    def take_figures(self, trial: Trial) -> None:
        """And the process's answers, the first and the last."""
        instance, blocks = trial.instance, trial.blocks
        memory = instance.memory()
        self.first_outputs = self.first_outputs or instance.first_outputs
        self.recording.keep_answers(instance.first_outputs, instance.outputs())
        self.recording.describe(instance)
        samples = _samples(blocks) if blocks else np.array([instance.first_s])
        count = sum(block.count for block in blocks)
        self._blocks += blocks
        self.medians.append(float(np.median(samples)))
        self.recording.result.processes.append(
            Process(
                import_s=instance.import_s,
                setup_s=instance.setup_s,
                first_s=instance.first_s,
                median_s=self.medians[-1],
                cpu_s=sum(block.cpu_s for block in blocks) / count if blocks else None,
                count=count or 1,
                samples_s=samples[:: math.ceil(len(samples) / STORED_SAMPLES)].round(9).tolist(),
                loaded_rss_bytes=instance.loaded_rss_bytes,
                peak_rss_bytes=memory.peak_rss_bytes,
                major_faults=memory.major_faults,
            )
        )

    def conclude(self) -> None:
        result = self.recording.result
        processes = result.processes
        self._readings += self.machine.readings()
        self._record_conditions()
        alike = processes
        if result.config.kernel_cache_warm is False and len(processes) > 1:  # only the first had to compile
            result.cold_setup_s, alike = processes[0].setup_s, processes[1:]
        result.setup_s = _timing([process.setup_s or 0 for process in alike])
        result.first_s = _timing([process.first_s or 0 for process in alike])
        result.test_s = latency = Latency(median=median(self.medians), ci95=statistics.median_interval(self.medians))
        latency.count = sum(process.count or 0 for process in processes)
        result.peak_rss_bytes = max(process.peak_rss_bytes or 0 for process in processes)
        if self._blocks:
            latency.p90, latency.p99 = map(float, np.percentile(_samples(self._blocks), [90, 99]))
            latency.min = min(block.fastest for block in self._blocks)
            latency.cpu = median(process.cpu_s or 0 for process in processes)
        if period := self.options.period:
            result.pacing = Pacing(period_s=period, count=latency.count, missed=sum(b.missed for b in self._blocks))
        self.recording.judge()

    def warn_of_noise(self) -> None:
        """For a series that stands alone. In a comparison, interleaving cancels drift."""
        if change := statistics.drift([b.median for b in self._blocks] if self.options.sustain else self.medians):
            message = (
                f"Latency {'rose' if change > 0 else 'fell'} {abs(change):.0%} during the run; no interval covers that."
            )
            self.recording.warn(
                Notice("drift", message, "Look for heat or other load with --sustain; `compare` cancels drift.")
            )
        width = statistics.half_width(self.medians)
        if len(self.medians) > 1 and width > max(WIDE_INTERVAL, self.options.interval):
            known = f"known only to about {width:.0%}" if width < 1 else "not known even to a factor of two"
            message = f"The processes disagree, so the median is {known}."
            self.recording.warn(Notice("wide-interval", message, f"{self._more_processes()}, or quieten the machine."))

    def _more_processes(self) -> str:
        if self.options.processes:
            return f"Allow more with --processes {max(3 * self.options.processes, 10)}"
        spent_s = time.monotonic() - self._start
        return f"Allow more processes with --budget {math.ceil(3 * max(spent_s, self.options.budget or 0))}s"

    def keep_timeline(self, trial: Trial) -> None:
        """For a process that has failed: what it had timed, and the board's state, may show why."""
        self._blocks += trial.blocks
        with contextlib.suppress(WorkerFailure):  # the board itself may be gone
            self._readings += self.machine.readings()
        self._record_conditions()

    def _cool_down(self) -> list[Reading]:
        limit, deadline = self.options.cooldown, time.monotonic() + self.machine.timeout
        reading = self.machine.readings()[-1]
        if limit and "celsius" not in reading:
            self.recording.warn(
                Notice("no-cooldown", "No temperature can be read, so --cooldown did not wait.", "Wait by hand.")
            )
        elif limit:
            with progress.task(f"Cooling to {limit:g} C") as update:
                while reading.get("celsius", 0) > limit and time.monotonic() < deadline:
                    update(description=f"Cooling from {reading['celsius']:.0f} C to {limit:g} C")
                    time.sleep(COOLDOWN_POLL_S)
                    reading = self.machine.readings()[-1]
            if reading.get("celsius", 0) > limit:
                message = f"The CPU was still at {reading['celsius']:.0f} C when the wait for {limit:g} C ran out."
                self.recording.warn(Notice("no-cooldown", message, "Raise --cooldown or --timeout, or cool the board."))
        return [reading]

    def _record_conditions(self) -> None:
        result, backend, blocks = self.recording.result, self.recording.job.backend, self._blocks
        readings, cpus = self._readings, backend.cpus
        spans = [conditions.Span(block.start, block.end, block.count, block.cpu_s) for block in blocks]
        own_cpu_s = self.machine.link.own_cpu_s() - self._own_cpu_s
        on_gpu = backend.target not in CPU_TARGETS and result.config.device_type != "cpu"
        result.sensors = conditions.summarise(readings, spans, cpus, own_cpu_s, on_gpu)
        self.recording.warn(*conditions.notices(result.sensors))
        result.timeline = []
        for block in blocks[:: len(blocks) // STORED_MOMENTS + 1]:
            celsius, clock_hz = conditions.state_at(readings, (block.start + block.end) / 2, cpus)
            elapsed = round(block.end - blocks[0].start, 3)
            result.timeline.append(Moment(time_s=elapsed, latency_s=block.median, celsius=celsius, clock_hz=clock_hz))


def _samples(blocks: list[Block]) -> np.ndarray:
    return np.concatenate([block.samples for block in blocks])


def _timing(values: list[float]) -> Timing:
    return Timing(median=median(values), ci95=statistics.median_interval(values))
