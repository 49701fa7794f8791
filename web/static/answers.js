// Answering an alert, and changing a baseline. Until the server says that it takes answers, no button is drawn.

const ACCESS_RETRY_MS = 5000;
const SILENCE_HOURS = { "1 hour": 1, "4 hours": 4, "1 day": 24, "3 days": 72, "1 week": 168 };
const RECENT_HOURS = { "the last hour": 1, "the last 6 hours": 6, "the last 24 hours": 24 };
const MOST_BASELINES = 4;
let access = null;

async function learnAccess() {
  try {
    access = await ask("access", { origin: location.origin });
    refresh();
  } catch {
    setTimeout(learnAccess, ACCESS_RETRY_MS);
  }
}
if (!config.saved) learnAccess();

const mayAnswer = () => access?.read_only === null;
const readOnlyNote = () => access?.read_only && h("p", { class: "read-only" }, `Read-only: ${access.read_only}.`);
const signature = ({ by, time, note }) => [
  ` by ${by ?? "someone"}, ${minute(time)}`,
  note ? [": ", h("q", {}, note)] : ".",
];

function acceptDialog(alert, inForce, data) {
  const { agent, alert_id } = alert;
  const isAtStake = (each) =>
    each.agent === agent && each.alert_id !== alert_id && !each.resolved && access.kinds.accept.includes(each.kind);
  const others = (data.active_alerts ?? data.alerts ?? []).filter(isAtStake);
  return {
    title: "Accept the new level",
    about: alert.summary,
    effects: [
      `The runs of ${agent} since ${alert.since ? `about ${minute(alert.since)}` : "the change"}` +
        `${alert.version && alert.kind !== "tool_errors" ? ", under the version at fault," : ""} become its baseline, for every measure.`,
      "This alert resolves. So do its other alerts that the new baseline explains, and those about its tools.",
      others.map((each) =>
        h("span", {}, h("b", {}, `This may also accept its ${words(each.kind)} alert: `), gist(each.summary, agent)),
      ),
      `You can roll back to baseline ${inForce} afterwards.`,
    ],
    verb: "Accept",
    answer: () => ({ answer: "accept", agent, alert_id, in_force: inForce }),
  };
}

const rejectDialog = ({ agent, alert_id, summary }) => ({
  title: "Reject the new level",
  about: summary,
  effects: [
    "It is recorded that this drop is not acceptable, which closes its review.",
    `The baseline stays, and the alert fires until ${agent} recovers. You can still accept it later.`,
  ],
  verb: "Reject",
  answer: () => ({ answer: "reject", agent, alert_id }),
});

function silenceDialog({ agent, alert_id, kind, summary, of_the_fleet: isOfFleet }) {
  const span = h(
    "select",
    {},
    Object.entries(SILENCE_HOURS).map(([name, hours]) => h("option", { value: hours }, name)),
  );
  const what =
    kind === "fleet_incident"
      ? "any fleet incident, or of the alerts that one holds back"
      : `any ${words(kind)} alert of ${isOfFleet ? "the fleet or of any agent" : agent}`;
  return {
    title: "Silence",
    about: summary,
    effects: [
      `While it lasts, nobody is told of ${what}. That includes new ones.`,
      "Alerts still fire, and show here. One that outlasts the silence is told then, unless it already was.",
    ],
    fields: [labelled("For", span)],
    verb: "Silence",
    answer: () => ({ answer: "silence", agent, alert_id, kind, duration_s: span.value * 3600 }),
  };
}

// The name as a pattern that matches only itself.
const asPattern = (name) => name.replace(/[*?[]/g, "[$&]");

// Of `data`, a view's, it reads the baseline, the reviews and the silences. A row of the history has its own.
function answerButtons(alert, data) {
  const review = data.reviews?.find((each) => each.alert_id === alert.alert_id && each.state === "rejected");
  const isRejected = review || alert.answers?.some(({ action }) => action === "rejected");
  const silence = data.silences?.find(
    ({ agent, kind }) => ["*", alert.kind].includes(kind) && ["*", alert.agent, asPattern(alert.agent)].includes(agent),
  );
  const applies = (answer) => access.kinds[answer].includes(alert.kind);
  const context = `${words(alert.kind)} of ${alert.of_the_fleet ? "the fleet" : alert.agent}`;
  const inForce = alert.in_force ?? data.baseline?.number ?? null;
  const buttons =
    mayAnswer() &&
    present([
      applies("accept") &&
        inForce !== null &&
        actButton("Accept the new level", context, () => acceptDialog(alert, inForce, data)),
      applies("reject") && !isRejected && actButton("Reject", context, () => rejectDialog(alert)),
      !silence && actButton("Silence", context, () => silenceDialog(alert)),
    ]);
  return [
    review && h("p", { class: "answered" }, h("b", {}, "Rejected"), signature({ ...review, time: review.answered })),
    silence &&
      !alert.answers &&
      h(
        "p",
        { class: "answered" },
        h("b", {}, `Silenced until ${minute(silence.until)}`),
        signature({ ...silence, time: silence.since }),
      ),
    buttons.length > 0 && h("div", { class: "acts" }, buttons),
    !alert.answers && readOnlyNote(),
  ];
}

const endSilenceDialog = ({ number, summary }) => ({
  title: "End the silence",
  about: sentence(summary),
  effects: ["People are told of these alerts again, and at once of any that fired meanwhile and still does."],
  verb: "End it",
  answer: () => ({ answer: "end_silence", number }),
});

const silenceButtons = (silence) =>
  mayAnswer() &&
  h(
    "div",
    { class: "acts" },
    actButton("End the silence", `number ${silence.number}`, () => endSilenceDialog(silence)),
  );

const baselineName = ({ number, version }) => `baseline ${number} (${version ? versions([version]) : "any version"})`;
const baselineLevel = ({ success_rate: rate, outcomes }) =>
  rate === null ? "no verdicts yet" : `${percent(rate)} success over ${counted(outcomes, "outcome")}`;
const FOLLOWS_A_BASELINE = "An alert resolves if its level is no worse than that baseline.";

function promoteDialog({ agent, as_of: now, promotable }, current) {
  const ofVersion = ({ parts, live, outcomes }) => [
    `${parts.filter(Boolean).join(", ") || "No version"}: ${counted(outcomes, "outcome")}${live ? ", live" : ""}`,
    { parts },
  ];
  const ofTime = ([name, hours]) => [
    `All runs of ${name}`,
    { since: new Date(Date.parse(now) - hours * 3600000).toISOString() },
  ];
  const choices = [...promotable.map(ofVersion), ...Object.entries(RECENT_HOURS).map(ofTime)];
  const choice = h(
    "select",
    {},
    choices.map(([name]) => h("option", {}, name)),
  );
  return {
    title: "Promote a baseline",
    about: `${agent} is judged against ${baselineName(current)}: ${baselineLevel(current)}.`,
    effects: [
      "The runs that you choose are frozen as its new baseline, for every measure.",
      `${FOLLOWS_A_BASELINE} If you choose the runs of the last hours, alerts about its tools resolve too.`,
      `You can roll back to baseline ${current.number} afterwards.`,
    ],
    fields: [labelled("Runs", choice)],
    verb: "Promote",
    answer: () => ({ answer: "promote", agent, in_force: current.number, ...choices[choice.selectedIndex][1] }),
  };
}

const rollBackDialog = (agent, wanted, current) => ({
  title: `Roll back to baseline ${wanted.number}`,
  about: `${agent} is judged against ${baselineName(current)}: ${baselineLevel(current)}.`,
  effects: [
    `It is then judged against ${baselineName(wanted)}: ${baselineLevel(wanted)}.`,
    `${FOLLOWS_A_BASELINE} If it does worse than that baseline, an alert fires once new runs show it.`,
    "This changes no deployment: the agent goes on running the version that it runs.",
  ],
  verb: "Roll back",
  answer: () => ({ answer: "roll_back", agent, number: wanted.number, in_force: current.number }),
});

function baselineCard(agent) {
  const current = agent.baselines?.find((each) => each.in_force);
  if (!current) return null;
  const item = (each) =>
    h(
      "li",
      { "data-key": each.number },
      h(
        "div",
        {},
        h(
          "h3",
          {},
          `Baseline ${each.number} · ${each.version ? versions([each.version]) : "any version"}`,
          each.in_force && h("span", { class: "tag" }, "in force"),
        ),
        h(
          "p",
          {},
          sentence(baselineLevel(each)),
          each.since && ` Of the runs since ${minute(each.since)}.`,
          !each.usable && " Too small for alerts so far.",
        ),
        h(
          "p",
          {},
          each.provisional
            ? `Provisional: its first runs, from ${minute(each.time)}.`
            : [heading(each.origin), signature(each)],
        ),
        each.rollbacks.map((rollback) => h("p", {}, "Restored", signature(rollback))),
      ),
      mayAnswer() &&
        !each.in_force &&
        actButton("Roll back", `to baseline ${each.number}`, () => rollBackDialog(agent.agent, each, current)),
    );
  const kept = [current, ...agent.baselines.filter((each) => each !== current)];
  return section(
    "Baselines",
    folded(kept.map(item), MOST_BASELINES, (some) => h("ul", { class: "items baselines" }, some)),
    mayAnswer() &&
      h(
        "div",
        { class: "acts" },
        actButton("Promote", `a new baseline of ${agent.agent}`, () => promoteDialog(agent, current)),
      ),
    readOnlyNote(),
  );
}
