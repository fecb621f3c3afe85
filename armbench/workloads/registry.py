"""Which workload the options ask for: one of the folders here, or one that another package adds by an entry point."""

from __future__ import annotations

from armbench.options import Options
from armbench.support.errors import UsageError
from armbench.support.plugins import added_by_packages
from armbench.workloads.paced import Paced
from armbench.workloads.sustained import Sustained
from armbench.workloads.workload import Workload

ENTRY_POINTS = "armbench.workloads"


def workload_for(options: Options) -> Workload:
    if options.workload:
        workload = _added(options.workload)(options)
    else:
        workload = Paced(options, options.period) if options.period else Workload(options)
    return Sustained(workload, options.sustain) if options.sustain else workload


def _added(name: str) -> type[Workload]:
    added = added_by_packages(ENTRY_POINTS, _is_workload)
    if name not in added:
        known = f"They are {', '.join(added)}" if added else "None does. armbench's own are --period and --sustain"
        raise UsageError(f"no installed package adds the workload '{name}'", known)
    return added[name]


def _is_workload(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Workload)
