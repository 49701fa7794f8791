"""The records of a replay that are in no count, which can keep a gate from passing."""

from collections import Counter

from trackrecord.schemas.outputs import UNCOUNTED, DeadLetter, Output
from trackrecord.schemas.settings import Settings

_MAX_NAMES = 100_000


class LostRuns:
    def __init__(self) -> None:
        self._by_agent: Counter[str | None] = Counter()
        """Those of no known agent, or beyond the cap, may be anyone's."""

    def take(self, output: Output) -> None:
        if isinstance(output, DeadLetter) and output.stage in UNCOUNTED:
            has_room = output.agent in self._by_agent or len(self._by_agent) < _MAX_NAMES
            self._by_agent[output.agent if has_room else None] += 1

    def under(self, *names: str) -> int:
        """How many may have been runs of the agent that has these names."""
        return sum(self._by_agent[name] for name in {None, *names})

    def of(self, agent: str, settings: Settings) -> int:
        key = settings.key_of(agent)
        return self.under(agent, key, settings.name_of(key))
