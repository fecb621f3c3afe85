from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from armbench.cli.common import command, given
from armbench.options import MachineOptions, anonymous

if TYPE_CHECKING:
    from armbench.commands.doctor import Diagnosis

_COLOURS = {"ok": "green", "missing": "yellow", "broken": "bold red"}


@command(MachineOptions)
def doctor(as_json: bool, **flags: Any) -> int:
    """Say what a machine can run, and how to get the rest.

    It runs and checks a tiny model in each runtime. The status is 1 if something is broken or nothing runs.
    Attach the output of --json to a bug report.
    """
    return examine(MachineOptions(**given(flags)), as_json)


def examine(options: MachineOptions, as_json: bool) -> int:
    """Returns the exit status."""
    from rich.text import Text

    from armbench.commands.doctor import diagnose
    from armbench.views import screen

    diagnosis = diagnose(options)
    if as_json:
        print(anonymous(diagnosis.to_json(), options.host))
    else:
        facts = [(Text(key, "dim"), ", ".join(filter(None, parts))) for key, *parts in _facts(diagnosis) if any(parts)]
        rows = [
            (
                Text(f.status, _COLOURS[f.status]),
                f.name,
                Text.assemble(f.detail, (f"\n{f.remedy}" if f.remedy else "", "cyan")),
            )
            for f in diagnosis.findings
        ]
        screen.console().print(screen.table(("", ""), facts, (0, 1)), "", screen.table(("", "", ""), rows, (0, 1, 2)))
        screen.show_notices(diagnosis.warnings)
    return 0 if diagnosis.status == "ok" else 1


def _facts(diagnosis: Diagnosis) -> Iterator[tuple[Any, ...]]:
    from armbench.support.units import size

    system, celsius = diagnosis.system, diagnosis.sensors.max_celsius
    memory = system.memory_bytes and f"{size(system.memory_bytes)} of memory"
    yield "machine", system.host, system.board, system.arch, memory, celsius and f"{celsius:.0f} C"
    for cores in system.cores:
        clock = cores.max_hz and f"up to {cores.max_hz / 1e6:.0f} MHz"
        yield "cores", f"{len(cores.cpus)} x {cores.name}", clock, cores.governor
    yield "features", " ".join(system.features)
    yield "system", system.os, system.kernel and f"kernel {system.kernel}", system.jetson_release, system.power_mode
    yield "python", diagnosis.python, system.python, f"{system.bits}-bit"
    yield "packages", *(f"{name} {version}" for name, version in diagnosis.packages.items())
