"""A summary as one HTML file that works offline. The files in web/ draw it."""

from __future__ import annotations

from importlib import resources
from string import Template

import msgspec

from armbench.reporting.summary import Summary
from armbench.views.page_data import data_of

STYLES = ("theme", "page", "charts", "table")
# They share one scope, and each may use those before it.
SCRIPTS = (
    *("dom", "format", "data", "marks", "names", "tooltip", "scales", "bars", "plot"),
    *("findings", "latency", "quality", "closer", "table", "filters", "main"),
)


def as_html(summary: Summary) -> str:
    return Template(_asset("page.html")).substitute(
        style="".join(_asset(f"{name}.css") for name in STYLES),
        data=msgspec.json.encode(data_of(summary)).decode().replace("<", "\\u003c"),
        script="\n".join(_asset(f"{name}.js") for name in SCRIPTS),
    )


def _asset(name: str) -> str:
    return (resources.files("armbench.views") / "web" / name).read_text(encoding="utf-8")
