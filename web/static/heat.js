// Strengths and weaknesses. Colour is the distance from the agent's own rate; a thin cell gets none.

const THIN_BELOW = 10;
const FULL_COLOUR_AT = 0.3;

function heatCell(cell, overall) {
  if (!cell) return h("td", { class: "none", title: "No such work" }, "–");
  const difference = cell.rate - overall;
  const tone = cell.verdicts < THIN_BELOW ? "thin" : difference < 0 ? "worse" : "better";
  const found = cell.distinctive ? `. A ${cell.kind}, beyond chance` : "";
  return h(
    "td",
    {
      class: `${tone} ${cell.distinctive ? "distinctive" : ""}`,
      vars: { "--heat": `${Math.round(Math.min(1, Math.abs(difference) / FULL_COLOUR_AT) * 50)}%` },
      title: `${percent(cell.rate)} (${interval(cell.interval)}) of ${counted(cell.verdicts, "verdict")}${found}`,
    },
    h("b", {}, cell.distinctive && (cell.kind === "strength" ? "▲ " : "▼ "), percent(cell.rate)),
    h("small", {}, amount(cell.verdicts)),
  );
}

function heatMap(grids) {
  if (!grids.length) return nothing("No data: it has no recent verdicts.");
  const overall = grids[0].cells[0][0].rate;
  const table = ({ title, rows, columns, cells }) =>
    h(
      "div",
      { class: "scrolls" },
      h(
        "table",
        { class: "heat" },
        h("caption", {}, title),
        h(
          "tr",
          {},
          rows.length > 1 && h("td", {}),
          columns.map((name) => h("th", { scope: "col", title: name }, name)),
        ),
        rows.map((name, n) =>
          h(
            "tr",
            {},
            rows.length > 1 && h("th", { scope: "row", title: name }, name),
            cells[n].map((cell) => heatCell(cell, overall)),
          ),
        ),
      ),
    );
  return [
    h("div", { class: "grids" }, grids.map(table)),
    h(
      "p",
      { class: "legend" },
      h(
        "span",
        {},
        h("i", { class: "key worse" }),
        h("i", { class: "key better" }),
        `below and above its own ${percent(overall)}`,
      ),
      h("span", {}, "▼ ▲ a weakness or strength beyond chance"),
      h("span", {}, "small figures are verdicts"),
    ),
  ];
}
