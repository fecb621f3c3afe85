
// The filters, the table, and which rows each chart gets. Users' text only ever goes into text nodes.

const MAX_LISTED = 20;
const MAX_POINTS = 2000;
const MAX_CHOICES = 200;
const PAGE_ROWS = 25;
const FILTERS = ["model", "machine", "runtime", "type"];
const COLUMNS = [
  ["Date", "date", day], ["Model", "model"], ["Marks", "marks"], ["Kind", "kind"], ["Scenario", "scenario"],
  ["Machine", "machine"], ["Runtime", "runtime"], ["Target", "target"], ["Type", "type"], ["Batch", "batch"],
  ["Threads", "threads"], ["Instructions", "instructions", whole],
  ["Setup", "setup_s", duration], ["First", "first_s", duration], ["Test", "test_s", duration],
  ["p99", "p99_s", duration], ["Memory", "peak_rss_bytes", megabytes], ["Quality", "quality"],
];

const find = (selector) => document.querySelector(selector);
const report = JSON.parse(find("#data").textContent);
const results = report.rows.map((values) => Object.fromEntries(report.fields.map((f, i) => [f, values[i]]))).reverse();
const collator = new Intl.Collator("en", { numeric: true });
const view = { rows: results, filters: {}, sort: "date", descending: true, page: 0 };
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const badge = (mark) => element("span", { className: `mark ${SEVERITY[mark] ?? ""}`, title: report.marks[mark] }, mark);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function draw(id, chart) {
  const [section, place] = [find(`#${id}`), find(`#${id} .chart`)];
  section.hidden = !chart;
  if (!chart) return Plotly.purge(place);
  const axis = { automargin: true, gridcolor: "#edf0f3", zeroline: false };
  const { layout } = chart;
  place.style.height = `${layout.height ?? 340}px`;
  Plotly.react(place, chart.data.map((trace) => ({ hoverinfo: "text", showlegend: false, ...trace })), {
    font: { family: "system-ui, sans-serif", size: 12, color: "#1c2530" }, hovermode: "closest",
    hoverlabel: { bgcolor: "white", bordercolor: GREY, align: "left", font: { color: "#1c2530" } },
    ...layout, height: undefined, showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", tracegroupgap: 0, ...layout.legend },
    margin: { l: 10, r: 24, t: 34, b: 34, ...layout.margin },
    xaxis: { ...axis, ...layout.xaxis }, yaxis: { ...axis, ...layout.yaxis }, yaxis2: { ...axis, ...layout.yaxis2 },
  }, { displayModeBar: false, responsive: true });
}

// A chart of one thing at a time, with a list to choose it from.
function drawChosen(id, choices, labels, chart) {
  const select = find(`#${id} select`);
  select.replaceChildren(...labels.map((label) => new Option(label)));
  select.onchange = () => draw(id, choices.length ? chart(choices[select.selectedIndex]) : null);
  select.onchange();
}

function drawOneOf(id, rows, chart) {
  const newest = rows.slice(0, MAX_CHOICES);
  const labels = names(newest).map((name, i) => name + (newest[i].marks.length ? ` (${newest[i].marks.join(", ")})` : ""));
  drawChosen(id, newest, labels, chart);
}

function drawCharts() {
  const timed = view.rows.filter((row) => row.kind === "run" && row.test_s > 0);
  const newest = timed.filter((row) => row.detail);
  const listed = newest.slice(0, MAX_LISTED).sort((a, b) => collator.compare(a.model, b.model) || a.test_s - b.test_s);
  find("#shown").textContent = newest.length > listed.length
    ? `Showing the ${listed.length} newest of ${counted(newest.length, "configuration")}: narrow the filters to see others.`
    : timed.length > newest.length ? "Showing the newest result of each configuration." : "";
  draw("latency", latencyChart(listed));
  draw("phases", phasesChart(listed));
  draw("spread", spreadChart(listed));
  draw("threads", threadsChart(newest));
  draw("memory", memoryChart(newest.slice(0, MAX_POINTS)));
  const datasets = groups(newest.filter((row) => row.quality !== null).slice(0, MAX_POINTS), (row) => `${row.metric} ${row.dataset}`);
  drawChosen("accuracy", datasets, datasets.map(([row]) => `${report.metrics[row.metric].label} on ${row.dataset ?? "an unnamed dataset"}`), accuracyChart);
  const repeated = groups(timed.filter((row) => Date.parse(row.date)), (row) => row.history).filter((rows) => rows.length > 1);
  const sittings = new Map(repeated.map((rows) => [rows[0], rows]));
  drawOneOf("history", [...sittings.keys()], (row) => historyChart(sittings.get(row).slice(0, MAX_POINTS)));
  drawOneOf("timeline", newest.filter((row) => row.detail.timeline.filter((block) => block[1] > 0).length > 1), timelineChart);
  drawOneOf("layers", view.rows.filter((row) => row.detail?.layers.length), layersChart);
  const halves = [...document.querySelectorAll("section:not(.wide):not([hidden])")];
  halves.forEach((section, i) => {
    section.style.gridColumn = i === halves.length - 1 && i % 2 === 0 ? "1 / -1" : "";
  });
  for (const section of halves) Plotly.Plots.resize(section.querySelector(".chart"));
}

function inOrder(a, b) {
  const [x, y] = [a[view.sort], b[view.sort]];
  if (x === null || y === null) return (x === null) - (y === null);
  return (typeof x === "number" ? x - y : collator.compare(x, y)) * (view.descending ? -1 : 1);
}

function tableRow(row, columns) {
  const cells = columns.map(({ field, format = String, className }) => element("td", { className },
    ...(field === "marks" ? row.marks.map(badge) : [row[field] === null ? "–" : field === "quality" ? quality(row) : format(row[field])])));
  const lines = [
    row.error, ...row.warnings.map((number) => report.notices[number]),
    row.test_low_s && `Test, 95% interval: ${duration(row.test_low_s)} to ${duration(row.test_high_s)}`,
    row.command, row.file,
  ];
  const more = element("tr", { className: "more", hidden: true },
    element("td", { colSpan: columns.length }, ...lines.filter(Boolean).map((line) => element("p", {}, line))));
  const toggle = () => (more.hidden = !more.hidden);
  const events = { onclick: toggle, onkeydown: (event) => void (event.key === "Enter" && toggle()) };
  return [element("tr", { className: "result", tabIndex: 0, ...events }, ...cells), more];
}

function drawTable() {
  const columns = COLUMNS.flatMap(([title, field, format]) => {
    const known = view.rows.find((row) => row[field] !== null && row[field].length !== 0 && (field !== "kind" || row.kind !== "run"));
    return known ? [{ title, field, format, className: typeof known[field] === "number" ? "number" : field }] : [];
  });
  find("thead").replaceChildren(element("tr", {}, ...columns.map(({ title, field, className }) => {
    const onclick = () => update({ sort: field, descending: view.sort === field && !view.descending, page: 0 });
    const heading = element("th", { className, onclick }, element("button", {}, title));
    if (view.sort === field) heading.setAttribute("aria-sort", view.descending ? "descending" : "ascending");
    return heading;
  })));
  const [start, count] = [view.page * PAGE_ROWS, view.rows.length];
  const rows = [...view.rows].sort(inOrder).slice(start, start + PAGE_ROWS);
  find("tbody").replaceChildren(...rows.flatMap((row) => tableRow(row, columns)));
  find("#pager").hidden = count > 0 && count <= PAGE_ROWS;
  find("#pager span").textContent = count ? `${start + 1} to ${start + rows.length} of ${count.toLocaleString("en")}` : "No results match.";
  find("#previous").disabled = start === 0;
  find("#next").disabled = start + PAGE_ROWS >= count;
}

function update(change) {
  Object.assign(view, change);
  if (change.rows) drawCharts();
  drawTable();
}

function filterBy(field) {
  const values = distinct(column(results, field)).filter(Boolean).sort(collator.compare);
  const onchange = ({ target }) => {
    view.filters[field] = target.value;
    const chosen = Object.entries(view.filters).filter(([, value]) => value);
    update({ rows: results.filter((row) => chosen.every(([name, value]) => row[name] === value)), page: 0 });
  };
  const select = element("select", { name: field, onchange }, new Option("All", ""), ...values.map((value) => new Option(value, value)));
  return element("label", { hidden: values.length < 2 }, field[0].toUpperCase() + field.slice(1), select);
}

function overview() {
  const days = distinct(column(results, "date").filter(Boolean).map((date) => date.slice(0, 10)));
  const kinds = (field) => {
    const values = distinct(column(results, field)).filter(Boolean);
    return values.length > 1 ? counted(values.length, field) : results.every((row) => row[field]) && values[0];
  };
  const parts = [counted(results.length, "result"), ...FILTERS.map(kinds), distinct([days.at(-1), days[0]]).join(" to ")];
  return [...parts, report.skipped.length && `${counted(report.skipped.length, "file")} skipped`].filter(Boolean).join(" · ");
}

function list(id, lines) {
  find(`#${id}`).hidden = !lines.length;
  for (const line of lines) find(`#${id} div`).append(element("p", {}, ...line));
}

const used = new Set(results.flatMap((row) => row.marks));
list("marks", Object.entries(report.marks).filter(([mark]) => used.has(mark)).map(([mark, meaning]) => [badge(mark), meaning]));
find("#counts").textContent = results.some((row) => row.instructions) ? report.not_a_time : "";
list("skipped", report.skipped.map((message) => [message]));
find("#overview").textContent = overview();
find("#filters").append(...FILTERS.map(filterBy));
find("#previous").onclick = () => update({ page: view.page - 1 });
find("#next").onclick = () => update({ page: view.page + 1 });
update({ rows: results });
