// The charts of one model on one machine. Each is a function of its results, and is null if it has nothing to show.

const PHASES = [["Setup", "setup_s", "square", "edge"], ["First inference", "first_s", "triangle", "series-4"], ["Latency", "test_s", "circle", "ink"]];
const PERCENTILES = [1, 25, 50, 75, 99];

const timings = (rows) => fastestFirst(newestOfEach(rows).filter(isTimed));
const subject = (row, without, marks) => html("p", { class: "subject" }, `${titleOf(row)}: `, named(row, without, marks));

function phasesChart(all) {
  const rows = timings(all).filter((row) => row.setup_s || row.first_s);
  if (!rows.length) return null;
  const scale = fitting(rows.flatMap((row) => PHASES.map(([, field]) => row[field])), timeTick);
  const chart = barsOfRows("Setup, first inference and latency", rows, scale, (row) => {
    const known = PHASES.filter(([, field]) => row[field]);
    return {
      value: `${known[0][0].split(" ")[0].toLowerCase()} ${duration(row[known[0][1]])}`,
      shapes: known.map(([, field, shape, colour]) => marker(along(scale, row[field]), "50%", shape, tint(colour), levelOf(row.marks), 0.85)),
      tip: () => about(row, ...known.map(([title, field]) => `${title} ${duration(row[field])}`)),
    };
  });
  return [legend(PHASES.map(([title, , shape, colour]) => keyOf(title, shape, tint(colour))), doubtKeys(rows)), chart];
}

function spreadChart(all) {
  const rows = timings(all).filter((row) => row.detail?.percentiles[0] > 0);
  if (!rows.length) return null;
  const relative = ({ detail }) => detail.percentiles.map((time) => time / detail.percentiles[2]);
  const values = rows.flatMap(relative);
  const scale = (extent(values)[1] > 4 ? logarithmic : around)(values, (value) => `${briefly(value)}×`);
  return barsOfRows("Distribution", rows, scale, (row) => {
    const [least, lower, , upper, most] = relative(row);
    return {
      value: `p99 ${duration(row.detail.percentiles[4])}`,
      shapes: [whisker(scale, least, most), box(scale, lower, upper, colourOf(row.runtime), levelOf(row.marks))],
      tip: () => about(row, ...PERCENTILES.map((p, i) => `p${p} ${duration(row.detail.percentiles[i])}`)),
    };
  });
}

function threadsChart(all) {
  const rows = timings(all).filter((row) => row.speed_up);
  if (!rows.length) return null;
  rows.sort((a, b) => collator.compare(nameOf(a, "threads"), nameOf(b, "threads")) || a.threads - b.threads);
  const times = (value) => `${value.toFixed(2)}×`;
  const baseOf = (row) => oldestFirst[row.speed_up.base];
  const ideal = (row) => row.threads / baseOf(row).threads;
  const scale = fromZero(rows.flatMap((row) => [row.speed_up.value, ideal(row) * 1.1]), (value) => `${briefly(value)}×`);
  return barsOfRows("Thread scaling", rows, scale, (row) => {
    const [base, { value, interval, is_clear: isClear }] = [baseOf(row), row.speed_up];
    const marks = distinct([...row.marks, ...base.marks]);
    const verdict = interval ? `Speed-up ${withInterval(times, value, ...interval)}` : "These timings do not support a ratio.";
    return {
      name: `${nameOf(row, "threads")}, from ${base.threads} to ${row.threads}\xa0threads`, marks,
      value: isClear ? times(value) : "unclear",
      shapes: [amount(scale, value, row, marks), interval && whisker(scale, ...interval), upright(along(scale, ideal(row)), "guide")],
      tip: () => about(row, verdict, `From ${duration(base.test_s)} to ${duration(row.test_s)}`),
    };
  });
}

function memoryChart(all) {
  const rows = timings(all).filter((row) => row.peak_rss_bytes);
  if (!rows.length) return null;
  const figures = (row) => `${duration(row.test_s)}, ${size(row.peak_rss_bytes)}`;
  const drawn = rows.slice(0, MOST_POINTS);
  const points = drawn.map((row) => ({ x: row.test_s, y: row.peak_rss_bytes, look: lookOf(row), tip: () => about(row, figures(row)) }));
  const y = { ...fromZero(points.map((point) => point.y * 1.05), (bytes) => size(bytes, briefly)), title: "Memory" };
  const names = () => pointList(rows, (row) => [named(row), ` ${figures(row)}`]);
  return [
    pointLegend(drawn), plot(latencyAxis(drawn), y, points),
    drawn.length < rows.length && note(`Only the fastest ${whole(drawn.length)} are drawn.`),
    folded(`List the ${counted(rows.length, "configuration")}`, names),
  ];
}

// Temperature gets a plot of its own, under the latency.
function heatPlot(x, readings) {
  const known = readings.filter(([, celsius]) => isKnown(celsius));
  if (!known.length) return null;
  const degrees = (value) => `${briefly(value)}\xa0°C`;
  const y = { ...around(known.flatMap(([, celsius]) => [celsius - 1, celsius + 1]), degrees), title: "Temperature" };
  const style = tint("series-1");
  const points = known.map(([time, celsius]) => ({ x: time, y: celsius, look: ["circle", style, "", 0.4], tip: () => [degrees(celsius)] }));
  return html("div", { style: "--height: 130px" }, plot(x, y, points, [{ through: known, style }]));
}

function historyChart(all) {
  const dated = all.filter((row) => isTimed(row) && isKnown(row.time));
  const histories = groups(dated, (row) => row.history).filter((rows) => rows.length > 1);
  return chooser("History of", histories, ([row]) => nameOf(row, "runtime_version"), (history) => {
    const rows = history.slice(0, MOST_POINTS);
    const x = { ...dates(rows.map((row) => row.time)), title: "Date, in UTC" };
    const points = rows.map((row) => ({
      x: row.time, y: row.test_s, up: [row.test_low_s, row.test_high_s], look: lookOf(row),
      tip: () => about(row, `Latency ${latencyOf(row)}`),
    }));
    const versions = distinct(rows.map((row) => row.runtime_version).filter(Boolean)).reverse();
    const marked = distinct(rows.flatMap((row) => row.marks));
    return [
      subject(rows[0], "runtime_version", []), legend(doubtKeys(rows, shapeOf(rows[0].type))), plot(x, latencyAxis(rows), points),
      heatPlot(x, rows.map((row) => [row.time, row.max_celsius])),
      rows.length < history.length && note(`These are the newest ${whole(rows.length)} of ${whole(history.length)} results. The table has them all.`),
      marked.length > 0 && note(`Marks among these ${whole(rows.length)} results:`, badges(marked)),
      versions.length > 1 && note(`They span the runtime's versions ${versions.join(", ")}.`),
    ];
  });
}

function timelineChart(all) {
  const blocksOf = (row) => row.detail?.timeline.filter(([, latency]) => latency > 0) ?? [];
  return chooser("Run", timings(all).filter((row) => blocksOf(row).length > 1), (row) => inMenu(row), (row) => {
    const blocks = blocksOf(row);
    const x = { ...fromZero(blocks.map(([time]) => time), timeTick), title: "Time since the first block" };
    const y = { ...fitting(blocks.map(([, latency]) => latency), timeTick), title: "Latency" };
    const points = blocks.map(([time, latency]) => (
      { x: time, y: latency, look: [...lookOf(row), 0.5], tip: () => about(row, `${duration(latency)}, after ${duration(time)}`) }
    ));
    return [subject(row), plot(x, y, points, [{ through: blocks, style: colourOf(row.runtime) }]), heatPlot(x, blocks.map(([time, , celsius]) => [time, celsius]))];
  });
}

function layersChart(all) {
  return chooser("Profile", all.filter((row) => row.detail?.layers.length), (row) => inMenu(row), (row) => {
    const { layers, profile_method: method, counted: isCounted } = row.detail;
    const scale = fromZero(layers.map(({ share }) => share), (share) => `${briefly(share * 100)}%`);
    const cost = isCounted ? whole : duration;
    const draw = (some) => bars("Cost of each layer", some.map(({ name, op, share, rate, ...layer }) => ({
      label: [name, op && html("span", { class: "place" }, ` ${op}`)],
      value: `${cost(layer.cost)} · ${percent(share)}`,
      shapes: box(scale, 0, share, op ? colourOf(row.runtime) : tint("edge"), levelOf(row.marks)),
      tip: () => [name, op, `${cost(layer.cost)}${isCounted ? " instructions" : ""}, ${percent(share)} of the sum of all layers`, rate],
    })), scale);
    const more = (rest) => `Show the other layers, which are ${percent(rest.reduce((sum, { share }) => sum + share, 0))} of the sum`;
    const total = `Each share is of the sum of all ${counted(row.profile.count, "layer")}, which is ${row.profile.total.replace(/\.$/, "uctions")}.`;
    return [subject(row), note(total, method && ` Method: ${method.replace(/\.$/, "")}.`), firstFew(layers, MOST_BARS, draw, more)];
  });
}

const CLOSER_CHARTS = {
  phases: phasesChart, spread: spreadChart, threads: threadsChart, memory: memoryChart,
  history: historyChart, timeline: timelineChart, layers: layersChart,
};

function drawCloser(rows) {
  const hasFigures = (row) => (isTimed(row) && (row.setup_s || row.first_s || row.peak_rss_bytes)) || row.detail?.layers.length;
  const contests = byContest(rows).filter((alike) => alike.some(hasFigures)).sort((a, b) => b.length - a.length);
  show("closer", chooser("Model and machine", contests, ([row]) => titleOf(row), (alike) => {
    for (const [id, chart] of Object.entries(CLOSER_CHARTS)) show(id, chart(alike));
    const profiled = contests.filter((other) => other !== alike && other.some((row) => row.detail?.layers.length));
    const elsewhere = profiled.length > 0 && ` The menu also leads to the layers of ${inWords(profiled.map(([row]) => titleOf(row)))}.`;
    return html("p", { class: "subject" }, "These charts are of ", html("span", { class: "name" }, titleOf(alike[0])), ".", elsewhere);
  }));
}
