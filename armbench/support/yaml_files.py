"""Reads a YAML file as plain text values."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from armbench.support.errors import UsageError
from armbench.support.files import reading

MOST_CHARACTERS, MOST_VALUES, MOST_DEPTH = 2_000_000, 100_000, 50


def read_yaml(path: Path) -> object:
    """All is text, so a class called 'no' stays that."""
    import yaml

    with reading(path), open(path, encoding="utf-8-sig") as file:
        text = file.read(MOST_CHARACTERS + 1)
    loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
    try:
        if len(text) > MOST_CHARACTERS or not _is_within_limits(yaml.parse(text, loader)):
            limits = f"{MOST_CHARACTERS:,} characters, {MOST_VALUES:,} values and {MOST_DEPTH} levels"
            raise UsageError(f"{path} is too large: with its aliases written out, YAML may have up to {limits}")
        return _merged(yaml.load(text, loader))
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"cannot read {path} as YAML: {' '.join(str(error).split())}") from None


def _is_within_limits(events: Iterable[Any]) -> bool:
    """An alias counts as all that it stands for, since a few lines of them can stand for gigabytes."""
    import yaml

    values = characters = 0
    anchors: dict[str | None, tuple[int, int]] = {}
    opened: list[tuple[str | None, int, int]] = []
    for event in events:
        if isinstance(event, yaml.AliasEvent):
            more_values, more_characters = anchors.get(event.anchor, (1, 0))
            values, characters = values + more_values, characters + more_characters
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = 1, len(event.value)
            values, characters = values + 1, characters + len(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values, characters))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = opened.pop()
            anchors[anchor] = values - values_before, characters - characters_before
        if values > MOST_VALUES or characters > MOST_CHARACTERS or len(opened) > MOST_DEPTH:
            return False
    return True


def _merged(value: object) -> object:
    """With the entries of each merge key in its place. A mapping's own come first, and then the earlier of several."""
    if isinstance(value, list):
        return [_merged(item) for item in value]
    if not isinstance(value, dict):
        return value
    own = {key: _merged(item) for key, item in value.items()}
    given = own.pop("<<", [])
    for other in given if isinstance(given, list) else [given]:
        own = other | own if isinstance(other, dict) else own
    return own
