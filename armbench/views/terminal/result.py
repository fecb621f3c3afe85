"""One result on a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from rich.text import Text

from armbench.reporting import estimates, marking, product
from armbench.reporting.rows import NOT_A_TIME
from armbench.reporting.run_lines import threads
from armbench.reporting.table import Block, Cell, Table, Whole, facts
from armbench.results.marks import doubts
from armbench.results.quantities import (
    DECODE,
    FIRST_TOKEN,
    FRAME,
    GENERATION_RATE,
    MISSED,
    OF_A_FRAME,
    PREPARE,
    PROMPT_RATE,
    REAL_TIME,
    STREAMS,
    THROUGHPUT,
    Quantity,
    own_measurements,
)
from armbench.results.record import (
    Check,
    Counters,
    Estimate,
    Interval,
    Measurement,
    Moment,
    Prediction,
    Quality,
    Result,
    Sensors,
    Timing,
)
from armbench.support.units import duration, size, told_apart
from armbench.tasks.detect.poses import VISIBLE_SCORE
from armbench.tasks.verdict import cost_in_words
from armbench.views.terminal import profile, quality
from armbench.views.terminal.layout import put

_SOURCES = {None: "weights from file", "original": "the file as it is", "converted": "converted by armbench"}
_SHOWN_ELSEWHERE = (MISSED, STREAMS, PREPARE, DECODE, *OF_A_FRAME.values())
TIMELINE_ROWS = 12
ACL_NAMES = "Arm Compute Library's examples and CK call these two times setup and test."


def interval(bounds: Interval | None) -> str:
    return f"{duration(bounds[0])} to {duration(bounds[1])}" if bounds else ""


def show(result: Result, all_layers: bool = False) -> None:
    lead = _estimate(result.estimate) if result.estimate and result.status == "ok" else ()
    if result.capacity and result.status == "ok":
        lead = product.capacity_first(result, result.capacity)
    put(*lead, facts(_heading(result)), *_figures(result, all_layers))
    put(*_findings(result), *marking.warnings(result.warnings))


def _estimate(estimate: Estimate) -> Iterator[Block]:
    yield Text.assemble((estimates.sentence(estimate), "bold"), f" for {threads(estimate.threads)}")
    yield from (Text(note, "dim") for note in estimates.why_wider([estimate]))
    yield ""


def _figures(result: Result, all_layers: bool) -> Iterator[Block]:
    if result.test_s:
        yield from ("", _timings(result))
        if result.procedure == "once":
            yield Text(ACL_NAMES, "dim")
    elif counters := result.counters:
        count = (f"{counters.instructions:,} instructions", "bold")
        what = "step" if counters.prompt_instructions else "inference"
        yield from ("", Text.assemble(count, f" in one warm {what} on one thread of a {counters.core}"))
        if counters.prompt_instructions:
            yield f"{counters.prompt_instructions:,} for each token of a prompt"
        yield from () if result.estimate else [Text(NOT_A_TIME, "dim")]
    if result.company:
        yield from ("", product.company_table(result.company))
    if result.profile:
        yield from profile.blocks(result.profile, result.model.type, all_layers)
    if len(result.processes) == 1 and len(result.timeline) > 1:
        yield from ("", _timeline(result.timeline))


def _findings(result: Result) -> Iterator[Block]:
    if known := [(key, value) for key, value in _facts(result) if value]:
        yield from ("", facts(known))
    if result.predictions and result.predictions[0].box:
        yield from ("", _boxes(result.predictions))
    elif result.predictions and result.predictions[0].share:
        rows = [(f"{p.share:.1%}", str(p.id), p.label or "") for p in result.predictions]
        yield from ("", Table(("pixels", "class", ""), rows, words=(2,)))
    elif result.predictions:
        yield ""
        for p in result.predictions:
            yield Whole(f"{p.score:.4f} - [id = {p.id}]" + (f", {p.label}" if p.label else ""))
    elif result.predictions is not None:
        yield from ("", "No object was found.")


def _joined(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)


def _heading(result: Result) -> Iterator[tuple[str, Cell]]:
    model, config, system = result.model, result.config, result.system
    weights = Text("synthetic weights", "yellow") if model.weights == "synthetic" else _SOURCES[model.artifact]
    batch = "" if model.weight_types else f"batch {model.batch}, "
    yield "model", Text.assemble((model.name, "bold"), f", {model.type}, ", batch, weights)
    if model.weight_types:
        yield "weights", product.weight_types(model.weight_types)
    if (accuracy := result.accuracy) and accuracy.task:
        yield "task", f"{accuracy.task}, on {accuracy.dataset}"
    if config.target:
        share = f"{config.delegated_share:.0%} delegated" if 0 < (config.delegated_share or 0) < 1 else ""
        is_plain = model.type == config.precision == "f32"
        arithmetic = f"{config.precision} arithmetic" if config.precision and not is_plain else ""
        cores_used = config.threads and threads(config.threads)
        name = f"{config.runtime} {config.runtime_version or ''}".strip()
        yield "runtime", _joined(name, config.kernels and f"{config.kernels} kernels", share, arithmetic, cores_used)
        fallback = (f" (fallback from {config.target_requested})", "yellow") if config.fallback else ""
        cores = next((kind.name for kind in system.cores if set(kind.cpus) & set(config.cpus or [])), None)
        where = f"{config.device} ({config.device_type})" if config.device else cores
        hardware = _joined(where, system.arch, system.board, system.host and f"host {system.host}")
        emulated = "" if system.meter.is_real else (", emulated", "yellow")
        yield "target", Text.assemble(config.target, fallback, f" on {hardware}", emulated)
    yield from product.fed(result)
    if marked := doubts(result):
        yield "marks", marking.listed(marked)


def _timings(result: Result) -> Table:
    def cells(timing: Timing | None) -> list[str]:
        return [duration(timing.median), interval(timing.ci95)] if timing else []

    test = result.test_s
    assert test
    if result.procedure == "once":
        return Table(("", "one run"), [("setup", *cells(result.setup_s)[:1]), ("latency (cold)", *cells(test)[:1])])
    latency = [*cells(test), *map(duration, (test.min, test.p90, test.p99))]
    own = {name: _measured(quantity, one) for name, quantity, one in own_measurements(result.measurements)}
    rows = _of_a_frame(own, latency) if FRAME in own else [["latency", *latency]]
    if result.tokens:
        rows = [*(own.pop(name) for name in (GENERATION_RATE, FIRST_TOKEN, PROMPT_RATE)), ["a step", *latency]]
    elif (main := next(iter(own), None)) in (THROUGHPUT, REAL_TIME):
        rows.insert(0, own.pop(main))
    rows += [["setup, compiling", duration(result.cold_setup_s)]] if result.cold_setup_s else []
    rows += [["setup", *cells(result.setup_s)], ["first", *cells(result.first_s)]]
    rows += [row for name, row in own.items() if name not in _SHOWN_ELSEWHERE]
    label, value, *rest = rows[0]
    lead: Sequence[Cell] = (Text(label, "bold"), Text(value, "bold"), *rest)
    return Table(("", "median", "95% interval", "min", "p90", "p99"), [lead, *rows[1:]])


def _measured(quantity: Quantity, one: Measurement) -> list[str]:
    return [quantity.label, quantity.shown(one.value), " to ".join(map(quantity.shown, one.ci95 or ()))]


def _of_a_frame(own: Mapping[str, list[str]], inference: list[str]) -> list[list[str]]:
    """The whole, and below it each stage."""
    tails = [own[OF_A_FRAME[name]][1] for name in ("p90_s", "p99_s")]
    stages = filter(None, [own.get(PREPARE), ["inference", *inference], own.get(DECODE)])
    return [[*own[FRAME], "", *tails], *([f"  {label}", *figures] for label, *figures in stages)]


def _boxes(predictions: list[Prediction]) -> Table:
    rows = [
        (f"{p.score:.3f}", str(p.id), p.label or "", *(f"{x:.0f}" for x in p.box or ()), *_details(p).values())
        for p in predictions
    ]
    return Table(("score", "class", "", "left", "top", "right", "bottom", *_details(predictions[0])), rows, words=(2,))


def _details(found: Prediction) -> dict[str, str]:
    if found.keypoints:
        seen = sum(score >= VISIBLE_SCORE for *_, score in found.keypoints)
        return {"keypoints": f"{seen} of {len(found.keypoints)}"}
    return {} if found.share is None else {"pixels": f"{found.share:.1%}"}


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
    return Table(("after", "latency", "CPU", "clock", ""), rows, words=(4,))


def _facts(result: Result) -> Iterator[tuple[str, Cell]]:
    if mlperf := result.mlperf:
        verdict = {True: ("VALID", "green"), False: ("INVALID", "bold red"), None: ("accuracy mode", "")}[mlperf.valid]
        settings = "official settings" if mlperf.official_settings else ("not official", "yellow")
        yield "mlperf", Text(f"{mlperf.scenario}, {mlperf.metric} (unverified)", "bold")
        yield "loadgen", Text.assemble(f"{mlperf.loadgen}, ", verdict, ", ", settings)
    yield from quality.facts(result)
    yield from _verdicts(result.check, result.quality)
    if result.profile:
        yield "method", result.profile.method
    if test := result.test_s:
        processes = f"{len(result.processes)} process{'es' * (len(result.processes) > 1)}"
        busy = test.cpu and f"{duration(test.cpu)} of CPU time each"
        runs = (
            f"{test.count:,} {'steps' if result.tokens else 'runs'} in {processes}"
            if test.count and result.procedure == "warm"
            else ""
        )
        yield "cost", _joined(runs, busy, f"peak memory {size(result.peak_rss_bytes)}")
    if result.counters and result.counters.source == "pmu":
        yield "counters", _counts(result.counters)
    if pacing := result.pacing:
        missed = Text(f"{pacing.missed} of {pacing.count} deadlines missed", "red" if pacing.missed else "green")
        yield "paced", Text.assemble(f"every {duration(pacing.period_s)}: ", missed)
    if result.sensors:
        yield "board", _sensors(result.sensors, "a token" if result.tokens else "an inference")
    if result.error:
        yield "status", Text.assemble(("FAILED ", "bold red"), result.error)


def _counts(counters: Counters) -> str:
    own = {"instructions": counters.instructions, "cycles": counters.cycles or 0}
    lines = [
        f"{_joined(*(f'{count:,} {name}' for name, count in counts.items() if count))} on one thread of {core}"
        for core, counts in (counters.by_core or {str(counters.core): own}).items()
    ]
    return "\n".join(lines)


def show_verdicts(check: Check | None, cost: Quality | None) -> None:
    if verdicts := list(_verdicts(check, cost)):
        put(facts(verdicts), "")


def _verdicts(check: Check | None, cost: Quality | None) -> Iterator[tuple[str, Cell]]:
    if check:
        yield "check", _check(check)
    if cost:
        verdict = ("kept", "green") if cost.passed else ("LOST", "bold red")
        yield "quality", Text.assemble(verdict, f": {cost_in_words(cost)}")


def _check(check: Check) -> Text:
    if check.passed is None:
        return Text.assemble(("not checked", "yellow"), f": {check.detail}")
    if not check.reference:
        return Text.assemble(("WRONG", "bold red"), f" at {check.detail}")
    error, tolerance = told_apart(check.max_error, check.tolerance or 0)
    given = (" (set by --tolerance)", "yellow") if check.by_hand else ""
    verdict = ("passed", "green") if check.passed else ("WRONG", "bold red")
    how = _joined(
        check.layers and "layer by layer",
        (check.samples or 0) > 1 and f"on {check.samples} samples",
        check.frames and f"through {check.frames} frames",
        check.tokens and f"over a prompt and steps of {check.tokens} tokens",
    )
    figures = f": {'KL' if check.tokens else 'error'} {error} against {check.reference}, tolerance {tolerance}"
    return Text.assemble(verdict, figures, given, how and f", {how}")


def _sensors(sensors: Sensors, each: str) -> str:
    def clocks(*hertz: int | None) -> str:
        return " to ".join(dict.fromkeys(f"{hz / 1e6:.0f}" for hz in hertz if hz))

    cpu = clocks(sensors.min_clock_hz, sensors.max_clock_hz)
    gpu = clocks(sensors.min_gpu_clock_hz, sensors.max_gpu_clock_hz)
    joules = sensors.joules_per_inference
    return _joined(
        sensors.start_celsius and f"{sensors.start_celsius:.0f} C at the start",
        sensors.max_celsius and f"{sensors.max_celsius:.0f} C at most",
        cpu and f"{cpu} MHz",
        gpu and f"the GPU at {gpu} MHz",
        joules and f"{sensors.watts:.2f} W, {1000 * joules:.3g} mJ {each} ({', '.join(sensors.rails)})",
    )
