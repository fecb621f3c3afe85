"""The artifacts that a board has been sent, each in a folder named by its hash."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from typing import IO

LIMIT_BYTES = 10 * 10**9
IN_USE_S = 3600  # nothing used this recently is pruned: another run may need it
_PARTIAL = ".partial-"

_incoming: IO[bytes] | None = None


def cache_folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("ARMBENCH_CACHE") or os.path.join(base, "armbench")


def find(key: str, hashes: dict[str, str]) -> tuple[str, list[str]]:
    """An artifact's folder, and those of its files that are missing or damaged."""
    entries = os.path.join(cache_folder(), "entries")
    folder = os.path.join(entries, key)
    os.makedirs(folder, exist_ok=True)
    os.utime(folder)
    missing = [name for name, digest in hashes.items() if file_hash(os.path.join(folder, name)) != digest]
    if missing:
        _drop_abandoned(folder)
        prune(entries)
    return folder, missing


def append(folder: str, data: bytes) -> None:
    """Add to the file that is on its way, which has no name until it is whole."""
    import tempfile

    global _incoming
    if not _incoming:
        _incoming = tempfile.NamedTemporaryFile(prefix=_PARTIAL, dir=folder, delete=False)  # noqa: SIM115
        fcntl.flock(_incoming, fcntl.LOCK_EX)
    _incoming.write(data)


def commit(folder: str, name: str, digest: str) -> None:
    global _incoming
    append(folder, b"")
    assert _incoming
    partial, _incoming = _incoming, None
    with partial:
        partial.flush()
        if file_hash(partial.name) != digest:
            os.unlink(partial.name)
            raise OSError(f"{name} changed while it was being sent")
        os.makedirs(os.path.dirname(os.path.join(folder, name)), exist_ok=True)
        os.replace(partial.name, os.path.join(folder, name))


def sizes(entries: str) -> list[tuple[float, int, str]]:
    """(last use, bytes, path) of each entry, the oldest first."""
    found = []
    for name in os.listdir(entries) if os.path.isdir(entries) else []:
        path = os.path.join(entries, name)
        with contextlib.suppress(OSError):  # another run is pruning too
            files = [os.path.join(parent, file) for parent, _, names in os.walk(path) for file in names]
            found.append((os.path.getmtime(path), sum(map(os.path.getsize, files)), path))
    return sorted(found)


def prune(entries: str, limit: int = LIMIT_BYTES) -> None:
    """Drop the entries that were used longest ago, down to `limit` or to the disk's free space if that is less."""
    import shutil

    found = sizes(entries)
    excess = sum(size for _, size, _ in found) - min(limit, shutil.disk_usage(entries).free)
    for used, size, path in found:
        if time.time() - used > IN_USE_S and (excess > 0 or os.path.basename(path).startswith(".")):
            shutil.rmtree(path, ignore_errors=True)
            excess -= size


def _drop_abandoned(folder: str) -> None:
    """What a dropped link left. A file that is still on its way is locked."""
    for name in os.listdir(folder):
        if name.startswith(_PARTIAL):
            with contextlib.suppress(OSError), open(os.path.join(folder, name), "rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                os.unlink(file.name)


def file_hash(path: str) -> str | None:
    import hashlib

    if not os.path.isfile(path):
        return None
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        for chunk in iter(lambda: file.read(1 << 20), b""):
            digest.update(chunk)
    return digest.hexdigest()
