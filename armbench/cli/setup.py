from __future__ import annotations

import sys
from typing import Any

import click

from armbench.cli.common import command, given
from armbench.cli.doctor import examine
from armbench.options import MachineOptions


@command(MachineOptions)
@click.option(
    "--command", "container", metavar="LINE", help="Starts a Python on the board: docker run -i IMAGE python3"
)
def setup(container: str | None, as_json: bool, **flags: Any) -> int:
    """Prepare a board for --host. It needs Python 3.8, and neither pip nor the internet.

    The runtimes that the board's Python lacks are fetched here and unpacked there, in ~/.local/share/armbench.
    With --command, nothing is installed. Either way armbench remembers how to start it, then runs `doctor`.

    --host virtual:pi3, virtual:pi4, virtual:pi5 or virtual:pi32 builds an emulated board here, in the cache.
    """
    from armbench.commands.setup import set_up_board
    from armbench.machines import hosts
    from armbench.machines.link import link_to
    from armbench.machines.virtual import boards

    options = MachineOptions(**given(flags))
    _connection = link_to(options.host)  # held, so that a password is asked for once
    wheels = set_up_board(options, container)
    installed = ", ".join(" ".join(wheel.split("-")[:2]) for wheel in wheels) or "nothing"
    where = f"Built {options.host} in {boards.home()}" if boards.is_virtual(options.host) else None
    where = where or f"Remembered {options.host} in {hosts.config_path()}"
    print(f"Installed {installed}.\n{where}.\n", file=sys.stderr)
    return examine(MachineOptions(host=options.host, timeout=options.timeout), as_json)
