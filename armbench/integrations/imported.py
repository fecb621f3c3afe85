"""Results from the files that CK's programs and MLPerf's LoadGen write. A bad file raises ValueError."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any

import msgspec

from armbench.results.record import SCHEMA, Config, Latency, ModelInfo, Notice, Result, System, Timing
from armbench.support.units import duration

SETUP_KEYS = ("setup", "time_setup", "setup_time_s")
TEST_KEYS = ("test", "time_test", "prediction_time_avg_s")


class _TimerFile(msgspec.Struct):
    run_time_state: dict[str, Any] = {}
    env: dict[str, Any] = {}


def from_ck_timer(text: str, path: Path) -> Result:
    parts = msgspec.json.decode(text, type=_TimerFile)
    members = msgspec.json.decode(text) | parts.run_time_state | parts.env
    values = {key.strip(): value for key, value in members.items()}
    if "execution_time" not in values:
        raise ValueError("it has neither a result's 'schema' nor a CK timer file's 'execution_time'")
    setup, test = _seconds(values, *SETUP_KEYS), _seconds(values, *TEST_KEYS)
    timer = _seconds(values, "execution_time_kernel_1")
    warnings = [_imported("a CK timer file")]
    if "time_test" in values and test and timer and test > 1.01 * timer:
        # ck-nntest's TensorFlow programs put the framework's own figure there, which cannot be in seconds.
        message = f"Its time_test, {test:g}, exceeds the timer around the test, so the timer is shown."
        warnings.append(Notice("timers-disagree", message, "Check the unit of time_test in the program."))
        test = timer
    if not values.keys() & {*SETUP_KEYS, *TEST_KEYS}:
        if "execution_time_kernel_1" not in values:
            test = _seconds(values, "execution_time")
        elif "post_processed" in values:  # that step overwrites timer 0 with a sum
            test = timer
        else:
            setup, test = _seconds(values, "execution_time_kernel_0"), timer
    if not (setup or test):
        raise ValueError("its timers are all zero, as they are after a run that failed")
    # xopenme writes microseconds. A finer figure is armbench's own, which may be warm.
    cold = "test" in values and test is not None and round(test, 6) == test
    return Result(
        schema=SCHEMA,
        status="ok",
        procedure="once" if cold else "unknown",
        model=ModelInfo(
            name=str(values.get("CK_NETWORK") or _name(path, "tmp-ck-timer")),
            batch=_count(values.get("CK_BATCH_SIZE", values.get("in_shape_N"))),
        ),
        config=Config(),
        system=System(),
        setup_s=Timing(median=setup) if setup else None,
        test_s=Latency(median=test) if test else None,
        warnings=warnings,
    )


def from_loadgen_summary(text: str, path: Path) -> Result:
    facts: dict[str, str] = {}
    for line in text.splitlines():
        label, _, value = line.partition(":")
        facts.setdefault(" ".join(label.lower().split()), value.strip())  # per-query figures precede per-sample ones
    if "scenario" not in facts:
        raise ValueError("it is not a result, a CK timer file or the summary of a LoadGen performance run")

    def latency(label: str) -> float | None:
        key = f"{label} latency (ns)"
        return _seconds(facts, key, per_second=1e9)

    scenario, rate = facts["scenario"].replace(" ", ""), _seconds(facts, "samples per second")
    median, p90, p99 = (latency(f"{percent}.00 percentile") for percent in (50, 90, 99))
    if scenario.lower() == "offline" and rate:  # its latencies are time in the queue, not the time of an inference
        test, batch, score = None, None, f"{rate:g} samples a second"
    elif median and p90 and p99:
        test = Latency(median=median, min=latency("min"), p90=p90, p99=p99)
        batch = _count(facts.get("samples_per_query"))
        score = f"p90 {duration(p90)}" if scenario.lower() == "singlestream" else f"p99 {duration(p99)} a query"
    else:
        raise ValueError("its figures are missing, so LoadGen may not have finished")
    message = f"{scenario}: {score} (unverified). Result not verified by MLCommons Association."
    warnings = [_imported("a LoadGen summary"), Notice("unverified", message, "See mlcommons.org for verified ones.")]
    if facts.get("result is", "").upper() != "VALID":
        warnings.append(Notice("invalid", "LoadGen did not call this run valid.", "See the summary's advice."))
    system, model = _place_in_submission(path) or (None, _name(path, "mlperf_log_summary"))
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


def _imported(source: str) -> Notice:
    message = f"Read from {source}, which does not say whether the answer was right, or what state the board was in."
    return Notice("imported", message, "Measure again with `armbench run`.")


def _seconds(values: dict[str, Any], *keys: str, per_second: float = 1) -> float | None:
    """The first of these figures that is there. Zero is a timer that never ran."""
    for key in keys:
        if key in values:
            try:
                number = float(values[key] or 0)
            except (TypeError, ValueError, OverflowError):
                number = math.nan
            if not 0 <= number < math.inf:
                raise ValueError(f"its '{key}' is {str(values[key])[:40]!r}, not a number from 0")
            return number / per_second or None
    return None


def _count(value: object) -> int | None:
    found = re.fullmatch(r"([1-9][0-9]{0,8})(\.0*)?", str(value))
    return int(found[1]) if found else None


def _name(path: Path, usual_stem: str) -> str:
    """These files name no model, so use what the user added to the file's name, or else its folder."""
    added = re.sub(usual_stem, "", path.stem, flags=re.IGNORECASE).strip("._- ")
    return added or next((folder.name for folder in path.resolve().parents if folder.name != "tmp"), "") or path.stem


def _place_in_submission(path: Path) -> tuple[str, str] | None:
    """The system and benchmark in results/SYSTEM/BENCHMARK/SCENARIO/performance/run_1/."""
    found = re.search(r"/([^/]+)/([^/]+)/[^/]+/performance/run_\d+$", path.resolve().parent.as_posix())
    return (found[1], found[2]) if found else None
