"""Every option of the measuring commands, once: the flags, the Python keywords and the reference all come from here.

An option enters a measurement's identity as it was given, in the `part` that its group names, unless it names another.
One marked OUTCOME enters through what it led to, and one marked NO_PART cannot change a measurement. One that
is `hashed` enters as its file's hash. An option that names a `file` says whether that is READ or WRITTEN.
"""

from __future__ import annotations

import itertools
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields, replace
from typing import Any, ClassVar

from armbench.options import values
from armbench.options.values import choice, named, several, text, whole
from armbench.pipeline.preprocessing import INTERPOLATIONS, RESIZES
from armbench.support.errors import UsageError

DEFAULT_FOLDER = "results"
DEFAULT_MARGIN = "2%"
OUTCOME, NO_PART = "outcome", "none"
READ, WRITTEN = "read", "written"
VENDOR = "vendor"
OF_WORKLOADS = ("period", "frames", "streams", "beside")
OF_TOKENS = ("prompt_tokens", "generate", "depth")
TYPE = values.Choice(
    ("f32", "f16", "int8", "int8-dynamic", "int4"),
    {"qasymm8": "int8", "qasymm8_signed": "int8", "fp32": "f32", "fp16": "f16"},
    others=r"bf16|i?q\d_\w+|k_quant\w*",  # what the runtimes of language models call theirs
)


def amount(value: Any) -> float:
    word = str(value).strip().lower().removesuffix("db")
    try:
        return values.number(word.removesuffix("%")) / (100 if word.endswith("%") else 1)
    except ValueError:
        raise ValueError("NAME=VALUE, such as map=0.25 or agreement=95%") from None


def _option(metavar: str, parse: values.Parser, help: str, default: Any = None, **more: Any) -> Any:
    return field(default=default, metadata={"metavar": metavar, "parse": parse, "help": help, **more})


def _pairs(metavar: str, parse: values.Parser, help: str, **more: Any) -> Any:
    about = {"metavar": metavar, "parse": named(parse), "help": help, "pairs": True, **more}
    return field(default_factory=dict, metadata=about)


def _switch(help: str, **more: Any) -> Any:
    return field(default=False, metadata={"parse": values.switch, "help": help, **more})


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def parsed(name: str, parse: values.Parser, value: Any) -> Any:
    try:
        return None if value is None else parse(value)
    except ValueError as wanted:
        given = " ".join(map(str, value)) if isinstance(value, tuple) else value
        raise UsageError(f"{flag(name)} must be {wanted}, not '{given}'") from None


@dataclass(frozen=True, kw_only=True)
class _Parsed:
    part: ClassVar[str]

    def __post_init__(self) -> None:
        for option in fields(self):
            given = getattr(self, option.name)
            if given is None:  # a program's way to ask for the default
                given = option.default if option.default_factory is MISSING else option.default_factory()
            object.__setattr__(self, option.name, parsed(option.name, option.metadata["parse"], given))


@dataclass(frozen=True, kw_only=True)
class ModelOptions(_Parsed):
    """The model"""

    part = "network"
    data: str | None = _option(
        "PATH",
        text,
        "Weights: a folder of .npy files, a .caffemodel, a .safetensors file, hf:OWNER/NAME, or 'synthetic'. "
        "Default: those beside the model's file, or bundled with it, else synthetic.",
        file=READ,
        part=OUTCOME,
    )
    batch: int | None = _option(
        "N", whole(1, 2**16), "Samples in one inference. Default: 1.", alias="--batches", part=OUTCOME
    )
    shape: Mapping[str, tuple[int, ...]] = _pairs(
        "NAME=1,3,224,224", several(whole(0)), "The shape of an input.", part=OUTCOME
    )
    dim: Mapping[str, int] = _pairs("NAME=N", whole(0), "The size of a named free dimension.", part=OUTCOME)
    outputs: tuple[str, ...] | None = _option(
        "TENSORS", several(text), "Cut a model file at these tensors.", part=OUTCOME
    )
    signature: str | None = _option("NAME", text, "The signature of a TFLite file to run. Default: the first.")
    task: str | None = _option(
        "NAME",
        text,
        "classify, detect:yolo (v8 and later), detect:yolov5, detect:yolox, detect:rtdetr, detect:ssd, detect:ssd-xy, "
        "segment, segment:yolo, pose:yolo, fidelity, or a .py file. "
        "Default: what the model's metadata or shapes make certain.",
        file=READ,
        part=OUTCOME,
    )
    clean: bool = _switch("Run armbench's cleaned export of a model file, even on that file's own runtime.")

    @property
    def weights(self) -> str:
        """Where the weights are. It is empty for synthetic ones."""
        return "" if not self.data or self.data.lower() == "synthetic" else self.data

    def allow_only(self, names: Collection[str], model: object) -> None:
        for option in fields(ModelOptions):
            if getattr(self, option.name) and option.name not in (*names, "task", "clean"):
                raise UsageError(f"{flag(option.name)} does not apply to {model}")


@dataclass(frozen=True, kw_only=True)
class PictureOptions(_Parsed):
    """Pictures (default: the model's own preprocessing)"""

    part = "preprocessing"
    resize: str | None = _option("HOW", choice(*RESIZES), "crop, letterbox or stretch. Default: the task's, else crop.")
    crop_ratio: float | None = _option("R", values.number, "The share of the shorter side that the centre crop keeps.")
    interpolation: str | None = _option(
        "NAME",
        choice(*INTERPOLATIONS, linear="bilinear", cubic="bicubic"),
        "nearest, bilinear, bicubic or lanczos.",
    )
    bgr: bool | None = field(
        default=None, metadata={"parse": values.switch, "help": "The channels' order.", "opposite": "--rgb"}
    )
    scale: float | None = _option("X", values.number, "Multiplies pixels (0 to 255) first, such as 1/255.")
    mean: tuple[float, ...] | None = _option("M[,M,M]", several(values.number), "Subtracted next, in that order.")
    mean_file: str | None = _option(
        "FILE", text, "A mean picture in OpenCV's XML, subtracted likewise.", file=READ, hashed=True
    )
    std: tuple[float, ...] | None = _option("S[,S,S]", several(values.number), "Divides last.")


@dataclass(frozen=True, kw_only=True)
class TypeOptions(_Parsed):
    """Precision"""

    part = "precision"
    type: str | None = _option(
        "TYPE",
        TYPE,
        "f32, f16, int8 or int8-dynamic. A language model also takes int4, or a runtime's own name such as q4_k_m. "
        "Default: the model's own.",
        part=OUTCOME,
    )
    calibration: str | None = _option(
        "PATH",
        text,
        "Samples to lower the precision by, and to judge it on: a dataset, pictures, or a .npz by input name. "
        "'synthetic' gives int8 that is good only for timing. Default: those of --dataset.",
        file=READ,
        part=OUTCOME,
    )
    set_aside: int | None = _option(
        "N",
        whole(1, 128),
        "Calibrate on just N of those samples, always the same ones, and score none of them. "
        "Default: in a sweep with only --dataset, half of it, and at most 128.",
        part=OUTCOME,
    )
    keep_float: tuple[str, ...] | None = _option(
        "LAYERS",
        several(text),
        "Layers that stay in f32, with * and ? as wildcards; 'auto' to search for them; or 'none'. Default: auto.",
    )
    quantiser: str | None = _option(
        "NAME", choice("armbench", VENDOR), "What makes int8: armbench, or the runtime's own vendor. Default: armbench."
    )
    max_loss: float = _option(
        "PERCENT", values.percentage, "The share of its quality that a lower precision may cost.", "3%", part="check"
    )
    min: Mapping[str, float] = _pairs(
        "NAME=VALUE", amount, "The least that a figure may be, such as map=0.25 or agreement=95%.", part=NO_PART
    )

    @property
    def samples(self) -> str | None:
        """Where the samples of --calibration are. There are none for synthetic ones."""
        return None if (self.calibration or "synthetic").lower() == "synthetic" else self.calibration


@dataclass(frozen=True, kw_only=True)
class MachineOptions(_Parsed):
    """The machine"""

    part = "machine"
    host: str | None = _option(
        "DEST", values.destination, "Run on this board, through ssh. Default: here.", part=OUTCOME
    )
    python: str | None = _option(
        "PATH", text, "The worker's interpreter. It needs only NumPy and a runtime.", file=READ, part=OUTCOME
    )
    timeout: float | None = _option(
        "TIME", values.seconds, "How long one step may take. Default: 5min, and 30min to set up TensorRT.", part=NO_PART
    )


@dataclass(frozen=True, kw_only=True)
class RuntimeOptions(_Parsed):
    """The runtime"""

    part = "runtime"
    target: str | None = _option(
        "NAME", values.name, "{targets}. Default: the model's own hint, else the CPU.", part=OUTCOME
    )
    runtime: str | None = _option(
        "NAME",
        values.name,
        "{runtimes}. Default: the first that is installed and suits the model and target.",
        part=OUTCOME,
    )
    threads: int | None = _option("N", whole(1, 1024), "Default: one for each core in use.", part=OUTCOME)
    cpus: str | None = _option(
        "CORES",
        values.cores,
        "big, little, or a list such as 4-7. Default: the allowed cores of the fastest kind.",
        part=OUTCOME,
    )
    strict: bool = _switch("A fallback is an error.", part=NO_PART)
    fast_math: bool = _switch("Let a runtime that can do so trade accuracy for speed.", part=OUTCOME)
    runtime_option: Mapping[str, str] = _pairs("KEY=VALUE", text, "A setting for the runtime, or for the delegate.")
    delegate: str | None = _option("LIB", text, "An external TFLite delegate to load, with XNNPACK off.", file=READ)
    convolution_method: str | None = _option(
        "NAME",
        choice("default", "direct", "gemm", "winograd"),
        "default, direct, gemm or winograd, for opencl.",
        part=OUTCOME,
    )
    device: str | None = _option(
        "NAME", text, "The OpenCL device: its number, or part of its name. Default: a GPU.", part=OUTCOME
    )
    enable_tuner: bool = _switch(
        "Search for opencl's best kernel settings, for layers that are not yet tuned.", part=OUTCOME
    )
    tuner_file: str | None = _option(
        "FILE", text, "Where tuning is kept. Default: in the cache.", file=READ, part=OUTCOME
    )


@dataclass(frozen=True, kw_only=True)
class InputOptions(_Parsed):
    """Input and output"""

    part = "files"
    input: str | None = _option(
        "FILE", text, "A .npy, or a .npz by name, in the model's layout. Default: generated.", file=READ, hashed=True
    )
    image: str | None = _option("FILE", text, "A picture to classify, or to find objects in.", file=READ, hashed=True)
    audio: str | None = _option(
        "PATH", text, "A WAV or FLAC file, or a folder of them, to feed frame by frame.", file=READ, part=OUTCOME
    )
    state: Mapping[str, str] = _pairs(
        "OUTPUT=INPUT",
        str.strip,
        "An output that is fed back at a sound's next frame. Default: those that names and shapes make certain.",
        part="preprocessing",
    )
    constant: Mapping[str, float] = _pairs(
        "INPUT=VALUE", values.constant, "An input that always has this value, such as sr=16000.", part="preprocessing"
    )
    sample_rate: int | None = _option(
        "HZ",
        whole(1000, 384_000),
        "The rate that the model takes. Default: that of its rate input, else the file's if that is 8 or 16 kHz.",
        part="preprocessing",
    )
    hop: int | None = _option(
        "N", whole(), "The new samples in each frame of sound. Default: the whole frame.", part="preprocessing"
    )
    labels: str | None = _option("FILE", text, "The classes' names: one a line, or a .csv.", file=READ, part=NO_PART)
    save_output: str | None = _option(
        "FILE", text, "Save the output as .npy, or all outputs as .npz.", file=WRITTEN, part=NO_PART
    )


@dataclass(frozen=True, kw_only=True)
class CheckOptions(_Parsed):
    """The check"""

    part = "check"
    expect: str | None = _option(
        "FILE",
        text,
        "The right outputs for --input, as a .npy or a .npz by name. Nothing else is asked.",
        file=READ,
        hashed=True,
    )
    tolerance: float | None = _option(
        "X", values.tolerance, "The relative error to allow. Default: worked out from the model and its input."
    )
    no_check: bool = _switch("Do not check the answer. Every view marks such a result.")


@dataclass(frozen=True, kw_only=True)
class TimingOptions(_Parsed):
    """Timing"""

    part = "procedure"
    once: bool = _switch("One process and one cold run: no warm-up and no interval.")
    processes: int | None = _option(
        "N",
        whole(1, 1000),
        "Fresh processes. Default: at least 5, until the interval is tight or the budget spent.",
        part="effort",
    )
    warmup: int | None = _option(
        "N", whole(0), "Untimed runs after each process's first. Default: by time.", part="effort"
    )
    runs: int | None = _option(
        "N", whole(), "Timed runs in each process. Default: by time, and at least 3.", part="effort"
    )
    interval: float = _option("PERCENT", values.percentage, "The half-width that counts as tight.", "2%", part="effort")
    budget: float | None = _option(
        "TIME",
        values.seconds,
        "Add no process after this long. Default: 500 inferences' worth, from 1s to 30s.",
        part="effort",
    )
    cooldown: float | None = _option("CELSIUS", values.celsius, "First wait for the CPU to cool, at most --timeout.")
    sustain: float | None = _option("TIME", values.seconds, "Keep one process running, and show latency over time.")
    period: float | None = _option("TIME", values.latency, "Start one inference every period, as a camera would.")
    frames: str | None = _option(
        "PATH",
        text,
        "Time the whole path to the answer, from a picture, a folder of them, or a .npy of decoded pixels.",
        file=READ,
        part=OUTCOME,
    )
    streams: int | str | None = _option(
        "N", values.streams, "Run N at once. With --period, 'max' finds the most that meet the deadline."
    )
    beside: tuple[str, ...] | None = _option(
        "LINE",
        values.lines,
        'Run another model meanwhile, as in "vad.onnx --audio talk.wav". It may be repeated.',
        part=OUTCOME,
        repeated=True,
    )
    workload: str | None = _option("NAME", values.name, "A way to run the model that another package adds.")
    prompt_tokens: int = _option("N", whole(), "The length of the prompt that a language model is timed on.", 512)
    generate: int = _option("N", whole(), "How many tokens a language model is timed to generate.", 128)
    depth: int = _option("N", whole(0), "How many tokens a language model has already read when it does.", 0)

    @property
    def seeks_capacity(self) -> bool:
        return self.streams == values.MAX

    @property
    def stream_count(self) -> int:
        """How many it starts with."""
        return self.streams if isinstance(self.streams, int) else 1


@dataclass(frozen=True, kw_only=True)
class StoreOptions(_Parsed):
    """Results"""

    part = NO_PART
    results: str = _option("DIR", text, "The store.", DEFAULT_FOLDER)
    timer_file: str | None = _option(
        "FILE",
        text,
        "xopenme's file, which run writes. Default: $XOPENME_TIME_FILE, else tmp-ck-timer.json.",
        file=WRITTEN,
    )


@dataclass(frozen=True, kw_only=True)
class Options(
    CheckOptions,
    StoreOptions,
    TimingOptions,
    InputOptions,
    MachineOptions,
    RuntimeOptions,
    TypeOptions,
    PictureOptions,
    ModelOptions,
):
    def __post_init__(self) -> None:
        super().__post_init__()
        clashes = [("input", "image"), ("tolerance", "no_check"), ("sustain", "processes"), ("sustain", "runs")]
        clashes += [("expect", "no_check"), *itertools.combinations(("frames", "audio", "image"), 2)]
        clashes += [("input", "frames"), *(("workload", name) for name in ("audio", *OF_WORKLOADS))]
        clashes += [("once", name) for name in ("processes", "warmup", "runs", "sustain", "workload", *OF_WORKLOADS)]
        for pair in clashes:
            if all(getattr(self, name) for name in pair):
                raise UsageError(f"{flag(pair[0])} and {flag(pair[1])} do not go together")
        if self.seeks_capacity and not (self.period or self.audio):
            raise UsageError("--streams max needs a deadline", "Give --period, such as 100ms for 10 frames a second")
        if self.expect and self.audio:
            raise UsageError("--expect holds the outputs for one input, and --audio gives many")
        if self.expect and not (self.input or self.image):
            raise UsageError("--expect holds the outputs for one input: give that with --input or --image")

    def files(self, use: str) -> list[str]:
        """Those that are READ, or those that are WRITTEN. The tuner's file is one or the other."""
        uses = {option.name: option.metadata.get("file") for option in fields(self)}
        if self.enable_tuner:
            uses["tuner_file"] = WRITTEN
        return [path for name, own in uses.items() if own == use and (path := getattr(self, name))]

    def untimed(self) -> Options:
        """Without the options that only say how to time."""
        return replace(self, **vars(TimingOptions()))

    def command(self, verb: str, model: str, *extra: str) -> str:
        """The command line that repeats a measurement."""
        return shlex.join(["armbench", verb, *self.words(model), *extra])

    def changed(self) -> list[Field[Any]]:
        """The options that are not at their defaults."""
        defaults = Options()
        return [option for option in fields(self) if getattr(self, option.name) != getattr(defaults, option.name)]

    def words(self, model: str) -> list[str]:
        words = [model]
        for option in self.changed():
            if option.name not in ("results", "timer_file", "save_output"):
                words += _words(option, getattr(self, option.name))
        return words


def part_of(option: Field[Any]) -> str:
    """The part of a measurement's identity that an option enters."""
    group = next(group for group in Options.__bases__ if option in fields(group) and issubclass(group, _Parsed))
    return option.metadata.get("part", group.part)


def _words(option: Field[Any], value: Any) -> Iterator[str]:
    def spelled(item: Any) -> str:
        return ",".join(map(str, item)) if isinstance(item, tuple) else str(item)

    name, parse = flag(option.name), option.metadata["parse"]
    if parse is values.switch:
        yield name if value else option.metadata["opposite"]
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from (name, f"{key}={spelled(item)}")
    elif parse is values.lines:
        yield from (word for line in value for word in (name, line))
    elif parse is values.percentage:
        yield from (name, f"{100 * value:g}%")
    else:
        yield from (name, f"{value:g}s" if parse in (values.seconds, values.latency) else spelled(value))
