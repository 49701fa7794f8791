// The table of tools, of an agent or of the fleet.

const MOST_TOOLS = 20;
const MOST_ALERTING = 3;
const TOOL_NOTES = { learning: "not yet watched", unknown: "results unknown", ignored: "ignored" };

const isAlerting = (row) => row.alerting_agents > 0;

function toolRow(row, shown) {
  const share = (value) => (value === null ? "–" : percent(value));
  const time = (value) => (value === null ? "–" : inSeconds(value));
  const named = row.alerting.slice(0, MOST_ALERTING);
  const more = row.alerting_agents - named.length;
  return h(
    "tr",
    { class: isAlerting(row) ? "warning" : "", "data-key": row.tool },
    h(
      "th",
      { scope: "row" },
      h("span", {}, shown.agents ? row.tool : runsLink({ agent: place().agent, tool: row.tool, where: [] }, row.tool)),
      isAlerting(row) && h("span", { class: "tag" }, row.status),
      TOOL_NOTES[row.status] && h("span", { class: "tag plain" }, TOOL_NOTES[row.status]),
      shown.agents &&
        isAlerting(row) &&
        h(
          "small",
          { class: "under" },
          named.map((agent, n) => [n ? ", " : "in ", h("a", { href: linkTo({ agent }) }, agent)]),
          more > 0 && ` and ${amount(more)} more`,
        ),
      row.commonest_error && h("small", { class: "under" }, h("code", {}, row.commonest_error)),
    ),
    h("td", { class: "figure wide" }, amount(row.calls)),
    shown.agents && h("td", { class: "figure wide" }, amount(row.agents)),
    h("td", { class: "figure" }, share(row.usual_error_rate)),
    h("td", { class: "figure" }, h("b", {}, share(row.recent_error_rate))),
    shown.durations &&
      [row.usual_duration_s, row.median_duration_s, row.p95_duration_s].map((each) =>
        h("td", { class: "figure wide" }, time(each)),
      ),
  );
}

function toolCard(table) {
  if (!table?.tools.length) return null;
  const rows = table.tools.filter((row, n) => n < MOST_TOOLS || isAlerting(row));
  const left = table.tools.length - rows.length;
  const shown = { agents: !place().agent, durations: rows.some((row) => row.median_duration_s !== null) };
  const head = (text, classes = "figure wide") => columnHead(text, classes);
  return h(
    "section",
    { class: "card dimension tools", "data-key": "tools" },
    h("h2", {}, "Tools", shown.agents && ", across agents"),
    h(
      "table",
      { "aria-label": "Tools" },
      h(
        "tr",
        {},
        head("Tool, and commonest error", ""),
        head("All calls"),
        shown.agents && head("Agents"),
        head("Usually fail", "figure"),
        head("Lately", "figure"),
        shown.durations && ["Usual median", "Median lately", "p95 lately"].map((text) => head(text)),
      ),
      rows.map((row) => toolRow(row, shown)),
    ),
    h(
      "p",
      { class: "legend" },
      `Lately is over ${shown.agents ? "each agent's" : "its"} last 100 calls of the tool, and usual is what its earlier calls have shown.`,
      left > 0 && ` Not shown: ${counted(left, "tool")} with fewer calls and no alert, which the API lists.`,
      table.pooled_calls > 0 &&
        ` Pooled: ${counted(table.pooled_calls, "call")} of rare tools, of which ${amount(table.pooled_failed)} failed.`,
    ),
  );
}
