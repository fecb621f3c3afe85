// The findings that armbench/reporting/contest_finding.py wrote, with each configuration's name and marks put in.

const MOST_FINDINGS = 6;

// A sentence is made of texts, numbers of results, and `{ twin: number }` for the same configuration in f32.
const citedIn = (part) => oldestFirst[typeof part === "string" ? -1 : part.twin ?? part];
const findingOf = ([row]) => report.contests[row.contest].finding;

function findingCard(rows) {
  const { standing, leader, figure, speed, trades, notes } = findingOf(rows);
  const best = isKnown(leader) ? oldestFirst[leader] : null;
  const cited = distinct([best, ...[speed, trades, notes].flat(2).map(citedIn)].filter(Boolean));
  const common = best ? marksOfAll(cited.map((row) => row.marks)) : [];
  const written = (parts) => parts.map((part) => {
    const row = citedIn(part);
    if (!row) return part;
    const marks = apartFrom(common, row.marks);
    return isKnown(part.twin) ? ["its f32 version", badges(marks)] : named(row, null, marks);
  });
  const options = commonOptions[rows[0].contest];
  const small = [
    options.length > 0 && `All ran with ${options.join(", ")}.`,
    common.length > 0 && ["Every result named here is marked", badges(common), "."], ...notes.map(written),
  ].filter(Boolean);
  return html("article", { class: "card finding" },
    heading(rows[0]),
    html("div", { class: "lead", style: best && colourOf(best.runtime) },
      html("p", { class: "standing" }, standing), best && [html("p", { class: "figure" }, figure), html("p", {}, named(best))]),
    speed.map((parts) => html("p", {}, written(parts))),
    trades.length > 0 && [html("h4", {}, "Lower precision"), html("ul", {}, trades.map((parts) => html("li", {}, written(parts))))],
    small.length > 0 && note(small.map((sentence) => [sentence, " "])));
}

const moreContests = (rest) => `Show ${rest.length} more: ${inWords(rest.map(([row]) => titleOf(row)), 24)}`;

function drawFindings(rows) {
  const contests = byContest(rows).filter(findingOf).sort((a, b) => isKnown(findingOf(b).leader) - isKnown(findingOf(a).leader));
  const shown = new Set(contests.map(([row]) => row.contest));
  find("#findings > .about").hidden = results.filter((row) => shown.has(row.contest)).length === contests.flat().length;
  const cards = (some) => html("div", { class: "panels" }, some.map(findingCard));
  show("findings", contests.length > 0 && firstFew(contests, MOST_FINDINGS, cards, moreContests));
}
