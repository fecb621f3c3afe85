"""What labelling tools' folders have in common: parts for training and validation, and names that lead nowhere."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

_PARTS = ("val|valid|validation", "test|testing", "default", "trainval", "train|training")  # the best to score first
_TRAINING = len(_PARTS) - 1


def _rank(name: str) -> int | None:
    return next((rank for rank, words in enumerate(_PARTS) if re.fullmatch(rf"({words})\d*", name, re.I)), None)


def is_part(name: str) -> bool:
    return _rank(name) is not None


def is_validation(name: str) -> bool:
    return _rank(name) == 0


def parts_among(names: Iterable[str]) -> list[str]:
    """Those that name a part of a set, with the one for validation first."""
    return sorted(filter(is_part, names), key=lambda name: (_rank(name), name))


def folders_in(folder: Path) -> list[str]:
    return sorted(name for name in next(os.walk(folder), ("", [], []))[1] if not name.startswith((".", "__")))


def files_in(folder: Path) -> list[str]:
    """None where there is no such folder."""
    names = next(os.walk(folder), ("", [], []))[2]
    return [os.path.join(folder, name).removeprefix("./") for name in sorted(names) if not name.startswith(".")]


def parts_of(folder: Path) -> list[Path]:
    """None for folders of classes, although one of those may well be called `train` or `valid`."""
    names = folders_in(folder)
    parts = parts_among(names)
    is_divided = len(parts) == len(names) or (len(parts) > 1 and _rank(parts[-1]) == _TRAINING)
    return [folder / part for part in parts] if is_divided else []


def scored_part(folder: Path) -> Path:
    return next(iter(parts_of(folder)), folder)


def beside(path: Path, old: Sequence[str], new: str) -> Path | None:
    """The same path, with `new` for the last folder that has one of the `old` names."""
    for parts in (path.parts, Path(os.path.abspath(path)).parts):
        for place in reversed(range(len(parts))):
            if parts[place].lower() in old:
                return Path(*parts[:place], new, *parts[place + 1 :])
    return None


def upwards(folder: Path, inner: Sequence[str]) -> list[Path]:
    """This folder and those above it, up to the set's top. Only parts and `inner` folders lie below a top."""
    name = os.path.basename(os.path.abspath(folder))
    above = Path(os.path.normpath(folder / ".."))
    return [folder, *upwards(above, inner)] if is_part(name) or name.lower() in inner else [folder]


def located(names: Sequence[str], folders: Sequence[Path]) -> list[str] | None:
    """The files, in the first of these folders that has the most of them.

    A name may start with folders of the machine that wrote it. Those are left off, unless two names then become one.
    """
    some, distinct = names[:: len(names) // 50 + 1], len(set(names))
    ways = [(folder, kept) for kept in (0, 4, 3, 2, 1) for folder in folders]
    found = {way: sum(os.path.isfile(way[0] / _tail(name, way[1])) for name in some) for way in ways}
    folder, kept = max(ways, key=found.__getitem__)
    if not found[folder, kept] or (kept and len({_tail(name, kept) for name in names}) < distinct):
        return None
    return [str(folder / _tail(name, kept)) for name in names]


def _tail(name: str, kept: int) -> str:
    """With 0, all of it."""
    return "/".join(name.replace("\\", "/").split("/")[-kept:])
