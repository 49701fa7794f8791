// Customers, regions and the like: a table for each dimension, and the filter that its rows set.

const MOST_TAGS = 2;

// With its figures, which a long good past hides in the row's own.
const firing = ({ kind, metric, value, expected }) =>
  kind === "regression" && metric === "success_rate" ? `fell ${percent(expected)} → ${percent(value)}` : words(kind);

const withFilter = (name, value) => linkTo({ agent: place().agent, where: filtersWith(name, value) });

// `href` is the place without that filter.
const filterChip = (href, key, name, value, after) =>
  h(
    "a",
    { class: "chip filter", href, title: "Remove this filter", "data-key": key },
    spoken("Remove the filter "),
    value ? [name && `${name} `, h("b", {}, value)] : `no ${name}`,
    after,
    h("span", { "aria-hidden": true }, " ×"),
  );

function filterBar() {
  const without = (text) => linkTo({ ...place(), offset: "", where: filters().filter((each) => each !== text) });
  const chip = (text) => filterChip(without(text), text, ...splitFilter(text));
  return filters().length > 0 && h("nav", { class: "filters", "aria-label": "Filters" }, "Only runs with", filters().map(chip));
}

// Whom an alert affects and what broke. `agent` is whose view a value leads to, or none for the fleet's.
function alertPlace({ dimensions, tool, error } = {}, agent, { linked = true } = {}) {
  const dimension = ([name, value]) => {
    const where = [`${name}=${value}`];
    const content = [`${name} `, h("b", {}, value)];
    return linked && source.canFilter(agent, where)
      ? h("a", { class: "place", href: linkTo({ agent, where }) }, content)
      : h("span", { class: "place" }, content);
  };
  const parts = [
    ...Object.entries(dimensions ?? {}).map(dimension),
    tool && h("span", { class: "place" }, "tool ", h("b", {}, tool)),
    error && h("span", { class: "place" }, "error ", h("code", {}, error)),
  ].filter(Boolean);
  return parts.length > 0 && h("span", { class: "places" }, parts);
}

// The tables are below a long list of agents, so the head says whom the alerts are about.
function affected(tables = {}) {
  const named = Object.entries(tables).flatMap(([name, { values }]) =>
    values.filter((row) => row.alerts.length > 0).map((row) => alertPlace({ dimensions: { [name]: row.value } })),
  );
  return named.length > 0 && h("div", { class: "filters" }, "Affected", named);
}

function rateCell(figures, name) {
  return h(
    "td",
    { class: `figure ${name}` },
    figures.success_rate === null
      ? h("span", { class: "nodata" }, "no verdict")
      : [h("b", {}, percent(figures.success_rate)), h("small", {}, interval(figures.interval, figures.success_rate))],
  );
}

function intervalBar({ success_rate: rate, interval: ends, other_rate: others }) {
  const at = (share) => `${(share * 100).toFixed(1)}%`;
  return h(
    "span",
    { class: "bar", "aria-hidden": true },
    others !== null && h("i", { class: "others", vars: { left: at(others) } }),
    rate !== null && [
      h("i", { class: "doubt", vars: { left: at(ends[0]), width: at(ends[1] - ends[0]) } }),
      h("i", { class: "point", vars: { left: at(rate) } }),
    ],
  );
}

function valueRow(name, row, label, shown) {
  const alerts = row.alerts ?? [];
  const severity = alerts.map((alert) => alert.severity).sort()[0] ?? "";
  const href = row.value !== undefined && withFilter(name, row.value);
  const canFilter = href && source.canFilter(place().agent, filters(href));
  const worst = !place().agent && row.worst_agent;
  const runs = href && place().agent && { agent: place().agent, where: filters(href), last: shown.among };
  const worstRuns = href && worst && runsLink({ agent: worst, where: filters(href) }, worst);
  return h(
    "tr",
    { class: `${severity} ${row.stands_out ?? ""} ${row.value ? "" : "rest"}`, "data-key": JSON.stringify(row.value ?? null) },
    h(
      "th",
      { scope: "row" },
      canFilter ? h("a", { href }, label) : h("span", {}, label),
      [...new Set(alerts.map(firing))].slice(0, MOST_TAGS).map((text) => h("span", { class: "tag" }, text)),
      row.stands_out === "worse" && h("span", { class: "tag plain" }, worst ? ["worse in ", worstRuns || worst] : "worse"),
    ),
    h("td", { class: "figure" }, runs ? runsLink(runs, amount(row.outcomes), spoken(` runs of ${label}`)) : amount(row.outcomes)),
    shown.agents && h("td", { class: "figure wide" }, amount(row.agents)),
    shown.verdicts && h("td", { class: "figure wide" }, amount(row.verdicts)),
    h("td", { class: "wide" }, intervalBar(row)),
    rateCell(row, "all"),
    shown.lately && rateCell(row.lately, "lately"),
    shown.cost && h("td", { class: "figure wide" }, row.cost_usd === null ? "–" : dollars(row.cost_usd)),
  );
}

function dimensionCard([name, table]) {
  const { pooled, without } = table;
  const rows = [
    ...table.values.map((row) => [row, row.value]),
    pooled && [pooled, counted(pooled.values, "other")],
    without && [{ ...without, value: "" }, `no ${name}`],
  ].filter(Boolean);
  const some = (holds) => rows.some(([row]) => holds(row));
  const shown = {
    agents: !place().agent,
    among: filters().length ? null : table.outcomes,
    verdicts: some((row) => row.crash_rate !== null),
    lately: some((row) => row.lately.outcomes < row.outcomes),
    cost: some((row) => row.cost_usd !== null),
  };
  const lately = Math.max(...rows.map(([row]) => Math.ceil(row.lately.outcomes / row.agents)));
  return h(
    "section",
    { class: "card dimension", "data-key": `by ${name}` },
    h("h2", {}, `By ${name}`, shown.agents && ", across agents"),
    h(
      "table",
      { "aria-label": `Success by ${name}` },
      h(
        "tr",
        {},
        columnHead(counted(table.distinct_values, "value"), ""),
        columnHead("Runs"),
        shown.agents && columnHead("Agents", "figure wide"),
        shown.verdicts && columnHead("Verdicts", "figure wide"),
        columnHead("0 to 100%; │ the other runs", "wide"),
        columnHead("Success", "figure rate"),
        shown.lately && columnHead("Lately", "figure rate"),
        shown.cost && columnHead("Cost", "figure wide"),
      ),
      rows.map(([row, label]) => valueRow(name, row, label, shown)),
    ),
    h(
      "p",
      { class: "legend" },
      `Over the last ${counted(table.outcomes, "run")}, with 95% intervals.`,
      table.of_agents &&
        ` Only ${counted(table.of_agents, "agent")} are counted: those with an alert, then the busiest. The API's dimensions route counts all.`,
      shown.lately && ` Lately is over ${shown.agents ? "each agent's last runs" : `the last ${counted(lately, "run")}`} with that value.`,
      pooled && ` Pooled: ${counted(pooled.values, "rarer value")}, with ${percent(pooled.outcomes / table.outcomes)} of the runs.`,
      some((row) => row.stands_out === "worse") &&
        " Worse: below the other runs beyond chance, perhaps always.",
    ),
  );
}

function valueFinder(names) {
  const choice = h("select", { "aria-label": "Dimension" }, names.map((name) => h("option", {}, name)));
  const go = ({ key, target }) => {
    if (key === "Enter" && target.value.trim()) location.hash = withFilter(live(choice).value, target.value.trim());
  };
  const value = h("input", { type: "text", placeholder: "Filter by any value", "aria-label": "Filter by any value", onkeydown: go });
  return h("div", { class: "finder" }, choice, value);
}

function dimensionCards(tables = {}) {
  const isFixed = ([name, table]) =>
    table.distinct_values === 1 && filters().some((each) => each.startsWith(`${name}=`));
  const alerting = ([, table]) => table.values.some((row) => row.alerts.length > 0);
  const shown = Object.entries(tables)
    .filter((each) => !isFixed(each))
    .sort((one, other) => alerting(other) - alerting(one));
  const pooling = shown.filter(([, table]) => table.pooled).map(([name]) => name);
  return [shown.map(dimensionCard), !config.saved && pooling.length > 0 && valueFinder(pooling)];
}
