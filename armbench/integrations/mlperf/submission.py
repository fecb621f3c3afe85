"""What MLCommons' submission checker asks of a tree in the open division."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from armbench.integrations.mlperf.loadgen import DETAIL, facts_in
from armbench.integrations.mlperf.settings import LOADED_SAMPLES
from armbench.support.errors import UsageError
from armbench.support.files import read_text

ROUND = "v6.1"
CLASSIFICATION = "resnet"  # the benchmark that any image classifier stands for
PERFORMANCE, ACCURACY = "performance/run_1", "accuracy"

_SEED = 2085463073848966840  # Each round has its own, and LoadGen carries the newest.
_DURATION_S = 600
_IMAGENET_SAMPLES = 50_000
_STATUSES = ("available", "preview", "rdi")
_LOG_LIMIT, _LOG_END = 10_240, 4096


def shortened(log: bytes) -> bytes:
    return log if len(log) <= _LOG_LIMIT else log[:_LOG_END] + b"\n\n...\n\n" + log[-_LOG_END:]


def against_system(fields: Mapping[str, Any], submitter: str) -> Iterator[str]:
    if not fields["submitter"]:
        yield "it has no submitter: give --submitter"
    elif str(fields["submitter"]).lower() != submitter.lower():
        yield f"the system's submitter is not its folder's, {submitter}"
    if fields["status"] and str(fields["status"]).lower() not in _STATUSES:
        yield f"the system's status is none of {', '.join(_STATUSES)}"


def against_logs(scenario: Path, classifies: bool) -> Iterator[str]:
    """Only for classification are the numbers of samples known here."""
    for name, place, judge in (("performance", PERFORMANCE, _performance), ("accuracy", ACCURACY, _accuracy)):
        path = scenario / place / DETAIL
        try:
            yield from judge(facts_in(read_text(path)), classifies) if path.exists() else [f"it has no {name} test"]
        except (UsageError, ValueError, KeyError):
            yield f"the {name} test's log cannot be read"


def _performance(facts: Mapping[str, Any], classifies: bool) -> Iterator[str]:
    seconds, loaded = facts["effective_min_duration_ms"] / 1000, facts["effective_performance_sample_count"]
    if seconds < _DURATION_S:
        yield f"the performance test was set to {seconds:g} s, not {_DURATION_S}"
    if classifies and loaded < LOADED_SAMPLES:
        yield f"the performance test drew on {loaded:,} of the {LOADED_SAMPLES:,} samples that it needs"
    if facts["result_validity"] != "VALID":
        yield "the performance test is invalid"
    if facts["effective_qsl_rng_seed"] != _SEED:
        yield "this version of LoadGen has another round's seeds"


def _accuracy(facts: Mapping[str, Any], classifies: bool) -> Iterator[str]:
    scored = facts.get("effective_accuracy_sample_count") or facts["qsl_reported_total_count"]
    if classifies and scored != _IMAGENET_SAMPLES:
        yield f"the accuracy test scored {scored:,} samples, not ImageNet's {_IMAGENET_SAMPLES:,}"
    if any(key.startswith("error_") for key in facts):
        yield "LoadGen logged an error in the accuracy test"
