"""Results are shared, so they leave out who made them."""

from __future__ import annotations

import re
from pathlib import Path


def anonymous(text: str, host: str | None = None) -> str:
    """The text without home folders, or the user's name on `host`."""
    if host and "@" in host:
        user = host.removeprefix("ssh://").rpartition("@")[0]
        text = text.replace(f"{user}@", "")
    homes = ["/root", r"/(?:home|Users)/[^/\s'\"]+"]
    if Path.home().name:
        homes.insert(0, re.escape(str(Path.home())))
    starts_a_path, ends_a_folder = r"(?<![\w.~/])", r"(?![^/\s'\":,])"
    return re.sub(f"{starts_a_path}(?:{'|'.join(homes)}){ends_a_folder}", "~", text)
