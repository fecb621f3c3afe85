"""A model's classes' names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from armbench.support.errors import UsageError
from armbench.support.files import PathLike
from armbench.support.labels import NAMELESS, read_labels

BACKGROUND = "background"
IMAGENET_COUNTS = (1000, 1001)  # TensorFlow's models put a background class first
_NO_NAMES = (NAMELESS, "???", "n/a")
_NO_OBJECT = (*_NO_NAMES, BACKGROUND, "bg", "none", "unlabeled", "unlabelled")


@dataclass(frozen=True)
class Names:
    """Of a model's classes. `file` is the user's, if they come from one."""

    listed: Sequence[str] = ()
    file: PathLike | None = None

    @classmethod
    def of(cls, file: PathLike | None, own: Sequence[str] = ()) -> Names:
        return cls(read_labels(file), file) if file else cls(own)

    def by_class(self, count: int | None, has_background: bool = False) -> list[str]:
        """A list may have a line for a background that the model lacks, or lack one that it has.

        A model's own names that fit in no such way are left out.
        """
        names = [NAMELESS if name.lower() in _NO_NAMES else name for name in self.listed]
        if not names or count in (None, len(names)):
            return names
        if len(names) - 1 == count and is_background(names[0]):
            return names[1:]
        if len(names) + 1 == count and (has_background or count in IMAGENET_COUNTS) and not is_background(names[0]):
            return [BACKGROUND, *names]
        if self.file:
            raise UsageError(f"{self.file} has {len(names)} labels, but the model has {count} classes")
        return []


def is_background(name: str) -> bool:
    return name.lower().strip("_") in _NO_OBJECT
