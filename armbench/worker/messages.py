"""The records that cross the pipe. Their fields hold JSON's values, bytes, arrays and other such records."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Sequence

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Request:
    """A call of a function. `sources` are modules that the worker has not been sent before."""

    module: str
    function: str
    arguments: Sequence[object]
    keywords: dict[str, object]
    timeout: float
    sources: dict[str, str]


@dataclass(frozen=True)
class Fault:
    code: Literal["unavailable", "raised"]
    message: str
    traceback: str


@dataclass(frozen=True)
class Reply:
    """`cpu_s` is all the CPU time that the worker has used so far."""

    value: Any
    fault: Fault | None
    cpu_s: float


@dataclass(frozen=True)
class Settings:
    """How an adapter is to run a model.

    `shapes` are those of the inputs, by name and in the file's layout. `options` are the pairs of --runtime-option.
    `key` changes with the artifact's content, and `cache` is a folder on the worker's machine. A model that is
    `random` may give outputs of another size at every inference. In a bundle, `built` is the folder that holds the
    adapter's `built_files`. A language model needs room for `context` tokens.
    """

    target: str = "cpu"
    type: str = "f32"
    threads: int = 1
    shapes: dict[str, list[int]] = field(default_factory=dict)
    signature: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    delegate: str | None = None
    device: str | None = None
    fast_math: bool = False
    profile: bool = False
    verbose: bool = False
    random: bool = False
    key: str = ""
    cache: str = ""
    built: str = ""
    context: int = 0


@dataclass(frozen=True)
class Facts:
    """What really ran, as the runtime tells it. Each is a field of the result's `config`; None is unknown.

    `threads` is 0 if --threads has no effect, as when a GPU does all the work. The result then has null.
    """

    kernels: str | None = None
    precision: str | None = None
    threads: int | None = None
    backends: list[str] | None = None
    delegated_share: float | None = None
    tf32: bool | None = None
    kernel_cache_warm: bool | None = None
    device: str | None = None
    device_type: str | None = None
    layer_methods: dict[str, str] | None = None
    tuned: bool | None = None
    runtime_version: str | None = None


@dataclass(frozen=True)
class Imported:
    seconds: float
    version: str


@dataclass(frozen=True)
class Inference:
    seconds: float
    outputs: dict[str, np.ndarray]


@dataclass(frozen=True)
class Loop:
    """The module whose `run` times a block, and its further keywords. An inference may wait for `rest_s`.

    One that makes a block of fixed length says about how many `inferences` that is worth.
    """

    module: str = "armbench.worker.loop"
    settings: dict[str, Any] = field(default_factory=dict)
    rest_s: float = 0
    inferences: int = 0


@dataclass(frozen=True)
class Turn:
    """How a process takes over from another, and hands over again.

    It begins on `core`, if it may use that one, with `lead_in_s` of untimed runs. With `settle`, the reply waits for
    the runtime's threads to sleep. Those that are timed together all wait for the moment `start_at`.
    """

    core: int | None = None
    lead_in_s: float = 0
    settle: bool = False
    start_at: float = 0


@dataclass(frozen=True)
class Block:
    """Inferences timed in one request, on the machine's monotonic clock. `samples` is thinned when there are many.

    Where more than the inference is timed, `frames` has the whole times likewise.
    """

    start: float
    end: float
    count: int
    cpu_s: float
    fastest: float
    samples: np.ndarray
    figures: dict[str, float] = field(default_factory=dict)  # the loop's own
    core: int | None = None  # that it ended on
    frames: np.ndarray | None = None

    @property
    def median(self) -> float:
        import numpy as np

        return float(np.median(self.samples))

    @property
    def wholes(self) -> np.ndarray:
        """The times that a user would wait for an answer."""
        return self.samples if self.frames is None else self.frames

    @property
    def whole(self) -> float:
        import numpy as np

        return float(np.median(self.wholes))


@dataclass(frozen=True)
class Sketch:
    """A language model's chances, with a row for each position. The first so many `words` are the `likeliest`.

    The others are draws from the rest, whose total chance is in `log_rests`.
    """

    likeliest: int
    words: np.ndarray
    log_chances: np.ndarray
    log_rests: np.ndarray


@dataclass(frozen=True)
class Memory:
    """`shared_bytes` are of files, such as libraries, which a second process like this one would not add."""

    peak_rss_bytes: int
    major_faults: int
    shared_bytes: int = 0


@dataclass(frozen=True)
class Bound:
    """The least time that a step could take at the device's measured `peak`: in GFLOP/s, or for memory in GB/s."""

    limit: Literal["arithmetic", "memory"]
    peak: float
    seconds: float


@dataclass(frozen=True)
class Event:
    """One step of one inference, from a runtime's profiler."""

    name: str
    operator: str
    seconds: float
    bound: Bound | None = None


@dataclass
class Earlier:
    """What `setup` has given a Python. It `is_stale` if that was for another release of Python, since upgraded."""

    python: str
    launcher: str | None
    versions: dict[str, str]
    is_stale: bool
