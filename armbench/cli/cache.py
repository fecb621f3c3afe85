from __future__ import annotations

import json

import click

from armbench.cli.common import command
from armbench.support.units import size
from armbench.worker.store import LIMIT_BYTES, sizes


@command()
@click.option("--clear", is_flag=True, help="Remove every export and reference answer. Tuning is kept.")
def cache(clear: bool, as_json: bool) -> None:
    """Show or clear the cache of exports."""
    from armbench.support import cache as kept

    if clear:
        kept.clear()
    used = sum(count for _, count, _ in sizes(str(kept.entries())))
    if as_json:
        print(json.dumps({"status": "ok", "folder": str(kept.folder()), "bytes": used, "limit_bytes": LIMIT_BYTES}))
    else:
        print(f"{kept.folder()} holds {size(used)}, of at most {size(LIMIT_BYTES)}")
