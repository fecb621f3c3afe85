"""Helpers that several test files share."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def missing(what):
    """Skip on a user's machine; fail in CI, which installs everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
