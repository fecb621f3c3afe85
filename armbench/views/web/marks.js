// How a result's marks, runtime and precision look, which is the same in every view.

const MARKS = new Map(report.marks.map((mark) => [mark.name, mark]));
const RUNTIMES = distinct(results.map((row) => row.runtime)).filter(Boolean).sort();
const COLOURS = 8;
const SHAPES = {
  circle: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0", diamond: "M0-6.5L6.5 0L0 6.5L-6.5 0Z", square: "M-4.5-4.5h9v9h-9Z",
  triangle: "M0-6L6 5H-6Z", cross: "M-5-5L5 5M-5 5L5-5",
};
const TYPE_SHAPES = new Map([["f32", "circle"], ["f16", "square"], ["int8", "diamond"]]);

const hasLevel = (marks, level) => marks.some((mark) => MARKS.get(mark).level === level);
const levelOf = (marks) => ["grave", "doubt"].find((level) => hasLevel(marks, level)) ?? "";
const badge = (mark) => html("span", { class: `mark ${MARKS.get(mark).level}`, title: MARKS.get(mark).meaning }, mark);
const badges = (marks) => marks.map((mark) => [" ", badge(mark)]);
const tint = (colour) => `--series: var(--${colour})`;
const colourOf = (runtime) => tint(`series-${(RUNTIMES.indexOf(runtime) + COLOURS) % COLOURS}`);
const shapeOf = (type) => TYPE_SHAPES.get(type) ?? "triangle";

// The marks that all of these have can be said once. A grave one stays beside its figure.
function marksOfAll(lists) {
  const isCommon = (mark) => MARKS.get(mark).level !== "grave" && lists.every((marks) => marks.includes(mark));
  return lists.length > 2 ? lists[0].filter(isCommon) : [];
}

// A doubtful result is hollow, and a wrong one is a cross.
function marker(x, y, shape, style, level = "", scale = 1) {
  const d = SHAPES[level === "grave" ? "cross" : shape];
  return svg("svg", { x, y, style }, svg("path", { d, class: `shape ${level}`, transform: `scale(${scale})` }));
}

const keyOf = (text, ...look) => html("span", {}, svg("svg", { "aria-hidden": true }, marker("50%", "50%", ...look)), text);
const legend = (...keys) => html("div", { class: "legend" }, keys);

function doubtKeys(rows, shape = "circle") {
  const has = (level) => rows.some((row) => levelOf(row.marks) === level);
  return [
    has("doubt") && keyOf("hollow: doubtful", shape, tint("faint"), "doubt"),
    has("grave") && keyOf("wrong or invalid", shape, tint("faint"), "grave"),
  ];
}

function pointLegend(rows) {
  const values = (field) => distinct(rows.map((row) => row[field])).sort();
  return legend(
    values("runtime").map((runtime) => keyOf(runtime ?? "unknown runtime", "circle", colourOf(runtime))),
    values("type").map((type) => keyOf(type ?? "unknown precision", shapeOf(type), tint("faint"))),
    doubtKeys(rows),
  );
}

function meanings() {
  const terms = report.marks.map(({ name, meaning }) => [html("dt", {}, badge(name)), html("dd", {}, meaning)]);
  return terms.length > 0 && html("dl", {}, terms);
}
