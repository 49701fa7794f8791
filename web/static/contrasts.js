// What sets the bad runs apart.

const TRAIT_KINDS = { task_type: "task type", sequence: "calls" };

function shareBar(label, share, runs, tone) {
  return h(
    "div",
    { class: `contrast-share ${tone}` },
    h("span", {}, label),
    h("span", { class: "contrast-bar", "aria-hidden": true }, h("i", { vars: { "--share": `${share * 100}%` } })),
    h("b", {}, percent(share)),
    h("small", {}, counted(runs, "run")),
  );
}

function contrastItem(contrast, agent, among) {
  const { kind, value, trait } = contrast;
  const points = (share) => Number(fixed(share * 100, 0));
  const [low, high] = contrast.interval.map(points);
  // An alert on cost or on a score has bad runs that need not have failed.
  const result = contrast.summary.includes(" of the failed runs ") ? "failed" : null;
  return h(
    "li",
    { "data-key": trait },
    h(
      "h3",
      {},
      h("span", { class: "tag" }, TRAIT_KINDS[kind] ?? kind),
      kind === "error" ? h("code", {}, value) : kind === "sequence" && !value.includes("→") ? words(value) : value,
    ),
    shareBar("Bad runs", contrast.bad_share, contrast.bad_runs, "bad"),
    shareBar(contrast.against === "before" ? "Runs before" : "Good runs", contrast.good_share, contrast.good_runs, "good"),
    h(
      "p",
      {},
      `${points(contrast.bad_share - contrast.good_share)} points apart (${low} to ${high}). `,
      contrast.removable_share >= 0.005 &&
        `If these runs went ${contrast.against === "before" ? "as before" : "like the rest"}, ` +
          `there would be ${percent(contrast.removable_share)} fewer ${result ? "failures" : "bad runs"}. `,
      runsLink(
        { agent, ...among, trait, result },
        result ? "See the failed runs" : "See the runs",
        spoken(` with ${value}`),
      ),
    ),
    runLinks("For example", contrast.examples, agent),
  );
}

// `among` is the filter for the runs that the contrasts were found in.
const contrastList = (contrasts, agent, among = {}) =>
  contrasts?.length > 0 &&
  h(
    "ul",
    { class: "items contrasts", "aria-label": "What is more common in the bad runs" },
    contrasts.map((contrast) => contrastItem(contrast, agent, among)),
  );

// An alert keeps the counts that it fired with, while its runs go on coming.
const alertContrasts = ({ contrasts, alert_id: alert }, agent) =>
  contrasts?.length > 0 && [
    h("p", { class: "legend" }, "As counted when the alert was sent:"),
    contrastList(contrasts, agent, { alert, where: [] }),
  ];

function contrastCard(agent) {
  if (!agent.contrasted || !agent.failures) return null;
  const { verdicts, last } = agent.contrasted;
  return section(
    "What sets its failures apart",
    h("p", { class: "period" }, `Over its last ${counted(verdicts, "verdict")}.`),
    contrastList(agent.contrasts, agent.agent, { last }) ||
      h(
        "p",
        { class: "nothing" },
        "Nothing is more common in the failed runs than in the good ones, beyond chance. ",
        runsLink({ agent: agent.agent, result: "failed" }, "Read the failed runs"),
      ),
    agent.contrasts.length > 0 &&
      h(
        "p",
        { class: "legend" },
        "A run may have several of these, so the shares do not add up. " +
          "Each goes with failure, and need not cause it.",
      ),
  );
}
