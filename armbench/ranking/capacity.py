"""The search for the most streams that meet a deadline. It touches no machine."""

from __future__ import annotations

from collections.abc import Callable

from armbench.options.values import MOST_STREAMS

MOST_MISSED = 0.01
MOST_MISSED_IN_A_GLIMPSE = 0.05  # one hiccup makes every stream late at once, which in a short trial is over 1%
GLIMPSE_PERIODS, CONFIRMING_PERIODS = 30, 300


def glimpse_s(period_s: float) -> float:
    return max(min(GLIMPSE_PERIODS * period_s, 5), 3 * period_s, 0.5)


def confirming_s(period_s: float) -> float:
    """Enough frames to tell 1%, and with a quick camera time enough for a hiccup to show."""
    return max(min(CONFIRMING_PERIODS * period_s, 60), period_s / MOST_MISSED, 10 * glimpse_s(period_s))


def most_streams(guess: int, seems_to_meet: Callable[[int], bool], is_confirmed: Callable[[int], bool]) -> int:
    """Short trials step out from the guess and then halve the gap. A long one has the last word."""
    good, bad = 0, MOST_STREAMS + 1
    count, step = guess, max(guess // 8, 1)
    while bad - good > 1:
        count = min(max(count, good + 1), bad - 1)
        good, bad = (count, bad) if seems_to_meet(count) else (good, count)
        is_bracketed = good and bad <= MOST_STREAMS
        count, step = (good + bad) // 2 if is_bracketed else count + (step if good else -step), 2 * step
    while good and not is_confirmed(good):
        good -= max(good // 10, 1)
    return good
