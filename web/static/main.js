// Shows the place in the fragment, and keeps it up to date without disturbing the reader.

const REFRESH_MS = 3000;
const TYPING_MS = 120;
const MOST_PLACES_LEFT = 50;
const AGENT_TABS = { agent: "Overview", runs: "Runs", compare: "Compare", history: "History" };
const FLEET_TABS = { fleet: "Agents", history: "History" };
// `data` is the last that this view got. It `isAnswer` unless it was for another filter.
let shown = { subject: null, hash: null, data: null, isAnswer: false, fault: null };
let [asked, answered] = [0, 0];
let timer;
const placesLeft = new Map();

function viewName() {
  const { view, agent } = place();
  return Object.hasOwn(VIEWS, view) && !["fleet", "agent"].includes(view) ? view : agent ? "agent" : "fleet";
}

// While this stays the same, the reader is changing a filter and has not moved.
function subject() {
  const isOverview = ["fleet", "agent"].includes(viewName());
  return JSON.stringify([viewName(), place().agent, isOverview && filters()]);
}

function viewTabs() {
  const { agent } = place();
  const tab = ([name, label]) => {
    const view = ["fleet", "agent"].includes(name) ? "" : name;
    const href = config.saved ? linkTo({ view, agent }) : within({ view, agent });
    return h("a", { href, "data-key": name, "aria-current": name === viewName() ? "page" : null }, label);
  };
  return [
    agent && h("a", { class: "back", href: config.saved ? "#" : within({}) }, "← Fleet"),
    Object.entries(agent ? AGENT_TABS : FLEET_TABS).map(tab),
  ];
}

function draw() {
  const { data, fault, isAnswer } = shown;
  const view = VIEWS[viewName()];
  const isMissing = fault instanceof NotFound;
  const troubles = [...(fault && !isMissing ? [fault.message] : []), ...(data?.warnings ?? [])];
  const isStale = troubles.length > 0;
  const names = present([view.title, place().agent]);
  document.title = [...names, "trackrecord"].join(" · ");
  patch(byId("views"), viewTabs());
  drawNotices(data, troubles);
  patch(byId("head"), data ? view.head(data, isStale) : [h("h1", {}, names.join(" · ")), filterBar()]);
  patch(byId("body"), isAnswer ? view.body(data, isStale) : isMissing && nothing(sentence(fault.message)));
  byId("head").querySelector("h1")?.setAttribute("tabindex", -1);
}

const focusHeading = (options) => byId("head").querySelector("h1")?.focus(options);
const linkWith = (href) => [...document.querySelectorAll("main a")].find((link) => link.getAttribute("href") === href);

// The browser keeps what is being read in place. This does the same for what has the focus.
function redraw() {
  const focused = document.activeElement;
  const [href, { top, bottom }] = [focused.getAttribute("href"), focused.getBoundingClientRect()];
  const isInSight = focused.closest("#head, #body") && scrollY > 0 && bottom > 0 && top < innerHeight;
  draw();
  if (focused.isConnected) return isInSight && scrollBy(0, focused.getBoundingClientRect().top - top);
  const same = href && linkWith(href);
  return same ? same.focus({ preventScroll: true }) : focusHeading({ preventScroll: true });
}

function moveOn(from) {
  placesLeft.delete(from.hash);
  placesLeft.set(from.hash, { top: scrollY, href: document.activeElement.getAttribute("href") });
  if (placesLeft.size > MOST_PLACES_LEFT) placesLeft.delete(placesLeft.keys().next().value);
  readAt.clear();
  for (const part of ["head", "body"]) fill(byId(part));
  draw();
  const { top = 0, href } = placesLeft.get(location.hash) ?? {};
  const left = href && linkWith(href);
  if (left?.closest("#head, #body")) left.focus({ preventScroll: true });
  else if (from.subject !== null) focusHeading({ preventScroll: true });
  scrollTo(0, top);
}

function show(data, fault) {
  const [from, hash] = [shown, location.hash];
  const isSameSubject = from.subject === subject();
  // Rows that were found for another filter must not stand under this one.
  const isAnswer = Boolean(data) || (from.isAnswer && from.hash === hash && !(fault instanceof NotFound));
  shown = { subject: subject(), hash, data: data ?? (isSameSubject ? from.data : null), isAnswer, fault };
  if (!isSameSubject) return moveOn(from);
  redraw();
  if (from.hash === hash) return;
  const page = (text) => new URLSearchParams(text.slice(1)).get("offset");
  if (page(from.hash) !== page(hash) && byId("body").getBoundingClientRect().top < 0) {
    byId("body").scrollIntoView();
    byId("body").querySelector("a")?.focus({ preventScroll: true });
  }
  const found = fault ? sentence(fault.message) : VIEWS[viewName()].found?.(data);
  if (found) announce(found);
}

async function refresh() {
  clearTimeout(timer);
  const [mine, hash] = [++asked, location.hash];
  let [data, fault] = [null, null];
  try {
    data = await VIEWS[viewName()].load(place(), filters());
  } catch (caught) {
    fault = caught;
  }
  // It is drawn even if a later question is under way: a slow server answers those in turn.
  if (mine < answered || hash !== location.hash) return;
  answered = mine;
  if (mine === asked && !config.saved && !document.hidden) timer = setTimeout(refresh, REFRESH_MS);
  show(data, fault);
}

// Changes a filter of this view as the reader types: from its first page, and with no step in the browser's history.
function refine(values) {
  const query = new URLSearchParams(location.hash.slice(1));
  for (const name of ["offset", ...Object.keys(values)]) query.delete(name);
  for (const pair of queryOf(values)) query.append(...pair);
  history.replaceState(null, "", `#${query}`);
  clearTimeout(timer);
  timer = setTimeout(refresh, config.saved ? 0 : TYPING_MS);
}

async function focusSearch() {
  const box = () => document.querySelector("main input[type=search]");
  if (!box()) {
    history.pushState(null, "", config.saved ? "#" : within({}));
    await refresh();
  }
  box()?.focus();
  box()?.select();
}

addEventListener("keydown", (event) => {
  if (event.key === "Escape") fill(byId("news"));
  const isTaken = event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, textarea, dialog");
  if (event.key !== "/" || isTaken) return;
  event.preventDefault();
  focusSearch();
});
byId("skip").addEventListener("click", (event) => {
  event.preventDefault();
  focusHeading();
});
history.scrollRestoration = "manual";
addEventListener("hashchange", () => refresh());
addEventListener("resize", () => shown.hash === location.hash && redraw());
document.addEventListener("visibilitychange", () => {
  followNews();
  refresh();
});
followNews();
refresh();
