"""A command as `armbench` hands it to a program, whose arguments no command line's parser has been through."""

from __future__ import annotations

import difflib
import functools
import inspect
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import fields
from typing import Any

import armbench.views.notebook  # noqa: F401 (it gives records their tables)
from armbench.loading.in_memory import InMemory
from armbench.options import Options, parsed, values
from armbench.support.errors import UsageError


class UnknownKeyword(UsageError, TypeError):
    """It is a TypeError too, as it would be for any other function."""


def for_programs(command: Callable[..., Any]) -> Callable[..., Any]:
    parameters, known = inspect.signature(command).parameters, _keywords_of(command)
    switches = {"verbose", *(name for name, parameter in parameters.items() if isinstance(parameter.default, bool))}

    @functools.wraps(command)
    def call(*arguments: Any, **keywords: Any) -> Any:
        for name, value in keywords.items():
            if name not in known:
                raise _unknown(command.__name__, name, known)
            if name in switches:
                keywords[name] = bool(parsed(name, values.switch, value))
        files, example = InMemory(), keywords.get("input")
        roles = itertools.chain(_positional(parameters.values()), itertools.repeat(""))
        arguments = tuple(files.path_for(role, value, example) for role, value in zip(roles, arguments, strict=False))
        return command(*arguments, **{name: files.path_for(name, value, example) for name, value in keywords.items()})

    call.__module__ = "armbench"  # where pickle finds it
    return call


def _positional(parameters: Iterable[inspect.Parameter]) -> Iterator[str]:
    """The name of the parameter that takes each positional argument."""
    for parameter in parameters:
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield from itertools.repeat(parameter.name)
        elif parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield parameter.name


def _keywords_of(command: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(command).parameters.values()
    names = ["verbose", *(one.name for one in parameters if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY))]
    if any(one.kind is one.VAR_KEYWORD for one in parameters):
        names += [option.name for option in fields(Options)]
    if command.__name__ == "mlperf":
        from armbench.integrations.mlperf.options import MlperfOptions

        names += [option.name for option in fields(MlperfOptions)]
    return names


def _unknown(command: str, name: str, known: Collection[str]) -> UnknownKeyword:
    near = difflib.get_close_matches(name.lower(), known, 1)
    hint = f"Did you mean '{near[0]}'?" if near else f"It takes {', '.join(sorted(set(known)))}"
    return UnknownKeyword(f"{command}() has no option '{name}'", hint)
