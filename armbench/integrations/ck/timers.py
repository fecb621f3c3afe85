"""A result from the timer file of one of CK's programs. A bad file raises ValueError."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import msgspec

from armbench.integrations.imported import count_in, imported_from, model_name, seconds_in
from armbench.results.record import SCHEMA, Config, Latency, ModelInfo, Result, System, Timing
from armbench.results.warnings import warning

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
    setup, test = seconds_in(values, *SETUP_KEYS), seconds_in(values, *TEST_KEYS)
    timer = seconds_in(values, "execution_time_kernel_1")
    warnings = [imported_from("a CK timer file")]
    if "time_test" in values and test and timer and test > 1.01 * timer:
        # ck-nntest's TensorFlow programs put the framework's own figure there, which cannot be in seconds.
        message = f"Its time_test, {test:g}, exceeds the timer around the test, so the timer is shown."
        warnings.append(warning("timers-disagree", message))
        test = timer
    if not values.keys() & {*SETUP_KEYS, *TEST_KEYS}:
        if "execution_time_kernel_1" not in values:
            test = seconds_in(values, "execution_time")
        elif "post_processed" in values:  # that step overwrites timer 0 with a sum
            test = timer
        else:
            setup, test = seconds_in(values, "execution_time_kernel_0"), timer
    if not (setup or test):
        raise ValueError("its timers are all zero, as they are after a run that failed")
    # xopenme writes microseconds. A finer figure is armbench's own, which may be warm.
    cold = "test" in values and test is not None and round(test, 6) == test
    return Result(
        schema=SCHEMA,
        status="ok",
        procedure="once" if cold else "unknown",
        model=ModelInfo(
            name=str(values.get("CK_NETWORK") or model_name(path, "tmp-ck-timer")),
            batch=count_in(values.get("CK_BATCH_SIZE", values.get("in_shape_N"))),
        ),
        config=Config(),
        system=System(),
        setup_s=Timing(median=setup) if setup else None,
        test_s=Latency(median=test) if test else None,
        warnings=warnings,
    )
