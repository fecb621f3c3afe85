"""Gets the runtimes that a machine's Python lacks, and their converters, and notes why any cannot be had."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from armbench.machines.machine import Machine
from armbench.machines.wheels import Downloads, Installs, Pip, canonical, pip_target
from armbench.options import MachineOptions
from armbench.runtimes import registry
from armbench.runtimes.choosing import ALL, is_built_for, machine_with
from armbench.runtimes.runtime import Runtime
from armbench.support.errors import UnsupportedError
from armbench.worker import environment


class Fetching:
    """`names` are those of --runtime. Without any, it is for the runtimes that every board gets.

    `skipped` has the reason for each runtime that was asked for or that pip was tried on, and is not there.
    """

    def __init__(self, names: Sequence[str], options: MachineOptions) -> None:
        self._options = options
        self._named = [registry.named(name) for name in names if name != ALL]
        self._asked = [
            runtime
            for runtime in registry.runtimes()
            if runtime in self._named or (ALL in names and runtime.part_of_all)
        ]
        self.skipped: dict[str, str] = {}

    def download(self, machine: Machine, folder: Path, earlier: Collection[str], held: Mapping[str, str]) -> list[Path]:
        """What the board has is kept: it may be the vendor's own build.

        `earlier` names the distributions that `setup` has given it before. Those that are `held` will stay as they are.
        """
        wanted = self._obtainable(machine, earlier)
        if not wanted:
            return []
        system, glibc = machine.system, machine.monitor.call("start", environment.glibc)
        if not glibc:
            raise UnsupportedError(f"{machine.host} has no glibc, which the runtimes' wheels need; use a container")
        pip = Downloads(pip_target(str(system.python), str(system.arch), glibc), folder, held)
        if self._add(pip, machine, wanted):
            return pip.wheels
        if not any(machine.has(*runtime.modules) for runtime in registry.runtimes()):
            board = f"Python {system.python} on {system.arch} with glibc {glibc}"
            remedy = None if self._asked else f"--runtime {ALL} tries more of them"
            raise UnsupportedError(f"pip found no runtime for {board}: {pip.complaint}", remedy)
        return []

    def install_here(self, machine: Machine, folder: Path) -> dict[str, str]:
        """Into the Python's own environment, whose NumPy is left as it is. Returns the runtimes' versions."""
        if not (wanted := self._obtainable(machine)):
            return {}
        added = self._add(Installs(machine.chosen_python, folder, _versions(machine, ["numpy"])), machine, wanted)
        return _versions(machine, [package for runtime in added for package in runtime.packages])

    def note_container(self, machine: Machine) -> None:
        for runtime in self._lacking(machine):
            self._skip(runtime, "it is not in the container's image, and nothing can be added to a container")

    def install_converters(self) -> dict[str, str]:
        """On this machine, wherever their runtimes are. Returns the versions of those that were not there."""
        installed = {}
        for runtime in self._asked:
            for converter in runtime.converters:
                if runtime.name not in self.skipped and not converter.is_installed:
                    try:
                        converter.install()
                        installed[converter.name] = converter.version
                    except UnsupportedError as error:
                        self.skipped[_converter_of(runtime)] = str(error)
        return installed

    @property
    def unmet(self) -> list[str]:
        """What was skipped although it was asked for by name."""
        names = [name for runtime in self._named for name in (runtime.name, _converter_of(runtime))]
        return [name for name in self.skipped if name in names]

    def _lacking(self, machine: Machine, earlier: Collection[str] = ()) -> list[Runtime]:
        def is_wanted(runtime: Runtime) -> bool:
            was_fetched = set(map(canonical, runtime.packages)) & set(map(canonical, earlier))
            is_usual = not self._asked and runtime.wheels and not runtime.optional
            return bool(runtime in self._asked or was_fetched or is_usual)

        with ExitStack() as closing:
            wanted = filter(is_wanted, registry.runtimes())
            return [runtime for runtime in wanted if not machine_with(runtime, machine, self._options, closing)]

    def _obtainable(self, machine: Machine, earlier: Collection[str] = ()) -> list[Runtime]:
        found = []
        for runtime in self._lacking(machine, earlier):
            if not is_built_for(runtime, machine):
                self._skip(runtime, "it has no build for a 32-bit OS")
            elif not (runtime.wheels and runtime.suits(machine)):
                why = "PyPI's wheel would not serve here" if runtime.wheels else "PyPI has no wheel of it"
                self._skip(runtime, why if machine.is_virtual else f"{why}. Install it with: {runtime.install}")
            else:
                found.append(runtime)
        return found

    def _add(self, pip: Pip, machine: Machine, wanted: list[Runtime]) -> list[Runtime]:
        """Returns those that pip found."""
        has_wheels_of_numpy, added = _add_numpy(pip, machine), []
        for runtime in wanted:
            if has_wheels_of_numpy:
                found = any(pip.add(one, runtime.wheels_with_dependencies) for one in runtime.wheels)
            elif runtime.wheels_32_bit:
                found = pip.add(runtime.wheels_32_bit, with_dependencies=False)
            else:
                self._skip(runtime, f"PyPI has no 32-bit wheel of it. Install it with: {runtime.install}")
                continue
            if found:
                added.append(runtime)
            else:
                self.skipped[runtime.name] = f"pip failed for Python {machine.system.python}: {pip.complaint}"
        return added

    def _skip(self, runtime: Runtime, why: str) -> None:
        if runtime in self._asked:
            self.skipped[runtime.name] = why


def _converter_of(runtime: Runtime) -> str:
    return f"{runtime.name}'s converter"


def _versions(machine: Machine, packages: list[str]) -> dict[str, str]:
    return machine.monitor.call("start", environment.versions, packages)


def _add_numpy(pip: Pip, machine: Machine) -> bool:
    """Returns False where the board's own NumPy has to serve: PyPI has none for 32-bit Arm."""
    own, where = _versions(machine, ["numpy"]).get("numpy", ""), machine.host or machine.python[0]
    needs_numpy_1 = own.startswith("1.") or machine.system.bits == 32  # its own packages may be built for that
    if pip.add(["numpy<2" if needs_numpy_1 else "numpy"]):
        return True
    if machine.system.bits == 64:
        raise UnsupportedError(f"pip could not get NumPy for {where}: {pip.complaint}")
    if not own:
        raise UnsupportedError(f"{where} is 32-bit and has no NumPy. There: sudo apt install python3-numpy")
    return False
