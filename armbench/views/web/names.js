// What a configuration is called. Names come from the whole store, so no filter can drop a setting from one.

// These are named only where results of one contest differ in them, and a version only within its runtime.
const RARER_SETTINGS = { target: (name) => name, cpus: (list) => `cpus\xa0${list}`, runtime_version: (number) => `version\xa0${number}` };

const scopeOf = (row, field) => JSON.stringify([field, row.contest, field === "runtime_version" && row.runtime]);
const varied = new Set(Object.keys(RARER_SETTINGS).flatMap((field) => (
  groups(newestOfEach(results).filter((row) => isKnown(row[field])), (row) => scopeOf(row, field))
    .filter((rows) => rows.some((row) => row[field] !== rows[0][field])).map(([row]) => scopeOf(row, field))
)));

// Options that all of a contest's configurations have, such as its preprocessing, are said once in its finding.
const optionsOf = (row) => row.options?.split(", ") ?? [];
const commonOptions = byContest(results).map((rows) => (
  rows.some((row) => row.series !== rows[0].series) ? optionsOf(rows[0]).filter((option) => rows.every((row) => optionsOf(row).includes(option))) : []
));

function settingsOf(row, without) {
  const rarer = Object.keys(RARER_SETTINGS).filter((field) => field !== without && isKnown(row[field]) && varied.has(scopeOf(row, field)));
  const parts = [
    row.kind !== "run" && row.kind, row.scenario, row.runtime, row.type,
    row.threads && without !== "threads" && counted(row.threads, "thread").replace(" ", "\xa0"),
    ...rarer.map((field) => RARER_SETTINGS[field](row[field])),
    ...apartFrom(commonOptions[row.contest], optionsOf(row)), row.procedure === "once" && row.kind === "run" && "once",
  ];
  return parts.filter(Boolean).join("\xa0· ") || "unknown settings";
}

// Configurations may still differ in something that has no name here, such as the file of another tool.
const variants = new Map();
for (const alike of groups(newestOfEach(results).filter((row) => row.status !== "failed"), (row) => `${row.contest} ${settingsOf(row)}`)) {
  if (alike.length > 1) alike.reverse().forEach((row, i) => variants.set(row.series, `\xa0· variant ${i + 1}`));
}

const nameOf = (row, without) => settingsOf(row, without) + (variants.get(row.series) ?? "");
const named = (row, without, marks = row.marks) => [html("span", { class: "name" }, nameOf(row, without)), badges(marks)];
const inMenu = (row, without) => nameOf(row, without) + (row.marks.length ? ` (${row.marks.join(", ")})` : "");

function titleOf(row) {
  const { model, place } = report.contests[row.contest];
  return `${model} ${place}`;
}

function heading(row) {
  const { model, place } = report.contests[row.contest];
  return html("h3", {}, model, " ", html("span", { class: "place" }, place));
}

// A tooltip's lines.
const about = (row, ...lines) => [titleOf(row), named(row), ...lines, isKnown(row.time) && `${minute(row.time)} UTC`];
