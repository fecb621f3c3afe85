"""Parsers for the values of options. Each takes text, or what it returns, and raises ValueError with what it wanted."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

Parser = Callable[[Any], Any]

_SWITCH_WORDS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0", ""), False)


def text(value: Any) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def name(value: Any) -> str:
    """A word in any letter case, or an enum's member."""
    return str(getattr(value, "value", value)).strip().lower()


def switch(value: Any) -> bool:
    """Text means what it says, since it often comes from a config file or a variable."""
    word = name(value)
    if word not in _SWITCH_WORDS:
        raise ValueError("true or false")
    return _SWITCH_WORDS[word]


@dataclass(frozen=True)
class Choice:
    """`others` is a regular expression for more names, which are for someone else to accept or refuse."""

    names: tuple[str, ...]
    aliases: Mapping[str, str]
    others: str | None = None

    def __call__(self, value: Any) -> str:
        word = name(value)
        if word not in (*self.names, *self.aliases) and not (self.others and re.fullmatch(self.others, word)):
            raise ValueError(f"one of {', '.join(self.names)}")
        return self.aliases.get(word, word)


def choice(*names: str, **aliases: str) -> Choice:
    return Choice(names, aliases)


def whole(lowest: int = 1, highest: int = 10**9) -> Parser:
    def parse(value: Any) -> int:
        if not re.fullmatch(r"[0-9]{1,12}", str(value).strip()) or not lowest <= int(value) <= highest:
            raise ValueError(f"a whole number from {lowest} to {highest:,}")
        return int(value)

    return parse


def quantity(wanted: str, units: Mapping[str, float], highest: float = math.inf, zero: bool = False) -> Parser:
    """A positive number and one of `units`, whose empty key, if any, is the unit of a bare number."""

    def parse(value: Any) -> float:
        match = re.fullmatch(r"([-+.\de]+)\s*(\D*)", str(value).strip().lower())
        try:
            number = float(value) if isinstance(value, int | float) else float(match[1]) * units[match[2]]  # type: ignore[index]
        except (KeyError, TypeError, ValueError):
            raise ValueError(wanted) from None
        if not (math.isfinite(number) and 0 <= number <= highest and (number or zero)):
            raise ValueError(wanted)
        return number

    return parse


_TIME_UNITS = {"s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "min": 60, "m": 60, "h": 3600}
_BYTE_UNITS = {f"{p}{b}": base**n for n, p in enumerate("kmg", 1) for b, base in (("", 1e3), ("b", 1e3), ("ib", 1024))}
WEEK_S = 7 * 86400

seconds = quantity("a time such as 30, 20ms or 5min", {"": 1, **_TIME_UNITS}, WEEK_S, zero=True)
latency = quantity("a time with its unit, such as 33ms", _TIME_UNITS, WEEK_S)
percentage = quantity("a percentage such as 5%", {"%": 0.01}, 1, zero=True)
tolerance = quantity("a number above 0, such as 1e-3 or 5%", {"": 1, "%": 0.01})
memory = quantity("a size with its unit, such as 200MB", _BYTE_UNITS)
celsius = quantity("degrees Celsius, such as 50", {"": 1, "c": 1, "°c": 1}, 150)


def number(value: Any) -> float:
    """A decimal, or a fraction such as 1/255."""
    try:
        top, _, bottom = str(value).partition("/")
        parsed = float(top) / float(bottom or 1)
    except (ValueError, ZeroDivisionError):
        parsed = math.nan
    if not math.isfinite(parsed):
        raise ValueError("a number")
    return parsed


def items_of(value: Any) -> list[Any]:
    """Of comma-separated text, or of a list of such texts and other values."""
    if isinstance(value, list | tuple):
        return [item for part in value for item in items_of(part)]
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else [value]


def several(parse: Parser) -> Parser:
    """A comma-separated list."""

    def parse_all(value: Any) -> tuple[Any, ...]:
        items = value if isinstance(value, list | tuple) else items_of(value)  # a program's names may hold commas
        try:
            return tuple(map(parse, items))
        except ValueError as error:
            raise ValueError(f"a comma-separated list, each {error}") from None

    return parse_all


def named(parse: Parser) -> Parser:
    """NAME=VALUE, any number of times."""

    def parse_all(value: Any) -> dict[str, Any]:
        if isinstance(value, Mapping):
            return {str(name): parse(item) for name, item in value.items()}
        items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        pairs = [str(item).partition("=") for item in items]
        if not all(name.strip() and equals for name, equals, _ in pairs):
            raise ValueError("NAME=VALUE")
        return {name.strip(): parse(item) for name, _, item in pairs}

    return parse_all


def destination(value: Any) -> str:
    """ssh would take a name that starts with a dash as an option."""
    if not re.fullmatch(r"[^-\s\0][^\s\0]*", str(value)):
        raise ValueError("an OpenSSH destination such as pi@raspberrypi.local, not starting with '-'")
    return str(value)


def cores(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple | range) else str(value)


MOST_STREAMS, MAX = 64, "max"


def streams(value: Any) -> int | str:
    try:
        return MAX if name(value) == MAX else whole(1, MOST_STREAMS)(value)
    except ValueError as wanted:
        raise ValueError(f"{MAX}, or {wanted}") from None


def lines(value: Any) -> tuple[str, ...]:
    """One text or several, which may hold commas."""
    return tuple(map(text, value if isinstance(value, list | tuple) else [value]))


def constant(value: Any) -> float:
    """A whole number stays one, so that it is shown as it was typed."""
    parsed = number(value)
    return int(parsed) if parsed.is_integer() else parsed
