"""Whether a machine can count instructions, and what to do if it cannot."""

from __future__ import annotations

import errno

from armbench.machines.machine import Machine
from armbench.results.reports import Diagnostic
from armbench.worker import counters

_NAME = "instruction counter"
_ALLOW = (
    "sudo sysctl kernel.perf_event_paranoid=2 (a line in /etc/sysctl.d keeps it). "
    "A Docker container also needs --cap-add PERFMON"
)
_NO_COUNTERS = (
    "Most virtual machines have none, and a board's kernel needs CONFIG_HW_PERF_EVENTS and a PMU in its device tree. "
    "A virtual board counts anywhere: armbench setup --host virtual:pi5"
)


def counter_finding(machine: Machine) -> Diagnostic:
    if machine.meter.counts:
        return Diagnostic(_NAME, "ok", "the emulator's, which has no cycles")
    error = machine.monitor.call("start", counters.barred, machine.allowed_cpus[0])
    if error is None:
        return Diagnostic(_NAME, "ok", "the CPU's own, through perf_event_open")
    if error in (errno.EACCES, errno.EPERM):
        return Diagnostic(_NAME, "missing", "this user may not read the CPU's counters", _ALLOW)
    return Diagnostic(_NAME, "missing", f"the kernel offers none ({errno.errorcode.get(error, error)})", _NO_COUNTERS)
