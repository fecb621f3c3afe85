"""A bundle's manifest.json. Every later release must open it: add fields with defaults, or raise VERSION."""

from __future__ import annotations

from typing import Annotated, Any

import msgspec

from armbench.pipeline.decoder import Meaning
from armbench.results.record import (
    Accuracy,
    Capacity,
    Check,
    Config,
    Estimate,
    Latency,
    Measurement,
    Quality,
    Quantisation,
    Record,
    Sound,
    System,
    Timing,
)
from armbench.support.versioned import Versioned

NAME, VERSION = "manifest.json", 1
INPUT, EXPECTED, MEAN_IMAGE, SCRIPT = "input.npz", "expected.npz", "mean_image.npy", "infer.py"
LOADER, SILENCE = "loader", "silence.npz"
NEXT = ".next-bundle"  # within a bundle that is being replaced, the whole of the new one


class Steps(Record, kw_only=True):
    """The integers that a file takes in place of real values, each of which is (step - zero_point) * scale."""

    dtype: str
    scale: float
    zero_point: int


class Tensor(Record, kw_only=True, omit_defaults=True):
    """As infer.py takes or gives it. `axes` gives their order in the user's model, where the file's is another.

    An input that the model quantises has that `grid`. It is also `quantised` where the file itself takes the integers.
    """

    shape: list[int]
    dtype: str
    layout: str | None = None
    axes: list[int] | None = None
    preprocessing: dict[str, Any] | None = None
    quantised: Steps | None = None
    grid: Steps | None = None


class Decoding(Record, kw_only=True):
    """The `input` that takes a picture, what the outputs mean, and the name of each class that has one."""

    input: str
    meaning: Meaning
    classes: list[str | None]


class Chat(Record, kw_only=True):
    """What a language model's template puts `before` and `after` a prompt. It attends to at most `context` tokens."""

    before: str
    after: str
    context: int


class Settings(Record, kw_only=True):
    """What the runtime was told."""

    target: str
    type: str
    threads: int
    cpus: list[int]
    shapes: dict[str, list[int]]
    signature: str | None = None
    options: dict[str, str] = msgspec.field(default_factory=dict)
    delegate: str | None = None
    device: str | None = None
    fast_math: bool = False
    context: int = 0


class Figures(Record, kw_only=True):
    test_s: Latency | None
    hot_s: float | None
    setup_s: Timing | None
    peak_rss_bytes: int | None
    accuracy: Accuracy | None
    check: Check | None
    quality: Quality | None = None
    estimate: Estimate | None = None
    measurements: dict[str, Measurement] = msgspec.field(default_factory=dict)
    capacity: Capacity | None = None


class Manifest(Record, kw_only=True):
    """`files` has every other file's hash. `file` is the one that was timed, and `model` the one that armbench opens.

    They differ only where what was timed is a plan for one device. `tolerance` is for the test vector, and a random
    model has none. Where there is no `decoding`, `no_decoding` says why. One that has a `sound` starts each from the
    values in SILENCE. A language model has a `chat`, if it has a tokenizer.
    """

    version: int
    armbench: str
    date: str | None
    command: str
    name: str
    task: str | None
    runtime: str
    runtime_version: str | None
    adapter: str | None = None  # the module in loader/ that runs it
    file: str
    model: str
    tuner_file: str | None = None
    settings: Settings
    quantisation: Quantisation | None = None
    inputs: Annotated[dict[str, Tensor], msgspec.Meta(min_length=1)]
    outputs: dict[str, Tensor]
    output_order: list[str] = msgspec.field(default_factory=list)  # a tool that saves JSON may sort the keys
    tolerance: float | None
    decoding: Decoding | None = None
    no_decoding: str | None = None
    sound: Sound | None = None
    chat: Chat | None = None
    marks: list[str] = msgspec.field(default_factory=list)
    notes: list[str]
    figures: Figures
    config: Config
    system: System
    files: dict[str, str]


FORMAT = Versioned("a bundle's manifest", Manifest, VERSION)
