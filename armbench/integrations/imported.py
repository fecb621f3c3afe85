"""What the readers of other tools' files share."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from armbench.results.record import Notice
from armbench.results.warnings import warning


def imported_from(source: str) -> Notice:
    message = f"Read from {source}, which does not say whether the answer was right, or what state the board was in."
    return warning("imported", message)


def seconds_in(values: Mapping[str, Any], *keys: str, per_second: float = 1) -> float | None:
    """The first of these figures that is there. Zero is a timer that never ran."""
    for key in keys:
        if key in values:
            try:
                number = float(values[key] or 0)
            except (TypeError, ValueError, OverflowError):
                number = math.nan
            if not 0 <= number < math.inf:
                raise ValueError(f"its '{key}' is {str(values[key])[:40]!r}, not a number from 0")
            return number / per_second or None
    return None


def count_in(value: object) -> int | None:
    found = re.fullmatch(r"([1-9][0-9]{0,8})(\.0*)?", str(value))
    return int(found[1]) if found else None


def model_name(path: Path, usual_stem: str) -> str:
    """These files name no model, so use what the user added to the file's name, or else its folder."""
    added = re.sub(usual_stem, "", path.stem, flags=re.IGNORECASE).strip("._- ")
    return added or next((folder.name for folder in path.resolve().parents if folder.name != "tmp"), "") or path.stem
