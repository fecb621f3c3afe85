"""The result record. Times are seconds, and what is unknown is None, never zero.

Stored results must open in every later release: add fields with defaults, and raise SCHEMA for any other change.
"""

from __future__ import annotations

from typing import Any, Literal

import msgspec

from armbench.results.identity import Identity
from armbench.results.meters import Meter
from armbench.results.showing import HasOutputs, Shown

SCHEMA = 2
IMPLAUSIBLE = "implausible-score"  # the error_code of one whose score cannot be that of a trained model
UNFINISHED = "unfinished"  # the error_code of a result that is still being made

Interval = tuple[float, float]
Kind = Literal["run", "eval", "profile", "mlperf"]
Status = Literal["ok", "wrong", "failed"]
Better = Literal["lower", "higher"]
Gate = Literal["passed", "failed", "inconclusive"]
Bottleneck = Literal["cores", "gpu", "memory", "heat", "limit"]  # the last is armbench's own, on streams

_encode = msgspec.json.Encoder(enc_hook=lambda scalar: scalar.item()).encode  # NumPy's numbers are not Python's


class Record(Shown, msgspec.Struct):
    def to_dict(self) -> dict[str, Any]:
        return msgspec.json.decode(_encode(self))

    def to_json(self) -> str:
        return msgspec.json.format(_encode(self), indent=2).decode()


class Notice(Record):
    """A reason to doubt a result, and what to do about it."""

    code: str
    message: str
    remedy: str


class ModelInfo(Record, kw_only=True):
    """What was run. `parameters` counts every stored value; `macs` counts multiply-adds per sample.

    `artifact` says whether the runtime got the user's own file or a conversion of it. A stream has neither.
    `weight_types` has the share of a language model's weights that the runtime's file holds in each type.
    """

    name: str
    type: str | None = None
    batch: int | None = None
    weights: Literal["file", "synthetic"] | None = None
    parameters: int | None = None
    macs: int | None = None
    inputs: dict[str, list[int]] = {}
    sha256: str | None = None
    weights_sha256: str | None = None
    artifact_sha256: str | None = None
    artifact: Literal["original", "converted"] | None = None
    weight_types: dict[str, float] | None = None


class Config(Record, kw_only=True):
    """How it was run, as the runtime itself reported it where it can."""

    runtime: str | None = None
    runtime_version: str | None = None
    threads: int | None = None
    cpus: list[int] | None = None
    target_requested: str | None = None
    target: str | None = None
    fallback: bool | None = None
    kernels: str | None = None
    precision: str | None = None
    backends: list[str] | None = None
    delegated_share: float | None = None
    convolution_method: str | None = None
    fast_math: bool | None = None
    tf32: bool | None = None
    kernel_cache_warm: bool | None = None
    device: str | None = None
    device_type: str | None = None
    layer_methods: dict[str, str] | None = None
    tuned: bool | None = None
    streams: int | None = None

    @property
    def is_on_gpu(self) -> bool:
        """Or on another accelerator. Whether a device is only software is known once a process has ended."""
        return self.target not in (None, "cpu", "neon", "delegate") and self.device_type != "cpu"


class Cores(Record, kw_only=True):
    """The online cores of one kind. `min_hz` and `max_hz` are the limits in force, `top_hz` the chip's."""

    name: str
    cpus: list[int]
    governor: str | None = None
    min_hz: int | None = None
    max_hz: int | None = None
    top_hz: int | None = None


class ScaledDevice(Record, kw_only=True):
    """A GPU, NPU or memory controller whose clock the kernel scales."""

    name: str
    governor: str | None = None
    hz: int | None = None
    max_hz: int | None = None


class System(Record, kw_only=True):
    """The machine that ran the model. `cores` lists the fastest kind first. The limits are a container's."""

    arch: str | None = None
    emulated: bool | None = None
    bits: int | None = None
    host: str | None = None
    board: str | None = None
    os: str | None = None
    kernel: str | None = None
    python: str | None = None
    numpy: str | None = None
    memory_bytes: int | None = None
    cores: list[Cores] = []
    features: list[str] = []
    dot_product: bool | None = None
    fp16: bool | None = None
    devices: list[ScaledDevice] = []
    power_mode: str | None = None
    jetson_release: str | None = None
    cpu_limit: float | None = None
    memory_limit_bytes: int | None = None

    @property
    def meter(self) -> Meter:
        return Meter.of(self.host, bool(self.emulated))


class Timing(Record, kw_only=True):
    """The median of the processes' medians, and its interval for this sitting."""

    median: float
    ci95: Interval | None = None


class Latency(Timing, kw_only=True):
    """The percentiles pool all processes. `cpu` is the CPU time of one inference, over all threads."""

    min: float | None = None
    p90: float | None = None
    p99: float | None = None
    count: int | None = None
    cpu: float | None = None


class Measurement(Record, kw_only=True):
    """A named figure of a run. Most are the median of its processes' own, with that median's interval."""

    value: float
    ci95: Interval | None = None
    unit: str
    better: Better


class Process(Record, kw_only=True):
    """One fresh worker. `samples_s` is in time order, and evenly thinned when there were many.

    Processes with the same `set` took turns, and their `levelled_s` can be compared free of drift. `figures` are its
    other measurements, by name.
    """

    import_s: float | None = None
    setup_s: float | None = None
    first_s: float | None = None
    median_s: float | None = None
    cpu_s: float | None = None
    count: int | None = None
    samples_s: list[float] = []
    loaded_rss_bytes: int | None = None
    peak_rss_bytes: int | None = None
    major_faults: int | None = None
    set: str | None = None
    levelled_s: float | None = None
    figures: dict[str, float] = {}

    def figure(self, name: str) -> float | None:
        """What this process alone gave for a measurement."""
        own = {"test_s": self.levelled_s or self.median_s, "setup_s": self.setup_s, "first_s": self.first_s}
        return {**own, "peak_rss_bytes": self.peak_rss_bytes, **self.figures}.get(name)


class Check(Record, kw_only=True):
    """`passed` is None when there is no evidence either way, and `detail` then says why.

    `by_hand` is "tolerance" or "no-check" where the user gave that option. A pass held on so many `samples`.
    Where so many `layers` were compared one by one, the error is a layer's. `layer` is the first that differs.
    A sound was followed, with its state, for so many `frames`. A language model's error is a KL divergence, over so
    many `tokens`.
    """

    passed: bool | None = None
    reference: str | None = None
    max_error: float | None = None
    tolerance: float | None = None
    detail: str | None = None
    by_hand: Literal["tolerance", "no-check"] | None = None
    samples: int | None = None
    layers: int | None = None
    layer: str | None = None
    frames: int | None = None
    tokens: int | None = None


class Quality(Record, kw_only=True):
    """What a lower precision cost: a share of the float model's `metric`, or without labels the `drift` from it.

    For a language model, it is the divergence `kl` itself, and the samples are tokens.
    """

    passed: bool
    metric: str
    loss: float
    limit: float
    samples: int
    generated: bool = False
    simulated: bool = False


class Sensors(Record, kw_only=True):
    """The board's state while inferences were timed. `other_load` is in cores, and `other_timings` in armbench runs."""

    start_celsius: float | None = None
    max_celsius: float | None = None
    min_clock_hz: int | None = None
    max_clock_hz: int | None = None
    throttled: bool | None = None
    under_voltage: bool | None = None
    swapped_pages: int | None = None
    other_load: float | None = None
    watts: float | None = None
    joules_per_inference: float | None = None
    rails: list[str] = []
    other_timings: int | None = None
    throttled_by: list[Literal["cpu", "gpu", "over-current"]] = []
    min_gpu_clock_hz: int | None = None
    max_gpu_clock_hz: int | None = None


class Counters(Record, kw_only=True):
    """For one warm inference on one thread. Only a real counter has `cycles`.

    `core` names the kind of core that they are for. Where a machine has several, `by_core` has the counts of each.
    A language model's inference is one step, and `prompt_instructions` are for each token of a prompt.
    """

    instructions: int
    cycles: int | None = None
    source: Literal["pmu", "emulator"]
    core: str | None = None
    by_core: dict[str, dict[str, int]] = {}
    prompt_instructions: int | None = None


class Estimate(Record, kw_only=True):
    """What a warm inference would take on a real `board`, from a virtual one. It is never a measurement.

    The range comes from the errors on published times, and is `wider_because` this run is unlike those.
    """

    s: float
    low_s: float
    high_s: float
    threads: int
    board: str
    wider_because: list[str] = []


class Moment(Record, kw_only=True):
    """One timed block, `time_s` after the first began."""

    time_s: float
    latency_s: float
    celsius: float | None = None
    clock_hz: int | None = None


class Pacing(Record, kw_only=True):
    """Inferences started once a period. One misses its deadline when it ends after the next is due."""

    period_s: float
    count: int
    missed: int


class Frames(Record, kw_only=True):
    """The pictures that --frames timed. `format` and `size` are the first one's, and decoded pixels have no format."""

    count: int
    format: str | None
    size: tuple[int, int]


class Sound(Record, kw_only=True):
    """How a model hears. Its `input` takes a `frame` of samples at `rate`, of which the last `hop` are new.

    `state` has the input that each of those outputs is fed back to.
    """

    input: str
    rate: int
    frame: int
    hop: int
    state: dict[str, str] = {}
    is_kept_by_runtime: bool = False

    @property
    def hop_s(self) -> float:
        return self.hop / self.rate


class Tokens(Record, kw_only=True):
    """A language model was timed on a `prompt` of so many tokens, and then `generated` so many after `depth` others."""

    prompt: int
    generated: int
    depth: int


class Trial(Record, kw_only=True):
    """So many streams ran for so long, and `missed` that share of their deadlines."""

    streams: int
    seconds: float
    missed: float


class Capacity(Record, kw_only=True):
    """The most `streams` that met 99% of their deadlines, what ran out at more, and the `trials` that showed it."""

    streams: int
    period_s: float
    limited_by: Bottleneck
    trials: list[Trial]


class Pace(Record, kw_only=True):
    """How a model ran: the time to an answer, answers a second, and with a period the share that were late."""

    latency_s: Timing
    p99_s: float
    throughput: float
    missed: float | None = None


class Companion(Record, kw_only=True):
    """One of the models that ran at once. The run's own has no `line`, and comes first."""

    name: str
    line: str | None = None
    alone: Pace
    together: Pace
    check: Check | None = None


class Redrawn(Record, kw_only=True):
    """How far each metric moved in each of a fixed series of draws from the samples, as little-endian f32.

    Results that have the same `version` and the same hash of `samples` had the same draws, and so can be paired.
    """

    version: int
    samples: str | None = None
    offsets: dict[str, bytes] = {}


class Loss(Record, kw_only=True):
    """How much worse a metric is than a baseline's, on the same samples."""

    value: float
    ci95: Interval | None = None


class Accuracy(Record, kw_only=True):
    """A task's metrics over `count` samples. Fidelity is against `reference`, and `loss` against `baseline`."""

    count: int
    dataset: str | None = None
    metrics: dict[str, float] = {}
    ci95: dict[str, Interval] = {}
    task: str | None = None
    reference: str | None = None
    baseline: str | None = None
    loss: dict[str, Loss] = {}
    redrawn: Redrawn | None = None


class LayerCost(Record, kw_only=True):
    """How far the decoded answer drifts with this layer alone in int8. `share` is of the multiply-adds."""

    name: str
    drift: float
    share: float


class Closeness(Record):
    """To the float model, on the calibration samples. `metrics` are those of fidelity."""

    drift: float
    metrics: dict[str, float]


class Search(Record, kw_only=True):
    """What --keep-float auto did. Its goal was the `minimums`, or else `most_drift`.

    `before` and `after` are without and with the `chosen` layers in floats.
    """

    minimums: dict[str, float]
    most_drift: float | None
    reached: bool
    samples: int
    before: Closeness
    after: Closeness
    chosen: list[str]
    ranking: list[LayerCost]


class Quantisation(Record, kw_only=True):
    """How armbench made a model int8 itself. `keep_float` repeats it, and `int8_share` is of the multiply-adds."""

    keep_float: list[str]
    ranges: str
    int8_share: float
    search: Search | None = None


class Mlperf(Record, kw_only=True):
    """One LoadGen test. `score` is seconds in the stream scenarios, samples a second offline, or top-1's share."""

    scenario: str
    mode: Literal["performance", "accuracy"]
    loadgen: str
    metric: str
    score: float | None = None
    valid: bool | None = None
    official_settings: bool
    verified: bool = False
    logs: str | None = None
    fields_to_fill: dict[str, list[str]] = {}


class LayerBound(Record, kw_only=True):
    """What limits a layer, the device's measured peak for that in GFLOP/s or GB/s, and the share of it reached."""

    limit: Literal["arithmetic", "memory"]
    peak: float
    share: float


class LayerEstimate(Record, kw_only=True):
    """On a virtual board. Memory is the `bound` of a layer that would take under half as long if memory were free."""

    s: float
    bound: Literal["arithmetic", "memory"]


class LayerTime(Record, kw_only=True):
    """`op` is what the runtime ran. `kind` is the same on every runtime, and is known where the model has a graph."""

    name: str
    op: str
    time_s: float | None = None
    share: float
    macs: int | None = None
    gflops: float | None = None
    instructions: int | None = None
    bound: LayerBound | None = None
    kind: str | None = None
    estimate: LayerEstimate | None = None


class Profile(Record, kw_only=True):
    method: str
    layers: list[LayerTime]


class Stages(Record, kw_only=True):
    """The time for one sample. Inference ran on the result's `system`, and the others on `machine`, in one thread."""

    preprocess_s: float
    inference_s: float | None
    decode_s: float
    machine: str


class Prediction(Record, kw_only=True):
    """A `box` is left, top, right and bottom, in the picture's pixels. Each keypoint is x, y and a score.

    `share` is that of the picture's pixels which its mask covers.
    """

    id: int
    score: float
    label: str | None = None
    box: tuple[float, float, float, float] | None = None
    share: float | None = None
    keypoints: list[tuple[float, float, float]] | None = None


class Result(Record, HasOutputs, kw_only=True, dict=True):
    """One measurement: a timed `run`, an `eval`, a `profile` or an `mlperf` test."""

    schema: int
    kind: Kind = "run"
    status: Status
    error: str | None = None
    failed_phase: str | None = None
    error_code: str | None = None
    procedure: Literal["warm", "once", "unknown"]
    id: str | None = None
    date: str | None = None
    armbench: str | None = None
    command: str | None = None
    sweep: str | None = None
    model: ModelInfo
    config: Config
    system: System
    build_s: float | None = None
    export_s: float | None = None
    cold_setup_s: float | None = None
    setup_s: Timing | None = None
    first_s: Timing | None = None
    test_s: Latency | None = None
    peak_rss_bytes: int | None = None
    measurements: dict[str, Measurement] = {}  # the workload's main one first
    check: Check | None = None
    predictions: list[Prediction] | None = None
    sensors: Sensors | None = None
    pacing: Pacing | None = None
    accuracy: Accuracy | None = None
    profile: Profile | None = None
    mlperf: Mlperf | None = None
    warnings: list[Notice] = []
    timeline: list[Moment] = []
    processes: list[Process] = []
    counters: Counters | None = None
    quantisation: Quantisation | None = None
    identity: Identity | None = None
    stages: Stages | None = None
    quality: Quality | None = None
    gate: Gate | None = None
    estimate: Estimate | None = None
    frames: Frames | None = None
    sound: Sound | None = None
    capacity: Capacity | None = None
    company: list[Companion] = []
    tokens: Tokens | None = None

    @property
    def is_exact(self) -> bool:
        """Whether its answers are the model's own: all in f32, and checked."""
        is_checked, config = self.check and self.check.passed and not self.check.by_hand, self.config
        is_plain = config.precision in (None, "f32") and not (config.fast_math or config.tf32)
        return bool(is_checked and is_plain and self.model.type == "f32")
