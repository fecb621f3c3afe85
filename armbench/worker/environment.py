"""What this Python has."""

from __future__ import annotations

import platform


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
