// The runs of an agent, filtered.

// Each filter of the address, and how its chip starts.
const RUN_FILTERS = {
  result: "",
  version: "version",
  domain: "domain",
  task_type: "task type",
  task: "task",
  session: "session",
  run: "run",
  trait: "",
  tool: "called",
  score: "has the score",
  tag: "tag",
  previous_agent: "after",
  hours: "hours (UTC)",
  min_complexity: "complexity from",
  max_complexity: "complexity to",
  lesson: "lesson",
  alert: "alert",
  since: "since",
  until: "until",
  last: "among the last",
  search: "id contains",
  where: "",
};
const RUN_RESULTS = { failed: "Failed", succeeded: "Succeeded", unjudged: "Unjudged" };
const RUN_PERIODS = ["1h", "24h", "7d", "30d"];
const RUNS_A_PAGE = 50;
const RUN_SEARCH_MS = 250;

// The first page has no cursor in its address, and must stand still all the same.
let pinnedRuns = { hash: null, page: null };
let runSearchTimer;
addEventListener("hashchange", () => (pinnedRuns = { hash: null, page: null }));

const versionName = (version) => (version === "," ? "unnamed" : versions([version])[0]);

// Each filter as a list of its values. A zero stays, as text.
const filterLists = (filter) =>
  Object.fromEntries(
    Object.keys(RUN_FILTERS)
      .map((name) => [name, [filter[name] ?? []].flat().map(String).filter(Boolean)])
      .filter(([, values]) => values.length > 0),
  );

function runFilters() {
  const query = new URLSearchParams(location.hash.slice(1));
  return filterLists(Object.fromEntries(Object.keys(RUN_FILTERS).map((name) => [name, query.getAll(name)])));
}

// Under the view's own `where`, unless the filter brings one. Plain text where a saved file has no answer.
function runsLink(filter, ...children) {
  const lists = filterLists({ where: filters(), ...filter });
  if (config.saved && whyNotSaved(filter.agent, lists)) return h("span", {}, children);
  return h("a", { href: linkTo({ view: "runs", agent: filter.agent, ...lists }) }, children);
}

const refiltered = (changes) => linkTo({ view: "runs", agent: place().agent, ...runFilters(), ...changes });

async function loadRuns({ agent, offset }) {
  if (!agent) throw new NotFound("runs are listed by agent: choose one in the fleet");
  if (config.saved) return savedRuns(agent, runFilters());
  const { hash } = location;
  const pin = pinnedRuns;
  const data = await ask("runs", { agent, ...runFilters(), page: offset ?? (pin.hash === hash ? pin.page : null) });
  if (pin === pinnedRuns && data.matching > 0) pinnedRuns = { hash, page: data.page };
  return data;
}

// The head: what is asked.

function runChip(name, value) {
  const others = runFilters()[name].filter((each) => each !== value);
  let [key, rest] =
    name === "where" ? splitFilter(value) : name === "trait" ? splitTrait(value) : [RUN_FILTERS[name], value];
  if (["alert", "lesson"].includes(name)) [key, rest] = ["behind one", name];
  const isTime = ["since", "until"].includes(name) && /^\d{4}-.*Z$/.test(value) && Date.parse(value);
  const text = name === "version" ? versionName(value) : isTime ? minute(value) : rest;
  const isSpan = name === "since" && /^[\d.]+[smhd]$/.test(value);
  return filterChip(refiltered({ [name]: others }), `${name} ${value}`, key, text, isSpan && " ago");
}

const splitTrait = (trait) => [words(trait.split(":", 1)[0]), trait.split(":").slice(1).join(":")];

function runChoice(name, label, any, values, show = (value) => value) {
  const chosen = runFilters()[name] ?? [];
  const options = [...new Set([...values, ...chosen])];
  const choose = ({ currentTarget: { value } }) => {
    const isOther = (each) => name === "where" && value && splitFilter(each)[0] !== splitFilter(value)[0];
    refine({ [name]: [...chosen.filter(isOther), value] });
  };
  const option = (value) => h("option", { value, selected: value === chosen.at(-1) ? "" : null }, show(value));
  return (
    (options.length > 1 || chosen.length > 0) &&
    h("select", { name, "aria-label": label, onchange: choose }, h("option", { value: "" }, any), options.map(option))
  );
}

function runsForm({ choices }) {
  const search = ({ currentTarget: { value } }) => {
    clearTimeout(runSearchTimer);
    runSearchTimer = setTimeout(() => place().view === "runs" && refine({ search: value.trim() }), RUN_SEARCH_MS);
  };
  const label = "Find a run, task or session by its id";
  const since = (text) =>
    RUN_PERIODS.includes(text) ? heading(period(text)) : `Since ${text.slice(0, 16).replace("T", " ")}`;
  return h(
    "div",
    { class: "pickers", role: "search", "aria-label": "Filter the runs" },
    h("input", {
      type: "search",
      name: "search",
      maxlength: 200,
      placeholder: label,
      "aria-label": label,
      value: place().search ?? "",
      oninput: search,
    }),
    runChoice("since", "Period", "Any time", RUN_PERIODS, since),
    runChoice("version", "Version", "Any version", choices.version, versionName),
    runChoice("domain", "Domain", "Any domain", choices.domain),
    runChoice("task_type", "Task type", "Any task type", choices.task_type),
    runChoice("where", "Dimension", "Any dimension", choices.where, (text) => splitFilter(text).join(" ")),
  );
}

function runsHead(data) {
  const chips = Object.entries(runFilters()).flatMap(([name, values]) => values.map((value) => runChip(name, value)));
  return [
    h("h1", {}, `Runs of ${data.agent}`),
    runsForm(data),
    chips.length > 0 &&
      h(
        "nav",
        { class: "filters", "aria-label": "Filters" },
        chips,
        chips.length > 1 && h("a", { href: linkTo({ view: "runs", agent: data.agent }) }, "Remove all"),
      ),
  ];
}

// The body: what was found.

function runsSummary(data) {
  const all = Object.values(data.results).reduce((sum, count) => sum + count, 0);
  const tab = ([result, label]) =>
    h(
      "a",
      { href: refiltered({ result }), "data-key": label, "aria-current": result === (place().result ?? "") },
      `${label} `,
      h("b", {}, amount(result ? data.results[result] : all)),
    );
  const rated = data.whole ?? data;
  const among = data.whole
    ? `all ${counted(rated.matching, "run")} of the agent`
    : `${place().result ? "all" : "these"} ${counted(all, "run")}`;
  const rate =
    rated.success_rate === null
      ? all > 0 && "None of them has a verdict"
      : [
          h("b", {}, percent(rated.success_rate)),
          ` success (${interval(rated.interval, rated.success_rate)}) in ${among}`,
          sampling(rated) && ` · ${sampling(rated)}`,
        ];
  return h(
    "div",
    { class: "under" },
    h("nav", { class: "tabs", "aria-label": "Result" }, [["", "All"], ...Object.entries(RUN_RESULTS)].map(tab)),
    h("p", { class: "run-rate" }, rate),
  );
}

const runsPager = ({ offset, runs, matching, newer, older }) =>
  pager(
    "Pages",
    { offset, shown: runs.length, matching },
    newer && ["← Newer", refiltered({ offset: newer })],
    older && ["Older →", refiltered({ offset: older })],
  );

function showArrivedRuns({ newest }) {
  refine({});
  pinnedRuns = { hash: location.hash, page: newest };
}

function runsBody(data) {
  const source = (each) =>
    h(
      "div",
      { class: `notice ${each.complete ? "unknown" : "unseen"}`, "data-key": each.filter },
      h("b", {}, `Behind the ${each.filter}`),
      h("p", {}, gist(each.summary, data.agent)),
      h("p", { class: "muted" }, each.runs),
      runLinks("With no outcome yet, or no longer kept:", each.unlisted, data.agent),
    );
  const none = data.held
    ? "None of the runs in this file matches."
    : data.matching
      ? "There are no older runs."
      : data.kept
        ? "No run matches."
        : "No data: it has sent no outcome.";
  return [
    data.behind.map(source),
    data.held < data.kept &&
      h(
        "p",
        { class: "notice unseen" },
        `This file holds ${amount(data.held)} of the agent's ${counted(data.kept, "run")}: the latest, the latest failed ones, and some behind its alerts and lessons. `,
        withCode("The counts below are of those. `trackrecord replay --serve` has them all."),
      ),
    h(
      "section",
      { class: "card run-card", "aria-label": "Runs" },
      runsSummary(data),
      !config.saved &&
        data.live &&
        h(
          "p",
          { class: "arrived" },
          data.arrived > 0
            ? h("button", { type: "button", onclick: () => showArrivedRuns(data) }, `Show ${counted(data.arrived, "new run")}`)
            : "No new runs",
        ),
      data.runs.length > 0 ? runsTable(data) : nothing(none),
      data.dropped > 0 &&
        h(
          "p",
          { class: "legend" },
          `Among its last ${counted(data.kept, "run")}; ${amount(data.dropped)} older ones are no longer kept.`,
        ),
    ),
    runsPager(data),
  ];
}

VIEWS.runs = {
  title: "Runs",
  load: loadRuns,
  head: runsHead,
  body: runsBody,
  found: (data) => `${counted(data.matching, "run")} found`,
};
