// Figures and statuses in words.

const STATUSES = {
  critical: { tone: "critical", sign: "▼", means: "A critical alert is firing, or it is in a fleet incident" },
  warning: { tone: "warning", sign: "!", means: "A warning is firing" },
  blind: { tone: "unseen", sign: "?", means: "Its work cannot be judged, so a fall would fire no alert" },
  silent: { tone: "unseen", sign: "?", means: "It has sent nothing for long, by its own standards" },
  "not yet watched": { tone: "unknown", sign: "…", means: "Its baseline is too small for alerts" },
  ok: { tone: "ok", sign: "✓", means: "Watched, and no alert is firing" },
  retired: { tone: "unknown", sign: "–", means: "Retired until it is next seen" },
};
const UNKNOWN = { tone: "unknown", sign: "?", means: "It was ok, but the figures are not up to date" };

function standing(status, isStale) {
  return status === "ok" && isStale ? { ...UNKNOWN, name: "unknown" } : { ...STATUSES[status], name: status };
}

function pill(status, isStale) {
  const { tone, sign, means, name } = standing(status, isStale);
  return h("span", { class: `pill ${tone}`, title: means }, h("b", { "aria-hidden": true }, sign), name);
}

// As Python rounds, and so the terminal: by the number's exact value, and an exact half to the even digit.
function fixed(value, decimals) {
  const exact = value.toFixed(100);
  const cut = exact.indexOf(".") + 1 + decimals;
  const kept = exact.slice(0, cut).replace(/\.$/, "");
  return /^50*$/.test(exact.slice(cut)) && kept.at(-1) % 2 === 0 ? kept : value.toFixed(decimals);
}

// As many as it takes not to show 99.96% as 100%.
function decimalsOf(rate) {
  const found = [0.05, 0.001, 0.0001].findIndex((edge) => (edge <= rate && rate <= 1 - edge) || rate === 0 || rate === 1);
  return found < 0 ? 3 : found;
}

const percent = (rate) => `${fixed(rate * 100, decimalsOf(rate))}%`;
// The ends have as many decimals as their rate, or 99.8% would lie outside its own 100–100%.
const interval = (ends, rate = 0.5) => `${ends.map((end) => fixed(end * 100, decimalsOf(rate))).join("–")}%`;

const GROUPED = new Intl.NumberFormat("en", { maximumFractionDigits: 20 });

// Three digits, or all of those before the point.
function amount(value) {
  const decimals = 2 - Number(value.toExponential(20).split("e")[1]);
  return GROUPED.format(Number(fixed(value, Math.min(20, Math.max(0, decimals)))));
}

const dollars = (value) => `$${amount(value)}`;
const inSeconds = (value) => `${amount(value)} s`;
const fromTo = ([low, high]) => `${amount(low)} to ${amount(high)}`;
const counted = (count, noun) => `${amount(count)} ${noun}${count === 1 ? "" : "s"}`;
const versions = (live) => live.map((version) => version.split(",").filter(Boolean).join(", "));
const words = (name) => name.replaceAll("_", " ");
const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
const heading = (name) => sentence(words(name)).slice(0, -1);
const UNITS = { s: "second", m: "minute", h: "hour", d: "day", w: "week" };

// A window's name, such as `24h` or `last_100`, in words.
function period(window) {
  const [, count, unit] = /^([\d.]+)([smhdw])$/.exec(window) ?? [];
  if (unit) return `last ${count === "1" ? UNITS[unit] : counted(Number(count), UNITS[unit])}`;
  return window.startsWith("last_") ? `last ${counted(Number(window.slice(5)), "run")}` : `last ${window}`;
}

// The filter for the runs in a window.
function runsIn(window, asOf) {
  if (window.startsWith("last_")) return { last: window.slice(5) };
  const sizes = { s: 1, m: 60, h: 3600, d: 86400, w: 604800 };
  const seconds = [...window.matchAll(/([\d.]+)([smhdw])/g)].reduce((sum, [, n, unit]) => sum + n * sizes[unit], 0);
  return { since: new Date(Date.parse(asOf) - seconds * 1000).toISOString() };
}

const minute = (time) => `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC`;
const harderWork = ({ rate_for_harder_work: rate }) =>
  rate !== null && `Its work has got harder: on this mix the baseline gives ${percent(rate)}.`;
const sampling = ({ judged_share: judged, crash_rate: crashed }) =>
  crashed !== null && `${percent(judged ?? 0)} judged · ${percent(crashed)} crashed`;

// The agent and the example runs have places of their own in the view.
function gist(summary, agent) {
  const text = summary.replace(/; see \S+( and \S+)?\.$/, "");
  return text.startsWith(`${agent}: `) ? sentence(text.slice(agent.length + 2)) : summary;
}

function ago(time, now) {
  const seconds = (Date.parse(now) - Date.parse(time)) / 1000;
  for (const [unit, size] of [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
  ]) {
    if (seconds >= 2 * size) return `${fixed(seconds / size, 0)} ${unit} ago`;
  }
  return "just now";
}

// A link to runs that says nothing else, so there is none where a saved file does not hold them.
function linkedRuns(filter, label, about) {
  const link = runsLink(filter, label, spoken(about));
  return link instanceof HTMLAnchorElement && filled(link, { class: "to-runs" }, [...link.childNodes]);
}

function runLinks(label, runs, agent) {
  const link = (run) => {
    const parts = { run_id: run, trace_id: /^[0-9a-f]{32}-/.test(run) ? run.slice(0, 32) : run, agent };
    const href = config.run_url?.replace(/\{(run_id|trace_id|agent)\}/g, (_, name) =>
      encodeURIComponent(parts[name]),
    );
    return href
      ? h("a", { class: "run", href, target: "_blank", rel: "noopener", title: "Opens the trace in a new tab" }, run)
      : h("span", { class: "run" }, run);
  };
  return runs.length > 0 && h("p", { class: "runs" }, label, runs.slice(0, 3).map(link));
}
