// Speed against any metric of quality, for the models that were scored on one dataset and ran on one machine.

const MOST_NUMBERED = 12;
const COSTS = [
  { has: isTimed, of: (row) => row.test_s, text: latencyOf, axis: latencyAxis, suffix: "" },
  { has: (row) => row.estimate, of: (row) => row.estimate.s, text: (row) => row.estimate.brief, axis: estimatesAxis, suffix: ", by estimates" },
  {
    has: (row) => row.instructions && !isTimed(row) && !row.estimate, of: (row) => row.instructions, text: (row) => counted(row.instructions, "instruction"),
    axis: countsAxis, suffix: ", by instructions",
  },
];

// Cheapest first, each better than all before it. Only results that may be ranked can be on it.
function frontOf(rows, cost, quality) {
  const front = [];
  for (const row of rows.filter(({ ranked }) => ranked).sort((a, b) => cost(a) - cost(b) || quality(b) - quality(a))) {
    if (!front.length || quality(row) > quality(front.at(-1))) front.push(row);
  }
  return front;
}

function qualityChoices(runs) {
  const scored = runs.filter((row) => row.score);
  const shortNames = groups(distinct(scored.map((row) => row.score)), (score) => score.short);
  const ambiguous = new Set(shortNames.filter((alike) => distinct(alike.map((score) => score.dataset)).length > 1).flat());
  return COSTS.flatMap((cost) => (
    groups(scored.filter(cost.has), ({ score, machine, batch }) => JSON.stringify([score.dataset, score.count, machine, batch])).flatMap((alike) => {
      const [{ score, machine, batch }] = alike;
      const samples = `${counted(score.count, "sample")} of ${ambiguous.has(score) ? score.dataset : score.short}`;
      const where = `on ${samples}, ${machine ?? "an unknown machine"}${batch > 1 ? `, batch ${batch}` : ""}${cost.suffix}`;
      return distinct(alike.flatMap((row) => Object.keys(row.score.metrics))).map((name) => (
        { name, cost, title: `${metrics.get(name).label} ${where}`, rows: alike.filter((row) => Object.hasOwn(row.score.metrics, name)) }
      ));
    })
  ));
}

function qualityChart({ name, cost, title, rows: all }, runs) {
  const [metric, quality] = [metrics.get(name), (row) => row.score.metrics[name]];
  const front = frontOf(all, cost.of, (row) => (metric.better === "lower" ? -quality(row) : quality(row)));
  const everyPoint = distinct([...front, ...all]);
  const rows = everyPoint.slice(0, MOST_POINTS);
  const drawn = new Set(rows);
  const place = (row) => [cost.of(row), quality(row)];
  const points = rows.map((row) => {
    const score = scoreOf(row, name);
    const lent = row.score.lender && `That is the f32 model's own score, measured with ${row.score.lender}.`;
    return {
      x: cost.of(row), y: score.value, across: [row.test_low_s, row.test_high_s], up: [score.low, score.high], look: lookOf(row),
      text: front.length <= MOST_NUMBERED && front.includes(row) && String(front.indexOf(row) + 1),
      tip: () => about(row, cost.text(row), score.full, lent),
    };
  });
  const joins = rows.filter((row) => drawn.has(oldestFirst[row.twin])).map((row) => (
    { through: [place(oldestFirst[row.twin]), place(row)], look: "join", style: colourOf(row.runtime) }
  ));
  const steps = front.flatMap((row, i) => (i ? [[cost.of(row), quality(front[i - 1])], place(row)] : [place(row)]));
  const tick = (value) => (metric.style === "%" ? `${briefly(value * 100)}%` : briefly(value) + metric.unit);
  const y = { ...around(points.flatMap((point) => [point.y, ...point.up]), tick), title };
  const chart = plot(cost.axis(rows), y, points, [...joins, { through: steps, look: "front" }]);

  const describe = (row) => [`${row.model} `, named(row), html("div", {}, `${cost.text(row)}, ${scoreOf(row, name).brief}`)];
  const contests = new Set(all.map((row) => row.contest));
  const [plotted, hidden] = [new Set(all), everyPoint.slice(MOST_POINTS)];
  const unscored = runs.filter((row) => contests.has(row.contest) && cost.has(row) && !plotted.has(row));
  const behind = rows.filter((row) => !front.includes(row)).sort((a, b) => cost.of(a) - cost.of(b));
  const list = (some, words, line = describe) => some.length > 0 && folded(`${counted(some.length, "configuration")} ${words}`, () => pointList(some, line));
  return [
    html("div", { class: "beside" },
      html("div", {}, pointLegend(rows), chart),
      html("div", {},
        front.length > 0 && [html("h3", {}, "On the front"), pointList(front, describe, "ol")],
        list(behind, "off the front"), list(hidden, "beyond the most that are drawn"),
        list(unscored, "without this score", (row) => [`${row.model} `, named(row)]),
        rows.some((row) => row.score.lender) && note("A checked f32 configuration that was not scored is drawn at the score of one that was."))),
  ];
}

function drawQuality(rows) {
  const runs = newestOfEach(rows).filter((row) => row.kind === "run");
  show("quality", chooser("Metric and dataset", qualityChoices(runs), ({ title }) => title, (choice) => qualityChart(choice, runs)));
}
