"""The one way to read a stored format: JSON with a version, which an older armbench must not misread."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec

from armbench.support.errors import UsageError

Content = TypeVar("Content")


@dataclass(frozen=True)
class Versioned(Generic[Content]):
    """`name` is what a message calls such a file, and `field` holds its version."""

    name: str
    type: type[Content]
    newest: int
    field: str = "version"

    def decode(self, text: str | bytes, source: object) -> Content:
        """The version is read first, since a later one may have another shape."""
        try:
            members = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
            self.refuse_if_newer(msgspec.json.decode(members.get(self.field, b"1"), type=int), source)
            return msgspec.json.decode(text, type=self.type)
        except (msgspec.DecodeError, RecursionError) as error:
            raise UsageError(f"cannot read {source}: it is damaged, or is not {self.name} ({error})") from None

    def refuse_if_newer(self, version: int, source: object) -> None:
        if version > self.newest:
            problem = f"cannot read {source}: it is {self.name} of version {version}, from a newer armbench"
            raise UsageError(problem, "Upgrade armbench")
