// The fleet at a glance, worst first.

function headline({ statuses, incidents, fleet_alerts: others, unread_spans: unread, strangers }, isStale) {
  const total = Object.values(statuses).reduce((sum, count) => sum + count) - statuses.retired;
  const paging = statuses.critical + statuses.warning;
  const unseen = total - paging - statuses.ok;
  const ofAll = (count) => `${amount(count)} of ${counted(total, "agent")} ${count === 1 ? "is" : "are"}`;
  if (incidents.length) return "Many agents are failing together";
  if (!total && filters().length) return "No agent has such runs lately";
  if (!total && !statuses.retired && unread) return "Spans have come, but no run";
  if (!total && strangers) return "Events have come, and all were refused";
  if (!total) return statuses.retired ? "Every agent is retired" : "No data yet";
  if (paging) return `${ofAll(paging)} alerting`;
  if (others) return "A threshold on the whole fleet is crossed";
  if (isStale) return "The fleet's state is not known";
  if (unseen) return `${ofAll(unseen)} not being watched`;
  if (strangers) return `Every event of ${counted(strangers.length, "agent")} is refused`;
  return total === 1
    ? "The one agent is watched, and has no alert"
    : `All ${amount(total)} agents are watched, and none has an alert`;
}

const MOST_MEMBERS = 24;

function members(names, most = MOST_MEMBERS) {
  const link = (agent) => h("a", { class: "place", href: linkTo({ agent }), "data-key": agent }, h("b", {}, agent));
  const list = (links) => links.length > 0 && h("span", { class: "places members" }, links);
  return folded(names.map(link), most, list);
}

function fleetAlerts(data) {
  const { incidents, fleet_alerts: others = [], agent, member_of: own = [] } = data;
  const notice = (alert) =>
    h(
      "div",
      { class: `notice ${alert.severity}`, "data-key": alert.alert_id },
      h("h2", {}, alert.members ? "Fleet incident" : "Threshold on the fleet"),
      agent && alert.members && ` · this agent is ${own.includes(alert.alert_id) ? "" : "not "}in it`,
      h("p", {}, alert.summary),
      alertPlace(alert),
      own.includes(alert.alert_id) &&
        h("p", {}, runsLink({ agent, result: "failed", last: 100 }, "Its failures among its last 100 runs")),
      alert.members && members(alert.members, agent ? 6 : MOST_MEMBERS),
      answerButtons({ ...alert, of_the_fleet: true }, data),
    );
  return [...incidents, ...others].map(notice);
}

const unseenNotice = (lines) =>
  h("div", { class: "notice unseen", "data-key": "unseen" }, h("h2", {}, "Not seen"), lines.map((line) => h("p", {}, line)));

function unreadSpans({ unread_spans: unread }) {
  if (!unread) return [];
  const isBlind = !unread.runs;
  const title = isBlind ? `${counted(unread.spans, "span")} came, and no run yet` : "Some traces gave no run";
  return h(
    "details",
    { class: isBlind ? "notice warning" : "muted", open: isBlind ? "" : null },
    h("summary", {}, title),
    unread.services.map((service) => h("p", {}, sentence(service))),
    h("p", {}, sentence(unread.needs)),
  );
}

const agentFinder = () =>
  h(
    "div",
    { role: "search" },
    h("input", {
      id: "search",
      type: "search",
      placeholder: "Find an agent  /",
      autocomplete: "off",
      "aria-label": "Find an agent",
      "aria-keyshortcuts": "/",
      value: place().search ?? "",
      oninput: (event) => refine({ search: event.target.value }),
      onkeydown: (event) => event.key === "Enter" && refresh().then(() => byId("body").querySelector("a.row")?.focus()),
    }),
  );

function fleetHead(fleet, isStale) {
  const { status: chosen, search } = place();
  const present = Object.entries(fleet.statuses).filter(([status, count]) => count || status === chosen);
  const chip = ([status, count]) => {
    const { tone, name, means } = standing(status, isStale);
    const href = within({ search, status: status === chosen ? "" : status });
    return h(
      "a",
      { class: `chip ${tone}`, href, "data-key": status, title: means, "aria-current": status === chosen },
      h("b", {}, amount(count)),
      ` ${name}`,
    );
  };
  const part = ([status, count]) =>
    h("i", { class: standing(status, isStale).tone, vars: { "flex-grow": count } });
  const refused = fleet.rejected - (fleet.declined ?? 0);
  const faults = [
    refused && `${counted(refused, "event")} refused`,
    fleet.lost_ledger_records && `${counted(fleet.lost_ledger_records, "ledger record")} lost`,
    fleet.missing_runs && `${counted(fleet.missing_runs, "trace")} with no run`,
    ...(fleet.missing_features ?? []).map((name) => `the feature ${name} is missing`),
  ];
  return [
    h("h1", {}, headline(fleet, isStale)),
    h(
      "p",
      { class: "muted" },
      `${counted(fleet.accepted, "event")} counted in all`,
      faults.map((text) => text !== 0 && [" · ", h("b", { class: "fault" }, text)]),
    ),
    filters().length ? filterBar() : affected(fleet.dimensions),
    fleetAlerts(fleet),
    unreadSpans(fleet),
    fleet.strangers && unseenNotice(fleet.strangers.map((text) => `${text}.`)),
    (present.length > 0 || search) && [
      h("div", { class: "shares", "aria-hidden": true }, present.map(part)),
      h(
        "div",
        { class: "choices" },
        h("nav", { class: "chips", "aria-label": "Filter by status" }, present.map(chip)),
        agentFinder(),
      ),
    ],
  ];
}

// `usual` is the window that the column's label names.
function fleetRow(row, fleet, isStale, usual) {
  const notes = row.pages.length
    ? row.pages.map((page, n) => [gist(page, row.agent), alertPlace(row.page_places?.[n], null, { linked: false })])
    : [...row.blind_spots.map(sentence), harderWork(row)].filter(Boolean);
  if (row.member_of) notes.unshift("In a fleet incident.");
  if (row.alerts_elsewhere) notes.push(`Its status is of all its runs: ${counted(row.alerts_elsewhere, "alert")} about others.`);
  if (sampling(row) || row.window !== usual) {
    notes.push(present([`Success is over its ${period(row.window)}`, sampling(row)]).join(" · "));
  }
  const isOld = ["silent", "retired"].includes(row.status);
  const rate =
    row.success_rate === null
      ? h("span", { class: "nodata" }, "no data")
      : [
          h("b", {}, percent(row.success_rate)),
          h("small", {}, row.success_rests_on === "no_error" ? "no crash" : interval(row.interval, row.success_rate)),
        ];
  const summary = h(
    "a",
    { class: `row ${standing(row.status, isStale).tone} ${isOld ? "old" : ""}`, href: within({ agent: row.agent }) },
    h("span", { class: "name" }, row.agent),
    h("span", { class: "state" }, pill(row.status, isStale)),
    sparkline(row.recent, row.baseline_rate),
    h("span", { class: "figure now", "data-said": "success" }, rate),
    h("span", { class: "figure base", "data-said": "baseline" }, row.baseline_rate === null ? "–" : percent(row.baseline_rate)),
    h("span", { class: "version", "data-said": "live version" }, versions(row.live_versions).join(" · ") || "–"),
    h("span", { class: "figure seen", "data-said": "last event" }, row.last_event ? ago(row.last_event, fleet.as_of) : "never"),
    notes.length > 0 && h("span", { class: "notes" }, notes.map((note) => h("span", {}, note))),
  );
  const runs = linkedRuns({ agent: row.agent, ...runsIn(row.window, fleet.as_of) }, "Runs", ` of ${row.agent}`);
  return h("li", { "data-key": row.agent }, summary, runs);
}

function fleetPager({ agents, matching }) {
  const offset = firstRow();
  return pager(
    "More agents",
    { offset, shown: agents.length, matching },
    offset > 0 && ["← Worse", fromRow(Math.max(0, offset - PAGE_SIZE))],
    offset + agents.length < matching && ["Better →", fromRow(offset + agents.length)],
  );
}

function fleetBody(fleet, isStale) {
  if (!Object.values(fleet.statuses).some(Boolean) && !filters().length) {
    if (fleet.strangers) return nothing("Nothing is being watched until an event is accepted.");
    if (fleet.unread_spans) return nothing("Nothing is being watched until a trace gives a run.");
    return nothing(
      "No agent has sent an event, so nothing is being watched. Publish to the outcomes topic, or POST to /v1/events.",
    );
  }
  if (!fleet.agents.length) {
    return h("p", { class: "nothing" }, "No agent matches. ", h("a", { href: "#" }, "Show all agents"));
  }
  const usual = fleet.agents.find((row) => !sampling(row))?.window ?? fleet.agents[0].window;
  const labels = {
    state: "Status",
    name: "Agent",
    spark: "Trend",
    "figure now": "Success",
    "figure base": "Baseline",
    version: "Live version",
    "figure seen": "Last event",
  };
  const head = h(
    "div",
    { class: "row labels", "aria-hidden": true },
    Object.entries(labels).map(([name, text]) => h("span", { class: name }, text)),
  );
  return [
    h(
      "section",
      { class: "card rows" },
      h("h2", { class: "spoken" }, "Agents, worst first"),
      h("p", { class: "period" }, `Success, with its 95% interval, and its trend are over each agent's ${period(usual)}.`),
      head,
      h("ul", { role: "list" }, fleet.agents.map((row) => fleetRow(row, fleet, isStale, usual))),
    ),
    fleetPager(fleet),
    dimensionCards(fleet.dimensions),
    toolCard(fleet.tools),
  ];
}

VIEWS.fleet = {
  title: "Fleet",
  load: ({ search, status }, where) => source.fleet({ search, status, where, offset: firstRow() }),
  head: fleetHead,
  body: fleetBody,
  found: ({ matching }) => `${counted(matching, "agent")} found`,
};
