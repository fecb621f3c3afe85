"""The CPU and memory that a container or a service may use. /proc shows the whole machine's."""

from __future__ import annotations

import os
import re
from typing import Iterator

from .folder import Folder

_NO_LIMIT = 2**62  # Version 1 gives about 2**63 for "max".


def cpu_limit(tree: Folder) -> float | None:
    """In cores."""
    quotas = []
    for group in _groups(tree, "cpu"):
        text = group.text("cpu.max") or f"{group.text('cpu.cfs_quota_us')} {group.text('cpu.cfs_period_us')}"
        match = re.fullmatch(r"(\d+) ([1-9]\d*)", text)
        if match:
            quotas.append(int(match[1]) / int(match[2]))
    return min(quotas, default=None)


def memory_limit(tree: Folder) -> int | None:
    return min((limit for _, limit in _memory_limits(tree)), default=None)


def memory_left(tree: Folder) -> int | None:
    """Under the limit that is nearest. Cached files count as used, but the kernel drops them to make room."""
    left = []
    for group, limit in _memory_limits(tree):
        used = group.number("memory.current") or group.number("memory.usage_in_bytes") or 0
        counts = _statistics(group)
        cached = sum(counts.get(f"total_{name}", counts.get(name, 0)) for name in ("active_file", "inactive_file"))
        left.append(max(limit - max(used - cached, 0), 0))
    return min(left, default=None)


def _memory_limits(tree: Folder) -> Iterator[tuple[Folder, int]]:
    """Beyond `memory.high` a process is stalled rather than killed, which spoils a timing as surely."""
    for group in _groups(tree, "memory"):
        limits = [group.number(name) for name in ("memory.max", "memory.high", "memory.limit_in_bytes")]
        limits.append(_statistics(group).get("hierarchical_memory_limit"))  # covers groups that are out of sight
        yield from ((group, limit) for limit in limits if limit is not None and limit < _NO_LIMIT)


def _statistics(group: Folder) -> dict[str, int]:
    return {name: int(count) for name, count in re.findall(r"(\w+) (\d+)", group.text("memory.stat"))}


def _groups(tree: Folder, controller: str) -> list[Folder]:
    """This process's group and those above it, as far as they are mounted: each of them limits it."""
    own = {}
    for controllers, path in re.findall(r"^\d+:([^:\n]*):(.*)$", tree.text("proc/self/cgroup"), re.MULTILINE):
        own.update(dict.fromkeys(controllers.split(","), path))
    is_version_1 = controller in own
    path = own.get(controller if is_version_1 else "", "/")
    groups = []
    for root, place, kind, options in _mounts(tree):
        if controller in options.split(",") if is_version_1 else kind == "cgroup2":
            steps = os.path.relpath(path, root).split("/")
            if steps[0] == "..":  # Another part of the hierarchy is mounted there.
                continue
            below = [step for step in steps if step != "."]
            top = os.path.join(tree.path, place.lstrip("/"))
            groups += [Folder(os.path.join(top, *below[:depth])) for depth in range(len(below) + 1)]
    return groups


def _mounts(tree: Folder) -> list[tuple[str, str, str, str]]:
    """For each mount of cgroups: the group at its top, where it is, its kind, and its options."""
    pattern = r"^\S+ \S+ \S+ (\S+) (\S+) .*- (cgroup2?) \S+ (\S+)$"
    return re.findall(pattern, tree.text("proc/self/mountinfo"), re.MULTILINE)
