// Each chart is a function from rows to a Plotly figure, or to null when it has nothing to show.

// Okabe and Ito's colours, which colour-blind readers can tell apart. Vermilion is kept for wrong answers.
const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7"];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "star"];
const RUNTIMES = ["litert", "onnxruntime", "armnn", "opencl"];
const GREY = "#8793a0";
const SEVERITY = {
  wrong: "bad", failed: "bad", invalid: "bad",
  emulated: "doubtful", throttled: "doubtful", "under-voltage": "doubtful", fallback: "doubtful", cold: "doubtful",
  shared: "doubtful",
};
const MARK_COLOURS = { bad: "#b34700", doubtful: "#8a5d00" };
const SETTINGS = {
  model: (value) => value, machine: (value) => value, runtime: (value) => value, target: (value) => value,
  type: (value) => value, batch: (n) => `batch ${n}`, threads: (n) => `${n} thread${n === 1 ? "" : "s"}`,
  options: (value) => value,
};
const TIE_BREAKERS = { cpus: (value) => `cpus ${value}`, inputs: (value) => value, runtime_version: (value) => value, date: day };

const figure = (value) => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));
const megabytes = (bytes) => `${(bytes / 1e6).toFixed(0)} MB`;
const whole = (count) => count.toLocaleString("en");
const percent = (share) => `${(share * 100).toFixed(2)}%`;
const column = (rows, field) => rows.map((row) => row[field]);
const distinct = (values) => [...new Set(values)];
const shorten = (text) => (text.length > 48 ? `${text.slice(0, 23)}…${text.slice(-24)}` : text);
// Plotly reads tags in its labels.
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function day(date) {
  return date.slice(0, 16).replace("T", " ");
}

function duration(seconds, format = figure) {
  const [scale, unit] = seconds >= 0.9995 ? [1, "s"] : seconds >= 0.9995e-3 ? [1e3, "ms"] : [1e6, "µs"];
  return `${format(seconds * scale)} ${unit}`;
}

function groups(rows, key) {
  const found = new Map();
  for (const row of rows) (found.get(key(row)) ?? found.set(key(row), []).get(key(row))).push(row);
  return [...found.values()];
}

// Short names for these rows: the model, and whichever settings tell them apart.
function names(rows, without) {
  const varies = (among, field) => distinct(column(among, field).filter((value) => value !== null)).length > 1;
  const fields = Object.keys(SETTINGS).filter((f) => f !== without && (f === "model" || varies(rows, f)));
  const part = (row, field, format) => (row[field] === null ? [] : [shorten(format(row[field]))]);
  const found = new Map(rows.map((row) => [row, fields.flatMap((f) => part(row, f, SETTINGS[f])).join(" · ")]));
  for (const [field, format] of Object.entries(TIE_BREAKERS)) {
    for (const alike of groups(rows, (row) => found.get(row)).filter((alike) => varies(alike, field))) {
      for (const row of alike) found.set(row, [found.get(row), ...part(row, field, format)].join(" · "));
    }
  }
  return rows.map((row) => found.get(row));
}

function marked(name, marks) {
  const spans = marks.map((mark) => `<span style="color:${MARK_COLOURS[SEVERITY[mark]] ?? "#5c6876"}">${mark}</span>`);
  return plain(name) + (marks.length ? `  <i>${spans.join(", ")}</i>` : "");
}

function hover(row, extra) {
  const settings = Object.keys(SETTINGS).filter((f) => row[f] !== null).map((f) => SETTINGS[f](row[f]));
  const interval = row.test_low_s === null ? "" : ` (${duration(row.test_low_s)} to ${duration(row.test_high_s)})`;
  const lines = [settings.join(" · "), extra ?? duration(row.test_s) + interval, row.date && day(row.date)];
  return [...lines.filter(Boolean).map(plain), marked("", row.marks).trim()].filter(Boolean).join("<br>");
}

const runtimeColour = (row) => PALETTE[RUNTIMES.indexOf(row.runtime)] ?? GREY;
const runtimeSymbol = (row) => SYMBOLS[RUNTIMES.indexOf(row.runtime)] ?? "hexagon";

function markers(rows, color, shape, size = 10) {
  const has = (row, level) => row.marks.some((mark) => SEVERITY[mark] === level);
  const symbol = rows.map((row) => (has(row, "bad") ? "x-thin" : has(row, "doubtful") ? `${shape}-open` : shape));
  const bad = symbol.map((one) => one === "x-thin");
  return { color, size, symbol, line: { color: bad.map((b) => (b ? MARK_COLOURS.bad : color)), width: bad.map((b) => (b ? 3 : 1.5)) } };
}

function errorBars(rows, field, low, high, color) {
  const reach = (end) => rows.map((row) => (row[end] === null ? null : Math.abs(row[end] - row[field])));
  return { type: "data", array: reach(high), arrayminus: reach(low), color, thickness: 1.3, width: 4 };
}

// Logarithmic when the times are far apart; otherwise from zero, so that small differences look small.
function timeAxis(values, headroom = 0.05) {
  const times = values.filter((value) => value > 0);
  const [least, most] = [times.reduce((a, b) => Math.min(a, b)), times.reduce((a, b) => Math.max(a, b))];
  const tick = (value) => duration(value, (number) => +number.toPrecision(3));
  if (most / least < 20) {
    const decade = 10 ** Math.floor(Math.log10(most / 6));
    const step = decade * [1, 2, 5, 10].find((n) => n * decade >= most / 6);
    const tickvals = Array.from({ length: 9 }, (_, i) => i * step);
    return { type: "linear", range: [0, most * (1 + headroom)], tickvals, ticktext: tickvals.map((t) => (t ? tick(t) : "0")) };
  }
  const [low, high] = [Math.log10(least), Math.log10(most)];
  const decades = Array.from({ length: 14 }, (_, i) => 10 ** (i - 9));
  const tickvals = decades.flatMap((decade) => (high - low > 3 ? [1] : [1, 3]).map((n) => n * decade));
  const range = [low - 0.05 * (high - low), high + headroom * (high - low)];
  return { type: "log", range, tickvals, ticktext: tickvals.map(tick) };
}

// A layout with one labelled line for each row. Places are numbers, since names may repeat.
function listLayout(labels, xaxis, lineHeight = 27) {
  const range = [labels.length - 0.4, -0.6];
  const yaxis = { tickvals: labels.map((_, i) => i), ticktext: labels, range, fixedrange: true, ticklabelstandoff: 8 };
  return { xaxis, yaxis, height: 84 + lineHeight * labels.length };
}

const rowLabels = (rows) => names(rows).map((name, i) => marked(name, rows[i].marks));
const byRuntime = (rows) => groups(rows, (row) => row.runtime);

// A legend entry that stays solid, whatever marks the first point has.
function legendKey(name, color, symbol) {
  return { x: [null], y: [null], mode: "markers", name, legendgroup: name, marker: { color, symbol, size: 10 }, showlegend: true };
}

function runtimePoints(rows, trace, size) {
  return byRuntime(rows).flatMap((some) => {
    const [name, color, shape] = [plain(some[0].runtime ?? "unknown runtime"), runtimeColour(some[0]), runtimeSymbol(some[0])];
    const points = { x: column(some, "test_s"), mode: "markers", marker: markers(some, color, shape, size), legendgroup: name };
    return [{ ...points, ...trace(some, color) }, legendKey(name, color, shape)];
  });
}

function latencyChart(rows) {
  if (!rows.length) return null;
  const data = runtimePoints(rows, (some, color) => ({
    y: some.map((row) => rows.indexOf(row)),
    error_x: errorBars(some, "test_s", "test_low_s", "test_high_s", color),
    hovertext: some.map((row) => hover(row)),
  }));
  const layout = listLayout(rowLabels(rows), timeAxis([...column(rows, "test_s"), ...column(rows, "test_high_s")]));
  const annotations = rows.map((row, y) => (
    { xref: "paper", x: 1, xanchor: "right", xshift: 70, y, text: `<b>${duration(row.test_s)}</b>`, showarrow: false }
  ));
  return { data, layout: { ...layout, annotations, margin: { r: 74 } } };
}

function phasesChart(all) {
  const rows = all.filter((row) => row.setup_s || row.first_s);
  if (!rows.length) return null;
  const phases = { setup: "setup_s", first: "first_s", test: "test_s" };
  const data = Object.entries(phases).map(([name, field], i) => ({
    name, showlegend: true, mode: "markers", x: column(rows, field), y: rows.map((_, y) => y),
    marker: { color: ["#8793a0", "#56b4e9", "#1c2530"][i], symbol: ["square", "triangle-up", "circle"][i], size: [10, 13, 8][i] },
    hovertext: rows.map((row) => hover(row, `${name} ${duration(row[field])}`)),
  }));
  return { data, layout: listLayout(rowLabels(rows), timeAxis(data.flatMap((trace) => trace.x)), 23) };
}

function spreadChart(all) {
  const rows = all.filter((row) => row.detail.percentiles[0] > 0);
  if (!rows.length) return null;
  const data = rows.flatMap((row, y) => {
    const times = row.detail.percentiles;
    const [lowerfence, q1, median, q3, upperfence] = times.map((time) => [time / times[2]]);
    const text = [1, 25, 50, 75, 99].map((p, i) => `p${p} ${duration(times[i])}`).join(", ");
    const box = { type: "box", orientation: "h", width: 0.6, line: { color: runtimeColour(row), width: 1.5 }, hoverinfo: "skip" };
    return [
      { ...box, y: [y], lowerfence, q1, median, q3, upperfence },
      { x: [1, upperfence[0]], y: [y, y], mode: "markers", marker: { opacity: 0 }, hovertext: hover(row, text) },
    ];
  });
  const wide = rows.some(({ detail }) => detail.percentiles[4] > 3 * detail.percentiles[2]);
  const scale = wide ? { type: "log", tickvals: [0.1, 0.2, 0.5, 0.7, 1, 1.5, 2, 3, 5, 10, 20, 50, 100, 1000] } : {};
  return { data, layout: listLayout(rowLabels(rows), { ...scale, ticksuffix: "×" }, 23) };
}

function threadsChart(rows) {
  const fields = [...Object.keys(SETTINGS).filter((field) => field !== "threads"), "cpus", "inputs", "runtime_version", "arch"];
  const warm = rows.filter((row) => row.threads && row.procedure === "warm");
  const found = groups(warm, (row) => JSON.stringify(fields.map((field) => row[field])))
    .map((alike) => groups(alike, (row) => row.threads).map(([newest]) => newest).sort((a, b) => a.threads - b.threads))
    .filter((line) => line.length > 1);
  if (!found.length) return null;
  const lines = found.slice(0, SYMBOLS.length);
  const labels = names(lines.map((line) => line[0]), "threads");
  const data = lines.map((line, i) => ({
    name: marked(labels[i], distinct(line.flatMap((row) => row.marks))), showlegend: true, mode: "lines+markers",
    x: column(line, "threads"), y: line.map((row) => line[0].test_s / row.test_s),
    line: { color: runtimeColour(line[0]), width: 1.5 }, marker: markers(line, runtimeColour(line[0]), SYMBOLS[i], 9),
    hovertext: line.map((row) => hover(row)),
  }));
  const counts = distinct(data.flatMap((trace) => trace.x)).sort((a, b) => a - b);
  data.unshift({ x: counts, y: counts.map((n) => n / counts[0]), mode: "lines", line: { color: GREY, dash: "dot", width: 1 }, hoverinfo: "skip" });
  const text = found.length > lines.length ? `The ${lines.length} newest of ${found.length}; the filters show the rest` : "";
  const legend = { orientation: "v", yref: "container", y: 0, yanchor: "bottom", title: { text } };
  const layout = { xaxis: { title: { text: "threads" }, tickvals: counts }, yaxis: { ticksuffix: "×", rangemode: "tozero" } };
  return { data, layout: { ...layout, legend, height: 300 + 20 * lines.length } };
}

function againstSpeed(rows, trace, yaxis) {
  if (!rows.length) return null;
  const data = runtimePoints(rows, trace, rows.length > 60 ? 6 : 10);
  return { data, layout: { xaxis: { ...timeAxis(column(rows, "test_s"), 0.1), title: { text: "latency" } }, yaxis } };
}

function quality(row) {
  const metric = report.metrics[row.metric];
  return `${metric.label} ${metric.percent ? percent(row.quality) : row.quality.toPrecision(4)}`;
}

function accuracyChart(rows) {
  if (!rows.length) return null;
  const metric = report.metrics[rows[0].metric];
  // Points that differ only in speed lie on a level, so one label at its right end serves them all.
  const levels = groups(rows, (row) => `${row.model} ${row.type}`).map((alike) => alike.sort((a, b) => b.test_s - a.test_s)[0]);
  const severalModels = distinct(column(rows, "model")).length > 1;
  const label = (row) => plain(`${severalModels ? shorten(row.model) : ""} ${row.type ?? ""}`);
  return againstSpeed(rows, (some, color) => ({
    y: column(some, "quality"), mode: "markers+text", textposition: "top right", cliponaxis: false,
    text: some.map((row) => (levels.length <= 12 && levels.includes(row) ? label(row) : "")),
    error_y: { ...errorBars(some, "quality", "quality_low", "quality_high", color), thickness: 0.8, width: 0 },
    hovertext: some.map((row) => hover(row, `${duration(row.test_s)}, ${plain(quality(row))} of ${row.dataset_count}`)),
  }), { tickformat: metric.percent ? ".2~%" : ".4~g", title: { text: plain(metric.label) } });
}

function memoryChart(rows) {
  return againstSpeed(rows.filter((row) => row.peak_rss_bytes), (some) => ({
    y: some.map((row) => row.peak_rss_bytes / 1e6),
    hovertext: some.map((row) => hover(row, `${duration(row.test_s)}, ${megabytes(row.peak_rss_bytes)}`)),
  }), { ticksuffix: " MB", rangemode: "tozero", ticklabelstandoff: 6 });
}

// Temperature gets a panel of its own, under the latency.
function overTime(latency, celsius, xaxis) {
  const yaxis = timeAxis(latency.y, 0.15);
  if (celsius.every((value) => value === null)) return { data: [latency], layout: { xaxis, yaxis } };
  const heat = { x: latency.x, y: celsius, yaxis: "y2", mode: "lines+markers", line: { color: PALETTE[1] }, marker: { size: 3 }, hoverinfo: "x+y" };
  const panels = { yaxis: { ...yaxis, domain: [0.42, 1] }, yaxis2: { domain: [0, 0.3], ticksuffix: " °C", nticks: 4 } };
  return { data: [latency, heat], layout: { xaxis: { ...xaxis, anchor: "y2" }, ...panels } };
}

function historyChart(rows) {
  const few = rows.length <= 100;
  return overTime({
    x: column(rows, "date"), y: column(rows, "test_s"), mode: "markers", hovertext: rows.map((row) => hover(row)),
    marker: markers(rows, PALETTE[0], "circle", few ? 8 : 4),
    error_y: { ...errorBars(rows, "test_s", "test_low_s", "test_high_s", PALETTE[0]), width: 0, thickness: few ? 1.3 : 0.3 },
  }, column(rows, "max_celsius"), { type: "date" });
}

function timelineChart(row) {
  const { timeline } = row.detail;
  return overTime({
    x: column(timeline, 0), y: column(timeline, 1), mode: "lines+markers", line: { color: PALETTE[0] }, marker: { size: 4 },
    hovertext: timeline.map((block) => hover(row, duration(block[1]))),
  }, column(timeline, 2), { ticksuffix: " s" });
}

function layersChart(row) {
  const { layers, profile_method: method, counted } = row.detail;
  const cost = counted ? whole : duration;
  const data = [{
    type: "bar", orientation: "h", x: column(layers, 3), y: layers.map((_, y) => y),
    marker: { color: layers.map(([, op]) => (op ? PALETTE[0] : GREY)) },
    text: layers.map((layer) => cost(layer[2])), textposition: "outside", cliponaxis: false,
    hovertext: layers.map(([name, op, amount]) => hover(row, `${name} ${op}: ${cost(amount)}`)),
  }];
  const xaxis = { tickformat: ".0%", title: { text: `share of the ${counted ? "instructions" : "time"} (${plain(shorten(method))})` } };
  return { data, layout: { ...listLayout(layers.map(([name]) => plain(shorten(name))), xaxis, 20), margin: { r: counted ? 90 : 60 } } };
}
