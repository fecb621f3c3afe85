"""The wheels of the runtimes that a board's Python lacks."""

from __future__ import annotations

from pathlib import Path

from armbench.machines.machine import Machine
from armbench.machines.wheels import Pip, pip_target
from armbench.runtimes import registry
from armbench.runtimes.runtime import Runtime
from armbench.support.errors import UnsupportedError, require
from armbench.worker import environment


def fetch_wheels(machine: Machine, folder: Path) -> list[Path]:
    """What the board has is kept: it may be the vendor's own build."""
    system, runtimes = machine.system, list(registry.runtimes())
    present = [runtime for runtime in runtimes if machine.has(*runtime.modules)]
    wanted = [runtime for runtime in runtimes if runtime.wheels and runtime not in present and runtime.suits(machine)]
    if not wanted:
        return []
    require("pip", "pip", "Fetching wheels")
    glibc = machine.monitor.call("start", environment.glibc)
    if not glibc:
        raise UnsupportedError(f"{machine.host} has no glibc, which the runtimes' wheels need; use a container")
    pip = Pip(pip_target(str(system.python), str(system.arch), glibc), folder)
    with_dependencies = _add_numpy(pip, machine)
    added = [runtime for runtime in wanted if _add_runtime(pip, runtime, with_dependencies)]
    if not added and not present:
        board = f"Python {system.python} on {system.arch} with glibc {glibc}"
        raise UnsupportedError(f"pip found no runtime for {board}: {pip.complaint}")
    return pip.wheels if added else []


def _add_numpy(pip: Pip, machine: Machine) -> bool:
    """Returns False where the board's own NumPy has to serve: PyPI has none for 32-bit Arm."""
    own = machine.monitor.call("start", environment.versions, ["numpy"]).get("numpy", "")
    needs_numpy_1 = own.startswith("1.") or machine.system.bits == 32  # its own packages may be built for that
    if pip.add(["numpy<2" if needs_numpy_1 else "numpy"]):
        return True
    if machine.system.bits == 64:
        raise UnsupportedError(f"pip could not fetch NumPy for {machine.host}: {pip.complaint}")
    if not own:
        raise UnsupportedError(f"{machine.host} is 32-bit and has no NumPy. There: sudo apt install python3-numpy")
    return False


def _add_runtime(pip: Pip, runtime: Runtime, with_dependencies: bool) -> bool:
    if with_dependencies:
        return any(pip.add(requirements) for requirements in runtime.wheels)
    return bool(runtime.wheels_32_bit) and pip.add(["--no-deps", *(runtime.wheels_32_bit or ())])
