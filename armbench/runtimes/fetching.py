"""Gets the runtimes that a machine's Python lacks, and their converters, and notes why any cannot be had."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from armbench.machines.failures import WorkerFailure
from armbench.machines.machine import Machine
from armbench.machines.wheels import Downloads, Installs, Pip, canonical, pip_target
from armbench.options import MachineOptions
from armbench.runtimes import registry
from armbench.runtimes.choosing import ALL, is_built_for, machine_with, outdated
from armbench.runtimes.instance import import_runtime
from armbench.runtimes.runtime import Runtime
from armbench.support import progress
from armbench.support.errors import UnsupportedError
from armbench.worker import environment

Requirements = tuple[str, ...]
Unpack = Callable[[list[Path]], list[str]]  # from wheels to the command of a Python that has them


class Fetching:
    """`names` are those of --runtime. Without any, it is for the runtimes that every board gets.

    `skipped` has the reason for each runtime that was asked for or that pip was tried on, and is not there.
    """

    def __init__(self, names: Sequence[str], options: MachineOptions) -> None:
        self._options = options
        self._named = [registry.named(name) for name in names if name != ALL]
        self._asked = _with_all(self._named) if ALL in names else self._named
        self._unusable: dict[Requirements, str] = {}
        self.skipped: dict[str, str] = {}

    def download(
        self,
        machine: Machine,
        folder: Path,
        earlier: Collection[str],
        held: Mapping[str, str],
        unpack: Unpack | None = None,
    ) -> list[Path]:
        """What the board has is kept: it may be the vendor's own build.

        `earlier` names the distributions that `setup` has given it before. Those that are `held` will stay as they are,
        and the rest must all be found again. `unpack` lets each runtime be tried on the board.
        """
        wanted, lacks_pillow = self._obtainable(machine, earlier), bool(unpack) and not machine.has("PIL")
        system, glibc = machine.system, machine.monitor.call("start", environment.glibc)
        if not (wanted or (lacks_pillow and glibc)):
            return []
        if not glibc:
            raise UnsupportedError(f"{machine.host} has no glibc, which the runtimes' wheels need; use a container")
        target = pip_target(str(system.python), str(system.arch), glibc)
        while True:
            pip = Downloads(target, folder, held, _least_versions(wanted))
            if not (added := self._add(pip, machine, wanted) if wanted else {}):
                pip = Downloads(target, folder, held, {})  # without the NumPy that was for them
            if lacks_pillow:  # for --frames and bundles. There is no wheel of it for 32-bit Arm
                pip.add(["pillow"], with_dependencies=False)
            if not (pip.wheels and unpack and self._cannot_be_imported(added, unpack(pip.wheels))):
                break
        if not held:
            self._refuse_to_lose([one for one in wanted if one not in added and _was_given(one, earlier)])
        if added or any(machine.has(*runtime.modules) for runtime in registry.runtimes()):
            return pip.wheels
        if not self._asked:  # none of the usual ones exists for it, as on 32-bit Debian 13
            self._asked = _with_all([])
            return self.download(machine, folder, earlier, held, unpack)
        board = f"Python {system.python} on {system.arch} with glibc {glibc}"
        raise UnsupportedError(f"found no runtime for {board}: {next(iter(self.skipped.values()))}")

    def _refuse_to_lose(self, lost: list[Runtime]) -> None:
        for runtime in lost:
            why = self.skipped.get(runtime.name, "it has no wheel now")
            raise UnsupportedError(f"nothing was changed, since {runtime.name} would be lost: {why}")

    def install_here(self, machine: Machine, folder: Path) -> dict[str, str]:
        """Into the Python's own environment, whose NumPy is left as it is. Returns the runtimes' versions."""
        if not (wanted := self._obtainable(machine)):
            return {}
        pip = Installs(machine.chosen_python, folder, _versions(machine, ["numpy"]), _least_versions(wanted))
        before = _versions(machine, [package for runtime in wanted for package in runtime.packages])
        while failed := self._cannot_be_imported(added := self._add(pip, machine, wanted), machine.python):
            pip.take_back([package for runtime in failed for package in runtime.packages], before)
        return _versions(machine, [package for runtime in added for package in runtime.packages])

    def _cannot_be_imported(self, added: Mapping[Runtime, Requirements], python: list[str]) -> list[Runtime]:
        """A wheel may need a newer system than its tag says. Each that fails is not tried again."""
        failed = []
        with Machine(self._options, python) as machine:
            for runtime, requirements in added.items():
                try:
                    with progress.task(f"Trying {runtime.name}"), machine.start_worker() as worker:
                        import_runtime(worker, runtime)
                except WorkerFailure as failure:
                    if failure.code not in ("raised", "crashed", "exited"):
                        raise
                    self._unusable[requirements] = f"its wheel does not work there: {failure.cause}"
                    failed.append(runtime)
        return failed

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
            is_usual = not self._asked and runtime.wheels and not runtime.optional
            return bool(runtime in self._asked or _was_given(runtime, earlier) or is_usual)

        def is_there(runtime: Runtime) -> bool:
            with ExitStack() as closing:
                found = machine_with(runtime, machine, self._options, closing)
                return bool(found and not outdated(runtime, found))

        return [runtime for runtime in registry.runtimes() if is_wanted(runtime) and not is_there(runtime)]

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

    def _add(self, pip: Pip, machine: Machine, wanted: list[Runtime]) -> dict[Runtime, Requirements]:
        """Returns those that pip found, each with the requirements that it met."""
        has_wheels_of_numpy, added = _add_numpy(pip, machine), {}
        for runtime in wanted:
            candidates = (
                runtime.wheels_for(machine) if has_wheels_of_numpy else tuple(filter(None, [runtime.wheels_32_bit]))
            )
            with_dependencies = has_wheels_of_numpy and runtime.wheels_with_dependencies
            found = (one for one in candidates if one not in self._unusable and pip.add(one, with_dependencies))
            if not candidates:
                self._skip(runtime, f"PyPI has no 32-bit wheel of it. Install it with: {runtime.install}")
            elif requirements := next(found, None):
                added[runtime] = requirements
            else:
                of_pip = f"pip failed for Python {machine.system.python}: {pip.complaint}"
                self.skipped[runtime.name] = next(filter(None, map(self._unusable.get, candidates)), of_pip)
        return added

    def _skip(self, runtime: Runtime, why: str) -> None:
        if runtime in self._asked:
            self.skipped[runtime.name] = why


def _with_all(named: Collection[Runtime]) -> list[Runtime]:
    return [runtime for runtime in registry.runtimes() if runtime in named or runtime.part_of_all]


def _was_given(runtime: Runtime, earlier: Collection[str]) -> bool:
    return bool(set(map(canonical, runtime.packages)) & set(map(canonical, earlier)))


def _least_versions(runtimes: Sequence[Runtime]) -> dict[str, str]:
    return {name: version for runtime in runtimes for name, version in runtime.least_versions.items()}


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
