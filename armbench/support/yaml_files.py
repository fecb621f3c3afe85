"""Reads a YAML file as plain text values."""

from __future__ import annotations

from pathlib import Path

from armbench.support.errors import UsageError, require
from armbench.support.files import read_text


def read_yaml(path: Path) -> object:
    """All is text, so a class called 'no' stays that."""
    yaml = require("yaml", "pyyaml", f"Reading {path}")
    try:
        return yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"cannot read {path} as YAML: {' '.join(str(error).split())}") from None
