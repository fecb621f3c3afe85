"""xopenme's clocks and timer file, which CK collects. The names are xopenme's, with or without its prefix."""

from __future__ import annotations

import json
import time

from armbench.results import timer_file
from armbench.support.errors import UsageError

__all__ = [
    "X_TIMER_SETUP",
    "X_TIMER_TEST",
    "add_var_d",
    "add_var_f",
    "add_var_i",
    "add_var_s",
    "clock_end",
    "clock_start",
    "dump_state",
    "finish",
    "get_timer",
    "init",
    "xopenme_add_var_d",
    "xopenme_add_var_f",
    "xopenme_add_var_i",
    "xopenme_add_var_s",
    "xopenme_clock_end",
    "xopenme_clock_start",
    "xopenme_dump_state",
    "xopenme_finish",
    "xopenme_get_timer",
    "xopenme_init",
]

X_TIMER_SETUP, X_TIMER_TEST = 0, 1

_started: dict[int, float] = {}
_timers: dict[int, float] = {}
_variables: dict[int, str] = {}


def init(ntimers: int = 2, nvars: int = 0) -> None:
    """Zero the timers. Optional, since timers and variables appear when they are first used."""
    finish()
    _timers.update(dict.fromkeys(range(ntimers), 0.0))


def clock_start(timer: int) -> None:
    _started[timer] = time.perf_counter()


def clock_end(timer: int) -> None:
    now = time.perf_counter()
    if timer not in _started:
        raise UsageError(f"xopenme timer {timer} was ended but never started")
    _timers[timer] = now - _started[timer]


def get_timer(timer: int) -> float:
    return _timers.get(timer, 0.0)


def _add_var(slot: int, pattern: str, value: float | str) -> None:
    """`pattern` is a printf pattern for a whole JSON member, such as '"setup":%f'."""
    _variables[slot] = (pattern % (json.dumps(value)[1:-1] if isinstance(value, str) else value,)).strip()


def dump_state() -> None:
    """Write the timer file. Without variables, timers 0 and 1 are given as `setup` and `test`."""
    timers = [get_timer(timer) for timer in range(max([X_TIMER_TEST, *_timers]) + 1)]
    timer_file.write(timer_file.location(), timers, [_variables[slot] for slot in sorted(_variables)])


def finish() -> None:
    for state in (_started, _timers, _variables):
        state.clear()


xopenme_init, xopenme_finish, xopenme_dump_state = init, finish, dump_state
xopenme_clock_start, xopenme_clock_end, xopenme_get_timer = clock_start, clock_end, get_timer
add_var_i = add_var_f = add_var_d = add_var_s = _add_var
xopenme_add_var_i = xopenme_add_var_f = xopenme_add_var_d = xopenme_add_var_s = _add_var
