"""Stopping at SIGINT and SIGTERM, which KeyboardInterrupt alone does not ensure.

Python raises that wherever the main thread happens to be. JAX loses it in a callback of the garbage collector, may
crash on it while it is being imported, and does not see it at all while it compiles or waits for another process.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STOPPING = (signal.SIGINT, signal.SIGTERM)
_NO_SIGNAL = 0
_AGAIN_S = 0.01

_saving = threading.Lock()


@contextmanager
def raising_at_signals() -> Iterator[None]:
    """SIGTERM raises KeyboardInterrupt too. One that Python drops, in a callback or a finaliser, is raised again."""

    def dropped(unraisable: sys.UnraisableHookArgs) -> None:
        if unraisable.exc_type is not KeyboardInterrupt:
            earlier_hook(unraisable)
            return
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, _AGAIN_S)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    earlier_hook, sys.unraisablehook = sys.unraisablehook, dropped
    try:
        yield
    finally:
        sys.unraisablehook = earlier_hook


@contextmanager
def uninterrupted() -> Iterator[None]:
    """`ending_at_signals` waits for this."""
    with _saving:
        yield


@contextmanager
def ending_at_signals(last_words: str, status: int) -> Iterator[None]:
    """While this lasts, SIGINT and SIGTERM end the process from a thread of its own, with nothing unwound."""
    heard, tell = os.pipe()
    os.set_blocking(tell, False)

    def watch() -> None:
        while (number := os.read(heard, 1)[0]) != _NO_SIGNAL:
            if number in _STOPPING:
                with _saving:
                    try:
                        os.write(2, f"{last_words}\n".encode())
                    finally:
                        os._exit(status)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    earlier_pipe = signal.set_wakeup_fd(tell)
    wanted = [number for number in _STOPPING if signal.getsignal(number) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, lambda *_: None) for number in wanted}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(earlier_pipe)
        os.write(tell, bytes([_NO_SIGNAL]))
        watcher.join()
        os.close(heard)
        os.close(tell)
