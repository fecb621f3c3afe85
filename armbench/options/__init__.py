"""Every option of the measuring commands, once: the flags, the Python keywords and the reference all come from here."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from armbench.options import values
from armbench.options.values import choice, named, several, text, whole
from armbench.results.store import DEFAULT_FOLDER
from armbench.runtimes.registry import RUNTIMES
from armbench.support.errors import UsageError

TARGETS = ("neon", "cl", "cpu", "cuda", "tensorrt")
DEFAULT_MARGIN = "2%"


def _option(metavar: str, parse: values.Parser, help: str, default: Any = None, **more: Any) -> Any:
    return field(default=default, metadata={"metavar": metavar, "parse": parse, "help": help, **more})


def _pairs(metavar: str, parse: values.Parser, help: str) -> Any:
    return field(
        default_factory=dict, metadata={"metavar": metavar, "parse": named(parse), "help": help, "pairs": True}
    )


def _switch(help: str) -> Any:
    return field(default=False, metadata={"parse": bool, "help": help})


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
    def __post_init__(self) -> None:
        for option in fields(self):
            object.__setattr__(
                self, option.name, parsed(option.name, option.metadata["parse"], getattr(self, option.name))
            )


@dataclass(frozen=True, kw_only=True)
class ModelOptions(_Parsed):
    """The model"""

    data: str | None = _option(
        "PATH",
        text,
        "Weights: a folder of .npy files, a .caffemodel, a .safetensors file, hf:OWNER/NAME, or 'synthetic'. "
        "Default: bundled weights where the model has them, else synthetic.",
    )
    batch: int | None = _option("N", whole(1, 2**16), "Samples in one inference. Default: 1.", alias="--batches")
    shape: Mapping[str, tuple[int, ...]] = _pairs("NAME=1,3,224,224", several(whole()), "The shape of an input.")
    dim: Mapping[str, int] = _pairs("NAME=N", whole(), "The size of a named free dimension.")
    outputs: tuple[str, ...] | None = _option("TENSORS", several(text), "Cut an ONNX or Caffe model at these tensors.")
    signature: str | None = _option("NAME", text, "The signature of a TFLite file to run. Default: the first.")


@dataclass(frozen=True, kw_only=True)
class PictureOptions(_Parsed):
    """Pictures (default: the model's own preprocessing)"""

    crop_ratio: float | None = _option("R", values.number, "The share of the shorter side that the centre crop keeps.")
    interpolation: str | None = _option(
        "NAME",
        choice("nearest", "bilinear", "bicubic", "lanczos", linear="bilinear", cubic="bicubic"),
        "nearest, bilinear, bicubic or lanczos.",
    )
    bgr: bool | None = field(
        default=None, metadata={"parse": bool, "help": "The channels' order.", "opposite": "--rgb"}
    )
    scale: float | None = _option("X", values.number, "Multiplies pixels (0 to 255) first, such as 1/255.")
    mean: tuple[float, ...] | None = _option("M[,M,M]", several(values.number), "Subtracted next, in that order.")
    mean_file: str | None = _option("FILE", text, "A mean picture in OpenCV's XML, subtracted likewise.")
    std: tuple[float, ...] | None = _option("S[,S,S]", several(values.number), "Divides last.")


@dataclass(frozen=True, kw_only=True)
class TypeOptions(_Parsed):
    """Precision"""

    type: str | None = _option(
        "TYPE",
        choice("f32", "f16", "int8", qasymm8="int8", qasymm8_signed="int8", fp32="f32", fp16="f16"),
        "f32, f16 or int8. Default: the model's own.",
    )
    calibration: str | None = _option("PATH", text, "A dataset or pictures that set int8's ranges.")
    keep_float: tuple[str, ...] | None = _option(
        "LAYERS", several(text), "Layers that int8 leaves in floats. * and ? are wildcards."
    )


@dataclass(frozen=True, kw_only=True)
class MachineOptions(_Parsed):
    """The machine"""

    host: str | None = _option("DEST", values.destination, "Run on this board, through ssh. Default: here.")
    python: str | None = _option("PATH", text, "The worker's interpreter. It needs only NumPy and a runtime.")
    timeout: float | None = _option(
        "TIME", values.seconds, "How long one step may take. Default: 5min, and 30min to set up TensorRT."
    )


@dataclass(frozen=True, kw_only=True)
class RuntimeOptions(_Parsed):
    """The runtime"""

    target: str | None = _option(
        "NAME", choice(*TARGETS), f"{', '.join(TARGETS)}. Default: the model's own hint, else the CPU."
    )
    runtime: str | None = _option(
        "NAME",
        choice(*RUNTIMES, tflite="litert"),
        f"{', '.join(RUNTIMES)}. Default: the first that is installed and suits the model and target.",
    )
    threads: int | None = _option("N", whole(1, 1024), "Default: one for each core in use.")
    cpus: str | None = _option(
        "CORES", values.cores, "big, little, or a list such as 4-7. Default: the allowed cores of the fastest kind."
    )
    strict: bool = _switch("A fallback is an error.")
    fast_math: bool = _switch("Let Arm NN trade accuracy for speed.")
    runtime_option: Mapping[str, str] = _pairs("KEY=VALUE", text, "A setting for the runtime, or for the delegate.")
    delegate: str | None = _option("LIB", text, "An external TFLite delegate to load, with XNNPACK off.")
    convolution_method: str | None = _option(
        "NAME", choice("default", "direct", "gemm", "winograd"), "default, direct, gemm or winograd, for opencl."
    )
    device: str | None = _option("NAME", text, "The OpenCL device: its number, or part of its name. Default: a GPU.")
    enable_tuner: bool = _switch("Search for opencl's best kernel settings, for layers that are not yet tuned.")
    tuner_file: str | None = _option("FILE", text, "Where tuning is kept. Default: in the cache.")


@dataclass(frozen=True, kw_only=True)
class InputOptions(_Parsed):
    """Input and output"""

    input: str | None = _option("FILE", text, "A .npy, or a .npz by name, in the model's layout. Default: generated.")
    image: str | None = _option("FILE", text, "A picture to classify.")
    labels: str | None = _option("FILE", text, "The classes' names, one a line.")
    save_output: str | None = _option("FILE", text, "Save the output as .npy, or all outputs as .npz.")


@dataclass(frozen=True, kw_only=True)
class TimingOptions(_Parsed):
    """Timing"""

    once: bool = _switch("One process and one cold run: no warm-up and no interval.")
    processes: int | None = _option(
        "N", whole(1, 1000), "Fresh processes. Default: at least 5, until the interval is tight or the budget spent."
    )
    warmup: int | None = _option("N", whole(0), "Untimed runs after each process's first. Default: by time.")
    runs: int | None = _option("N", whole(), "Timed runs in each process. Default: by time, and at least 3.")
    interval: float = _option("PERCENT", values.percentage, "The half-width that counts as tight.", "2%")
    budget: float | None = _option(
        "TIME", values.seconds, "Add no process after this long. Default: 500 inferences' worth, from 1s to 30s."
    )
    cooldown: float | None = _option("CELSIUS", values.celsius, "First wait for the CPU to cool, at most --timeout.")
    sustain: float | None = _option("TIME", values.seconds, "Keep one process running, and show latency over time.")
    period: float | None = _option("TIME", values.latency, "Start one inference every period, as a camera would.")


@dataclass(frozen=True, kw_only=True)
class StoreOptions(_Parsed):
    """Results"""

    results: str = _option("DIR", text, "The store.", DEFAULT_FOLDER)
    timer_file: str | None = _option(
        "FILE", text, "xopenme's file, which run writes. Default: $XOPENME_TIME_FILE, else tmp-ck-timer.json."
    )


@dataclass(frozen=True, kw_only=True)
class Options(
    StoreOptions, TimingOptions, InputOptions, MachineOptions, RuntimeOptions, TypeOptions, PictureOptions, ModelOptions
):
    def __post_init__(self) -> None:
        super().__post_init__()
        clashes = [("input", "image"), ("sustain", "processes"), ("sustain", "runs")]
        clashes += [("once", name) for name in ("processes", "warmup", "runs", "sustain", "period")]
        for pair in clashes:
            if all(getattr(self, name) for name in pair):
                raise UsageError(f"{flag(pair[0])} and {flag(pair[1])} do not go together")

    def untimed(self) -> Options:
        """Without the options that only say how to time."""
        return replace(self, **vars(TimingOptions()))

    def command(self, verb: str, model: str, *extra: str) -> str:
        """The command line that repeats a measurement."""
        return shlex.join(["armbench", verb, *self.words(model), *extra])

    def words(self, model: str) -> list[str]:
        defaults = Options()
        changed = [o for o in fields(self) if getattr(self, o.name) != getattr(defaults, o.name)]
        changed = [o for o in changed if o.name not in ("results", "timer_file", "save_output")]
        return [model, *(word for option in changed for word in _words(option, getattr(self, option.name)))]


def _words(option: Field[Any], value: Any) -> Iterator[str]:
    def spelled(item: Any) -> str:
        return ",".join(map(str, item)) if isinstance(item, tuple) else str(item)

    name, parse = flag(option.name), option.metadata["parse"]
    if parse is bool:
        yield name if value else option.metadata["opposite"]
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from (name, f"{key}={spelled(item)}")
    elif parse is values.percentage:
        yield from (name, f"{100 * value:g}%")
    else:
        yield from (name, f"{value:g}s" if parse in (values.seconds, values.latency) else spelled(value))


def anonymous(text: str, host: str | None = None) -> str:
    """Text fit to be shared: without home folders, or the user's name on `host`."""
    if host and "@" in host:
        user = host.removeprefix("ssh://").rpartition("@")[0]
        text = text.replace(f"{user}@", "")
    homes = [r"/(?:home|Users)/[^/\s'\"]+", "/root", *([re.escape(str(Path.home()))] if Path.home().name else [])]
    return re.sub(rf"(?<![\w.~/])(?:{'|'.join(reversed(homes))})(?![^/\s'\":,])", "~", text)
