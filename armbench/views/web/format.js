// Numbers as people read them. They match armbench/support/units.py.

const threeFigures = (value) => value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);
const briefly = (value) => String(+value.toPrecision(6));
const whole = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${(share * 100).toFixed(1)}%`;
const minute = (time) => new Date(time * 1000).toISOString().slice(0, 16).replace("T", " ");

function inUnits(value, units, format) {
  const [scale, unit] = units.find(([least]) => value >= 0.9995 * least) ?? units.at(-1);
  return format(value / scale) + unit;
}

const duration = (seconds, format = threeFigures) => inUnits(seconds, [[1, "\xa0s"], [1e-3, "\xa0ms"], [1e-6, "\xa0µs"]], format);
const size = (bytes, format = threeFigures) => inUnits(bytes, [[1e9, "\xa0GB"], [1e6, "\xa0MB"], [1e3, "\xa0kB"]], format);
const roundCount = (count) => inUnits(count, [[1e9, "\xa0G"], [1e6, "\xa0M"], [1e3, "\xa0k"], [1, ""]], briefly);

function metricValue({ digits, style, unit }, value) {
  if (style === "%") return `${(value * 100).toFixed(digits)}%${unit}`;
  return (style === "f" ? value.toFixed(digits) : +value.toPrecision(digits)) + unit;
}

const withInterval = (format, value, low, high) => format(value) + (isKnown(low) ? ` (${format(low)} to ${format(high)})` : "");
const latencyOf = (row) => withInterval(duration, row.test_s, row.test_low_s, row.test_high_s);

function inWords(texts, most = 8) {
  const rest = texts.length - most;
  return texts.slice(0, most).join("; ") + (rest > 0 ? `; and ${whole(rest)} more` : "");
}
