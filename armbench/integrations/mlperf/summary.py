"""A result from a summary that LoadGen wrote. A bad file raises ValueError."""

from __future__ import annotations

import re
from pathlib import Path

from armbench.integrations.imported import count_in, imported_from, model_name, seconds_in
from armbench.results.record import SCHEMA, Config, Latency, ModelInfo, Result, System
from armbench.results.warnings import warning
from armbench.support.units import duration


def from_loadgen_summary(text: str, path: Path) -> Result:
    facts: dict[str, str] = {}
    for line in text.splitlines():
        label, _, value = line.partition(":")
        facts.setdefault(" ".join(label.lower().split()), value.strip())  # per-query figures precede per-sample ones
    if "scenario" not in facts:
        raise ValueError("it is not a result, a CK timer file or the summary of a LoadGen performance run")

    def latency(label: str) -> float | None:
        key = f"{label} latency (ns)"
        return seconds_in(facts, key, per_second=1e9)

    scenario, rate = facts["scenario"].replace(" ", ""), seconds_in(facts, "samples per second")
    median, p90, p99 = (latency(f"{percent}.00 percentile") for percent in (50, 90, 99))
    if scenario.lower() == "offline" and rate:  # its latencies are time in the queue, not the time of an inference
        test, batch, score = None, None, f"{rate:g} samples a second"
    elif median and p90 and p99:
        test = Latency(median=median, min=latency("min"), p90=p90, p99=p99)
        batch = count_in(facts.get("samples_per_query"))
        score = f"p90 {duration(p90)}" if scenario.lower() == "singlestream" else f"p99 {duration(p99)} a query"
    else:
        raise ValueError("its figures are missing, so LoadGen may not have finished")
    message = f"{scenario}: {score} (unverified). Result not verified by MLCommons Association."
    warnings = [
        imported_from("a LoadGen summary"),
        warning("unverified", message),
    ]
    if facts.get("result is", "").upper() != "VALID":
        warnings.append(warning("invalid", "LoadGen did not call this run valid."))
    system, model = _place_in_submission(path) or (None, model_name(path, "mlperf_log_summary"))
    return Result(
        schema=SCHEMA,
        status="ok",
        procedure="unknown",
        model=ModelInfo(name=model, batch=batch),
        config=Config(),
        system=System(board=system),
        test_s=test,
        warnings=warnings,
    )


def _place_in_submission(path: Path) -> tuple[str, str] | None:
    """The system and benchmark in results/SYSTEM/BENCHMARK/SCENARIO/performance/run_1/."""
    found = re.search(r"/([^/]+)/([^/]+)/[^/]+/performance/run_\d+$", path.resolve().parent.as_posix())
    return (found[1], found[2]) if found else None
