// The rates and means of two versions. Each figure links to its runs.

const COMPARED_SIDES = ["baseline", "candidate"];
const COMPARED_MEANS = {
  cost_usd: ["Cost", dollars],
  duration_s: ["Duration", inSeconds],
  tokens: ["Tokens", amount],
  quality: ["Quality", amount],
};

const sideRuns = (data, side, filter, ...children) =>
  data.sides[side]
    ? runsLink({ agent: data.agent, ...data.sides[side].runs, ...filter }, spoken(`${side} `), children)
    : h("span", {}, children);

const signed = (value, text) => `${value > 0 ? "+" : value < 0 ? "−" : ""}${text}`;

function pointsApart(before, after) {
  const points = Number(fixed((after - before) * 100, 1));
  return signed(points, `${Math.abs(points).toFixed(1)} pt`);
}

function comparedTable(title, first, rows, { bars = false, legend } = {}) {
  return h(
    "section",
    { class: "card dimension compared", "data-key": title },
    h("h2", {}, title),
    h(
      "table",
      { "aria-label": title },
      h(
        "tr",
        {},
        columnHead(first, ""),
        h("td", { class: "wide" }, bars && h("small", { "aria-hidden": true }, "0 to 100%, the baseline above")),
        columnHead("Baseline"),
        columnHead("Candidate"),
        columnHead("Change"),
      ),
      rows,
    ),
    legend && h("p", { class: "legend" }, legend),
  );
}

const comparedRow = (label, fails, bars, cells, change, classes = "") =>
  h(
    "tr",
    { class: `${fails ? "critical" : ""} ${classes}`, "data-key": label },
    h("th", { scope: "row" }, label, fails && h("span", { class: "tag" }, "fails")),
    h("td", { class: "wide" }, bars),
    cells.map((cell) => h("td", { class: "figure" }, cell)),
    h("td", { class: "figure change" }, change),
  );

function rateRow(data, label, row, filter) {
  const both = COMPARED_SIDES.map((side) => row[side] ?? { outcomes: 0, success_rate: null });
  const [old, now] = both;
  const cell = ({ outcomes, success_rate: rate, interval: ends }, n) =>
    outcomes === 0
      ? h("span", { class: "nodata" }, "no runs")
      : sideRuns(
          data,
          COMPARED_SIDES[n],
          filter,
          rate === null ? h("span", { class: "nodata" }, "no verdict") : h("b", {}, percent(rate)),
          h(
            "small",
            {},
            rate !== null && h("span", {}, ` (${interval(ends, rate)})`),
            h("span", {}, ` ${counted(outcomes, "run")}`),
          ),
        );
  const areKnown = old.success_rate !== null && now.success_rate !== null;
  const apart = !areKnown
    ? ""
    : now.interval[1] < old.interval[0]
      ? "worse"
      : now.interval[0] > old.interval[1]
        ? "better"
        : "";
  const change = areKnown && [pointsApart(old.success_rate, now.success_rate), apart && h("small", {}, apart)];
  const bars = both.map((each) => intervalBar({ ...each, other_rate: null }));
  return comparedRow(label, row.fails, bars, both.map(cell), change, apart);
}

function ratesCard(data, { kind, name, rows, left_out: leftOut }) {
  const filter = (value) => (kind === "dimension" ? { where: filtersWith(name, value) } : { [kind]: value });
  return comparedTable(
    `Success by ${name}`,
    counted(rows.length + leftOut, "value"),
    rows.map((row) => rateRow(data, row.value, row, filter(row.value))),
    {
      bars: true,
      legend: leftOut > 0 && `Left out: ${counted(leftOut, "value")} with fewer runs or a smaller change.`,
    },
  );
}

function overallCard(data) {
  const { overall, sampling: sample } = data.gate;
  const tested = (label, each, flip = (rate) => rate) => {
    const rates = COMPARED_SIDES.map((side) => flip(each[`${side}_rate`]));
    const cell = (side, n) =>
      sideRuns(
        data,
        side,
        {},
        h("b", {}, percent(rates[n])),
        h("small", {}, ` of ${amount(each[`${side}_outcomes`])}`),
      );
    return comparedRow(label, each.fails, null, COMPARED_SIDES.map(cell), pointsApart(...rates));
  };
  const rows = [
    (data.sides.baseline || data.sides.candidate) && rateRow(data, "As they ran", data.sides, {}),
    overall && tested(`On like work${sample ? ", by verdicts" : ""}`, overall),
    sample?.completion && tested("Crashed", sample.completion, (rate) => 1 - rate),
  ];
  const legend = [
    overall && "The gate goes by like work, so an easier or harder mix does not decide.",
    overall?.paired_tasks > 0 && `It pairs ${counted(overall.paired_tasks, "task")} that both ran.`,
    overall && !data.sides.baseline && "The baseline's runs are no longer kept, only its counts.",
    data.tables.length > 0 &&
      "The tables by value show the runs as they ran, with 95% intervals. Worse or better: the two intervals do not meet.",
  ];
  return (
    rows.some(Boolean) &&
    comparedTable("Success", "Runs", rows, { bars: true, legend: legend.filter(Boolean).join(" ") })
  );
}

function meanCards(data) {
  const row = (label, each, show, filter, count) => {
    const cell = (side) =>
      sideRuns(
        data,
        side,
        filter,
        h("b", {}, show(each[side])),
        count && h("small", {}, ` of ${amount(each[`${side}_values`])}`),
      );
    const rise = Number(fixed((each.candidate / each.baseline - 1) * 100, 0));
    const change =
      !count && each.baseline > 0
        ? signed(rise, `${amount(Math.abs(rise))}%`)
        : signed(each.candidate - each.baseline, show(Math.abs(each.candidate - each.baseline)));
    return comparedRow(label, each.fails, null, COMPARED_SIDES.map(cell), change);
  };
  const scores = Object.entries(data.gate.scores).map(([name, each]) =>
    row(`${name}${each.lower_is_better ? " (lower is better)" : ""}`, each, amount, { score: name }, true),
  );
  const means = Object.entries(COMPARED_MEANS).map(
    ([name, [label, show]]) => data.gate.ratios[name] && row(label, data.gate.ratios[name], show, {}),
  );
  return [
    scores.length > 0 && comparedTable("Named scores", "Mean on like work", scores),
    means.some(Boolean) && comparedTable("Cost and time", "Mean on like work", means),
  ];
}
