// The table of runs. Each of a run's labels adds itself to the filter.

const RUN_VERDICTS = {
  judged: "Its outcome or a judge gave the result",
  assumed: "It did not crash, and nobody has judged it",
  crashed: "It ended in an exception, a timeout or an error before any judge saw it",
  complaint: "Feedback such as a retry or a correction says that it failed",
  waiting: "It waits for its verdict",
  none: "It has no verdict",
};
const MOST_CALLS_SHOWN = 4;

function runRow(run, agent, shown) {
  const narrow = (changes, ...text) => h("a", { href: refiltered(changes) }, text);
  const figure = (name, label, show) =>
    shown(name) && h("td", { class: "figure", "data-label": label }, run[name] === null ? "" : show(run[name]));
  const dimension = ([name, value]) => h("span", {}, `${name} `, narrow({ where: filtersWith(name, value) }, value));
  const call = (trait) => {
    const [kind, value] = splitTrait(trait);
    const text = { sequence: words(value), length: value.replace("at least ", "") }[kind] ?? value;
    return h(
      "a",
      { class: `place ${kind === "error" ? "critical" : ""}`, href: refiltered({ trait }) },
      kind !== "length" && `${kind} `,
      h("b", {}, text),
    );
  };
  const scores = [...(run.quality === null ? [] : [["quality", run.quality]]), ...Object.entries(run.scores)];
  const tone = { failed: "critical", succeeded: "good", unjudged: "unknown" }[run.result];
  const status = run.result !== "succeeded" && !["success", "failure", "unknown"].includes(run.status) && run.status;
  return h(
    "tbody",
    { class: `listed ${tone}`, "data-key": run.number },
    h(
      "tr",
      {},
      h(
        "td",
        { class: "result" },
        h(
          "b",
          {},
          h("span", { "aria-hidden": true }, { failed: "✕ ", succeeded: "✓ ", unjudged: "? " }[run.result]),
          run.result,
        ),
        h(
          "small",
          { title: RUN_VERDICTS[run.verdict] },
          [run.verdict === "none" ? "no verdict" : run.verdict, status && words(status)].filter(Boolean).join(" · "),
        ),
      ),
      h(
        "th",
        { scope: "row" },
        run.run_id
          ? runLinks("", [run.run_id], agent).querySelector(".run")
          : h("span", { class: "muted" }, `no. ${amount(run.number)}`),
        h(
          "small",
          { class: "parts" },
          run.task && h("span", {}, "task ", narrow({ task: run.task }, run.task)),
          run.session && h("span", {}, "session ", narrow({ session: run.session }, run.session)),
        ),
      ),
      h(
        "td",
        { class: "when" },
        h("time", { datetime: run.time }, run.time.slice(0, 19).replace("T", " ")),
        run.version !== "," && h("small", {}, narrow({ version: run.version }, versionName(run.version))),
      ),
      shown("work") &&
        h(
          "td",
          { class: "work" },
          h(
            "span",
            { class: "parts" },
            run.domains.map((domain) => narrow({ domain }, domain)),
            run.task_type && narrow({ task_type: run.task_type }, run.task_type),
          ),
          h("small", { class: "parts" }, Object.entries(run.dimensions).map(dimension)),
        ),
      figure("duration_s", "", inSeconds),
      figure("tokens", " tokens", amount),
      figure("cost_usd", "", dollars),
      shown("scores") &&
        h(
          "td",
          { class: "scores" },
          scores.map(([name, value]) => h("small", {}, `${name} `, h("b", {}, amount(value)))),
        ),
    ),
    run.calls.length > 0 &&
      h(
        "tr",
        { class: "calls" },
        h("td", {}),
        h(
          "td",
          { colspan: shown("columns") - 1 },
          folded(run.calls.map(call), MOST_CALLS_SHOWN, (some) => h("span", { class: "places" }, some)),
        ),
      ),
  );
}

function runsTable({ runs, agent }) {
  const has = {
    work: (run) => run.task_type || run.domains.length || Object.keys(run.dimensions).length,
    scores: (run) => run.quality !== null || Object.keys(run.scores).length,
  };
  const optional = { work: "Work", duration_s: "Duration", tokens: "Tokens", cost_usd: "Cost", scores: "Scores" };
  const names = Object.keys(optional).filter((name) => runs.some(has[name] ?? ((run) => run[name] !== null)));
  const shown = (name) => (name === "columns" ? 3 + names.length : names.includes(name));
  const head = (text, name) => columnHead(text, name && !has[name] ? "figure" : null);
  return h(
    "table",
    { class: "run-list", "aria-label": "Runs, the newest first" },
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        ["Result", "Run", "Time (UTC), version"].map((text) => head(text)),
        names.map((name) => head(optional[name], name)),
      ),
    ),
    runs.map((run) => runRow(run, agent, shown)),
  );
}
