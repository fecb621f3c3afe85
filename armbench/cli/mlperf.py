from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import armbench
from armbench.cli.common import RUNNING, command, finish, given
from armbench.integrations.mlperf.options import NOT_FOR_LOADGEN, MlperfOptions
from armbench.reporting.table import Whole
from armbench.views.terminal.layout import put


@command(MlperfOptions, *RUNNING, without=NOT_FOR_LOADGEN)
@click.argument("model")
@click.option("-o", "--output", "folder", metavar="DIR", required=True, help="Where the open-division tree goes.")
def mlperf(model: str, folder: str, as_json: bool, **flags: Any) -> int:
    """Run a test on MLPerf's LoadGen, and write the open-division tree.

    LoadGen runs beside the runtime, so it has to be installed in the worker's Python. Scores are unverified.
    """
    flags = given(flags)
    result = armbench.mlperf(model, flags.pop("scenario", None), folder, **flags)
    status = finish(result, as_json, flags)
    if result.mlperf and result.mlperf.logs and not as_json:
        click.echo(f"LoadGen's logs are in {Path(folder, result.mlperf.logs)}")
        for path, names in result.mlperf.fields_to_fill.items():
            put("", Whole(f"Only you can fill in these fields of {Path(folder, path)}:"), ", ".join(names))
    return status
