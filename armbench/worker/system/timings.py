"""How runs of armbench on one machine know of each other.

A run that is timing holds a name among Linux's abstract sockets. Every user can list those, they need no file, and the
kernel drops one when its process ends, however it ends. Nothing listens on it.
"""

from __future__ import annotations

import contextlib
import os
import re

from .folder import Folder

_PREFIX = "armbench-timing"
_held: list[object] = []


def announce(run: str) -> None:
    """Until this process ends. Several processes may speak for one run."""
    import socket

    with contextlib.suppress(OSError):  # other systems have no such names
        holder = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        holder.bind(f"\0{_PREFIX}/{run}/{os.urandom(4).hex()}")
        _held.append(holder)


def announced(tree: Folder) -> list[str] | None:
    sockets = tree.text("proc/net/unix")
    return sorted(set(re.findall(rf"@{_PREFIX}/([\w-]+)/", sockets))) if sockets else None
