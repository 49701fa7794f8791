// The runs and comparisons in a saved file, which holds only some runs of some agents.

const savedBrowsing = (agent) => config.saved.browsing.find((each) => each.agent === agent);
const notBrowsable = (agent) =>
  `this file has the runs and a comparison of the worst ${counted(config.saved.browsing.length, "agent")}, ` +
  `and not of ${agent}: \`trackrecord replay --serve\` has them all`;

const agrees = (wanted, version) =>
  wanted === version ||
  (wanted !== "," && wanted.split(",").every((part, n) => !part || part === version.split(",")[n]));
const behindSaved = (name) => (run, id, held) => held.behind[`${name}:${id}`].numbers.includes(run.number);
const SAVED_RUN_TESTS = {
  result: (run, result) => run.result === result,
  version: (run, wanted, held) =>
    held.latest.choices.version.includes(wanted) ? run.version === wanted : agrees(wanted, run.version),
  domain: (run, domain) => run.domains.includes(domain),
  task_type: (run, type) => run.task_type === type,
  task: (run, task) => run.task === task,
  session: (run, session) => run.session === session,
  run: (run, id) => (run.run_id ?? run.task) === id,
  trait: (run, trait, held) => run.calls.includes(trait) || held.behind[`trait:${trait}`]?.numbers.includes(run.number),
  tool: (run, tool) => run.calls.includes(`tool:${tool}`),
  score: (run, name) => Object.hasOwn(run.scores, name),
  lesson: behindSaved("lesson"),
  alert: behindSaved("alert"),
  since: (run, since, held) => {
    const start = /^[\d.]+[smhd]$/.test(since) ? runsIn(since, held.latest.as_of).since : since;
    return Date.parse(run.time) >= Date.parse(start);
  },
  until: (run, until) => Date.parse(run.time) <= Date.parse(until),
  last: (run, last) => run.newer < Number(last),
  search: (run, text) =>
    [run.run_id, run.task, run.session].some((id) => id?.toLowerCase().includes(text.toLowerCase())),
  where: (run, text) =>
    new Map(Object.entries(run.dimensions)).get(splitFilter(text)[0]) === (splitFilter(text)[1] || undefined),
};

function whyNotSaved(agent, lists) {
  const held = savedBrowsing(agent);
  if (!held) return notBrowsable(agent);
  const isKnown = (name, value) =>
    Object.hasOwn(held.behind, `${name}:${value}`) ||
    (name === "trait" ? held.runs.some((run) => run.calls.includes(value)) : !["lesson", "alert"].includes(name));
  const canAnswer = ([name, values]) => name in SAVED_RUN_TESTS && values.every((value) => isKnown(name, value));
  return Object.entries(lists).every(canAnswer) ? null : NOT_SAVED;
}

function savedRuns(agent, lists) {
  const [held, fault] = [savedBrowsing(agent), whyNotSaved(agent, lists)];
  if (fault) throw new NotFound(fault);
  // Values of one filter, or of one dimension, are alternatives.
  const meets = (run, name, values) =>
    values.every((one) =>
      values.some(
        (value) =>
          (name !== "where" || splitFilter(value)[0] === splitFilter(one)[0]) &&
          SAVED_RUN_TESTS[name](run, value, held),
      ),
    );
  const { result, ...others } = lists;
  const all = held.runs.filter((run) => Object.entries(others).every(([name, values]) => meets(run, name, values)));
  const found = all.filter((run) => !result || run.result === result[0]);
  const start = firstRow();
  const count = (name) => [name, all.filter((run) => run.result === name).length];
  return {
    ...held.latest,
    whole: held.latest,
    held: held.runs.length,
    matching: found.length,
    results: Object.fromEntries(Object.keys(RUN_RESULTS).map(count)),
    behind: ["lesson", "alert"].flatMap((name) => held.behind[`${name}:${lists[name]?.[0]}`]?.behind ?? []),
    offset: start,
    newer: start > 0 ? String(Math.max(0, start - RUNS_A_PAGE)) : null,
    older: start + RUNS_A_PAGE < found.length ? String(start + RUNS_A_PAGE) : null,
    runs: found.slice(start, start + RUNS_A_PAGE),
  };
}
