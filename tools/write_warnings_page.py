"""Write docs/warnings.md from the declarations in armbench/results/warnings.py."""

from pathlib import Path

from armbench.results.warnings import MARKS, WARNINGS, Severity

PAGE = Path(__file__).resolve().parent.parent / "docs" / "warnings.md"
INTRODUCTION = """\
# Marks and warnings

A *warning* is something that armbench noticed. It has a `code` for scripts, a `message` and a `remedy`. A *mark* is
the short label that every table and chart puts on a result that such a warning weakens. This page is written by
`tools/write_warnings_page.py`.

## Marks

`--once` gives `cold`, `--no-check` gives `unchecked`, and `--tolerance` gives `own-tolerance`. In `report`'s filters,
`doubtful` stands for any mark but the facts."""
WARNINGS_INTRODUCTION = """\
## Warnings

A warning with no mark gives advice or a verdict, and leaves the figures as good as they were. One that is not listed,
such as a plugin's, becomes a mark under its own code. The remedy on the screen may be more exact than the one here."""


def page():
    lines = [INTRODUCTION]
    for severity in Severity:
        lines += ["", f"| Mark | {severity.value} |", "|---|---|"]
        for name, mark in MARKS.items():
            if mark.severity is severity:
                lines.append(f"| `{name}` | {mark.meaning[0].upper()}{mark.meaning[1:]} |")
    lines += ["", WARNINGS_INTRODUCTION, "", "| Code | Mark | Remedy |", "|---|---|---|"]
    for code, (mark, remedy) in WARNINGS.items():
        lines.append(f"| `{code}` | {f'`{mark}`' if mark else ''} | {remedy} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
