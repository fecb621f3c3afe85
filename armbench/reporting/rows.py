"""A result as one flat row, with the marks that must go wherever it is shown."""

from __future__ import annotations

from pathlib import Path

import msgspec

from armbench.results.identity import Identity
from armbench.results.marks import doubts, in_order, marks
from armbench.results.record import Accuracy, Estimate, Latency, Measurement, Notice, Result, Sensors

NOT_A_TIME = (
    "A count is not a time: it knows nothing of caches, memory, or how many instructions a core runs at once. "
    "Across runtimes or cores, fewer instructions need not mean less time."
)


class FlatRow(msgspec.Struct, kw_only=True):
    """The columns of `report`'s CSV and JSON, in order."""

    date: str | None
    kind: str
    status: str
    marks: list[str]
    model: str
    type: str | None
    batch: int | None
    inputs: str | None
    runtime: str | None
    runtime_version: str | None
    target: str | None
    threads: int | None
    cpus: str | None
    options: str | None
    host: str | None
    board: str | None
    arch: str | None
    procedure: str
    setup_s: float | None
    first_s: float | None
    test_s: float | None
    test_low_s: float | None
    test_high_s: float | None
    p90_s: float | None
    p99_s: float | None
    peak_rss_bytes: int | None
    max_celsius: float | None
    joules_per_inference: float | None
    dataset: str | None = None
    dataset_count: int | None = None
    error: str | None
    warnings: list[Notice]
    command: str | None
    file: str
    metrics: dict[str, float] = {}
    instructions: int | None = None
    cycles: int | None = None
    scenario: str | None = None
    metric: str | None = None
    quality: float | None = None
    quality_low: float | None = None
    quality_high: float | None = None
    precision: str | None = None
    doubtful: bool = False
    measurements: dict[str, Measurement] = {}
    estimate: Estimate | None = None

    def set_accuracy(self, accuracy: Accuracy) -> None:
        self.metrics, self.dataset, self.dataset_count = accuracy.metrics, accuracy.dataset, accuracy.count
        self.metric, self.quality = next(iter(accuracy.metrics.items()), (None, None))
        self.quality_low, self.quality_high = accuracy.ci95.get(self.metric or "", (None, None))

    def take_doubt_of_quality(self, scored: FlatRow) -> None:
        """A figure that is borrowed from an `eval` is no better than it was there."""
        if {"doubtful-quality", "doubtful-input"} & {*scored.marks} and "doubtful-quality" not in self.marks:
            self.marks, self.doubtful = [*self.marks, "doubtful-quality"], True
        if "degraded" in scored.marks:
            self.marks, self.doubtful = in_order([*self.marks, "degraded"]), True

    @property
    def machine(self) -> str | None:
        return self.host or self.board or self.arch


def to_row(result: Result, identity: Identity, path: Path) -> FlatRow:
    model, config, system = result.model, result.config, result.system
    test: Latency | None = result.test_s
    low, high = (test and test.ci95) or (None, None)
    sensors = result.sensors or Sensors()
    peaks = [process.peak_rss_bytes for process in result.processes if process.peak_rss_bytes]
    return FlatRow(
        date=result.date,
        kind=result.kind,
        status=result.status,
        marks=marks(result),
        model=model.name,
        type=model.type,
        batch=model.batch,
        inputs=" ".join("x".join(map(str, shape[1:] or shape)) for shape in model.inputs.values()) or None,
        runtime=config.runtime,
        runtime_version=config.runtime_version,
        target=config.target,
        threads=config.threads,
        cpus=",".join(map(str, config.cpus or ())) or None,
        options=_options(result, identity),
        host=system.host,
        board=system.board,
        arch=system.arch,
        procedure=result.procedure,
        setup_s=result.setup_s.median if result.setup_s else None,
        first_s=result.first_s.median if result.first_s else None,
        test_s=test.median if test else None,
        test_low_s=low,
        test_high_s=high,
        p90_s=test.p90 if test else None,
        p99_s=test.p99 if test else None,
        peak_rss_bytes=result.peak_rss_bytes or max(peaks, default=None),
        max_celsius=sensors.max_celsius,
        joules_per_inference=sensors.joules_per_inference,
        error=result.error,
        warnings=result.warnings,
        command=result.command,
        file=str(path).encode(errors="replace").decode(),
        instructions=result.counters.instructions if result.counters else None,
        cycles=result.counters.cycles if result.counters else None,
        scenario=result.mlperf.scenario if result.mlperf else None,
        precision=config.precision,
        doubtful=bool(doubts(result)),
        measurements=result.measurements,
        estimate=result.estimate,
    )


def _options(result: Result, identity: Identity) -> str | None:
    """The rarer settings that change a timing."""
    config, pacing = result.config, result.pacing
    options = (
        config.convolution_method and config.convolution_method.lower(),
        config.fast_math and "fast-math",
        config.tf32 and "tf32",
        config.tuned and "tuned",
        config.device,
        pacing and f"every {pacing.period_s * 1000:g} ms",
        *(f"{name.replace('_', '-')} {value}" for name, value in identity.further_settings().items()),
    )
    return ", ".join(option for option in options if isinstance(option, str) and option != "default") or None
