// Draws the page, and draws it again when the filters change.

function overview() {
  const kinds = (field) => {
    const values = valuesOf(field);
    return values.length === 1 ? values[0] : values.length > 0 && counted(values.length, field);
  };
  const times = results.map((row) => row.time).filter(isKnown);
  const days = times.length ? distinct(extent(times).map((time) => minute(time).slice(0, 10))) : [];
  const doubtful = results.filter((row) => hasMark(row, DOUBTFUL)).length;
  return [
    counted(results.length, "result") + (doubtful ? `, ${whole(doubtful)} of them doubtful` : ""),
    ...["model", "machine", "runtime"].map(kinds), days.join(" to "),
    report.skipped.length > 0 && `${counted(report.skipped.length, "file")} skipped`,
  ].filter(Boolean).join("\xa0· ");
}

function redraw() {
  const rows = filtered();
  hideTooltip();
  drawFindings(rows);
  drawQuality(rows);
  drawLatency(rows);
  drawCloser(rows);
  drawTable({ rows, page: 0 });
}

find("#overview").textContent = overview();
show("marks", meanings());
show("skipped", report.skipped.length > 0 && report.skipped.map((message) => html("p", {}, message)));
setUpFilters(redraw);
redraw();
