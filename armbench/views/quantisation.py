"""What --keep-float did, on a terminal."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterable, Sequence

from rich.text import Text

from armbench.results.record import Closeness, LayerCost, Quantisation, Result, Search
from armbench.tasks.fidelity import METRICS
from armbench.tasks.registry import metric_named
from armbench.views.screen import console, table

SHOWN_LAYERS = 10


def show_quantisation(record: Quantisation) -> None:
    share = f"{record.int8_share:.1%} of the multiply-adds, with {record.ranges} ranges"
    facts: list[tuple[str, str | Text]] = [("in int8", share)]
    if search := record.search:
        show_ranking(search.ranking, search.chosen)
        verdict = ("reached", "green") if search.reached else ("NOT reached", "bold red")
        facts = [
            ("goal", Text.assemble(f"{_goal(search)} on {search.samples} calibration samples: ", verdict)),
            ("before", _closeness(search.before, search.minimums)),
            ("after", _closeness(search.after, search.minimums)),
            ("in floats", f"{len(search.chosen)} of {len(search.ranking)} layers"),
            *facts,
        ]
    console().print(table(("", ""), [(Text(key, "dim"), value) for key, value in facts], (0, 1)), "")
    if search:
        console().print(f"Repeat it with: {_option(record)}\n", soft_wrap=True)


def show_choices(results: Iterable[tuple[str, Result]]) -> None:
    """What the search found for each of these named results, once for all that got the same."""
    names: dict[str, list[str]] = {}
    for name, result in results:
        if (record := result.quantisation) and record.search:
            missed = "" if record.search.reached else ", and its goal was NOT reached"
            found = f"{record.int8_share:.1%} of the multiply-adds in int8{missed}. Repeat it with: {_option(record)}"
            names.setdefault(found, []).append(f"'{name}'")
    for found, alike in names.items():
        console().print(f"\nFor {', '.join(alike)}, the search left {found}", soft_wrap=True)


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
    console().print(table(("layer", "drift, alone in int8", "multiply-adds", ""), rows, (0, 3)), "")


def _option(record: Quantisation) -> str:
    return f"--keep-float {shlex.quote(','.join(record.keep_float))}"


def _goal(search: Search) -> str:
    if not search.minimums:
        return f"a drift of at most {search.most_drift:.0%}"
    return " and ".join(f"{name} of at least {metric_named(name).shown(x)}" for name, x in search.minimums.items())


def _closeness(found: Closeness, wanted: Collection[str]) -> str:
    names = [name for name in found.metrics if name in METRICS or name in wanted]
    metrics = [f"{metric_named(name).label} {metric_named(name).shown(found.metrics[name])}" for name in names]
    return ", ".join([f"drift {found.drift:.2%}", *metrics])
