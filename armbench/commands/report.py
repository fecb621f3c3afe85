"""`report`: stored results, reduced to what the views show."""

from __future__ import annotations

from collections.abc import Iterable

from armbench.commands.stored import read_results
from armbench.support.files import PathLike
from armbench.views.summary import Filters, Summary, summarise


def summarise_files(paths: Iterable[PathLike], filters: Filters | None = None, details: bool = False) -> Summary:
    skipped: list[str] = []
    summary = summarise(read_results(paths, skipped.append), filters, details)
    summary.skipped = [message.encode(errors="replace").decode() for message in skipped]
    return summary
