"""Simulated outcomes through the fold that a worker runs, with the processors that the pages read."""

from itertools import islice

from benchmarks.alerts.behaviour import START, Behaviour, Stream
from trackrecord.processors.registry import AGENT_PROCESSORS
from trackrecord.schemas.entries import Entry, Order, Outcome
from trackrecord.schemas.outputs import Alert, DeadLetter, Output
from trackrecord.schemas.settings import Settings
from trackrecord.streams.replay import Replay

BASELINE = 1_000
_RECEIVED = START + 100 * 365 * 86_400
"""Late enough that no outcome lies in the future."""
_DEFAULTS = Settings()
PAGE_PROCESSORS = [
    kind
    for kind in AGENT_PROCESSORS
    if kind.name in ("traffic", "versions", "baselines", "regression", "shift", "reviews", "distress", "runs")
]
"""The others take most of the time, and change no page: a test holds that."""


class Trial:
    def __init__(self, seed: str, settings: Settings = _DEFAULTS) -> None:
        self.stream = Stream(seed)
        self.fired: list[Alert] = []
        self.resolved: list[Alert] = []
        self._replay = Replay(settings, self._note, PAGE_PROCESSORS)

    @classmethod
    def promoted(
        cls, seed: str, how: Behaviour, size: int = BASELINE, settings: Settings = _DEFAULTS
    ) -> "Trial":
        """An agent whose first `size` outcomes are its promoted baseline. Earlier pages are left out."""
        trial = cls(seed, settings)
        trial.run(how, size)
        trial.command("promote_baseline", since=START)
        trial.fired.clear()
        trial.resolved.clear()
        return trial

    def _note(self, output: Output) -> None:
        if isinstance(output, DeadLetter):
            raise RuntimeError(output.reason)
        if isinstance(output, Alert) and output.severity != "info":
            (self.fired if output.state == "firing" else self.resolved).append(output)

    def take(self, event: Outcome | Order) -> None:
        self._replay.take(Entry(event, _RECEIVED))

    def command(self, action: str, since: float | None = None) -> None:
        self.take(Order(agent="a", time=self.stream.time, action=action, since=since))

    def run(self, how: Behaviour, outcomes: int) -> None:
        self._replay.take_all(Entry(each, _RECEIVED) for each in islice(self.stream.outcomes(how), outcomes))

    def until_fired(self, how: Behaviour, most: int) -> int | None:
        """The outcomes until the next page; None if `most` bring none."""
        return self._until_longer(self.fired, how, most)

    def until_resolved(self, how: Behaviour, most: int) -> int | None:
        return self._until_longer(self.resolved, how, most)

    def _until_longer(self, alerts: list[Alert], how: Behaviour, most: int) -> int | None:
        before = len(alerts)
        for number, outcome in enumerate(islice(self.stream.outcomes(how), most), 1):
            self.take(outcome)
            if len(alerts) > before:
                return number
        return None
