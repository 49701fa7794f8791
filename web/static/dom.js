// Elements are built from nodes and text, never from markup, so users' text stays text.

const handle = (event) => event.currentTarget.given[`on${event.type}`]?.(event);

// Handlers are looked up when their event comes, so those of the newest drawing win.
function give(element, attributes) {
  element.given = attributes;
  for (const name in attributes) if (name.startsWith("on")) element.addEventListener(name.slice(2), handle);
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "vars") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (!name.startsWith("on") && value !== null && value !== undefined) element.setAttribute(name, value);
  }
  give(element, attributes);
  return fill(element, children);
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

const h = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);

const section = (title, ...children) =>
  h("section", { class: "card", "data-key": title }, h("h2", {}, title), children);
const nothing = (text) => h("p", { class: "nothing" }, text);
// Our own sentences put commands and fields in backticks. What they quote from users stays as it is.
const withCode = (text) =>
  text.split(/(".*"|`[^`]+`)/).map((part, n) => (n % 2 && part[0] === "`" ? h("code", {}, part.slice(1, -1)) : part));
// The first so many, and the rest on request.
const folded = (parts, most, wrap = (some) => some) => [
  wrap(parts.slice(0, most)),
  parts.length > most &&
    h("details", { class: "more" }, h("summary", {}, `${amount(parts.length - most)} more`), wrap(parts.slice(most))),
];
const columnHead = (text, classes = "figure") => h("th", { scope: "col", class: classes }, text);

// `back` and `onward` are each a label and an address, or false at that end.
function pager(name, { offset, shown, matching }, back, onward) {
  const step = (to) => to && h("a", { href: to[1], "data-key": to[0] }, to[0]);
  const range = shown > 0 && h("span", {}, `${amount(offset + 1)}–${amount(offset + shown)} of ${amount(matching)}`);
  return (back || onward) && h("nav", { class: "pager", "aria-label": name }, step(back), range, step(onward));
}

// Text for screen readers alone.
const spoken = (text) => h("span", { class: "spoken" }, text);
// Says it once, when the reader pauses.
const announce = (text) => fill(byId("said"), text);

// Each `#view=NAME` has `load(place, where)`, which gives its data; `head` and `body`, which draw that data; a `title`,
// and perhaps `found(data)`, which is announced when the reader has changed a filter.
const VIEWS = {};

// The place is all in the fragment, so links also work in a saved file.
const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const filters = (hash = location.hash) => new URLSearchParams(hash.slice(1)).getAll("where");
const splitFilter = (text) => [text.split("=", 1)[0], text.split("=").slice(1).join("=")];
// The filters, with this value in the place of its dimension's others.
const filtersWith = (name, value) => [...filters().filter((each) => splitFilter(each)[0] !== name), `${name}=${value}`];
const firstRow = () => Math.max(0, Number.parseInt(place().offset, 10) || 0);
const queryOf = (values) =>
  new URLSearchParams(
    Object.entries(values).flatMap(([name, given]) => [given].flat().filter(Boolean).map((value) => [name, value])),
  );
const linkTo = (values) => `#${queryOf(values)}`;
// Another place under the same filter.
const within = (values) => linkTo({ ...values, where: filters() });
const fromRow = (offset) => within({ ...place(), offset });
