"""A PNG's chunks, read without decoding its picture."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import IO

_TEXTS_WITH_TAGS = (b"Raw profile type exif", b"XML:com.adobe.xmp")


def png_chunks(file: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Each one's kind and first bytes. Pillow drops some, and finds late ones only by decoding the picture."""
    file.seek(8)
    while len(head := file.read(8)) == 8:
        length, kind = struct.unpack(">I4s", head)
        end = file.tell() + length + 4
        yield kind, file.read(min(length, 32))
        file.seek(end)


def has_orientation(png: IO[bytes]) -> bool:
    return any(kind == b"eXIf" or start.startswith(_TEXTS_WITH_TAGS) for kind, start in png_chunks(png))
