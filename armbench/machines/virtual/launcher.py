"""A board's own folder: the root that qemu shows the guest, and the script that starts Python in it."""

from __future__ import annotations

import os
import shlex
from importlib import resources
from pathlib import Path

from armbench.machines.virtual import programs
from armbench.machines.virtual.boards import ARM64, Board, Core
from armbench.machines.virtual.programs import Programs
from armbench.support.files import atomic_write

# This machine's Python settings would bring in its own packages, or keep the guest from saving bytecode.
_SCRIPT = """#!/bin/sh
[ -x {qemu} ] || {{ echo {qemu_is_gone} >&2; exit 127; }}
unset PYTHONPATH PYTHONDONTWRITEBYTECODE PYTHONPYCACHEPREFIX LD_LIBRARY_PATH LD_PRELOAD
export PYTHONHOME={home} PYTHONNOUSERSITE=1 PYTHONHASHSEED=0
exec {qemu} {arguments} "$@"
"""


def write(board: Board, folder: Path, system: Path, tools: Programs) -> Path:
    """Returns the launcher, which is written last. A path that is not in `folder` is this machine's own."""
    (folder / "etc/OpenCL/vendors").mkdir(parents=True, exist_ok=True)  # hides this machine's drivers
    for name in ("lib", "usr", "etc/os-release"):
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(os.path.relpath(system / name, (folder / name).parent))
    _write_text(folder / "proc/cpuinfo", _cpuinfo(board.core))
    plugin, launcher = _compile_plugin(folder, tools), folder / "python"
    arguments = ["-cpu", board.core.name, "-L", folder, "-0", launcher]
    arguments += ["-plugin", "file=" + str(plugin).replace(",", ",,"), folder / "usr/bin/python3"]
    script = _SCRIPT.format(
        qemu=shlex.quote(tools.qemu),
        qemu_is_gone=shlex.quote(f"{tools.qemu} is gone. Run again: armbench setup --host {board.host}"),
        home=shlex.quote(str(folder / "usr")),
        arguments=shlex.join(map(str, arguments)),
    )
    _write_text(launcher, script, 0o755)
    return launcher


def _cpuinfo(core: Core) -> str:
    """qemu 7 shows the guest this machine's file, and the runtimes choose their kernels by it."""
    fields = {
        "Features": core.features,
        "CPU implementer": "0x41",
        "CPU architecture": 8 if core.architecture == ARM64 else 7,
        "CPU variant": hex(core.variant),
        "CPU part": core.part,
        "CPU revision": core.revision,
    }
    lines = "".join(f"{name}\t: {value}\n" for name, value in fields.items())
    return "".join(f"processor\t: {cpu}\n{lines}\n" for cpu in range(os.cpu_count() or 1))


def _compile_plugin(folder: Path, tools: Programs) -> Path:
    partial = folder / "counter.partial"
    with resources.as_file(resources.files(__package__) / "counter.c") as source:
        programs.run("Compiling the counter", [tools.compiler, "-O2", "-shared", "-fPIC", "-o", partial, source])
    return partial.replace(folder / "counter.so")


def _write_text(path: Path, text: str, mode: int = 0o644) -> None:
    with atomic_write(path) as file:
        file.write(os.fsencode(text))
        os.fchmod(file.fileno(), mode)
