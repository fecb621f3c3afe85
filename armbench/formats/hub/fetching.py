"""Downloads what the user names as hf:OWNER/NAME, through the hub's own cache. Nothing else opens a connection."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from armbench.support.errors import UsageError, require

PREFIX, PACKAGES = "hf:", "huggingface-hub safetensors"


def is_on_hub(source: object) -> bool:
    return isinstance(source, str) and source.startswith(PREFIX)


def fetch_file(name: str, file: str) -> Path:
    hub = require("huggingface_hub", PACKAGES, f"Downloading {name}")
    try:
        return Path(hub.hf_hub_download(name.removeprefix(PREFIX), file))
    except Exception as error:  # the hub passes on the errors of whichever HTTP library its version uses
        raise _failure(f"{file} of {name}", error) from None


def fetch_folder(name: str, patterns: Sequence[str]) -> Path:
    """Only its top folder's files that match."""
    hub = require("huggingface_hub", PACKAGES, f"Downloading {name}")
    from tqdm import tqdm

    class Passing(tqdm):
        """Only on a terminal, and gone afterwards: the hub would otherwise leave a bar even for what it has cached."""

        def __init__(self, *arguments: Any, name: object = None, **settings: Any) -> None:
            super().__init__(*arguments, **settings | {"disable": None, "leave": False})

    wanted = {"allow_patterns": patterns, "ignore_patterns": "*/*"}
    try:
        return Path(hub.snapshot_download(name.removeprefix(PREFIX), tqdm_class=Passing, **wanted))
    except Exception as error:
        raise _failure(name, error) from None


def _failure(what: str, error: Exception) -> UsageError:
    return UsageError(f"cannot download {what}: {' '.join(str(error).split())}")
