"""The cache's entries, each a folder named by its hash: the artifacts that a board has been sent, and our own exports.

A run holds a shared lock on each folder that it uses, and a folder is removed only under an exclusive one. A lock ends
with its process, so a run that was killed keeps nothing.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
import weakref
from typing import IO

LIMIT_BYTES = 10 * 10**9
RECENT_S = 3600  # nothing used this recently is pruned: it is likely to be wanted again
_PARTIAL = ".partial-"

_incoming: IO[bytes] | None = None
_held: dict[str, Hold] = {}


class Hold:
    """A lock on a folder, for as long as this object lives. Raises FileNotFoundError if the folder has gone."""

    def __init__(self, folder: str, how: int = fcntl.LOCK_SH) -> None:
        descriptor = os.open(folder, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        try:
            fcntl.flock(descriptor, how)
        except BlockingIOError:
            raise
        except OSError:
            pass  # a file system without locks still serves as a cache
        if not os.path.samestat(os.fstat(descriptor), os.stat(folder)):
            raise FileNotFoundError(f"{folder} was replaced")


def claim(folder: str) -> Hold:
    """Hold a folder, which is made if it is not there."""
    while True:
        os.makedirs(folder, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):  # it was cleared in between
            return Hold(folder)


def remove_unless_held(folder: str) -> bool:
    """Returns False if a run holds it."""
    import shutil

    try:
        hold = Hold(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    shutil.rmtree(folder, ignore_errors=True)
    del hold
    return True


def cache_folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("ARMBENCH_CACHE") or os.path.join(base, "armbench")


def find(key: str, hashes: dict[str, str]) -> tuple[str, list[str]]:
    """An artifact's folder, and those of its files that are missing or damaged. This process then holds it."""
    entries = os.path.join(cache_folder(), "entries")
    folder = os.path.join(entries, key)
    _held[folder] = claim(folder)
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
    try:
        _incoming.write(data)
        _incoming.flush()
    except OSError:  # leave no part of it to fill the disk
        partial, _incoming = _incoming, None
        os.unlink(partial.name)
        with contextlib.suppress(OSError):
            partial.close()
        raise


def commit(folder: str, name: str, digest: str) -> None:
    global _incoming
    append(folder, b"")
    assert _incoming
    partial, _incoming = _incoming, None
    with partial:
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


def clear(cache: str) -> int:
    """Returns how many entries stay because a run is using them."""
    return sum(not remove_unless_held(path) for _, _, path in sizes(os.path.join(cache, "entries")))


def bytes_in(cache: str) -> int:
    return sum(size for _, size, _ in sizes(os.path.join(cache, "entries")))


def prune(entries: str, limit: int = LIMIT_BYTES) -> None:
    """Drop the entries that were used longest ago, down to `limit` or to the disk's free space if that is less."""
    import shutil

    found = sizes(entries)
    excess = sum(size for _, size, _ in found) - min(limit, shutil.disk_usage(entries).free)
    for used, size, path in found:
        unwanted = time.time() - used > RECENT_S and (excess > 0 or os.path.basename(path).startswith("."))
        if unwanted and remove_unless_held(path):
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


def hash_of_libraries(folder: str) -> str:
    """It changes when one in the folder is built again."""
    import glob
    import hashlib

    paths = sorted(filter(os.path.exists, glob.glob(os.path.join(glob.escape(os.path.expanduser(folder)), "*.so*"))))
    return hashlib.sha256(
        repr([(os.path.getsize(path), os.path.getmtime(path)) for path in paths]).encode()
    ).hexdigest()
