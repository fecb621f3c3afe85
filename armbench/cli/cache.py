from __future__ import annotations

import json

import click

from armbench.cli.common import command
from armbench.support.units import size
from armbench.worker.store import LIMIT_BYTES, sizes


@command()
@click.option(
    "--clear", is_flag=True, help="Remove every export and reference answer. Tuning is kept, as is what a run is using."
)
def cache(clear: bool, as_json: bool) -> None:
    """Show or clear the cache of exports."""
    from armbench.support import cache as kept

    in_use = kept.clear() if clear else 0
    used = sum(count for _, count, _ in sizes(str(kept.entries())))
    if as_json:
        document = {"status": "ok", "folder": str(kept.folder()), "bytes": used, "limit_bytes": LIMIT_BYTES}
        print(json.dumps(document | ({"entries_in_use": in_use} if clear else {})))
    else:
        print(f"{kept.folder()} holds {size(used)}, of at most {size(LIMIT_BYTES)}")
        if in_use:
            print("What a run in progress is using was left. Clear the cache again when that has ended.")
