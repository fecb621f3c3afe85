"""What other packages add to armbench through entry points."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any


@functools.cache
def added_by_packages(group: str, is_fit: Callable[[object], bool]) -> dict[str, Any]:
    """By their names, in order. One that does not load is left out, so that it cannot stop the others."""
    from importlib.metadata import entry_points

    added = {}
    for entry in entry_points(group=group):
        try:
            if not is_fit(value := entry.load()):
                raise TypeError("it is not of the class that this group takes, or has no name of its own")
            added[value.name] = value
        except Exception as error:  # another package's code
            print(f"armbench: {entry.value}, in {group}, does not load: {error}", file=sys.stderr)
    return dict(sorted(added.items()))
