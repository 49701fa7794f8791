"""What is usual in a fleet: who uses each model, tool and value, and how many of them fail by chance.

Retries, conversations and batches put healthy agents in a burst more often, and no one agent's history is
long enough to say how often. So the fleet learns it for each model, tool and value.
"""

from collections import Counter
from collections.abc import Iterable
from math import exp
from typing import NamedTuple
from zlib import crc32

from msgspec import Struct

from trackrecord.processors.detectors.failure_burst import HEALTHY_SHARE
from trackrecord.processors.engine import Agent
from trackrecord.processors.stats.probability import beyond_chance
from trackrecord.schemas.entries import Dimensions, Summary

MAX_USES = 1_000_000
"""Pairs of an agent and a tool or value."""
MAX_PASSING_ERRORS = 256
MAX_LEARNED = 2_000
_EVERYDAY = 3
_HEALTHY_TOOL_SHARE = 0.02
_UNUSUAL_ERROR_SHARE = 0.001
"""The share of the time that a healthy agent spends in a burst of one error that is rare for it."""
_MEMORY_SHARE = 0.2
_LONGEST_MEMORY = 86_400
"""The usual number of failing agents is a mean over the last fifth of the fleet's life, or over a day."""
_MARGIN = 1.3
_MOST_HEALTHY_SHARE = 0.4
_NEGLIGIBLE = 0.02
_UNLEARNED_SHARE = 0.12
_LONGEST_LEARNING = 3_600
"""Agents that began together come out of their warm-up together, which looks like a small outage. So that
share is taken as usual after the fleet's first burst, for half as long as it took to come, up to this."""
_NEARLY_ALL = 0.75
"""So large a share of a group is never usual."""
_RARE_IN_RUNS, _RARE_IN_PARTS = -1, -2


class Cause(NamedTuple):
    """At most one of a model, a tool and a value. Without one, the error is the cause, if there is one."""

    model: str = ""
    tool: str = ""
    dimensions: Dimensions = ()
    error: str = ""

    @property
    def trait(self) -> "Cause":
        """What some agents use and others do not. `ANY` stands for all of them."""
        return Cause(self.model, self.tool, self.dimensions)

    @property
    def code(self) -> int:
        """Of its trait. Names would make the fleet's state several times as large."""
        value = "\0".join(self.dimensions[0]) if self.dimensions else ""
        return crc32(f"{self.model}\0{self.tool}\0{value}".encode())

    def is_like(self, other: "Cause") -> bool:
        """The errors that go with a model, a tool or a value may differ."""
        return self == other if self.trait == ANY else self.trait == other.trait


ANY = Cause()


class Burst(NamedTuple):
    """One agent's failing runs, or its failing calls of one tool."""

    key: str
    summary: Summary
    since: float
    errors: tuple[str, ...]
    rare: tuple[str, ...]
    """Its commonest error, if that was rare for the agent."""
    new: tuple[str, ...]
    """That, and those that are not everyday in the fleet."""
    traits: tuple[Cause, ...]

    @property
    def agent(self) -> str:
        return self.summary.agent

    @property
    def is_whole(self) -> bool:
        """Of all the agent's runs."""
        return not (self.summary.tool or self.summary.confined)


def agents_of(bursts: Iterable[Burst]) -> dict[str, None]:
    return dict.fromkeys(burst.summary.agent for burst in bursts)


class Usual(Struct, array_like=True):
    """The mean over time of a number of failing agents."""

    count: int = 0
    mean: float = 0.0


class Norms(Struct):
    began: float | None = None
    learned_by: float | None = None
    learned_at: float = 0.0
    usual: dict[int, Usual] = {}
    """By the code of a trait that has had failing agents lately."""
    tools: dict[str, list[int]] = {}
    values: dict[str, list[int]] = {}
    """These two have the codes of what each agent watches."""
    users: dict[int, int] = {}
    uses: int = 0
    passing_errors: dict[str, int] = {}
    """How many bursts have had each and passed outside any incident, the latest last."""

    def note_uses(self, fleet: Agent, summary: Summary) -> None:
        if summary.tool:
            code, codes = Cause(tool=summary.tool).code, self.tools.get(summary.agent, [])
            if summary.gone == (code in codes):
                others = [each for each in codes if each != code]
                self._replace(fleet, self.tools, summary.agent, others if summary.gone else [*others, code])
        elif summary.gone or summary.serves is not None:
            codes = [Cause(dimensions=(pair,)).code for pair in summary.serves or ()]
            self._replace(fleet, self.values, summary.agent, codes)

    def _replace(self, fleet: Agent, table: dict[str, list[int]], key: str, codes: list[int]) -> None:
        before = table.get(key, [])
        if self.uses + len(codes) - len(before) > MAX_USES:
            fleet.overflowed("incident_uses")
            return
        self.uses += len(codes) - len(before)
        for code in codes:
            self.users[code] = self.users.get(code, 0) + 1
        for code in table.pop(key, []):
            self.users[code] -= 1
            if not self.users[code]:
                del self.users[code]
        if codes:
            table[key] = codes

    def burst(self, key: str, summary: Summary, since: float) -> Burst:
        errors = (summary.error,) * bool(summary.error) + summary.other_errors
        new = tuple(error for error in errors if not self.is_everyday(error))
        rare = errors[: summary.unusual]
        if summary.tool:
            # A tool that seldom fails has not yet shown its agent what is usual.
            rare = new[: summary.unusual]
        new = tuple(error for error in errors if error in rare or error in new)
        traits = [Cause(dimensions=(pair,)) for pair in summary.dimensions]
        if summary.tool:
            traits.append(Cause(tool=summary.tool))
        elif not summary.confined:
            traits += [Cause(summary.model), ANY] if summary.model else [ANY]
        return Burst(key, summary, since, errors, rare, new, tuple(traits))

    def is_everyday(self, error: str) -> bool:
        return self.passing_errors.get(error, 0) >= _EVERYDAY

    def note_passing(self, error: str) -> None:
        self.passing_errors[error] = min(_EVERYDAY, self.passing_errors.pop(error, 0) + 1)
        if len(self.passing_errors) > MAX_PASSING_ERRORS:
            del self.passing_errors[next(iter(self.passing_errors))]

    def note_burst(self, now: float) -> None:
        if self.learned_by is None:
            self.learned_by = now + min(_LONGEST_LEARNING, (now - (self.began or 0)) / 2)

    def learn(self, now: float, *, frozen: bool) -> None:
        """From the time since the last count. Nothing is learned from an incident."""
        if now > self.learned_at and not frozen:
            memory = max(1.0, min(_LONGEST_MEMORY, _MEMORY_SHARE * (now - (self.began or 0))))
            weight = 1 - exp((self.learned_at - now) / memory)
            for usual in self.usual.values():
                usual.mean += (usual.count - usual.mean) * weight
        self.learned_at = max(self.learned_at, now)

    def count(self, fleet: Agent, bursts: list[Burst]) -> None:
        traits = Counter(trait for burst in bursts for trait in burst.traits)
        counts = {trait.code: count for trait, count in traits.items()}
        for code, is_whole in ((_RARE_IN_RUNS, True), (_RARE_IN_PARTS, False)):
            counts[code] = len(agents_of(b for b in bursts if b.rare and b.is_whole == is_whole))
        self.usual = {
            code: Usual(0, u.mean) for code, u in self.usual.items() if u.mean > _NEGLIGIBLE or u.count
        }
        for code, count in counts.items():
            if code in self.usual or len(self.usual) < MAX_LEARNED:
                self.usual.setdefault(code, Usual()).count = count
            else:
                fleet.overflowed("incident_norms")


class Crowd(NamedTuple):
    """The agents among which some are failing."""

    models: dict[str, str]
    users: dict[str, int]
    norms: Norms
    now: float
    least: int
    """The agents that an incident needs."""
    down: dict[str, int]
    """The members of each model's incident."""
    with_broken_tool: frozenset[str]

    def size(self, cause: Cause) -> int:
        if cause.model:
            return self.users.get(cause.model, 0)
        if cause.tool or cause.dimensions:
            return self.norms.users.get(cause.code, 0)
        return max(len(self.models), len(self.norms.tools) if cause.error else 0)

    def has(self, cause: Cause, key: str) -> bool:
        if cause.tool or cause.dimensions:
            return cause.code in (self.norms.tools if cause.tool else self.norms.values).get(key, ())
        return not cause.model or self.models.get(key) == cause.model

    def _learned(self, code: int, among: int, least: float) -> float:
        """An upper bound on a healthy agent's chance to be failing. One agent may simply be broken."""
        mean = self.norms.usual[code].mean if code in self.norms.usual else 0.0
        return max(least, min(_MOST_HEALTHY_SHARE, _MARGIN * (mean - 1) / max(1, among)))

    def share(self, cause: Cause) -> float:
        return self._learned(cause.code, self.size(cause), _least_share(cause))

    def rare_share(self, bursts: list[Burst]) -> float:
        """Of all agents, those that a rare error has in such bursts by chance."""
        among = self.size(Cause(error="any"))
        share = self._learned(_RARE_IN_RUNS, among, _UNUSUAL_ERROR_SHARE)
        if all(burst.is_whole for burst in bursts):
            return share
        return share + self._learned(_RARE_IN_PARTS, among, _UNUSUAL_ERROR_SHARE)

    def is_many(self, count: int, cause: Cause, chance: float, among: int | None = None) -> bool:
        """Whether so many of its agents, or of `among` of them, fail together less often than `chance`."""
        among = self.size(cause) if among is None else among
        share = self.share(cause)
        if count >= _NEARLY_ALL * among:
            share = _least_share(cause)
        elif not cause.tool and self.now < (self.norms.learned_by or 0):
            share = max(share, _UNLEARNED_SHARE)
        return beyond_chance(count, among, share, chance)

    def are_many(self, bursts: list[Burst], cause: Cause, chance: float) -> bool:
        """Fewer will do where they share an error that is rare for each."""
        if (count := len(agents_of(bursts))) < self.least:
            return False
        if self.is_many(count, cause, chance):
            return True
        rare = [burst for burst in bursts if cause.error in burst.rare]
        count = len(agents_of(rare))
        return count >= self.least and beyond_chance(count, self.size(cause), self.rare_share(rare), chance)


def _least_share(cause: Cause) -> float:
    return _HEALTHY_TOOL_SHARE if cause.tool else HEALTHY_SHARE
