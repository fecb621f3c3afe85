"""A summary as one HTML file that works offline. page.js and charts.js draw it, with Plotly."""

from __future__ import annotations

from importlib import resources
from string import Template

import msgspec

from armbench.support.errors import require
from armbench.tasks.registry import metric_named
from armbench.views.rows import MARKS, NOT_A_TIME, Row
from armbench.views.summary import Summary


def as_html(summary: Summary) -> str:
    plotly = require("plotly.offline", "plotly", "the HTML report")
    # Most warnings recur word for word, so rows point into one list of them.
    notices: dict[str, int] = {}
    rows = []
    for entry in summary.entries:
        texts = (f"{warning.message} {warning.remedy}" for warning in entry.row.warnings)
        numbers = [notices.setdefault(text, len(notices)) for text in texts]
        fields = msgspec.structs.asdict(entry.row) | {"warnings": numbers}
        rows.append([*fields.values(), entry.row.machine, entry.series, entry.history, entry.detail])
    data = {
        "fields": [*Row.__struct_fields__, "machine", "series", "history", "detail"],
        "rows": rows,
        "notices": list(notices),
        "marks": MARKS,
        "metrics": {name: _about(name) for name in {row.metric for row in summary.rows} if name},
        "not_a_time": NOT_A_TIME,
        "skipped": summary.skipped,
    }
    return Template(_asset("page.html")).substitute(
        plotly=plotly.get_plotlyjs(),
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
        script=_asset("charts.js") + _asset("page.js"),
    )


def _about(name: str) -> dict[str, object]:
    metric = metric_named(name)
    return {"label": metric.label, "percent": "%" in metric.form}


def _asset(name: str) -> str:
    return resources.files("armbench.views").joinpath(name).read_text(encoding="utf-8")
