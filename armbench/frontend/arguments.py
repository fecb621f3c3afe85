"""Checks a layer's arguments against its annotations, as a C++ compiler would have."""

from __future__ import annotations

import functools
import numbers
import types
import typing
from collections.abc import Sequence
from typing import Any

from armbench.support.errors import UsageError

_T = typing.TypeVar("_T")
_VALUE_MODULES = ("armbench.frontend.infos", "armbench.frontend.accessors")
_NUMBERS = {int: numbers.Integral, bool: numbers.Integral, float: numbers.Real}


def check_arguments(holder: Any) -> None:
    """Check the annotated attributes of `holder`, and those of the frontend's value classes inside it."""
    _check(type(holder), {name: getattr(holder, name) for name in _annotations(holder.__class__)})


def checked(cls: type[_T], **arguments: Any) -> _T:
    """Make a dataclass from a user's keywords."""
    _check(cls, arguments)
    return cls(**arguments)


def _check(cls: Any, arguments: dict[str, Any]) -> None:
    annotations = _annotations(cls)
    for name, value in arguments.items():
        if name not in annotations:
            raise UsageError(f"{cls.__name__} has no '{name}'; it takes {', '.join(annotations)}")
        if not _fits(value, annotations[name]):
            raise UsageError(f"{cls.__name__}'s {name} must be {_described(annotations[name])}, not {value!r}")
        if type(value).__module__ in _VALUE_MODULES:
            check_arguments(value)


@functools.cache
def _annotations(cls: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(cls)
    return {name: hint for name, hint in hints.items() if typing.ClassVar not in (hint, typing.get_origin(hint))}


def _fits(value: Any, wanted: Any) -> bool:
    kind, parts = typing.get_origin(wanted) or wanted, typing.get_args(wanted)
    if kind in (types.UnionType, typing.Union):
        return any(_fits(value, part) for part in parts)
    if kind in (tuple, Sequence):
        if not isinstance(value, Sequence):
            return False
        parts = parts[:1] * len(value) if kind is Sequence or ... in parts else parts
        return len(value) == len(parts) and all(map(_fits, value, parts))
    return kind is Any or isinstance(value, _NUMBERS.get(kind, kind))


def _described(wanted: Any) -> str:
    kind, parts = typing.get_origin(wanted) or wanted, typing.get_args(wanted)
    if kind in (types.UnionType, typing.Union):
        return " or ".join(map(_described, parts))
    if kind in (tuple, Sequence):
        return f"({_described(parts[0])}, {_described(parts[1]) if parts[1:] and ... not in parts else '...'})"
    names = {"NoneType": "None", "DummyAccessor": "an accessor", "StreamBase": "a SubStream"}
    return names.get(kind.__name__, kind.__name__)
