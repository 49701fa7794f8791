"""The `volume` alert: outcomes still come, but far fewer than is usual for the time of day and week.

It is a CUSUM on the gaps between outcomes, each measured in the outcomes that were usual in it, and
discounted by how bunched the agent's gaps are. The longest gap is no evidence: a full stop is `silent`, and
a hole is what a restart of the agent or of the host leaves. It goes by event time alone.

A nightly batch has no pace to fall from. So each turn of work is also weighed whole, once it is over.
"""

from math import log, sqrt
from statistics import fmean, median_low, stdev
from typing import ClassVar

from msgspec import Struct

from trackrecord.processors.detectors.overdue import due
from trackrecord.processors.engine import Agent, Outcome, Processor, rounded
from trackrecord.processors.engine.ticks import Ticking
from trackrecord.processors.record.measures import amount
from trackrecord.processors.record.rhythm import Rhythm
from trackrecord.processors.record.windows import Windows
from trackrecord.processors.stats.seasons import DAY, HOUR, WEEK
from trackrecord.schemas import schedule
from trackrecord.schemas.times import format_minute, format_span, format_time

_KEY = "outcomes"
_EVIDENCE = 14
_LEAST_DURATION = 900
_LEAST_GAPS = 5
_LEAST_OUTCOMES = 200
_OPENS_ABOVE = 2
"""In usual gaps. Most are shorter, and cost no more than this comparison."""
_HOLE = 10
"""In usual gaps between bunches: the most that the longest gap weighs."""
_BREAK = 3 * HOUR
_MEMORY = 5_000
_FIRST_DAY_HOURS = 3
_LEAST_TURNS = 5
_SAME_TURN_WITHIN = 3
"""In hours, of the start of a turn on another day."""
_DEVIATIONS = 3.5
_TRICKLE_GAPS = 20
_LEARNED_AFTER = (WEEK + DAY) * HOUR


class Dip(Struct, array_like=True, gc=False):
    since: float
    outcomes: int = 0
    usual: float = 0.0
    squares: float = 0.0
    longest: float = 0.0
    """Of its gaps, in usual outcomes."""
    seconds: float = 0.0
    longest_seconds: float = 0.0
    back: float = 0.0
    """Once it has fired, the evidence that it is over."""
    back_since: float = 0.0


class Volume(Processor):
    name: ClassVar[str] = "volume"
    needs = (Windows, Rhythm)
    alert_kinds = ("volume",)

    last: float = 0.0
    hour_ends: float = 0.0
    rate: float = 0.0
    """The outcomes a second that can be counted on until `hour_ends`."""
    gaps: float = 0.0
    total: float = 0.0
    squares: float = 0.0
    """These three are of its gaps outside of alerts, in usual outcomes."""
    dip: Dip | None = None
    turn_ends: float | None = None
    """When its present turn will be over, unless more comes."""
    outage: float = 0.0
    """When the host last came back from one."""
    usual_turn: int = 0
    """While a small turn is what fires."""

    def bunching(self) -> float:
        """1 for outcomes at random times, and about twice the size of a bunch for those in bunches."""
        return max(1.0, self.gaps * self.squares / self.total**2 - 1) if self.total > 1 else 1.0

    def trickles(self, agent: Agent, now: float) -> bool:
        """Whether its alert has told of gaps like the present one. A full stop is further news."""
        dip = self.dip
        if dip is None or self.usual_turn or not agent.firing("volume"):
            return False
        return now - self.last <= _TRICKLE_GAPS * dip.seconds / dip.outcomes

    def on_outcome(self, agent: Agent, outcome: Outcome) -> None:
        time, rate = outcome.time, self.rate
        if (gap := time - self.last) < 0:
            if self.dip is not None and time >= self.dip.since:
                self._fill_in(agent, self.dip)
            return
        self.last = time
        if time >= self.hour_ends:
            self._new_hour(agent, gap)
            rate = min(rate, self.rate) if gap < _BREAK else 0.0
        if not rate:
            return
        usual = rate * gap
        if self.dip is None and usual < _OPENS_ABOVE:
            self.gaps += 1
            self.total += usual
            self.squares += usual * usual
        else:
            self._weigh(agent, gap, usual)

    def _new_hour(self, agent: Agent, gap: float) -> None:
        hour, rules, firing = int(self.last // HOUR), agent.rules.rhythm, bool(agent.firing("volume"))
        self.hour_ends = (hour + 1.0) * HOUR
        if firing and self.dip is not None and self.last - self.dip.since >= _LEARNED_AFTER:
            # Under an outcome an hour, or in turns, it has no pace by which it could be seen to recover.
            self._end(agent, learned=True)
            firing = False
        if rules.volume_ratio and 0 in agent[Rhythm].hours[-2 * DAY :]:
            self.turn_ends = self.hour_ends + _BREAK
            agent.wake(self.turn_ends)
        else:
            self.turn_ends = None
        if self.gaps > _MEMORY:
            kept = _MEMORY / self.gaps
            self.gaps, self.total, self.squares = self.gaps * kept, self.total * kept, self.squares * kept
        if not rules.volume_ratio or not schedule.works_throughout(rules, hour * HOUR, self.hour_ends):
            self.rate = 0.0
        elif agent.standing.outcomes >= _LEAST_OUTCOMES:
            seasons = agent[Rhythm].seasons()
            if seasons.has_a_day:
                # An hour at the edge of its day is no sign of recovery for being above the least.
                least = seasons.least(hour)
                self.rate = (seasons.usual(hour) if firing and least else least) / HOUR
            elif self.dip is None or self.last - self.dip.since < _LEAST_DURATION / 3:
                whole = agent[Rhythm].hours[1:-1][-_FIRST_DAY_HOURS:]
                self.rate = min(whole) / HOUR if len(whole) > 1 else 0.0
        if not firing and (gap >= _BREAK or not self.rate):
            self.dip = None

    def _weigh(self, agent: Agent, gap: float, usual: float) -> None:
        dip = self.dip = self.dip or Dip(self.last - gap)
        ratio, bunching = agent.rules.rhythm.volume_ratio, self.bunching()
        dip.outcomes += 1
        dip.usual += usual
        dip.squares += usual * usual
        dip.seconds += gap
        if usual > dip.longest:
            dip.longest, dip.longest_seconds = usual, gap
        if agent.firing("volume"):
            dip.back = max(0.0, dip.back - (1 - ratio) * usual - log(ratio))
            dip.back_since = dip.back_since if dip.back and dip.back_since else self.last
            if dip.back >= _EVIDENCE * bunching and self.last - dip.back_since >= _LEAST_DURATION / 3:
                self._resolve(agent, dip)
            return
        rest, hole = dip.usual - dip.longest, min(dip.longest, _HOLE * bunching)
        evidence = (1 - ratio) * rest + dip.outcomes * log(ratio)
        if evidence + (1 - ratio) * hole <= 0:
            self.dip = None
            self.gaps += dip.outcomes
            self.total += rest + hole
            self.squares += max(0.0, dip.squares - dip.longest**2) + hole**2
        elif (
            evidence >= _EVIDENCE * bunching
            and _LEAST_GAPS <= dip.outcomes <= ratio * rest
            and dip.seconds - dip.longest_seconds >= _LEAST_DURATION
            and self.gaps >= _LEAST_OUTCOMES / 2
        ):
            fall = (
                f"in the {format_span(self.last - dip.since)} since about {format_minute(dip.since)}, "
                f"where at least {amount(round(dip.usual))}"
            )
            _fire(agent, dip.outcomes, rounded(dip.usual), dip.since, fall)

    def _fill_in(self, agent: Agent, dip: Dip) -> None:
        dip.outcomes += 1
        if 3 * dip.outcomes >= 2 * dip.usual and agent.firing("volume"):
            self.dip, self.usual_turn = None, 0
            summary = f"{agent.name}: the outcomes that were missing have come late."
            agent.publish.resolve_key("volume", _KEY, "recovered", summary)

    def _resolve(self, agent: Agent, dip: Dip) -> None:
        busiest = agent[Rhythm].seasons().busiest(int(self.last // HOUR))
        self._end(agent, learned=self.last - dip.since >= (DAY - 1) * HOUR and 3 * self.rate * HOUR < busiest)

    def _end(self, agent: Agent, *, learned: bool) -> None:
        self.dip, self.usual_turn = None, 0
        if learned:
            summary = f"{agent.name}: its volume has been lower for so long that this is now its usual."
            agent.publish.resolve_key("volume", _KEY, "accepted", summary)
        else:
            summary = f"{agent.name}: its volume is back near what is usual."
            agent.publish.resolve_key("volume", _KEY, "recovered", summary)

    def on_time(self, agent: Agent) -> None:
        if self.turn_ends is not None and agent.now < self.turn_ends:
            agent.wake(self.turn_ends)
        elif self.turn_ends is not None:
            ended, self.turn_ends = self.turn_ends, None
            if agent.standing.outcomes >= _LEAST_OUTCOMES:
                self._weigh_turn(agent, ended)

    def _weigh_turn(self, agent: Agent, ended: float) -> None:
        *earlier, (start, count) = agent[Rhythm].seasons().shifts(_BREAK // HOUR)

        def counts(period: int) -> list[int]:
            near = _SAME_TURN_WITHIN
            return [n for hour, n in earlier if (start - hour + near) % period <= 2 * near]

        days, weeks, rules = counts(DAY), counts(WEEK), agent.rules.rhythm
        if len(days) < _LEAST_TURNS:
            return
        usual = min(median_low(days[-7:]), median_low(weeks or days))
        if self.usual_turn:
            if 2 * count >= min(usual, self.usual_turn):
                self._end(agent, learned=2 * count < self.usual_turn)
            return
        # Without the smallest, which may have been a fault too.
        logs = sorted(map(log, days))[1:]
        spread = sqrt(stdev(logs) ** 2 + 1 / usual)
        if (
            count <= rules.volume_ratio * usual
            and log(count) < fmean(logs) - _DEVIATIONS * spread
            and weeks
            and not agent.firing("volume")
            and self.outage < start * HOUR - _BREAK
            and schedule.works_throughout(rules, self.last, self.last)
            and ended < due(agent).time
        ):
            self.usual_turn = usual
            fall = f"in its turn from about {format_minute(start * HOUR)}, where {usual:,}"
            _fire(agent, count, usual, start * HOUR, fall)

    def on_outage(self, agent: Agent, tick: Ticking) -> None:
        self.outage, tick.changed = agent.clock(tick.now), True
        if not agent.firing("volume"):
            self.dip = None

    def on_rules(self, agent: Agent) -> None:
        if not agent.rules.rhythm.volume_ratio:
            self.on_retire(agent)
            summary = f"{agent.name}: alerts on its volume were turned off."
            agent.publish.resolve_key("volume", _KEY, "settings_changed", summary)

    def on_retire(self, agent: Agent) -> None:
        self.dip, self.rate, self.turn_ends, self.usual_turn = None, 0.0, None, 0


def _fire(agent: Agent, count: int, usual: float, since: float, fall: str) -> None:
    agent.publish.fire(
        "volume",
        "outcomes",
        key=_KEY,
        summary=f"{agent.name}: volume fell to {count:,} outcomes {fall} are usual.",
        value=count,
        expected=usual,
        count=count,
        since=format_time(since),
    )
