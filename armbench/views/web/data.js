// Unpacks what armbench/views/page_data.py wrote.

const report = JSON.parse(find("#data").textContent);
const isPooled = report.fields.map((field) => report.pooled.includes(field));
const oldestFirst = report.rows.map((values) => (
  Object.fromEntries(report.fields.map((field, i) => [field, isPooled[i] ? report.pool[values[i]] : values[i]]))
));
const results = [...oldestFirst].reverse();
const metrics = new Map(Object.entries(report.metrics));

const newestOfEach = (rows) => groups(rows, (row) => row.series).map(([newest]) => newest);
const byContest = (rows) => groups(rows, (row) => row.contest).sort(([a], [b]) => a.contest - b.contest);
const isTimed = (row) => row.kind === "run" && row.test_s > 0;
const fastestFirst = (rows) => [...rows].sort((a, b) => a.test_s - b.test_s);

function scoreOf(row, name = Object.keys(row.score.metrics)[0]) {
  const metric = metrics.get(name);
  const [low, high] = Object.hasOwn(row.score.ci95, name) ? row.score.ci95[name] : [];
  const [value, format] = [row.score.metrics[name], (number) => metricValue(metric, number)];
  return { value, low, high, brief: `${metric.label} ${format(value)}`, full: `${metric.label} ${withInterval(format, value, low, high)}` };
}
