"""The packages that are installed here."""

from __future__ import annotations


def versions(packages: list[str]) -> dict[str, str]:
    """Those that are missing are left out. Reading packages' metadata is slow to import, and most runs do without."""
    from armbench.worker import environment

    return environment.versions(packages)
