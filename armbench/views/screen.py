"""One result on a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from armbench.results.record import (
    Check,
    Counters,
    Interval,
    LayerTime,
    Moment,
    Notice,
    Prediction,
    Result,
    Sensors,
    Timing,
)
from armbench.support.units import duration, size, told_apart
from armbench.views import quality
from armbench.views.rows import NOT_A_TIME

Cell = str | Text
_SOURCES = {None: "weights from file", "original": "the file as it is", "converted": "converted by armbench"}
TIMELINE_ROWS = 12
PIPED_WIDTH = 200  # so that a log keeps each row on one line


def console() -> Console:
    """Users' text is printed as it is, never read as markup."""
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else PIPED_WIDTH)


def table(headers: Sequence[str], rows: Iterable[Sequence[Cell]], left: Sequence[int] = (0,)) -> Table:
    grid = Table(box=None, pad_edge=False, header_style="dim", show_header=any(headers))
    for index, header in enumerate(headers):
        grid.add_column(header, justify="left" if index in left else "right", overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid


def interval(bounds: Interval | None) -> str:
    return f"{duration(bounds[0])} to {duration(bounds[1])}" if bounds else ""


def show_notices(notices: Iterable[Notice]) -> None:
    rows = [(Text("warning", "yellow"), Text.assemble(n.message, " ", (n.remedy, "dim"))) for n in notices]
    if rows:
        console().print("", table(("", ""), rows, (0, 1)))


def show(result: Result) -> None:
    out = console()
    out.print(table(("", ""), [(Text(key, "dim"), value) for key, value in _heading(result)], (0, 1)))
    if result.test_s:
        out.print("", _timings(result))
    elif counters := result.counters:
        count = (f"{counters.instructions:,} instructions", "bold")
        out.print("", Text.assemble(count, f" in one warm inference on one thread of a {counters.core}"), sep="\n")
        out.print(NOT_A_TIME, style="dim")
    if result.profile:
        out.print("", _layers(result.profile.layers))
    if len(result.processes) == 1 and len(result.timeline) > 1:
        out.print("", _timeline(result.timeline))
    if facts := [(Text(key, "dim"), value) for key, value in _facts(result) if value]:
        out.print("", table(("", ""), facts, (0, 1)))
    if result.predictions and result.predictions[0].box:
        out.print("", _boxes(result.predictions))
    elif result.predictions:
        out.print()
        for p in result.predictions:
            out.print(f"{p.score:.4f} - [id = {p.id}]" + (f", {p.label}" if p.label else ""))
    elif result.predictions is not None:
        out.print("\nNo object was found.")
    show_notices(result.warnings)


def _joined(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)


def _heading(result: Result) -> Iterator[tuple[str, Cell]]:
    model, config, system = result.model, result.config, result.system
    weights = Text("synthetic weights", "yellow") if model.weights == "synthetic" else _SOURCES[model.artifact]
    yield "model", Text.assemble((model.name, "bold"), f", {model.type}, batch {model.batch}, ", weights)
    if (accuracy := result.accuracy) and accuracy.task:
        yield "task", f"{accuracy.task}, on {accuracy.dataset}"
    if config.target:
        share = f"{config.delegated_share:.0%} delegated" if 0 < (config.delegated_share or 0) < 1 else ""
        arithmetic = f"{config.precision} arithmetic" if config.precision and model.type != "f32" else ""
        threads = config.threads and f"{config.threads} thread{'s' * (config.threads != 1)}"
        name = f"{config.runtime} {config.runtime_version or ''}".strip()
        yield "runtime", _joined(name, config.kernels and f"{config.kernels} kernels", share, arithmetic, threads)
        fallback = (f" (fallback from {config.target_requested})", "yellow") if config.fallback else ""
        cores = next((kind.name for kind in system.cores if set(kind.cpus) & set(config.cpus or [])), None)
        where = f"{config.device} ({config.device_type})" if config.device else cores
        hardware = _joined(where, system.arch, system.board, system.host and f"host {system.host}")
        emulated = (", emulated", "yellow") if system.emulated else ""
        yield "target", Text.assemble(config.target, fallback, f" on {hardware}", emulated)


def _timings(result: Result) -> Table:
    def cells(timing: Timing | None) -> list[str]:
        return [duration(timing.median), interval(timing.ci95)] if timing else []

    test = result.test_s
    assert test
    if result.procedure == "once":
        return table(("", "one run"), [("setup", *cells(result.setup_s)[:1]), ("test (cold)", *cells(test)[:1])])
    median, bounds = cells(test)
    tails = map(duration, (test.min, test.p90, test.p99))
    rows: list[Sequence[Cell]] = [("setup", *cells(result.setup_s)), ("first", *cells(result.first_s))]
    if result.cold_setup_s:
        rows.insert(0, ("setup, compiling", duration(result.cold_setup_s)))
    rows.append((Text("test", "bold"), Text(median, "bold"), bounds, *tails))
    return table(("", "median", "95% interval", "min", "p90", "p99"), rows)


def _boxes(predictions: list[Prediction]) -> Table:
    rows = [(f"{p.score:.3f}", str(p.id), p.label or "", *(f"{x:.0f}" for x in p.box or ())) for p in predictions]
    return table(("score", "class", "", "left", "top", "right", "bottom"), rows, (2,))


def _layers(layers: list[LayerTime]) -> Table:
    counted, bounded = any(layer.instructions for layer in layers), any(layer.bound for layer in layers)
    rows: list[tuple[str, ...]] = []
    for layer in layers:
        if counted:
            cost = f"{layer.instructions:,}"
            rate = layer.macs / layer.instructions if layer.macs and layer.instructions else None
        else:
            cost, rate = duration(layer.time_s), layer.gflops
        work = f"{layer.macs:,}" if layer.macs else ""
        row = (layer.name, layer.op, cost, f"{layer.share:.1%}", work, f"{rate:.1f}" if rate else "")
        rows.append((*row, _bound(layer)) if bounded else row)
    cost_title, rate_title = ("instructions", "MACs each") if counted else ("time", "GFLOP/s")
    titles = ("layer", "op", cost_title, "share", "MACs", rate_title)
    return table((*titles, "of its bound") if bounded else titles, rows, (0, 1))


def _bound(layer: LayerTime) -> str:
    if not (bound := layer.bound):
        return ""
    return f"{bound.share:.0%} of {bound.peak:.0f} {'GB/s' if bound.limit == 'memory' else 'GFLOP/s'}"


def _timeline(moments: list[Moment]) -> Table:
    slowest = max(moment.latency_s for moment in moments)
    rows = [
        (
            f"{m.time_s:.1f} s",
            duration(m.latency_s),
            "" if m.celsius is None else f"{m.celsius:.0f} C",
            f"{m.clock_hz / 1e6:.0f} MHz" if m.clock_hz else "",
            Text("━" * round(30 * m.latency_s / slowest), "cyan"),
        )
        for m in moments[:: -(-len(moments) // TIMELINE_ROWS)]
    ]
    return table(("after", "latency", "CPU", "clock", ""), rows, (4,))


def _facts(result: Result) -> Iterator[tuple[str, Cell]]:
    if mlperf := result.mlperf:
        verdict = {True: ("VALID", "green"), False: ("INVALID", "bold red"), None: ("accuracy mode", "")}[mlperf.valid]
        settings = "official settings" if mlperf.official_settings else ("not official", "yellow")
        yield "mlperf", Text(f"{mlperf.scenario}, {mlperf.metric} (unverified)", "bold")
        yield "loadgen", Text.assemble(f"{mlperf.loadgen}, ", verdict, ", ", settings)
    yield from quality.facts(result)
    if result.check:
        yield "check", _check(result.check)
    if result.profile:
        yield "method", result.profile.method
    if test := result.test_s:
        processes = f"{len(result.processes)} process{'es' * (len(result.processes) > 1)}"
        busy = test.cpu and f"{duration(test.cpu)} of CPU time each"
        runs = f"{test.count:,} runs in {processes}" if result.procedure == "warm" else ""
        yield "cost", _joined(runs, busy, f"peak memory {size(result.peak_rss_bytes)}")
    if result.counters and result.counters.source == "pmu":
        yield "counters", _counts(result.counters)
    if pacing := result.pacing:
        missed = Text(f"{pacing.missed} of {pacing.count} deadlines missed", "red" if pacing.missed else "green")
        yield "paced", Text.assemble(f"every {duration(pacing.period_s)}: ", missed)
    if result.sensors:
        yield "board", _sensors(result.sensors)
    if result.error:
        yield "status", Text.assemble(("FAILED ", "bold red"), result.error)


def _counts(counters: Counters) -> str:
    own = {"instructions": counters.instructions, "cycles": counters.cycles or 0}
    lines = [
        f"{_joined(*(f'{count:,} {name}' for name, count in counts.items() if count))} on one thread of {core}"
        for core, counts in (counters.by_core or {str(counters.core): own}).items()
    ]
    return "\n".join(lines)


def _check(check: Check) -> Text:
    if check.passed is None:
        return Text.assemble(("not checked", "yellow"), f": {check.detail}")
    error, tolerance = told_apart(check.max_error, check.tolerance or 0)
    given = (" (set by --tolerance)", "yellow") if check.by_hand else ""
    verdict = ("passed", "green") if check.passed else ("WRONG", "bold red")
    return Text.assemble(verdict, f": error {error} against {check.reference}, tolerance {tolerance}", given)


def _sensors(sensors: Sensors) -> str:
    clocks = dict.fromkeys(f"{hz / 1e6:.0f}" for hz in (sensors.min_clock_hz, sensors.max_clock_hz) if hz)
    joules = sensors.joules_per_inference
    return _joined(
        sensors.max_celsius and f"{sensors.start_celsius:.0f} C at the start, {sensors.max_celsius:.0f} C at most",
        clocks and f"{' to '.join(clocks)} MHz",
        joules and f"{sensors.watts:.2f} W, {1000 * joules:.3g} mJ an inference ({', '.join(sensors.rails)})",
    )
