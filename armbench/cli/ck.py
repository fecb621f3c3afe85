from __future__ import annotations

import json

import click

from armbench.cli.common import command
from armbench.integrations.ck import entry


@click.group()
def ck() -> None:
    """Let Collective Knowledge (CK) run armbench."""


@command()
@click.option("--repo", metavar="NAME", default="local", help="The CK repository. Default: local.")
def install(repo: str, as_json: bool) -> int:
    """Write CK's entry program:armbench, or renew it."""
    folder = entry.install(repo)
    if as_json:
        print(json.dumps({"status": "ok", "entry": str(folder)}))
    else:
        print(f"Wrote {folder}. Try:\n\n  ck run program:armbench")
        print("  ck benchmark program:armbench --env.CK_NETWORK=vgg16 --skip_freq --record --record_uoa=vgg16")
    return 0


ck.add_command(install)
