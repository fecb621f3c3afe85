// A scale has `at`, which turns a value into a percentage of the axis, and `ticks`, each a value and its text.

const MOST_TICKS = 8;
const MOST_NARROW_TICKS = 5;
const LOG_FROM = 30; // the ratio of the largest value to the least

const extent = (values) => values.filter(isKnown).reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);

function linear(low, high, format) {
  const decade = 10 ** Math.floor(Math.log10((high - low) / (MOST_TICKS - 1)));
  const step = decade * [1, 2, 5, 10].find((n) => n * decade * (MOST_TICKS - 0.999) >= high - low);
  const values = Array.from({ length: MOST_TICKS }, (_, i) => (Math.ceil(low / step) + i) * step);
  const ticks = values.filter((value) => value <= high + step / 1e6).map((value) => [value, value ? format(value) : "0"]);
  return { at: (value) => (100 * (value - low)) / (high - low), ticks };
}

const fromZero = (values, format) => linear(0, extent(values)[1] * 1.04 || 1, format);

function around(values, format) {
  const [low, high] = extent(values);
  const room = (high - low) * 0.1 || Math.abs(high) * 0.01 || 1;
  return linear(low - room, high + room, format);
}

function logarithmic(values, format) {
  const [least, most] = extent(values.filter((value) => value > 0)).map(Math.log10);
  const room = (most - least) * 0.05 || 0.3;
  const [low, high] = [least - room, most + room];
  const every = Math.ceil((high - low) / (MOST_TICKS - 1));
  const decades = Array.from({ length: MOST_TICKS + 1 }, (_, i) => 10 ** (Math.floor(low) + i * every));
  const multiples = high - low > 3.5 ? [1] : high - low > 2 ? [1, 3] : [1, 2, 5];
  const at = (value) => Math.max((100 * (Math.log10(value) - low)) / (high - low), 0);
  const inside = decades.flatMap((decade) => multiples.map((n) => n * decade)).filter((value) => at(value) > 0 && at(value) <= 100);
  return { at, ticks: inside.map((value) => [value, format(value)]), isLog: true };
}

// From zero, so that small differences look small, unless the values are far apart.
function fitting(values, format, ends = []) {
  const [least, most] = extent(values.filter((value) => value > 0));
  const near = ends.filter((end) => end > least / 2).map((end) => Math.min(end, 2 * most));
  return (most / least < LOG_FROM ? fromZero : logarithmic)([...values, ...near], format);
}

function dates(times) {
  const [first, last] = extent(times);
  const room = (last - first) * 0.17 || 60; // for half a label on a phone
  const ticks = [first, (first + last) / 2, last].map((time) => [time, minute(time).replace(" ", "\n")]);
  const at = (time) => (100 * (time - first + room)) / (last - first + 2 * room);
  return { at, ticks: groups(ticks, ([, text]) => text).map(([tick]) => tick), isTall: true };
}

const timeTick = (seconds) => duration(seconds, briefly);
const clamped = (share) => Math.min(Math.max(share, 0), 100);
const along = (scale, value) => `${clamped(scale.at(value)).toFixed(2)}%`;

function tickLabels(scale) {
  const labels = scale.ticks.map(([value, text], i) => {
    const at = scale.at(value);
    const shift = Math.min(at * 10, Math.max(50, 100 - (100 - at) * 10)); // the labels at the ends stay inside
    const isMinor = scale.ticks.length > MOST_NARROW_TICKS && i % 2;
    return html("span", { class: isMinor ? "minor" : null, style: `left: ${at}%; transform: translateX(-${shift}%)` }, text);
  });
  return html("div", { class: scale.isTall ? "ticks tall" : "ticks", "aria-hidden": true }, labels);
}

const upright = (x, look) => svg("line", { x1: x, x2: x, y1: 0, y2: "100%", class: look });
const gridLines = (scale) => scale.ticks.map(([value]) => upright(along(scale, value), "grid"));
