// The same two questions, of the server or of the data in a saved page.

const config = JSON.parse(byId("data").textContent);
const PAGE_SIZE = 100;
const PATIENCE_MS = 30000;

class NotFound extends Error {}

async function ask(path, query) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  let response;
  try {
    response = await fetch(`api/${path}?${given}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
  } catch {
    throw new Error("the server does not answer");
  }
  const answer = await response.json().catch(() => ({ error: `the server answers ${response.status}` }));
  if (!("error" in answer)) return answer;
  throw response.status === 404 ? new NotFound(answer.error) : new Error(answer.error);
}

const server = {
  fleet: (query) => ask("fleet", { ...query, limit: PAGE_SIZE }),
  agent: (agent) => ask("agent", { agent }),
};

const saved = {
  fleet({ search = "", status, offset }) {
    const { fleet } = config.saved;
    const matches = (row) =>
      (!status || row.status === status) && row.agent.toLowerCase().includes(search.toLowerCase());
    const rows = fleet.agents.filter(matches);
    return { ...fleet, matching: rows.length, agents: rows.slice(offset, offset + PAGE_SIZE) };
  },
  agent(name) {
    const { agents } = config.saved;
    const found = agents.find((each) => each.agent === name);
    if (found) return found;
    throw new NotFound(
      `this file has the details of the worst ${counted(agents.length, "agent")}, and not of ${name}`,
    );
  },
};

const source = config.saved ? saved : server;
