"""Which workload the options ask for: one of the folders here, or one that another package adds by an entry point."""

from __future__ import annotations

from armbench.options import Options
from armbench.results.meters import Meter
from armbench.support.errors import UsageError
from armbench.support.plugins import added_by_packages
from armbench.workloads.audio import Audio
from armbench.workloads.frames import Frames, Whole
from armbench.workloads.paced import Paced
from armbench.workloads.streams import MostStreams, Streams
from armbench.workloads.sustained import Sustained
from armbench.workloads.tokens import Tokens
from armbench.workloads.workload import Workload

ENTRY_POINTS = "armbench.workloads"


def workload_for(options: Options, is_language: bool = False) -> Workload:
    """From the inside out: when a frame starts, what a frame is, how many run at once, and for how long."""
    if is_language:
        return Sustained(Tokens(options), options.sustain) if options.sustain else Tokens(options)
    if options.workload:
        workload = _added(options.workload)(options)
    else:
        workload = Paced(options, options.period) if options.period else Workload(options)
    if options.frames:
        workload = Frames(workload)
    elif options.audio and not (options.once or Meter.of(options.host).counts):  # those have only the inference
        workload = Audio(workload)
    elif options.streams and options.period:
        workload = Whole(workload)
    if options.seeks_capacity:
        return MostStreams(Streams(workload))
    if options.streams:
        workload = Streams(workload)
    return Sustained(workload, options.sustain) if options.sustain else workload


def _added(name: str) -> type[Workload]:
    added = added_by_packages(ENTRY_POINTS, _is_workload)
    if name not in added:
        known = f"They are {', '.join(added)}" if added else "None does. armbench's own have flags, such as --frames"
        raise UsageError(f"no installed package adds the workload '{name}'", known)
    return added[name]


def _is_workload(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Workload)
