"""Two profiles side by side, on a terminal or as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from rich.text import Text

from armbench.reporting import marking
from armbench.reporting.layer_costs import Pair, by_kind, by_layer, is_counted, paired, shown, sum_of
from armbench.reporting.rows import NOT_A_TIME
from armbench.reporting.run_lines import threads
from armbench.reporting.table import Block, Cell, Table, facts
from armbench.results.marks import marks
from armbench.results.record import Profile, Result
from armbench.results.warnings import distinct
from armbench.support.units import UNKNOWN, factor
from armbench.views.terminal.profile import SHOWN_LAYERS, are_too_many

SIDES = "AB"
NO_VERDICT = "Each was profiled once, in turn, so no ratio has an interval. `compare` says which is faster."
OTHER_METHODS = "A and B were profiled by different methods, so a part of each change is the method's."
FUSED = f"'{UNKNOWN}' has no row there: it was merged into another layer, or is not in that model."


def blocks(results: Sequence[Result], all_layers: bool) -> Iterator[Block]:
    sides = list(zip(SIDES, results, strict=True))
    yield Table(("", ""), [(Text(side, "bold"), _described(result)) for side, result in sides], words=(1,))
    a, b = (result.profile for result in results)
    if a and b:
        yield from _tables(a, b, all_layers)
        yield from ("", facts([("method A", a.method), ("method B", b.method)]), "")
        yield from (Text(note, "dim") for note in _notes(a, b))
    notices = distinct([notice for result in results for notice in result.warnings])
    used = {mark for result in results for mark in marks(result)}
    yield from (Text(line, "dim") for line in marking.legend(used, notices))
    for side, result in sides:
        if result.error:
            yield from ("", Text.assemble((f"{side} FAILED ", "bold red"), result.error))
    yield from marking.warnings(notices)


def as_json(results: Sequence[Result]) -> str:
    a, b = (result.profile for result in results)
    statuses = {result.status for result in results}
    document = {
        "status": next(status for status in ("failed", "wrong", "ok") if status in statuses),
        "by": "instructions" if a and is_counted(a) else "time",
        "layers": [asdict(pair) for pair in paired(by_layer(a), by_layer(b))] if a and b else [],
        "kinds": [asdict(pair) for pair in paired(by_kind(a), by_kind(b))] if a and b else [],
        "results": [result.to_dict() for result in results],
    }
    return json.dumps(document, indent=2)


def settings_of(result: Result) -> str:
    model, config = result.model, result.config
    runtime = f"{config.runtime or ''} {config.runtime_version or ''}".strip()
    batch, count = model.batch != 1 and f"batch {model.batch}", config.threads and threads(config.threads)
    parts = (model.name, model.type, batch, runtime, config.target, count, result.system.host)
    return ", ".join(str(part) for part in parts if part)


def _described(result: Result) -> Text:
    """With the command, for the options that the settings do not show."""
    marked = ("; marked ", marking.listed(marks(result))) if marks(result) else ()
    command = f"\n{result.command.removeprefix('armbench profile ')}" if result.command else ""
    return Text.assemble(settings_of(result), *marked, (command, "dim"))


def _tables(a: Profile, b: Profile, all_layers: bool) -> Iterator[Block]:
    def table(title: str, pairs: Sequence[Pair], last: Cell = "", of: Sequence[Pair] = ()) -> Table:
        rows = [[pair.name, *_figures(pair, is_counted(a))] for pair in pairs]
        closing = [[last, *_figures(sum_of("", of), is_counted(a))]] if of else []
        title += " (instructions)" if is_counted(a) else ""
        return Table((title, *SIDES, "B - A", "B / A"), [*rows, *closing], words=(), names=(0,))

    layers, kinds = paired(by_layer(a), by_layer(b)), _by_change(paired(by_kind(a), by_kind(b)))
    yield ""
    if all_layers:
        yield table("layer", layers)
    elif are_too_many(layers):
        first, rest = _by_change(layers)[:SHOWN_LAYERS], _by_change(layers)[SHOWN_LAYERS:]
        yield table("most changed layers", first, Text(f"{len(rest)} more", "dim"), rest)
        yield Text(f"--all-layers lists all {len(layers)}, in the order in which A's ran.", "dim")
    else:
        yield table("most changed layers", _by_change(layers))
    yield from ("", table("kind", kinds, Text("all", "bold"), kinds))


def _by_change(pairs: Sequence[Pair]) -> list[Pair]:
    return sorted(pairs, key=lambda pair: -abs(pair.change))


def _figures(pair: Pair, counted: bool) -> list[Cell]:
    costs = [UNKNOWN if cost is None else shown(cost, counted) for cost in (pair.a, pair.b)]
    sign, style = ("+", "red") if pair.change > 0 else ("-", "green") if pair.change < 0 else ("", "")
    change = Text(sign + shown(abs(pair.change), counted), style)
    return [*costs, change, "" if pair.ratio is None else factor(pair.ratio)]


def _notes(a: Profile, b: Profile) -> Iterator[str]:
    layers = paired(by_layer(a), by_layer(b))
    in_both = [pair for pair in layers if pair.a is not None and pair.b is not None]
    if len(in_both) < len(layers):
        yield f"{len(in_both)} of the {len(layers)} layers are in both. {FUSED}"
    if a.method.partition(",")[0] != b.method.partition(",")[0]:
        yield OTHER_METHODS
    yield NOT_A_TIME if is_counted(a) else NO_VERDICT
