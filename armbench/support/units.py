"""Numbers as people read them."""

from __future__ import annotations

UNKNOWN = "-"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    scale, unit = next(((s, u) for s, u in ((1, "s"), (1e-3, "ms")) if seconds >= 0.9995 * s), (1e-6, "µs"))
    return f"{_three_figures(seconds / scale)} {unit}"


def size(count: float | None) -> str:
    if count is None:
        return UNKNOWN
    scale, unit = next(((s, u) for s, u in ((1e9, "GB"), (1e6, "MB")) if count >= 0.9995 * s), (1e3, "kB"))
    return f"{_three_figures(count / scale)} {unit}"


def factor(ratio: float) -> str:
    """A very small one keeps two figures, and does not read as zero."""
    return f"{ratio:.2g}" if 0 < ratio < 0.1 else _three_figures(ratio)


def told_apart(error: float | None, tolerance: float) -> tuple[str, str]:
    """With two figures, or as many more as it takes to show which is the larger."""
    if error is None:
        return "unbounded", f"{tolerance:.2g}"
    figures = next((n for n in range(2, 17) if f"{error:.{n}g}" != f"{tolerance:.{n}g}"), 2)
    return f"{error:.{figures}g}", f"{tolerance:.{figures}g}"


def _three_figures(value: float) -> str:
    return f"{value:.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"
