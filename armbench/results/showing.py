"""How a record shows itself at Python's prompt and in a notebook. The views, which are above this, add the tables."""

from __future__ import annotations

import functools
import textwrap
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np

MAX_ITEMS, MAX_NUMBERS, MAX_CHARACTERS = 3, 8, 1200


class Display(Protocol):
    def as_text(self) -> str: ...

    def as_html(self) -> str: ...


@functools.singledispatch
def display_of(record: object) -> Display | None:
    return None


class Shown:
    """For a msgspec.Struct, whose own repr would print every sample of every process."""

    __slots__ = ()

    def __repr__(self) -> str:
        if display := display_of(self):
            return display.as_text()
        values = {name: getattr(self, name) for name in getattr(self, "__struct_fields__", ())}
        known = ", ".join(f"{name}={_brief(x)}" for name, x in values.items() if x not in (None, [], {}))
        if len(known) > MAX_CHARACTERS:
            known = textwrap.shorten(known, MAX_CHARACTERS, placeholder=" ...")
        return f"{type(self).__name__}({known})"

    def _repr_html_(self) -> str | None:
        display = display_of(self)
        return display.as_html() if display else None


class HasOutputs:
    """`outputs` is a fresh run's answer, by name. It is no field, so it is neither stored nor compared."""

    __slots__ = ()
    if TYPE_CHECKING:  # msgspec evaluates a base's annotations, and NumPy is not imported
        outputs: dict[str, np.ndarray] | None
    outputs = None


def _brief(value: object) -> str:
    if isinstance(value, list):
        limit = MAX_NUMBERS if all(isinstance(item, int) for item in value) else MAX_ITEMS  # a shape is shown whole
        more = [f"and {len(value) - limit} more"] if len(value) > limit else []
        return f"[{', '.join([*map(_brief, value[:limit]), *more])}]"
    return f"{type(value).__name__}(...)" if display_of(value) else repr(value)
