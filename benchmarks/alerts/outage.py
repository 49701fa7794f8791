"""A simulated fleet on two models, of which one has an outage."""

from dataclasses import replace
from random import Random

from benchmarks.alerts.behaviour import Behaviour, Stream
from benchmarks.alerts.trial import Trial
from trackrecord.schemas.outputs import Alert

OUTAGE_ERROR = "529 Overloaded: request 4f2a91 was not served"
_RATES = (0.5, 0.65, 0.8, 0.9, 0.95, 0.99)


class SimulatedFleet:
    """Each round is a minute, in which every agent gives one outcome. Usual rates are from 50% to 99%."""

    def __init__(self, seed: str, agents_by_model: dict[str, int]) -> None:
        self._trial = Trial(seed)
        self._random = Random(seed)
        self._agents = [
            (
                model,
                Stream(f"{seed} {model} {number}", f"{model}-agent-{number}"),
                Behaviour(_RATES[number % len(_RATES)], versions={(model, "", ""): 1}, error="Wrong answer"),
            )
            for model, agents in agents_by_model.items()
            for number in range(agents)
        ]

    def run(self, rounds: int, down: tuple[str, ...] = (), lost: float = 0.9, error: str = "") -> None:
        """On the models that are `down`, the share `lost` of the runs fails, with `error` if there is one."""
        for _ in range(rounds):
            self._random.shuffle(self._agents)
            for model, stream, usual in self._agents:
                hit = model in down and self._random.random() < lost
                self._trial.take(next(stream.outcomes(replace(usual, rate=0, error=error) if hit else usual)))

    def incidents(self) -> list[Alert]:
        return [alert for alert in self._trial.fired if alert.kind == "fleet_incident"]

    def ended(self) -> list[Alert]:
        return [alert for alert in self._trial.resolved if alert.kind == "fleet_incident"]
