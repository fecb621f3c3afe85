"""The packages that are installed here."""

from __future__ import annotations

from armbench.worker import environment


def versions(packages: list[str]) -> dict[str, str]:
    """Those that are missing are left out."""
    return environment.versions(packages)
