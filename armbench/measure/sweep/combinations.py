"""Every combination of a sweep's option values."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from armbench.options import Options
from armbench.runtimes import registry
from armbench.runtimes.choosing import ALL
from armbench.support.errors import UsageError

LISTED = ("host", "python", "runtime", "target", "type", "batch", "threads", "convolution_method", "device")
MAX_COMBINATIONS = 10_000


def combinations(models: Sequence[str], options: Mapping[str, Any]) -> list[tuple[str, Options]]:
    axes: dict[Any, list[Any]] = {name: _listed(options[name]) for name in LISTED if options.get(name) is not None}
    if cpus := options.get("cpus"):  # a list of cores holds commas itself; a list of kinds cannot be one
        choices = [cpus] if isinstance(cpus, str) else cpus
        axes["cpus"] = [x for item in choices for x in (_listed(item) if _is_words(item) else [item])]
    for name in ("shape", "dim"):
        for key, choices in _by_name(options.get(name) or ()).items():
            axes[name, key] = choices if name == "shape" else [size for item in choices for size in _listed(item)]
    if (count := len(models) * math.prod(map(len, axes.values()))) > MAX_COMBINATIONS:
        raise UsageError(f"this sweep has {count:,} combinations, and the limit is {MAX_COMBINATIONS:,}")
    found = {}
    for model, *choice in itertools.product(models, *axes.values()):
        chosen = {**options, "shape": {}, "dim": {}}
        for axis, value in zip(axes, choice, strict=True):
            if isinstance(axis, tuple):
                chosen[axis[0]][axis[1]] = value
            else:
                chosen[axis] = value
        settings = _checked(Options(**chosen))
        if len(axes.get("type", ())) > 1 and settings.type != "int8":
            settings = replace(settings, calibration=None, keep_float=None, min={})
        found[settings.command("run", model)] = model, settings
    return list(found.values())


def _checked(options: Options) -> Options:
    """`all` stays as it is, since only the machine can say what it stands for."""
    if options.runtime == ALL:
        return replace(registry.checked(replace(options, runtime=None)), runtime=ALL)
    return registry.checked(options)


def _listed(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [x for item in value for x in _listed(item)]
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else [value]


def _is_words(value: Any) -> bool:
    return isinstance(value, str) and not any(map(str.isdigit, value))


def _by_name(pairs: Mapping[str, Any] | Iterable[str]) -> dict[str, list[Any]]:
    if isinstance(pairs, Mapping):
        return {name: [value] for name, value in pairs.items()}
    named = defaultdict(list)
    for pair in [pairs] if isinstance(pairs, str) else pairs:
        name, _, value = pair.partition("=")
        named[name].append(value)
    return named
