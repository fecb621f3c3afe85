// Making elements, and grouping lists. Users' text only ever goes into text nodes and attributes.

const find = (selector) => document.querySelector(selector);
const distinct = (values) => [...new Set(values)];
const apartFrom = (said, values) => values.filter((value) => !said.includes(value));
const isKnown = (value) => value !== null && value !== undefined;
const collator = new Intl.Collator("en", { numeric: true });

function filled(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made[name] = value;
    else if (isKnown(value) && value !== false) made.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) made.append(child);
  return made;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const note = (...children) => html("p", { class: "note" }, children);

function refill(place, ...children) {
  place.replaceChildren();
  filled(place, {}, children);
}

// Fills a section, and hides it if it has nothing to show.
function show(id, content) {
  find(`#${id}`).hidden = !content;
  refill(find(`#${id} > .content`), content);
}

function groups(items, key) {
  const found = new Map();
  for (const item of items) {
    const name = key(item);
    if (!found.has(name)) found.set(name, []);
    found.get(name).push(item);
  }
  return [...found.values()];
}

// What is folded away is built only when it is opened, which keeps a large store quick.
function folded(summary, build) {
  const details = html("details", {}, html("summary", {}, summary));
  details.addEventListener("toggle", () => filled(details, {}, [build()]), { once: true });
  return details;
}

// Draws the first few items, and folds the rest under a line that says what they are.
function firstFew(items, most, draw, summarise) {
  if (items.length <= most + 1) return draw(items);
  const rest = items.slice(most);
  return [draw(items.slice(0, most)), folded(summarise(rest), () => draw(rest))];
}

const lastChosen = new Map();

// One thing at a time, with a menu if there are several. The choice outlasts a change of filters.
function chooser(title, choices, label, draw) {
  if (!choices.length) return null;
  const [labels, place] = [choices.map(label), html("div", {})];
  const select = html("select", {}, labels.map((text) => new Option(text)));
  const redraw = () => refill(place, draw(choices[select.selectedIndex]));
  select.selectedIndex = Math.max(labels.indexOf(lastChosen.get(title)), 0);
  select.onchange = () => {
    lastChosen.set(title, labels[select.selectedIndex]);
    redraw();
  };
  redraw();
  return [choices.length > 1 && html("label", {}, title, select), place];
}
