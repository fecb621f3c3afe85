"""What this Python has."""

from __future__ import annotations

import os
import platform
import sys

_OF_THE_SYSTEM = ("/etc/ld.so.cache", "/etc/group", "/etc/OpenCL/vendors", "/etc/vulkan/icd.d", "/dev/dri")
_OF_THE_LOGIN = ("SSH_", "XDG_SESSION_", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "_")


def glibc() -> str | None:
    library, version = platform.libc_ver()
    return version if library == "glibc" else None


def versions(packages: list[str]) -> dict[str, str]:
    """Without importing them, which may be what crashes."""
    from importlib import metadata  # slow to import, and most runs do without

    found: dict[str, str] = {}
    for name in packages:
        for distribution in metadata.distributions(name=name.replace("-", "_")):
            found.setdefault(name, distribution.version)
    return found


def installation() -> str:
    """A hash that changes with any package, system library, driver or variable. Nothing is imported for it."""
    import hashlib

    folders = [path for path in sys.path if os.path.isdir(path) and not os.path.samefile(path, ".")]
    listings = [sorted(set(os.listdir(path)) - {"__pycache__"}) for path in folders]
    changed = [os.stat(path).st_mtime if os.path.exists(path) else None for path in _OF_THE_SYSTEM]
    variables = sorted(pair for pair in os.environ.items() if not pair[0].startswith(_OF_THE_LOGIN))
    return hashlib.sha256(ascii([folders, listings, changed, variables]).encode()).hexdigest()
