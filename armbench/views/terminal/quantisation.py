"""What --keep-float did, on a terminal."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from rich.text import Text

from armbench.reporting.run_lines import keep_float_option
from armbench.reporting.table import Table, Whole, facts
from armbench.results.record import Closeness, LayerCost, Quantisation, Search
from armbench.tasks.fidelity import METRICS
from armbench.tasks.registry import metric_named
from armbench.views.terminal.layout import put

SHOWN_LAYERS = 10


def show_quantisation(record: Quantisation) -> None:
    """Only a search that had to choose is worth more than a line."""
    said: list[tuple[str, str | Text]] = [("in int8", f"{record.int8_share:.1%} of the multiply-adds")]
    if not (search := record.search) or not search.ranking:
        put(facts(said), "")
        return
    show_ranking(search.ranking, search.chosen)
    verdict = ("reached", "green") if search.reached else ("NOT reached", "bold red")
    said = [
        ("goal", Text.assemble(f"{_goal(search)} on {search.samples} calibration samples: ", verdict)),
        ("before", _closeness(search.before, search.minimums)),
        ("after", _closeness(search.after, search.minimums)),
        ("in floats", f"{len(search.chosen)} of {len(search.ranking)} layers"),
        *said,
    ]
    put(facts(said), "", Whole(f"Repeat it with: {keep_float_option(record)}"), "")


def show_ranking(ranking: Sequence[LayerCost], chosen: Collection[str] = ()) -> None:
    """Its start, and every layer that was chosen."""
    shown = [layer for place, layer in enumerate(ranking) if place < SHOWN_LAYERS or layer.name in chosen]
    rows = [
        (layer.name, f"{layer.drift:.2%}", f"{layer.share:.1%}", "floats" if layer.name in chosen else "")
        for layer in shown
    ]
    if others := [layer for layer in ranking if layer not in shown]:
        drift, share = sum(layer.drift for layer in others), sum(layer.share for layer in others)
        rows.append((f"{len(others)} more", f"{drift:.2%}", f"{share:.1%}", ""))
    put(Table(("layer", "drift, alone in int8", "multiply-adds", ""), rows, words=(3,), names=(0,)), "")


def _goal(search: Search) -> str:
    if not search.minimums:
        return f"a drift of at most {100 * (search.most_drift or 0):.3g}%"
    return " and ".join(f"{name} of at least {metric_named(name).shown(x)}" for name, x in search.minimums.items())


def _closeness(found: Closeness, wanted: Collection[str]) -> str:
    names = [name for name in found.metrics if name in METRICS or name in wanted]
    metrics = [f"{metric_named(name).label} {metric_named(name).shown(found.metrics[name])}" for name in names]
    return ", ".join([f"drift {found.drift:.2%}", *metrics])
