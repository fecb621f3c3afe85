// A chart with one labelled line for each item. An item has a `label`, a `value` as text, `shapes` and a `tip`.

const MOST_BARS = 10;

function bars(title, items, scale) {
  const lines = items.map(({ label, value, shapes, tip }) => ({
    tip,
    node: html("div", { class: "bar" },
      html("span", {}, label), html("span", { class: "value" }, value), svg("svg", { "aria-hidden": true }, gridLines(scale), shapes)),
  }));
  const chart = html("div", { class: "bars" }, lines.map(({ node }) => node), html("div", { class: "bar" }, tickLabels(scale)));
  return withTooltips(chart, title, lines, (event) => lines.find(({ node }) => node.contains(event.target)));
}

// The same for configurations, of which a long list has its tail folded under their names.
function barsOfRows(title, rows, scale, item) {
  const common = marksOfAll(rows.map((row) => row.marks));
  const line = (row) => {
    const { name = nameOf(row), marks = row.marks, ...rest } = item(row);
    return { label: [name, badges(apartFrom(common, marks))], ...rest };
  };
  const more = (rest) => `Show ${rest.length} more: ${inWords(rest.map((row) => inMenu(row)), 4)}`;
  return [
    common.length > 0 && html("p", { class: "note common" }, "Every row is marked", badges(common)),
    firstFew(rows, MOST_BARS, (some) => bars(title, some.map(line), scale), more),
  ];
}

const onMidline = (...shapes) => svg("svg", { y: "50%" }, shapes);

function box(scale, from, to, style, level) {
  const [left, right] = [from, to].map((value) => clamped(scale.at(value)));
  return onMidline(svg("rect", { x: `${left}%`, width: `${Math.max(right - left, 0.3)}%`, y: -6, height: 12, rx: 2, class: `shape ${level}`, style }));
}

// An end that lies beyond the scale has no cap.
function whisker(scale, low, high) {
  if (!isKnown(low)) return null;
  const line = (from, to, reach) => svg("line", { x1: along(scale, from), x2: along(scale, to), y1: -reach, y2: reach, class: "whisker" });
  return onMidline(line(low, high, 0), [low, high].filter((end) => scale.at(end) <= 100).map((end) => line(end, end, 3.5)));
}

// A bar's length would mislead on a logarithmic scale, so there it is a point.
function amount(scale, value, row, marks = row.marks) {
  const look = [colourOf(row.runtime), levelOf(marks)];
  return scale.isLog ? marker(along(scale, value), "50%", shapeOf(row.type), ...look) : box(scale, 0, value, ...look);
}
