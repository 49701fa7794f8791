"""The shapes of baselines and reviews."""

from typing import Literal

from pydantic import Field

from trackrecord.processors.views.figures import Figures
from trackrecord.schemas.patterns import Described


class Baseline(Described):
    number: int
    origin: Literal["provisional", "promoted", "imported"]
    provisional: bool
    usable: bool
    filling: bool
    version: str | None
    model_version: str | None
    prompt_version: str | None
    system_version: str | None
    outcomes: int
    success_rate: float | None
    judged_runs: int | None = None
    crash_rate: float | None = None
    evals: dict[str, Figures] = Field(default_factory=dict)
    mean_quality: float | None
    mean_duration_s: float | None
    mean_tokens: float | None
    mean_cost_usd: float | None
    time: str
    since: str | None
    by: str | None
    note: str | None


class KeptBaseline(Baseline):
    agent: str
    in_force: bool
    rollbacks: list[Figures]


class Promotable(Described):
    parts: list[str]
    """The version's model, prompt and system; empty where its runs named none."""
    live: bool
    outcomes: int
    last: str
    """The time of its newest run."""


class Review(Described):
    agent: str
    alert_id: str
    state: str
    firing: bool
    summary: str
    opened: str
    expires: str
    answered: str | None
    by: str | None
    note: str | None
