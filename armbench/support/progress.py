"""Progress of long work, on a terminal only. It is redrawn between timed blocks, never by a thread of its own."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from armbench.support import deadline, log

if TYPE_CHECKING:
    from rich.progress import Progress

REDRAW_S = 0.1

_lock = threading.Lock()
_display: Progress | None = None
_drawn = 0.0


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Show a line while the work lasts. Yields a function of (completed, total, description), each optional."""
    global _display
    log.note(description)
    deadline.check()
    if not sys.stderr.isatty() or log.is_verbose():
        yield lambda *progress, **named: deadline.check()
        return
    with _lock:
        display = _display = _display or _start()
        line = display.add_task(description, total=total)

    def update(completed: float | None = None, total: float | None = None, description: str | None = None) -> None:
        display.update(line, completed=completed, total=total, description=description)
        redraw()
        deadline.check()

    try:
        yield update
    finally:
        with _lock:
            display.remove_task(line)
            if not display.tasks:
                display.stop()
                _display = None


def redraw() -> None:
    global _drawn
    if (display := _display) and time.monotonic() - _drawn > REDRAW_S:
        _drawn = time.monotonic()
        display.refresh()


def _start() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(24), TaskProgressColumn(), TimeElapsedColumn())
    display = Progress(
        *columns, console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
    )
    display.start()
    return display
