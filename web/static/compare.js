// Two versions of an agent, side by side.

const GATE_VERDICTS = {
  pass: { tone: "ok", name: "✓ Pass" },
  fail: { tone: "critical", name: "▼ Fail" },
  inconclusive: { tone: "unseen", name: "? Inconclusive" },
};
const COMPARED_TASKS = {
  broke: "Tasks that broke",
  mended: "Tasks that were mended",
  flaky: "Tasks that both passed and failed",
  missing: "Tasks that the candidate did not run",
  unscored: "Tasks without a verdict on the candidate",
};
const MOST_TASKS_SHOWN = 8;

async function loadComparison({ agent, candidate, baseline, sequential }, where) {
  if (!agent) throw new NotFound("versions are compared by agent: choose one in the fleet");
  if (!config.saved) return ask("compare", { agent, candidate, baseline, sequential, where });
  const held = savedBrowsing(agent)?.comparison;
  if (!held) throw new NotFound(notBrowsable(agent));
  const isHeld = (candidate ?? held.candidate) === held.candidate && (baseline ?? held.baseline) === held.baseline;
  if (isHeld && !sequential && !where.length) return held;
  throw new NotFound("this file holds only each agent's default comparison: `trackrecord replay --serve` has them all");
}

function versionPickers(data) {
  const option =
    (chosen) =>
    ({ version, outcomes, live, baseline }) => {
      const facts = [live && "live", baseline && "baseline", counted(outcomes, "outcome")].filter(Boolean);
      return h(
        "option",
        { value: version, selected: version === chosen ? "" : null },
        `${versionName(version)} (${facts.join(", ")})`,
      );
    };
  const picker = (name, label, first) => {
    const other = name === "baseline" ? "candidate" : "baseline";
    // To choose the other side's version swaps the two.
    const choose = ({ currentTarget: { value } }) =>
      refine({
        [name]: value,
        [other]: value && value === data[other] ? data[name] : name === "baseline" ? data.candidate : place().baseline,
      });
    const isListed = !data[name] || data.versions.some(({ version }) => version === data[name]);
    return h(
      "label",
      { "data-key": name },
      h("small", {}, label),
      h(
        "select",
        { name, onchange: choose, disabled: config.saved ? "" : null },
        first,
        !isListed && h("option", { value: data[name], selected: "" }, versionName(data[name])),
        data.versions.map(option(data[name])),
      ),
    );
  };
  const inForce =
    data.baseline === null ? `In force: ${data.gate.baseline ?? "none"}` : "The baseline in force, or the one before";
  return h(
    "div",
    { class: "pickers sides" },
    picker("baseline", "Baseline", h("option", { value: "" }, inForce)),
    picker("candidate", "Candidate"),
  );
}

function compareHead(data) {
  return [
    h("h1", {}, `Versions of ${data.agent}`),
    data.gate && versionPickers(data),
    config.saved &&
      data.gate &&
      h(
        "p",
        { class: "muted" },
        withCode("This file holds only this comparison. `trackrecord replay --serve` compares any two versions."),
      ),
    filterBar(),
  ];
}

function gateVerdict({ gate, command }, isStale) {
  const { tone, name } =
    gate.verdict === "pass" && isStale
      ? { tone: "unknown", name: "? It passed, on figures that are not up to date" }
      : GATE_VERDICTS[gate.verdict];
  const obstacles = gate.tasks.compared ? gate.obstacles : [];
  const more =
    gate.more_outcomes &&
    !obstacles.length &&
    `about ${amount(gate.more_outcomes)} more ${gate.sampling ? "verdicts" : "outcomes"} of the candidate` +
      `${gate.more_baseline_outcomes ? `, and ${amount(gate.more_baseline_outcomes)} of the baseline,` : ""} would decide`;
  const toggle = ({ currentTarget: { checked } }) => refine({ sequential: checked && "true" });
  return h(
    "section",
    { class: `notice verdict ${tone}`, "aria-label": "The gate's verdict" },
    h("h2", {}, name),
    [...new Set([...obstacles, ...gate.reasons]), more].filter(Boolean).map((text) => h("p", {}, sentence(text))),
    gate.notes.map((text) => h("p", { class: "muted" }, sentence(text))),
    command && h("p", { class: "command" }, h("code", {}, command)),
    !config.saved &&
      h(
        "label",
        { class: "muted" },
        h("input", { type: "checkbox", name: "sequential", checked: gate.sequential ? "" : null, onchange: toggle }),
        " I am following a canary: use the stricter test that stays valid however often I look",
      ),
  );
}

function taskCards(data) {
  const { tasks } = data.gate;
  const bothVersions = COMPARED_SIDES.flatMap((side) => data.sides[side]?.runs.version ?? []);
  const passes = (task, side) =>
    task[`${side}_verdicts`] > 0 && `${amount(task[`${side}_successes`])} of ${amount(task[`${side}_verdicts`])}`;
  const item = (task) =>
    h(
      "li",
      { "data-key": task.task_id },
      runsLink({ agent: data.agent, version: bothVersions, task: task.task_id }, task.task_id),
      h(
        "small",
        {},
        ` passed ${COMPARED_SIDES.map((side) => passes(task, side))
          .filter(Boolean)
          .join(", now ")}`,
      ),
    );
  const card = ([kind, title]) => {
    const { count, named } = tasks[kind];
    return (
      (count > 0 || ["broke", "mended"].includes(kind)) &&
      section(
        title,
        count === 0
          ? nothing(`None of the ${counted(tasks.compared, "task")} that both ran.`)
          : folded(named.map(item), MOST_TASKS_SHOWN, (some) => h("ul", { class: "tasks" }, some)),
        count > 0 &&
          h(
            "p",
            { class: "legend" },
            counted(count, "task"),
            count > named.length && `, of which the first ${named.length} are named`,
            `; both ran ${amount(tasks.compared)}.`,
          ),
      )
    );
  };
  if (tasks.compared) return h("div", { class: "task-cards" }, Object.entries(COMPARED_TASKS).map(card));
  return (
    data.gate.overall &&
    h(
      "p",
      { class: "legend" },
      withCode("No task has a verdict under both versions, so none is named as broken or mended. Tasks are matched by `task_id`."),
    )
  );
}

function compareBody(data, isStale) {
  if (!data.gate) {
    const [only] = data.versions;
    const text = !only
      ? "No data: it has no outcome that counts yet."
      : only.version === ","
        ? withCode("Its runs name no version, so there is nothing to compare. Send `model_version`, `prompt_version` or `system_version` with each outcome.")
        : `It has run only one version, ${versionName(only.version)}, so there is nothing to compare yet.`;
    return [nothing(text), only && h("p", {}, runsLink({ agent: data.agent }, "See its runs"))];
  }
  return [
    gateVerdict(data, isStale),
    overallCard(data),
    data.gate.overall &&
      data.sides.baseline &&
      section(
        "What the candidate's failures have, and the baseline lacks",
        contrastList(data.contrasts, data.agent, data.sides.candidate.runs) || nothing("Nothing, beyond chance."),
      ),
    data.tables.map((table) => ratesCard(data, table)),
    meanCards(data),
    taskCards(data),
  ];
}

VIEWS.compare = {
  title: "Compare",
  load: loadComparison,
  head: compareHead,
  body: compareBody,
  found: ({ gate }) => gate && `The verdict is: ${gate.verdict}`,
};
