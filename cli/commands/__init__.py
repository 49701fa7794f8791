"""One module a command, each with `arguments(parser)`. Only the one that is called is imported."""

COMMANDS = {
    "demo": "run a simulated fleet with planted faults through the real processors",
    "replay": "run files of events through the processors, with no broker",
    "worker": "run the stream processor",
    "send": "publish files of events to the topics",
    "tail": "follow the alerts, the pattern updates or the dead letters",
    "report": "show each agent's record, strengths and weaknesses",
    "route": "rank the agents for a task",
    "explain": "say why an agent is failing",
    "lessons": "print the lessons that bear on a task, for a prompt",
    "improve": "show what to change, in what order, and what it should gain",
    "done": "mark an improvement as done, so that its effect is measured",
    "reflect": "take deeper readings to a language model, within a spending cap",
    "gate": "judge a release: exit 0 pass, 1 fail, 3 inconclusive",
    "baseline": "promote, list, roll back, export and import baselines",
    "review": "list, approve and reject the reviews that regressions open",
    "feedback": "give a run its verdict",
    "agent": "retire or forget an agent",
    "dead-letters": "list refused records, and send them again",
    "state": "export and import all stored state",
    "recover": "accept a loss of records that has stopped the workers",
}
