"""Work that waits on other processes, done side by side."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextvars import copy_context


def in_parallel(tasks: Sequence[Callable[[], None]]) -> None:
    """The first runs on this thread. The others' threads end with the process, as an executor's would not on Ctrl-C."""
    errors: list[BaseException] = []

    def guarded(task: Callable[[], None]) -> None:
        try:
            task()
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=copy_context().run, args=(guarded, task), daemon=True) for task in tasks[1:]]
    for thread in threads:
        thread.start()
    if tasks:
        tasks[0]()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
