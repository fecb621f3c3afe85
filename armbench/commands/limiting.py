"""What the commands that take limits have to settle before they parse their other options."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from armbench.options import Options, TimingOptions, TypeOptions
from armbench.quantising.layers import AUTO
from armbench.ranking.limits import Limit, search_goals
from armbench.support.errors import UsageError
from armbench.workloads.registry import workload_for
from armbench.workloads.workload import Workload


def workload_of(keywords: Mapping[str, Any]) -> Workload:
    """It says which names are measurements."""
    timing = {option.name: keywords[option.name] for option in fields(TimingOptions) if option.name in keywords}
    return workload_for(Options(**timing))


def goals_for_search(limits: Sequence[Limit], keywords: Mapping[str, Any]) -> dict[str, float]:
    """What stays of --min as an option: with --keep-float auto, it sets the fidelity that the search seeks."""
    searches = AUTO in (TypeOptions(keep_float=keywords.get("keep_float")).keep_float or ())
    return search_goals(limits) if searches else {}


def not_measured(name: str, workload: Workload, remedy: str) -> UsageError:
    return UsageError(f"'{name}' is none of this run's measurements: {', '.join(workload.measurements)}", remedy)
