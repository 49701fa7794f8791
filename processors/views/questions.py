"""Questions put to the whole fleet, which the command line and the API ask alike."""

import difflib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from trackrecord.processors.engine import Agent
from trackrecord.processors.insights.lessons.curator import Curator
from trackrecord.processors.insights.llm_analysis import LlmAnalyses
from trackrecord.processors.insights.patterns.wording import tasks_of
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.views.abilities import profile
from trackrecord.processors.views.fleet import Fleet, UnknownError
from trackrecord.processors.views.lesson_search import bearing_on, has_something_to_say, within
from trackrecord.processors.views.llm_analysis import by_lesson
from trackrecord.processors.views.routing import NO_RECORD, Task
from trackrecord.processors.views.watching import judging_has_stopped, often_assumes
from trackrecord.schemas.dimensions import EVERYWHERE, Where
from trackrecord.schemas.lessons import Lesson
from trackrecord.schemas.llm_analysis import Reading
from trackrecord.schemas.patterns import Profile
from trackrecord.schemas.versions import Version, format_version
from trackrecord.schemas.wording import listed

if TYPE_CHECKING:
    from trackrecord.processors.views.gate import Gate

LESSON_TOKENS = 800
SAME_VERSION = "the candidate and the baseline are the same version"
NOBODY = "there is no agent to choose from: each is retired, or has no recent verdicts"


def no_such_agent(fleet: Fleet, name: str) -> str:
    near = difflib.get_close_matches(name, [agent.name for agent in fleet.agents()], n=3)
    return f"no events of an agent {name!r} are known" + (f"; is it {' or '.join(near)}?" if near else "")


def known_agent(fleet: Fleet, name: str) -> Agent:
    if (agent := fleet.agent(name)) is None:
        raise UnknownError(no_such_agent(fleet, name))
    return agent


def _is_flattered(agent: Agent) -> bool:
    return judging_has_stopped(agent) if agent[Runs].is_sampled else often_assumes(agent)


def flattered(agents: Sequence[Agent]) -> list[str]:
    """A warning, if some of these agents' success rates are not to be taken at their word."""
    if not (names := [agent.name for agent in agents if _is_flattered(agent)]):
        return []
    return [f"successes of {listed(names)} mean only that nothing crashed where nobody judged them"]


class Release(NamedTuple):
    agent: str
    candidate: Version
    baseline: Version | None
    limits: Mapping[str, float]
    sequential: bool
    by: Sequence[str] = ()
    where: Where = EVERYWHERE
    ignored: Sequence[str] = ()
    max_missing: float | None = None

    def judged(self, fleet: Fleet, refused: int = 0, *, is_stale: bool = False) -> "Gate":
        """On stale figures it does not pass: the runs that are missing from them may be the failures."""
        # Imported late: numpy would slow every other question's command.
        from trackrecord.processors.views.gate import Gate, gate
        from trackrecord.processors.views.gate.tasks import MAX_MISSING

        if (agent := fleet.agent(self.agent)) is None:
            reasons = [no_such_agent(fleet, self.agent)]
            label = format_version(self.candidate)
            return Gate(self.agent, label, reasons=reasons, sequential=self.sequential, obstacles=[*reasons])
        result = gate(
            agent,
            self.candidate,
            self.baseline,
            self.limits,
            sequential=self.sequential,
            refused=refused,
            by=self.by,
            where=self.where,
            ignored=self.ignored,
            max_missing=MAX_MISSING if self.max_missing is None else self.max_missing,
        )
        result.notes += fleet.warnings + fleet.gaps()
        if is_stale and result.not_worse:
            result.rule_out(["the runs counted so far would pass, but the figures are not up to date"])
        return result


def candidates(fleet: Fleet, task: Task, among: Sequence[str]) -> tuple[dict[str, Profile], list[str]]:
    """The profiles to route by, and warnings."""
    named = {name: fleet.agent(name) for name in among}
    working = [a for a in named.values() if a and not a.standing.retired] if among else fleet.working()
    known = {agent.name: profile(agent, fleet.clock(agent)) for agent in working}
    unknown = [name for name, agent in named.items() if agent is None]
    profiles = {name: each for name, each in known.items() if among or each.overall.frequency}
    profiles |= dict.fromkeys(unknown, NO_RECORD)
    warnings = [no_such_agent(fleet, name) for name in unknown]
    warnings += [
        f"{name} is retired, and is left out" for name, a in named.items() if a and a.standing.retired
    ]
    warnings += [
        f"no agent has a record of {tasks_of(conditions)}"
        for conditions in task.kinds() + task.details()
        if not any(counts.conditions == conditions for each in profiles.values() for counts in each.slices)
    ]
    return profiles, warnings + flattered([agent for agent in working if agent.name in profiles])


class Lessons(NamedTuple):
    owners: dict[str, str]
    """The agent of each known lesson, by the lesson's id."""
    bearing: int
    budget: int | None
    chosen: list[Lesson]
    readings: list[Reading]

    def figures(self) -> list[dict[str, Any]]:
        read = {key: reading.model_dump() for key, reading in by_lesson(self.readings).items()}
        return [
            {"agent": self.owners[c.id], **c.model_dump(), "reading": read.get(c.id)} for c in self.chosen
        ]


def lessons_for(fleet: Fleet, agents: Sequence[Agent], task: str | None, max_tokens: int | None) -> Lessons:
    def worth(item: tuple[Agent, Lesson]) -> float:
        agent, lesson = item
        curator, half_life = agent[Curator], agent.rules.lessons.half_life
        return curator.entries[lesson.id].worth(curator.verdicts, fleet.clock(agent), half_life)

    owned = [(agent, each) for agent in agents for each in agent[Curator].lessons(agent, fleet.clock(agent))]
    owned.sort(key=worth, reverse=True)
    known = [lesson for _, lesson in owned if has_something_to_say(lesson)]
    wanted = known if task is None else bearing_on(task, known)
    budget = max_tokens or (None if task is None else LESSON_TOKENS)
    return Lessons(
        {lesson.id: agent.name for agent, lesson in owned},
        len(wanted),
        budget,
        wanted if budget is None else within(wanted, budget),
        [each for agent in agents for each in agent[LlmAnalyses].readings(agent)],
    )
