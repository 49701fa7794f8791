// Firing and past alerts, and how each was answered.

const HISTORY_PAGE = 50;
const MOST_PAST_MEMBERS = 12;
const ENDINGS = {
  recovered: "recovered",
  version_not_live: "version no longer live",
  work_not_seen: "work no longer seen",
  accepted: "level accepted",
  retired: "agent retired",
  settings_changed: "settings changed",
  run_ended: "run ended",
};
const ANSWERS_GIVEN = {
  accepted: "Accepted",
  rejected: "Rejected",
  promoted: "Ended by a promotion",
  rolled_back: "Ended by a rollback",
  silenced: "Silenced",
  silence_ended: "Silence ended",
};

// As the server filters, over the alerts that the file holds.
function savedHistory({ agent, kind, severity, state, search = "", where, offset }) {
  const kept = config.saved.history;
  if (!kept || where.length) throw new NotFound(NOT_SAVED);
  const text = (each) =>
    [
      each.agent,
      each.alert_id,
      each.summary,
      each.ending,
      each.tool,
      each.error,
      Object.values(each.dimensions),
      each.examples,
      each.members,
      each.answers.map(({ by, note }) => [by, note]),
    ]
      .flat(2)
      .join("\n")
      .toLowerCase();
  const found = kept.alerts.filter(
    (each) =>
      (!agent || each.agent === agent || each.members.includes(agent)) &&
      text(each).includes(search.trim().toLowerCase()),
  );
  const rows = found.filter((each) =>
    Object.entries({ kind, severity, state }).every(([name, value]) => !value || each[name] === value),
  );
  const kinds = {};
  for (const each of found.map((alert) => alert.kind).sort()) kinds[each] = (kinds[each] ?? 0) + 1;
  return {
    ...kept,
    kinds,
    matching: rows.length,
    firing: rows.filter((each) => !each.resolved).length,
    dropped: agent ? null : kept.dropped,
    unsaved: kept.matching - kept.alerts.length,
    alerts: rows.slice(offset, offset + HISTORY_PAGE),
  };
}

function lasted(seconds) {
  const minutes = Math.floor(seconds / 60);
  const [days, hours] = [Math.floor(minutes / 1440), Math.floor(minutes / 60) % 24];
  const parts = days
    ? [`${amount(days)} d`, hours && `${hours} h`]
    : [hours && `${hours} h`, minutes % 60 && `${minutes % 60} min`];
  return parts.filter(Boolean).join(" ") || `${Math.floor(seconds)} s`;
}

const isHistoryFiltered = () => ["kind", "severity", "state", "search", "where"].some((name) => place()[name]);
const historyCount = ({ matching, firing }) =>
  `${counted(matching, "alert")}${isHistoryFiltered() ? ` ${matching === 1 ? "matches" : "match"}` : ""}, ${amount(firing)} firing`;

function historyHead(data) {
  const { agent, search, kind } = place();
  const choice = (name, label, all, options) =>
    h(
      "select",
      { name, "aria-label": label, onchange: (event) => refine({ [name]: event.currentTarget.value }) },
      [["", all], ...options].map(([value, text]) =>
        h("option", { value, "data-key": value, selected: value === (place()[name] ?? "") ? "" : null }, text),
      ),
    );
  const plain = (...values) => values.map((value) => [value, heading(value)]);
  const kinds = Object.entries({ ...(kind && { [kind]: 0 }), ...data.kinds }).sort();
  return [
    h("h1", {}, agent ? `Alerts of ${agent}` : "Alerts"),
    h("p", { class: "muted" }, historyCount(data), agent && " · with the fleet incidents that it was in"),
    // Loops come and go, and push an older alert that still fires out of sight.
    data.firing > 0 &&
      data.firing < data.matching &&
      h("p", {}, h("a", { href: within({ ...place(), offset: "", state: "firing" }) }, "Show only those firing")),
    h(
      "form",
      { class: "finder history-filters", role: "search", onsubmit: (event) => event.preventDefault() },
      h("input", {
        type: "search",
        name: "search",
        value: search,
        maxlength: 200,
        placeholder: agent ? "Text, person or run" : "Agent, text, person or run",
        "aria-label": "Search the alerts",
        oninput: (event) => refine({ search: event.currentTarget.value }),
      }),
      choice(
        "kind",
        "Kind",
        "All kinds",
        kinds.map(([name, count]) => [name, `${heading(name)} (${amount(count)})`]),
      ),
      choice("severity", "Severity", "Any severity", plain("critical", "warning")),
      choice("state", "State", "Any state", plain("firing", "resolved")),
    ),
    filterBar(),
    data.firing > 0 && readOnlyNote(),
  ];
}

function historyRow(alert, data) {
  const { agent, alert_id: id, resolved } = alert;
  const isOwn = !alert.of_the_fleet;
  const answer = (each) =>
    h(
      "p",
      { class: "answered" },
      h("b", {}, ANSWERS_GIVEN[each.action], each.until && ` until ${minute(each.until)}`),
      signature(each),
    );
  const unnamed = alert.member_count - alert.members.length;
  return h(
    "li",
    { class: `past ${alert.severity} ${alert.state}`, "data-key": id },
    h(
      "div",
      { class: "when" },
      h("span", { class: resolved ? "tag" : "pill" }, resolved ? (ENDINGS[alert.reason] ?? "resolved") : "firing"),
      h("span", {}, spoken("Fired "), minute(alert.fired)),
      h("span", {}, resolved ? `lasted ${lasted(alert.duration_s)}` : `for ${lasted(alert.duration_s)} so far`),
    ),
    h(
      "div",
      { class: "what" },
      h(
        "h2",
        {},
        heading(alert.kind),
        isOwn
          ? !place().agent && [" · ", h("a", { href: linkTo({ agent }) }, agent)]
          : alert.kind === "threshold" && " on the fleet",
        h("span", { class: "tag" }, alert.severity),
      ),
      h("p", {}, resolved && !isOwn && "When it fired: ", gist(alert.summary, agent)),
      alertPlace(alert, isOwn ? agent : null),
      alert.member_count > 0 && [
        h(
          "p",
          { class: "muted" },
          `${counted(alert.member_count, "agent")} ${resolved ? "were" : "have been"} in it`,
          unnamed > 0 && `, of which ${amount(unnamed)} are not named here`,
          ":",
        ),
        members(alert.members, MOST_PAST_MEMBERS),
      ],
      resolved &&
        h("p", { class: "muted" }, `Resolved ${minute(resolved)}. `, alert.ending && gist(alert.ending, agent)),
      alert.answers.map(answer),
      isOwn &&
        alert.contrasts.length > 0 &&
        h("details", {}, h("summary", {}, "What set its bad runs apart"), alertContrasts(alert, agent)),
      isOwn && runLinks("Examples", alert.examples, agent),
      isOwn &&
        h(
          "p",
          { class: "onward" },
          runsLink({ agent, alert: id }, "Its runs", spoken(` (${words(alert.kind)} of ${agent})`)),
          !place().agent &&
            h("a", { href: within({ ...place(), agent, offset: "" }) }, "Only this agent", spoken(` (${agent})`)),
        ),
      !resolved && answerButtons(alert, data),
    ),
  );
}

function historyBody(data) {
  const [offset, { caps, matching }] = [firstRow(), data];
  const end = offset + data.alerts.length;
  const none = matching
    ? "There are fewer alerts than that."
    : isHistoryFiltered()
      ? "No alert matches."
      : "No alert has fired.";
  return [
    data.alerts.length
      ? h(
          "ul",
          { class: "card pasts" },
          data.alerts.map((alert) => historyRow(alert, data)),
        )
      : nothing(none),
    pager(
      "Pages",
      { offset, shown: data.alerts.length, matching },
      offset > 0 && ["← Newer", fromRow(Math.max(0, Math.min(offset, matching) - HISTORY_PAGE))],
      end < matching && ["Older →", fromRow(end)],
    ),
    h(
      "p",
      { class: "legend" },
      data.dropped > 0 &&
        h("b", {}, `${counted(data.dropped, "older alert")} ${data.dropped === 1 ? "is" : "are"} no longer kept. `),
      data.unsaved > 0 && h("b", {}, `This file leaves out the fleet's oldest ${counted(data.unsaved, "alert")}. `),
      `Of each kind, an agent keeps the last ${caps.of_an_agent} that resolved and the fleet ${caps.of_the_fleet}, ` +
        `each with its last ${caps.answers} answers. The last ${caps.silences} silences that ended are kept. ` +
        "Signals, and agents that fell silent or blind, are not listed.",
    ),
  ];
}

VIEWS.history = {
  title: "Alerts",
  load({ agent, kind, severity, state, search }, where) {
    const query = { agent, kind, severity, state, search, where, offset: firstRow() };
    return config.saved ? savedHistory(query) : ask("history", { ...query, limit: HISTORY_PAGE });
  },
  head: historyHead,
  body: historyBody,
  found: historyCount,
};
