"""The fewest and cheapest layers to leave in floats, given a way to try a choice of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

MOST_PUT_BACK = 6
FALLBACK_SHARE = 0.5


def ranked(drifts: Mapping[str, float], shares: Mapping[str, float]) -> list[str]:
    """By the drift that a layer in floats saves, for its price."""
    prices = _prices(shares)
    return sorted(drifts, key=lambda layer: -drifts[layer] / prices[layer])


def fewest_layers(
    ranking: Sequence[str], shares: Mapping[str, float], suffices: Callable[[Sequence[str]], bool]
) -> list[str] | None:
    """The shortest start of the ranking that suffices, less those of its dearest layers that prove needless.

    None if nothing does but leaving every layer in floats.
    """
    count = _shortest_start(len(ranking) - 1, lambda count: suffices(ranking[:count]))
    if count is None:
        return None
    kept = list(ranking[:count])
    for layer in sorted(kept[:-1], key=lambda layer: -shares[layer])[:MOST_PUT_BACK]:
        fewer = [other for other in kept if other != layer]
        if suffices(fewer):
            kept = fewer
    return kept


def fallback(ranking: Sequence[str], shares: Mapping[str, float]) -> list[str]:
    """For a goal that is out of reach: the first layers of the ranking that fit in half of the multiply-adds."""
    kept, spent = [], 0.0
    for layer in ranking[:-1]:
        if spent + shares[layer] <= FALLBACK_SHARE:
            kept.append(layer)
            spent += shares[layer]
    return kept


def _prices(shares: Mapping[str, float]) -> dict[str, float]:
    """Its share of the multiply-adds plus its share of the layers, since each also brings two conversions."""
    return {layer: share + 1 / len(shares) for layer, share in shares.items()}


def _shortest_start(most: int, suffices: Callable[[int], bool]) -> int | None:
    """Doubles and then halves, so that a short answer takes few trials."""
    too_few, enough = -1, 0
    while not suffices(enough):
        if enough >= most:
            return None
        too_few, enough = enough, min(max(2 * enough, 2), most)
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if suffices(middle) else (middle, enough)
    return enough
