// One agent.

const CARD_PADDING = 34;
const LEAST_CHART_WIDTH = 200;

// The baseline is of all the agent's work, so it is no measure for a part.
const hasBaseline = (agent) => agent.baseline?.usable && !agent.selection;

// Some example runs, and the way to all of them.
function evidence(agent, { examples }, filter, about) {
  const all = filter && linkedRuns({ agent: agent.agent, ...filter, where: [] }, "See the runs", ` behind ${about}`);
  return h("div", { class: "evidence" }, all, runLinks("Examples", examples, agent.agent));
}

function agentHead(agent, isStale) {
  const facts = [
    `${counted(agent.outcomes, "outcome")}${agent.selection ? "" : " in all"}`,
    agent.live_versions.length > 0 && `runs ${versions(agent.live_versions).join(" and ")}`,
    agent.baseline?.usable &&
      `${agent.baseline.origin} baseline${agent.baseline.version ? ` ${versions([agent.baseline.version])}` : ""}`,
    ["hot", "cold"].includes(agent.streak.state) && `on a ${agent.streak.state} streak`,
    agent.last_event && `last event ${ago(agent.last_event, agent.as_of)}`,
    agent.expected && `next expected ${agent.expected}`,
  ];
  const notice = (alert) => {
    const review = agent.reviews.find((each) => each.alert_id === alert.alert_id);
    return h(
      "div",
      { class: `notice ${alert.severity}`, "data-key": alert.alert_id },
      h("h2", {}, heading(alert.kind)),
      h("span", { class: "muted" }, ` ${alert.severity} · fired ${minute(alert.time)}`, review && ` · review ${review.state}`),
      h("p", {}, gist(alert.summary, agent.agent)),
      alertPlace(alert, agent.agent),
      alert.found_since.map((finding) => h("p", {}, `Since then: ${finding}.`)),
      alertContrasts(alert, agent.agent),
      evidence(agent, alert, { alert: alert.alert_id }, "this alert"),
      answerButtons(alert, agent),
    );
  };
  return [
    h("div", { class: "title" }, h("h1", {}, agent.agent), pill(agent.status, isStale)),
    h("p", { class: "muted" }, facts.filter(Boolean).join(" · ")),
    filterBar(),
    agent.selection &&
      h(
        "p",
        { class: "legend" },
        `Among its last ${counted(agent.selection.among, "run")}. Its status, tool calls, lessons and improvements are of all runs.`,
        agent.selection.alerts_elsewhere > 0 && ` Left out: ${counted(agent.selection.alerts_elsewhere, "alert")} about others.`,
      ),
    fleetAlerts(agent),
    agent.active_alerts.map(notice),
    agent.blind_spots.length > 0 && unseenNotice(agent.blind_spots.map(sentence)),
  ];
}

const runsOfWindow = ({ window_starts: starts }, window) => (starts[window] ? { since: starts[window] } : runsIn(window));

function tiles(agent) {
  const tile = (label, over, filter, figure, ...details) =>
    h(
      "li",
      { class: `tile ${figure === null ? "empty" : ""}` },
      h("small", {}, `${label}, ${over}`),
      h("b", {}, figure === null ? "no data" : runsLink({ agent: agent.agent, ...filter }, figure, spoken(`: ${label}, ${over}`))),
      present(details).map((detail) => h("small", {}, detail)),
    );
  const windows = Object.entries(agent.windows).map(([name, each]) =>
    tile(
      "Success",
      period(name),
      runsOfWindow(agent, name),
      each.success_rate === null ? null : percent(each.success_rate),
      each.interval &&
        `${interval(each.interval, each.success_rate)} of ${amount(each.judged_runs ?? each.successes + each.failures)}`,
      sampling(each),
    ),
  );
  const [window, last] = Object.entries(agent.windows).at(-1);
  const mean = (label, name, show) => {
    const before = hasBaseline(agent) ? agent.baseline[name] : null;
    return (
      last[name] !== null &&
      tile(label, period(window), runsIn(window), show(last[name]), before !== null && `baseline ${show(before)}`)
    );
  };
  const others = [
    mean("Mean duration", "mean_duration_s", inSeconds),
    mean("Mean tokens", "mean_tokens", amount),
    mean("Mean cost", "mean_cost_usd", dollars),
    mean("Mean quality", "mean_quality", amount),
    agent.efficiency !== null &&
      tile("Productive calls", "all time", { where: [] }, percent(agent.efficiency), `of ${amount(agent.tool_calls)}`),
  ];
  return [
    h("h2", { class: "spoken" }, "Figures"),
    h("ul", { class: "tiles", role: "list" }, windows),
    others.some(Boolean) && h("ul", { class: "tiles", role: "list" }, others),
  ];
}

function rangesOf(agent, timelines, noun, about, filter = {}) {
  const chart = timelines.find((each) => each.name === place().range) ?? timelines[0];
  const tab = ({ name, runs }) =>
    h(
      "a",
      { href: within({ agent: agent.agent, range: name }), "aria-current": name === chart.name, "data-key": name },
      name === "runs" ? `last ${counted(runs, noun)}` : name,
    );
  const runs = linkedRuns({ agent: agent.agent, ...runsOfChart(chart), ...filter }, "See the runs", ` of ${about}`);
  return [chart, h("nav", { class: "tabs", "aria-label": `Period of ${about}` }, timelines.map(tab), runs)];
}

function evidenceNotes(agent) {
  const { by_task: tasks, bunching } = agent;
  return [
    harderWork(agent),
    sampling(agent) &&
      `A judge sees a sample, so the rate is the share that finished times the judged success. ` +
        `In all: ${sampling(agent)}.`,
    tasks &&
      `Success is ${percent(tasks.success_by_attempt)} by attempt and ${percent(tasks.success_by_task)} ` +
        `(${interval(tasks.interval, tasks.success_by_task)}) by task, over ${counted(tasks.attempts, "attempt")} at ` +
        counted(tasks.tasks, "task") +
        (tasks.solved === null ? "." : `; ${percent(tasks.solved)} succeeded at least once.`),
    bunching.inflation > 1 &&
      `Its outcomes come in bunches, ${bunching.from_labels ? "by their sessions or tasks" : "as its history shows"}: ` +
        `${amount(bunching.inflation)} weigh as one on its own.` +
        (bunching.smallest_fall_to === null
          ? ""
          : ` The smallest fall that it can show within about 1,000 verdicts is to ${percent(bunching.smallest_fall_to)}.`),
  ].filter(Boolean);
}

function timeline(agent, width) {
  const [chart, tabs] = rangesOf(agent, agent.timelines, "run", "the success rate");
  const baseline = hasBaseline(agent) ? agent.baseline.success_rate : null;
  return h(
    "section",
    { class: "card", "data-key": "timeline" },
    h("div", { class: "under" }, h("h2", {}, "Success rate"), tabs),
    chart.points.length
      ? drawChart(chart, baseline, width)
      : nothing("No data: no run in this range has a verdict."),
    evidenceNotes(agent).map((note) => h("p", { class: "legend" }, note)),
  );
}

function scoreCard(agent, name, width) {
  const { windows, lower_is_better: isLower } = agent.evals[name];
  const baseline = agent.selection ? null : agent.evals[name].baseline;
  const [chart, tabs] = rangesOf(agent, agent.score_timelines[name], "value", `the score ${name}`, { score: name });
  const figure = ([window, each]) =>
    h(
      "span",
      {},
      `${period(window)}: `,
      h("b", {}, each.mean === null ? "no data" : runsLink({ agent: agent.agent, score: name, ...runsOfWindow(agent, window) }, amount(each.mean))),
    );
  return h(
    "section",
    { class: "card score", "data-key": `score ${name}` },
    h("div", { class: "under" }, h("h2", {}, `Score: ${name}`, isLower && " (lower is better)"), tabs),
    chart.points.length
      ? drawChart(chart, baseline, width, scoreScale(name, chart, baseline))
      : nothing("No data: no run in this range has this score."),
    h("p", { class: "legend" }, Object.entries(windows).map(figure)),
  );
}

function feature([name, part]) {
  const shown = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));
  const row = ([label, value]) =>
    h("li", {}, h("h3", {}, words(label)), h("p", {}, shown(value ?? "no data")));
  return section(`Feature: ${name}`, h("ul", { class: "items" }, Object.entries(part).map(row)));
}

function agentBody(agent) {
  const width = Math.max(LEAST_CHART_WIDTH, byId("body").clientWidth - CARD_PADDING);
  const advice = agent.heat_map.length ? [...agent.insights, ...agent.recommendations] : [];
  const toolsFirst = agent.tools?.tools.some(isAlerting) ?? false;
  return [
    toolsFirst && toolCard(agent.tools),
    timeline(agent, width),
    tiles(agent),
    contrastCard(agent),
    dimensionCards(agent.dimensions),
    !toolsFirst && toolCard(agent.tools),
    Object.keys(agent.evals).map((name) => scoreCard(agent, name, width)),
    agent.features && h("div", { class: "columns" }, Object.entries(agent.features).map(feature)),
    section(
      "Strengths and weaknesses",
      heatMap(agent),
      advice.length > 0 &&
        h(
          "ul",
          { class: "advice" },
          advice.map((text) => h("li", {}, text)),
        ),
    ),
    findings(agent),
    baselineCard(agent),
  ];
}

VIEWS.agent = { title: "", load: ({ agent }, where) => source.agent(agent, where), head: agentHead, body: agentBody };
