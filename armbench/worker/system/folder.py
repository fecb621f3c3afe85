"""Reading the kernel's files."""

from __future__ import annotations

import glob
import os
import re


class Folder:
    """A folder of kernel files, any of which may be absent, root-only or dead."""

    def __init__(self, path: str) -> None:
        self.path = path

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def find(self, pattern: str) -> list[Folder]:
        return [Folder(path) for path in sorted(glob.glob(os.path.join(glob.escape(self.path), pattern)))]

    def text(self, name: str) -> str:
        """The file without its padding, or "" if it cannot be read."""
        # A dead sensor fails with EAGAIN, which buffered files turn into None and os.read into OSError.
        try:
            descriptor = os.open(os.path.join(self.path, name), os.O_RDONLY)
            try:
                content = b"".join(iter(lambda: os.read(descriptor, 16384), b""))
            finally:
                os.close(descriptor)
        except OSError:
            return ""
        return content.decode(errors="replace").strip("\0 \t\r\n")

    def number(self, name: str, base: int = 10) -> int | None:
        try:
            return int(self.text(name), base)
        except ValueError:
            return None


def named(folders: list[Folder], file: str, pattern: str) -> list[Folder]:
    return [folder for folder in folders if re.search(pattern, folder.text(file), re.IGNORECASE)]
