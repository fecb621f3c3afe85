from __future__ import annotations

from typing import Any

import armbench
from armbench.cli.common import command, given
from armbench.options import MachineOptions
from armbench.support.privacy import anonymous


@command(MachineOptions)
def doctor(as_json: bool, **flags: Any) -> int:
    """Say what a machine can run, and how to get the rest.

    It runs and checks a tiny model in each runtime. The status is 1 if something is broken or nothing runs.
    Attach the output of --json to a bug report.
    """
    return examine(MachineOptions(**given(flags)), as_json)


def examine(options: MachineOptions, as_json: bool) -> int:
    """Returns the exit status."""
    from armbench.views.terminal.diagnosis import show_diagnosis

    diagnosis = armbench.doctor(**vars(options))
    if as_json:
        print(anonymous(diagnosis.to_json(), options.host))
    else:
        show_diagnosis(diagnosis)
    return 0 if diagnosis.status == "ok" else 1
