from __future__ import annotations

import json
from typing import Any

from armbench.cli.common import command
from armbench.options import ModelOptions
from armbench.reporting.table import Table
from armbench.views.terminal.layout import put


@command()
def models(as_json: bool) -> None:
    """List the built-in models."""
    from armbench.models import BUILT_IN

    listed = [_describe(name) for name in BUILT_IN]
    if as_json:
        print(json.dumps({"status": "ok", "models": listed}, indent=2))
        return
    rows = [
        (
            m["name"],
            "x".join(map(str, m["input_shape"])),
            f"{m['parameters']:,}",
            f"{m['macs']:,}",
            m["weights"],
        )
        for m in listed
    ]
    aliases = [f"{alias} is another name for {m['name']}." for m in listed for alias in m["aliases"]]
    put(Table(("model", "input", "parameters", "MACs", "weights"), rows, words=(0, 1, 4)), "", *aliases)


def _describe(name: str) -> dict[str, Any]:
    from armbench.loading.models import load_model
    from armbench.models import ALIASES

    model = load_model(name, ModelOptions())
    assert model.graph
    return {
        "name": name,
        "aliases": [alias for alias, target in ALIASES.items() if target == name],
        "input_shape": next(iter(model.inputs.values())).shape,
        "parameters": model.graph.parameters,
        "macs": model.graph.macs,
        "weights": next(iter(model.graph.weights.values())).origin,
    }
