"""Which cores a run is pinned to, and how many threads they can feed."""

from __future__ import annotations

import re

from armbench.results.record import Cores, System
from armbench.support.errors import UnsupportedError, UsageError

ALIKE_CLOCKS = 0.85  # An RK3588's two big clusters differ by a few percent, from chip to chip.


def choose_cpus(spec: str | None, system: System, allowed: list[int]) -> list[int]:
    """The cores that `--cpus` names. By default, the allowed cores of the fastest kind that has any."""
    kinds = _by_speed(system.cores) or [allowed]
    usable = [sorted(set(cpus) & set(allowed)) for cpus in kinds]
    if spec is None:
        return next(filter(None, usable), sorted(allowed))
    word = spec.strip().lower()
    if word not in ("big", "little"):
        return _listed(spec, {cpu for cpus in kinds for cpu in cpus}, allowed)
    if word == "little" and len(kinds) == 1:
        raise UnsupportedError(
            f"--cpus little: this machine has only one kind of core. Leave it out, or choose from {_ranges(allowed)}."
        )
    index = 0 if word == "big" else -1
    if not usable[index]:
        raise UsageError(
            f"--cpus {word}: those cores are {_ranges(kinds[index])}, and this process may use only {_ranges(allowed)}."
        )
    return usable[index]


def default_threads(cpus: list[int], system: System) -> int:
    """Threads beyond a container's quota would use it up early in each period, and then all wait for the next."""
    return max(1, min(len(cpus), int(system.cpu_limit or len(cpus))))


def _by_speed(kinds: list[Cores]) -> list[list[int]]:
    """The cores in classes, the fastest first. Kinds of one design with nearly the same top clock are one class."""
    classes: list[tuple[Cores, list[int]]] = []
    for kind in kinds:
        members = next((cpus for first, cpus in classes if _alike(first, kind)), None)
        if members is None:
            classes.append((kind, list(kind.cpus)))
        else:
            members += kind.cpus
    return [cpus for _, cpus in classes]


def _alike(faster: Cores, slower: Cores) -> bool:
    return faster.name == slower.name and (slower.top_hz or 0) >= ALIKE_CLOCKS * (faster.top_hz or 0)


def _listed(spec: str, online: set[int], allowed: list[int]) -> list[int]:
    chosen: set[int] = set()
    for item in spec.split(","):
        match = re.fullmatch(r"(\d{1,20})(?:\s*-\s*(\d{1,20}))?", item.strip())
        cpus = range(int(match[1]), int(match[2] or match[1]) + 1) if match else None
        if not cpus:
            raise UsageError(
                f"--cpus: {item.strip()[:50]!r} is not a core or a rising range of cores. "
                "Give big, little, or a list such as 0,4-7."
            )
        for cpu in cpus:  # A huge range ends at its first missing core.
            if cpu not in allowed:
                cause = "is not allowed for this process" if cpu in online else "is offline or does not exist"
                raise UsageError(f"--cpus {item.strip()}: core {cpu} {cause}. Choose from {_ranges(allowed)}.")
            chosen.add(cpu)
    return sorted(chosen)


def _ranges(cpus: list[int]) -> str:
    firsts = sorted(cpu for cpu in cpus if cpu - 1 not in cpus)
    lasts = sorted(cpu for cpu in cpus if cpu + 1 not in cpus)
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))
