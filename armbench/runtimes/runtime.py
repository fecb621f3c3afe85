"""The seam of a runtime: all that armbench knows of one without importing it. docs/architecture.md walks through it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from armbench.formats.converter import Converter
from armbench.formats.format import Format, Precision
from armbench.graph.model import Model
from armbench.machines.machine import Machine
from armbench.options import Options
from armbench.results.record import Notice, Result

CPU_TARGETS = ("cpu", "neon")


@dataclass(frozen=True)
class Device:
    """A GPU or the like that a runtime can use. `facts` are for that runtime's own folder to read."""

    name: str | None = None
    facts: object = None


@dataclass(frozen=True)
class Backend:
    """A runtime on a machine, with its settings settled. `target` is what really runs."""

    machine: Machine
    runtime: Runtime
    target_requested: str
    target: str
    threads: int
    cpus: list[int]
    fast_math: bool
    device: Device | None
    notices: list[Notice]

    @property
    def fallback(self) -> bool:
        return self.target_requested not in (self.target, "cpu")


class Runtime:
    """A subclass sets the first five attributes, and whatever else differs."""

    name: str
    adapter: str
    """The module or package that is sent to the board: see armbench.worker.adapter."""
    format: Format
    modules: tuple[str, ...]
    """It is installed where one of these can be imported."""
    install: str
    """How to get it, as a command."""

    for_language: bool = False
    """Whether it runs language models, and no others: see runtimes/language.py."""
    aliases: tuple[str, ...] = ()
    targets: tuple[str, ...] = CPU_TARGETS
    types: tuple[str, ...] = ("f32",)
    given_types: tuple[str, ...] = ()
    """Those that it runs only from a user's file of its format, since armbench cannot make them."""
    follows_links: bool = True
    """Whether it reads weights that a symbolic link leads to, outside the model's folder."""
    own_format: Format | None = None
    """That of the files which only it runs. A MODEL may be one, and so may an export, if the format can `make` it."""
    converters: tuple[Converter, ...] = ()
    """What this machine needs to make its files, wherever it runs. `setup` installs them."""
    optional: bool = False
    """Whether `setup` fetches it only for --runtime, by its name or as part of `all`."""
    part_of_all: bool = True
    """Whether `setup --runtime all` fetches it."""
    options: tuple[str, ...] = ()
    """The fields of Options that it honours and other runtimes do not."""
    fast_math_needs: str | None = None
    """The CPU's feature without which it has no fast maths."""
    fast_math_option: str | None = None
    """The runtime option that, set to 1, is the same as --fast-math."""
    packages: tuple[str, ...] = ()
    """The distributions whose versions `doctor` lists."""
    least_versions: Mapping[str, str] = MappingProxyType({})
    """The oldest release of each of those that the tests run on. `setup` gives a board with an older one a newer."""
    wheels: tuple[tuple[str, ...], ...] = ()
    """Sets of pip's requirements for `setup` to try, the best first, until the board can import one."""
    wheels_with_dependencies: bool = True
    """False if they declare more than running needs. `wheels` then lists all that it does need, besides NumPy."""
    wheels_32_bit: tuple[str, ...] | None = None
    """Its wheels for 32-bit Arm, which are fetched without their dependencies. None if it does not run there."""
    debian_packages: Mapping[str, tuple[str, ...]] = MappingProxyType({})
    """What a 64-bit virtual board needs of Debian for it, by the release's name."""
    system_python: str | None = None
    """Where to look for it next, if distributions build it for their own Python."""
    device_remedy: str = "`armbench doctor` says which part is missing"
    """What to do when `find_device` finds none."""
    plain_kernels: tuple[Mapping[str, str], ...] = ()
    """Sets of runtime options under which it gives the check an opinion on files of its format, the plainest first."""
    has_reference_kernels: bool = False
    """Whether the first of those shares no code with the kernels of a delegate, and so can vouch for them."""
    keeps_its_threads: bool = False
    """Whether the first model's threads go on working for later ones in that process, whatever those ask for."""
    keeps_half_values: bool = True
    """Whether an f16 model's values are FP16 between layers, even where its arithmetic is not."""
    keeps_int8_steps: bool = True
    """Whether it rounds just the tensors that an int8 graph does, to just those steps."""
    profiler: str | None = None
    """How its adapter times the layers, as a phrase, if not with the runtime's own profiler."""
    profile_average: str = "median"
    """What its profiler's time for a step is, over many runs."""
    warning_pattern: str | None = None
    """A regular expression for a warning in its log. Its one group is the text to show."""

    def reads(self, format: str) -> bool:
        """Whether it runs a file of this format untouched."""
        return format in (self.format.name, self.own_format and self.own_format.name)

    def takes(self, model: Model) -> bool:
        """Whether a file for it can be had: from the graph, as it is, or through a converter."""
        if model.language:
            return False
        if model.graph or not model.file or self.reads(model.file.format):
            return True
        return model.file.format == self.format.made_from

    def targets_on(self, machine: Machine) -> list[str]:
        """Those that this kind of machine may have, with its CPU under one name."""
        other_cpu = "cpu" if machine.is_arm else "neon"
        return [target for target in self.targets if target != other_cpu]

    def types_on(self, target: str) -> tuple[str, ...]:
        """Those that a sweep tries unasked. Most GPU backends compute only in floats."""
        return self.types if target in CPU_TARGETS else tuple(type for type in self.types if type in ("f32", "f16"))

    def has_fast_math(self, machine: Machine) -> bool:
        return "fast_math" in self.options and self.fast_math_needs in (None, *machine.system.features)

    def suits(self, machine: Machine) -> bool:
        """Whether `setup` should fetch it for this machine."""
        return True

    def wheels_for(self, machine: Machine) -> tuple[tuple[str, ...], ...]:
        """Its `wheels`, or the paths of those that armbench builds for it."""
        return self.wheels

    def own_build(self, options: Options) -> str | None:
        """The folder on the worker's machine of a build that the user has named, in place of an installed one."""
        return None

    def find_device(self, machine: Machine, target: str, options: Options) -> Device | None:
        """For a target other than the CPU. By default, the adapter finds out when it loads a model."""
        return Device()

    def list_devices(self, machine: Machine) -> list[Mapping[str, object]]:
        """The OpenCL devices that --device chooses among, for `doctor`."""
        return []

    def default_threads(self, machine: Machine, target: str) -> int | None:
        """None is one for each core."""
        return None

    def stored_precision(self, precision: Precision, target: str) -> Precision:
        """That of the file which it needs, to run a model at `precision`."""
        return precision

    def format_for(self, model: Model, backend: Backend, options: Options) -> Format:
        """That of the file which it is given. A runtime's files may also depend on the device."""
        if self.own_format and model.file and model.file.format == self.own_format.name:
            return self.own_format
        return self.format

    def reported_target(self, target: str, options: Options) -> str:
        """What the result says that it ran on."""
        return target

    def build_seconds(self, target: str) -> float:
        """How much longer than other steps its setup and first inference may take, unless --timeout is given."""
        return 0

    def notices(self, result: Result) -> Iterable[Notice]:
        """What users should know of this runtime, given what really ran."""
        return ()

    def tuner_file(self, options: Options) -> Path | None:
        """Where it keeps what its tuner has found."""
        return None

    def may_fall_back(self, target: str, options: Options) -> bool:
        """Whether operators that the chosen backend refuses run somewhere that the user did not ask for."""
        return target not in CPU_TARGETS
