"""The fold of one ledger partition: `(state, entry) → (state, outputs)`.

It depends on nothing but its entries, so the same ledger gives the same state and the same outputs in any
process and at any batch size. An entry at or below its source's high-water mark is a repeat, and is dropped.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from trackrecord.processors.engine import Agent, Processor
from trackrecord.processors.engine.applying import apply, tell_fleet, tell_of_rules
from trackrecord.processors.engine.commands import carry_out, keep_floor
from trackrecord.processors.engine.dead_letters import dead_letter, report_failures
from trackrecord.processors.engine.declarations import FeatureError, ordered
from trackrecord.processors.engine.fleet_shares import with_fleet_thresholds
from trackrecord.processors.engine.interleaving import Interleaving
from trackrecord.processors.engine.partition_records import REPEATED, Folded, Receipt, Shared
from trackrecord.processors.engine.plain_rules import plain
from trackrecord.processors.engine.refusing import refuse_at_intake, refuse_conflict
from trackrecord.processors.engine.standing import Effects
from trackrecord.processors.engine.stored_rules import read_rules, rules_for
from trackrecord.processors.engine.ticks import Ticking, move_clock
from trackrecord.processors.registry import (
    AGENT_PROCESSORS,
    FLEET_PROCESSORS,
    LANE_PROCESSORS,
    PLUG_INS,
    Lineup,
)
from trackrecord.processors.traces.assembler import Assembler
from trackrecord.schemas.entries import (
    FLEET_KEY,
    Amounts,
    Call,
    Delivery,
    Entry,
    NewRules,
    News,
    Order,
    Outcome,
    Refusal,
    Republish,
    Span,
    Summary,
    Tick,
    Verdict,
    digest,
    is_agent,
)
from trackrecord.schemas.outputs import FLEET, Tombstone
from trackrecord.schemas.rules import AgentRules

MAX_SOURCES = 20_000
MAX_FORGOTTEN = 10_000
MAX_RULE_NOTES = 20
_AgentEvent = Outcome | Call | Verdict | Order
_NAMING = _AgentEvent | Refusal
_OF_ONE_AGENT = (Outcome, Call, Verdict)


class Partition:
    def __init__(
        self,
        shared: Shared | None = None,
        processors: Sequence[type[Processor]] = (),
        *,
        pages_only: bool = False,
        plug_ins: Mapping[str, type[Processor]] = PLUG_INS,
    ) -> None:
        """With `pages_only` the state is the same, but signals and pattern updates may be left out."""
        self._processors, self._plug_ins = processors or AGENT_PROCESSORS, plug_ins
        self.shared = shared or Shared()
        self.rules, self.rule_notes = read_rules(self.shared.rules or "{}")
        """The notes say which of the rules are left out, and why."""
        self.lineup = Lineup(self._processors, plug_ins, self.rules, self.shared)
        self._plain_rules: dict[tuple[str, ...], AgentRules] = {}
        """By the patterns that apply."""
        self.agents: dict[str, Agent] = {}
        """By key; the fleet's own state and the lanes of traces are among them."""
        self.agent_count = 0
        self._effects = Effects(pages_only=pages_only)
        self._receipts: list[Receipt] = []
        self._changed: dict[str, None] = {}
        self._renamed: list[Entry] = []

    @classmethod
    def restored(cls, shared: Shared, agents: Mapping[str, bytes]) -> "Partition":
        partition = cls(shared)
        for key, stored in agents.items():
            partition.load(key, stored)
        return partition

    def load(self, key: str, stored: bytes | None) -> Agent:
        kinds = self.lineup.kinds if is_agent(key) else ordered(LANE_PROCESSORS if key else FLEET_PROCESSORS)
        self.agent_count += is_agent(key) and key not in self.agents
        agent = self.agents[key] = Agent(key, *self._name_and_rules(key), self._effects, kinds, stored)
        agent.missing = self.lineup.missing
        return agent

    def _name_and_rules(self, key: str) -> tuple[str, AgentRules]:
        if not is_agent(key):
            return FLEET, self.rules
        name = self.rules.name_of(key)
        if (patterns := self.rules.patterns_for(name)) not in self._plain_rules:
            rules, clashes = rules_for(self.rules, name, self.lineup.kinds)
            self._plain_rules[patterns] = with_fleet_thresholds(plain(rules), self.rules, patterns)
            self.rule_notes = list(dict.fromkeys(self.rule_notes + clashes))[:MAX_RULE_NOTES]
        return name, self._plain_rules[patterns]

    def fold(self, entries: Iterable[Entry]) -> Folded:
        return next(filter(None, self.steps(entries)))

    def steps(self, entries: Iterable[Entry]) -> Iterator[Folded | None]:
        """The last is the result. One entry can concern every agent, so a host may pause at the others."""
        marks, agents, order = self.shared.marks, self.agents, Interleaving(self._effects)
        waiting = order.waiting
        for place, entry in enumerate(entries):
            if entry.source:
                # Popped and put back, so that the marks stay ordered by last use for eviction.
                at, mark = (entry.offset, entry.index), marks.pop(entry.source, None)
                if mark is not None and at <= mark:
                    marks[entry.source] = mark
                    continue
                marks[entry.source] = at
                if mark is None and len(marks) > MAX_SOURCES:
                    del marks[next(iter(marks))]
                    self.shared.counts.dropped_marks += 1
            body = entry.body
            if entry.by_name and self.rules.aliases and self._is_renamed(entry):
                continue
            if isinstance(body, _OF_ONE_AGENT) and body.agent in agents:
                waiting[body.agent].append((place, entry))
                continue
            if waiting:
                order.flush(agents, self._event)
            try:
                if isinstance(body, Tick | NewRules):
                    yield from self._tick(entry) if isinstance(body, Tick) else self._new_rules(body, entry)
                else:
                    self._take(entry)
            except Exception as error:
                self._set_aside(entry, error)
            order.caused_by(place)
        order.flush(agents, self._event)
        yield self._collect(order)

    def _is_renamed(self, entry: Entry) -> bool:
        event = entry.body
        if isinstance(event, Order) and event.is_for_the_fleet:
            return False
        if not isinstance(event, _NAMING) or (key := self.rules.key_of(event.agent)) == event.agent:
            return False
        body = replace(event, key=key) if isinstance(event, Refusal) else replace(event, agent=key)
        self._renamed.append(replace(entry, body=body))
        return True

    def _set_aside(self, entry: Entry, error: Exception) -> None:
        """A fault outside any processor. Every restart would meet it again."""
        if isinstance(error, MemoryError | FeatureError):
            # These depend on the machine, not on the entries.
            raise error
        self._effects.failures.append(("engine", error))
        report_failures(self._effects, self.shared.counts, entry)

    def end_traces(self) -> Folded:
        """The end of a replay: no more spans will come."""
        for lane in self._sleepers():
            if lane.key and not is_agent(lane.key):
                lane.tell("on_end")
                self._done(lane, Entry(Tick(), lane.now))
        return self._collect()

    def age_to(self, time: float) -> Folded:
        """The end of a replay: every agent's clock moves to the time of the newest event."""
        entry = Entry(Tick(), time)
        fleet = [self.agents[FLEET_KEY]] if FLEET_KEY in self.agents else []
        for agent in dict.fromkeys(fleet + self._sleepers()):
            agent.age(max(time, agent.standing.newest or time))
            agent.tell("on_end")
            self._done(agent, entry)
        return self._collect()

    def _collect(self, order: Interleaving | None = None) -> Folded:
        effects, causes = self._effects, (order.output_causes, order.handed_causes) if order else ([], [])
        folded = Folded(
            effects.outputs,
            effects.handed,
            self._receipts,
            self._changed,
            *causes,
            self._renamed,
            effects.notices,
        )
        effects.outputs, effects.handed, effects.notices = [], [], []
        self._receipts, self._changed, self._renamed = [], {}, []
        return folded

    def _fleet(self) -> Agent:
        return self.agents.get(FLEET_KEY) or self.load(FLEET_KEY, None)

    def _take(self, entry: Entry) -> None:
        body = entry.body
        if isinstance(body, Order) and body.is_for_the_fleet:
            # Here, since the fleet's own clock may lag far behind.
            order = replace(body, time=min(body.time, entry.received))
            self._event(self._fleet(), replace(entry, body=order))
        elif isinstance(body, _AgentEvent):
            if (agent := self.agents.get(body.agent) or self._admit(body, entry)) is not None:
                self._event(agent, entry)
        elif isinstance(body, Span):
            self._span(body, entry)
        elif isinstance(body, Summary | Amounts | News | Delivery):
            tell_fleet(self._fleet(), body, entry.received)
            self._done(self._fleet(), entry)
        elif isinstance(body, Refusal):
            agent = self.agents.get(key) if is_agent(key := self.rules.key_of(body.agent)) else None
            refuse_at_intake(self._effects, self.shared, agent or key, body, entry)
            self._changed |= {key: None} if agent else {}
        elif isinstance(body, Republish):
            live = {u.pattern_id: u for agent in self.agents.values() for u in agent.publish.library()}
            self._effects.outputs += [live.get(each) or Tombstone(each) for each in body.patterns]

    def _tick(self, entry: Entry) -> Iterator[None]:
        tick = move_clock(self.shared, entry.received)
        if tick.resumed:
            yield from self._show_all("on_outage", tick, entry)
        for agent in self._sleepers():
            if agent.age(agent.clock(self.shared.clock)):
                self._done(agent, entry)
                yield
        yield from self._show_all("on_tick", tick, entry)

    def _show_all(self, hook: str, tick: Ticking, entry: Entry) -> Iterator[None]:
        for key in sorted(self.agents):
            tick.changed = False
            self.agents[key].show(hook, tick)
            if tick.changed or self._effects.failures:
                self._done(self.agents[key], entry)
            yield

    def _sleepers(self) -> list[Agent]:
        # Sorted, because the order of the agents is not part of the stored state.
        return [self.agents[k] for k in sorted(k for k, a in self.agents.items() if a.standing.wake_at)]

    def _done(self, agent: Agent, entry: Entry) -> None:
        self._changed[agent.key] = None
        if self._effects.failures:
            agent.standing.failed |= {name: agent.standing.outcomes for name, _ in self._effects.failures}
            report_failures(self._effects, self.shared.counts, entry, agent.name)

    def _new_rules(self, body: NewRules, entry: Entry) -> Iterator[None]:
        if body.json == self.shared.rules:
            return
        self.rules, self.rule_notes = read_rules(body.json)
        self.shared.rules, self._plain_rules = body.json, {}
        before, self.lineup = self.lineup, Lineup(self._processors, self._plug_ins, self.rules, self.shared)
        for key in sorted(self.agents):
            agent = self.agents[key]
            old_name, now = agent.name, agent.clock(entry.received)
            if self.lineup.kinds != before.kinds and is_agent(key):
                agent = self.load(key, agent.snapshot())
                # A feature that was away may have missed its `on_time`.
                agent.wake(now)
            agent.name, agent.rules = self._name_and_rules(key)
            agent.now, agent.missing = now, self.lineup.missing
            tell_of_rules(agent, self.lineup.off, old_name)
            self._done(agent, entry)
            yield

    def _span(self, span: Span, entry: Entry) -> None:
        lane = self.agents.get(span.lane) or self.load(span.lane, None)
        if lane.standing.repeats.is_repeat(span, 0, lane.standing.overflow) or lane[Assembler].has(span):
            self.shared.counts.duplicates += 1
        else:
            self.shared.counts.spans += 1
            lane.now = entry.received
            lane.tell("on_span", span)
        self._done(lane, entry)

    def _event(self, agent: Agent, entry: Entry) -> None:
        try:
            self._count(agent, entry)
        except Exception as error:
            self._set_aside(entry, error)
        self._done(agent, entry)

    def _count(self, agent: Agent, entry: Entry) -> None:
        event: _AgentEvent = entry.body  # type: ignore[assignment]
        counts, standing, rules = self.shared.counts, agent.standing, agent.rules
        seen = standing.repeats.recall(event, rules.horizons.ids, standing.overflow)
        if seen == "conflict":
            refuse_conflict(agent, counts, event, entry)
        elif seen == "repeat":
            counts.duplicates += 1
            if isinstance(event, Order):
                self._receipts.append(Receipt(event.id, False, REPEATED))
        else:
            if event.content:
                # Or the run log would store it.
                event = replace(event, content=0)
            if event.time > entry.received + rules.future_after:
                agent.overflowed("future_times")
                event = replace(event, time=agent.clock(entry.received))
            if isinstance(event, Order):
                self._order(agent, event, entry)
            else:
                counts.accepted += 1
                apply(agent, event, entry.received)

    def _admit(self, event: _AgentEvent, entry: Entry) -> Agent | None:
        shared = self.shared
        if isinstance(event, Order) and not (event.action == "import_baseline" and event.baseline):
            name = self.rules.name_of(event.agent)
            self._refuse(event, entry, "agent", f"no events of an agent {name!r} are known")
            return None
        if self.agent_count >= self.rules.max_agents:
            shared.counts.over_limit += 1
            limit = f"its partition already holds {self.rules.max_agents:,} agents (the setting max_agents)"
            self._refuse(event, entry, "agent", limit, over_limit=True)
            return None
        agent = self.load(event.agent, None)
        shared.strangers.pop(agent.key, None)
        agent.standing.admitted = entry.received
        agent.standing.published.floor = shared.forgotten.pop(digest(agent.key), shared.floor)
        return agent

    def _refuse(
        self, event: _AgentEvent, entry: Entry, field: str, reason: str, *, over_limit: bool = False
    ) -> None:
        self.shared.counts.rejected += 1
        name = self.rules.name_of(event.agent)
        letter = dead_letter(entry, "limit" if over_limit else "command", field, reason, name)
        self._effects.outputs.append(letter)
        if isinstance(event, Order):
            self.shared.counts.declined += 1
            self._receipts.append(Receipt(event.id, False, reason))

    def _order(self, agent: Agent, order: Order, entry: Entry) -> None:
        done, message = carry_out(agent, order, entry.received)
        if order.action == "forget_agent":
            del self.agents[agent.key]
            self.agent_count -= 1
            keep_floor(self.shared, agent, MAX_FORGOTTEN)
        if done:
            self.shared.counts.accepted += 1
            self._receipts.append(Receipt(order.id, True, message))
        else:
            self._refuse(order, entry, "action", message)
