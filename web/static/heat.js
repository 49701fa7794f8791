// Strengths and weaknesses. Colour is the distance from the agent's own rate; a thin cell gets none.

const THIN_BELOW = 10;
const FULL_COLOUR_AT = 0.3;
const PATTERN_SIGNS = { strength: "▲ ", weakness: "▼ " };

function heatCell(cell, overall, runs) {
  if (!cell) return h("td", { class: "none", title: "No such work" }, "–", spoken("no such work"));
  const difference = cell.rate - overall;
  const tone = cell.verdicts < THIN_BELOW ? "thin" : difference < 0 || cell.under_alert ? "worse" : "better";
  const found = (cell.distinctive ? `, a ${cell.kind} beyond chance` : "") + (cell.under_alert ? ", under an alert" : "");
  const sign = cell.distinctive ? PATTERN_SIGNS[cell.kind] : cell.under_alert && "! ";
  const mark = sign && h("span", { "aria-hidden": true }, sign);
  const figures = [h("b", {}, mark, percent(cell.rate)), h("small", {}, amount(cell.verdicts)), spoken(` verdicts${found}`)];
  return h(
    "td",
    {
      class: `cell ${tone} ${cell.distinctive ? "distinctive" : ""}`,
      vars: { "--heat": `${Math.round(Math.min(1, Math.abs(difference) / FULL_COLOUR_AT) * 50)}%` },
      title: `${percent(cell.rate)} (${interval(cell.interval, cell.rate)}) of ${counted(cell.verdicts, "verdict")}${found}`,
    },
    runsLink({ ...runs, ...cell.conditions }, figures),
  );
}

function heatGrid(grid, overall, runs) {
  const { title, rows, columns, cells } = grid;
  const [rowSort, columnSort = rowSort] = title.toLowerCase().split(" by ");
  const more = (count, sort) => count > 0 && `${amount(count)} more by ${sort}`;
  const left = present([more(grid.more_rows, rowSort), more(grid.more_columns, columnSort || title.toLowerCase())]);
  const header = (scope, name) => h("th", { scope, title: name }, name);
  const row = (name, n) =>
    h("tr", { "data-key": name }, rows.length > 1 && header("row", name), cells[n].map((cell) => heatCell(cell, overall, runs)));
  return h(
    "div",
    { class: "scrolls", "data-key": title, role: "group", "aria-label": title, tabindex: 0 },
    h(
      "table",
      { class: "heat" },
      h("caption", {}, title),
      h("tr", {}, rows.length > 1 && h("td", {}), columns.map((name) => header("col", name))),
      rows.map(row),
    ),
    left.length > 0 && h("p", { class: "legend left-out" }, `Not shown: ${left.join(" and ")}, which stand out less.`),
  );
}

const runsOfSample = ({ agent, sample }) => ({ agent, since: sample.from });

// Those beyond chance, each beside what it stands out from.
function patternTable(agent) {
  const standsOut = (pattern) => pattern.distinctive || pattern.basis.includes("fleet");
  const patterns = [...agent.weakness_patterns, ...agent.strength_patterns].filter(standsOut);
  const hasFleet = patterns.some((pattern) => pattern.fleet_rate !== null);
  const rate = (value) => h("td", { class: "figure" }, value === null ? "–" : percent(value));
  const row = ({ kind, conditions, frequency, success_rate: own, other_work_rate: others, fleet_rate: fleet }) => {
    const parts = Object.entries(conditions).map(([name, value]) => [name.replace(/^dimensions\./, ""), value, name]);
    const where = parts.filter(([name, , whole]) => name !== whole).map(([name, value]) => `${name}=${value}`);
    const label = parts
      .filter(([, , whole]) => whole !== "max_complexity")
      .map(([name, value, whole]) =>
        whole === "min_complexity" ? `complexity ${value}–${conditions.max_complexity}` : `${words(name)} ${value}`,
      )
      .join(", ");
    const link = runsLink({ ...runsOfSample(agent), ...conditions, where: [...filters(), ...where] }, label);
    return h(
      "tr",
      { "data-key": label },
      h("th", { scope: "row" }, link, " ", h("span", { class: "tag plain" }, PATTERN_SIGNS[kind], kind)),
      h("td", { class: "figure wide" }, amount(frequency)),
      h("td", { class: "figure" }, h("b", {}, percent(own))),
      rate(others),
      hasFleet && rate(fleet),
    );
  };
  return (
    patterns.length > 0 &&
    h(
      "div",
      { class: "dimension patterns" },
      h(
        "table",
        { "aria-label": "Work that stands out" },
        h("tr", {}, columnHead("Stands out", ""), columnHead("Verdicts", "figure wide"), columnHead("Success"), columnHead("Other work"), hasFleet && columnHead("Other agents")),
        patterns.map(row),
      ),
    )
  );
}

function heatMap(agent) {
  const grids = agent.heat_map;
  if (!grids.length) return nothing("No data: it has no recent verdicts.");
  const { rate: overall, verdicts } = grids[0].cells[0][0];
  const runs = runsOfSample(agent);
  return [
    h(
      "p",
      { class: "period" },
      `Over ${counted(verdicts, "verdict")}, from ${minute(agent.sample.from)} to ${minute(agent.sample.to)}`,
      agent.sample.versions?.length > 0 && `, under ${versions(agent.sample.versions.slice(0, 3)).join(" and ")}`,
      agent.sample.versions?.length > 3 && " and others",
      ".",
    ),
    h("div", { class: "grids" }, grids.map((grid) => heatGrid(grid, overall, runs))),
    h(
      "p",
      { class: "legend" },
      h("span", {}, h("i", { class: "key worse" }), h("i", { class: "key better" }), `below and above its own ${percent(overall)}`),
      h("span", {}, "▼ ▲ a weakness or strength beyond chance"),
      grids.some(({ cells }) => cells.flat().some((cell) => cell?.under_alert && !cell.distinctive)) &&
        h("span", {}, "! under an alert"),
      h("span", {}, "small figures are verdicts"),
    ),
    patternTable(agent),
  ];
}
