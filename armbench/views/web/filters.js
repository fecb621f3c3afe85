// The filters. They live in the address, after the #, so that a view can be bookmarked or sent.

const DOUBTFUL = "doubtful";
const hasMark = (row, mark) => (mark === DOUBTFUL ? Boolean(levelOf(row.marks)) : row.marks.includes(mark));
const valuesOf = (field) => distinct(results.map((row) => row[field])).filter(Boolean).sort(collator.compare);
const markChoices = [...(results.some((row) => hasMark(row, DOUBTFUL)) ? [DOUBTFUL] : []), ...MARKS.keys()];

function fieldFilter(name, title) {
  const values = valuesOf(name);
  return { name, title, values, none: "All", isUseful: values.length > 1, admits: (row, value) => row[name] === value };
}

const markFilter = (name, title, admits) => ({ name, title, values: markChoices, none: "No filter", isUseful: MARKS.size > 0, admits });
const FILTERS = [
  fieldFilter("model", "Model"), fieldFilter("machine", "Machine"), fieldFilter("runtime", "Runtime"), fieldFilter("type", "Precision"),
  markFilter("mark", "Only if marked", hasMark), markFilter("no-mark", "Hide if marked", (row, mark) => !hasMark(row, mark)),
];

const inAddress = () => new URLSearchParams(location.hash.slice(1));

// Sets the menus from the address, and gives the results that pass.
function filtered() {
  const wanted = inAddress();
  const chosen = FILTERS.filter(({ name }) => wanted.get(name));
  for (const filter of FILTERS) {
    const [select, value] = [find(`#filters [name=${filter.name}]`), wanted.get(filter.name) ?? ""];
    // An address may come from another report. Its value is shown all the same, to explain why nothing matches.
    if (![...select.options].some((option) => option.value === value)) select.add(new Option(value, value));
    select.value = value;
    select.classList.toggle("is-set", Boolean(value));
    select.parentElement.hidden &&= !value;
  }
  const rows = results.filter((row) => chosen.every(({ name, admits }) => admits(row, wanted.get(name))));
  find("#matching").textContent = chosen.length ? `${whole(rows.length)} of ${counted(results.length, "result")}` : "";
  find("#filters button").ariaDisabled = !chosen.length;
  find("#filters").hidden = !find("#filters label:not([hidden])");
  return rows;
}

function setUpFilters(redraw) {
  const form = find("#filters");
  const go = (pairs) => {
    const before = form.getBoundingClientRect().top;
    history.replaceState(null, "", `#${new URLSearchParams(pairs)}`);
    redraw();
    scrollBy(0, form.getBoundingClientRect().top - before); // the findings above may have changed in height
  };
  refill(find("#filters .choices"), FILTERS.map(({ name, title, values, none, isUseful }) => (
    html("label", { hidden: !isUseful }, title, html("select", { name }, new Option(none, ""), values.map((value) => new Option(value, value))))
  )));
  form.onchange = () => go([...new FormData(form)].filter(([, value]) => value));
  form.onreset = (event) => {
    event.preventDefault();
    go([]);
  };
  addEventListener("hashchange", redraw);
}
