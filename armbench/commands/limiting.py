"""What the commands that take limits have to settle before they parse their other options."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from armbench.measure.mixed import may_search
from armbench.options import TYPE, Options, TimingOptions, TypeOptions, parsed
from armbench.options.values import items_of
from armbench.ranking.limits import Limit, search_goals
from armbench.results.meters import Meter
from armbench.support.errors import UsageError
from armbench.tasks.language import KL, Continuing
from armbench.workloads.registry import workload_for
from armbench.workloads.workload import Workload


def workload_of(keywords: Mapping[str, Any], is_language: bool = False) -> Workload:
    """It says which names are measurements. Of several hosts, one that has a clock decides."""
    names = ["audio", *(option.name for option in fields(TimingOptions))]
    host = min(items_of(keywords.get("host")), key=lambda host: Meter.of(host and str(host)).counts, default=None)
    timing = {name: keywords[name] for name in names if name in keywords}
    return workload_for(Options(host=host, **timing), is_language)


def goals_for_search(limits: Sequence[Limit], keywords: Mapping[str, Any]) -> dict[str, float]:
    """What stays of --min as an option: in int8, it sets the fidelity that the search seeks."""
    types = [parsed("type", TYPE, type) for type in items_of(keywords.get("type") or ())]
    own = TypeOptions(keep_float=keywords.get("keep_float"))
    searches = "int8" in types and may_search(own.keep_float, keywords.get("quantiser"))
    return search_goals(limits) if searches else {}


def max_loss_for(limits: Sequence[Limit], given: Any) -> Any:
    """Whoever allows a KL above the floor has said what loss is acceptable."""
    most = max((limit.bound for limit in limits if limit.name == KL and limit.is_most), default=0)
    if given is not None or most <= Continuing.most_drift:
        return given
    return min(round(TypeOptions().max_loss * most / Continuing.most_drift, 6), 1)


def not_measured(name: str, workload: Workload, remedy: str) -> UsageError:
    return UsageError(f"'{name}' is none of this run's measurements: {', '.join(workload.measurements)}", remedy)
