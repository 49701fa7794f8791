"""What a simulated agent does, and the seeded outcomes that follow from it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, count
from random import Random

from trackrecord.schemas.entries import Detail, Outcome
from trackrecord.schemas.versions import Version

START = 1_767_225_600.0  # 2026-01-01T00:00:00Z
OLD: Version = ("m1", "p1", "")
NEW: Version = ("m1", "p2", "")
FIVE_DOMAINS = ("billing", "shipping", "accounts", "returns", "sales")

Draw = Callable[[Random], float]


@dataclass(frozen=True)
class Behaviour:
    rate: float = 0.8
    """Of success, unless the domain or the version has its own."""
    domains: Mapping[str, float] = field(default_factory=lambda: {"": 1.0})
    """Each one's share of the work."""
    domain_rates: Mapping[str, float] = field(default_factory=dict)
    versions: Mapping[Version, float] = field(default_factory=lambda: {OLD: 1.0})
    """Each one's share of the traffic."""
    version_rates: Mapping[Version, float] = field(default_factory=dict)
    daily_release: bool = False
    """Each day has a `system_version` of its own."""
    tokens: Draw | None = None
    quality: Draw | None = None
    error: str = ""
    seconds_apart: float = 60.0


def evenly(domains: tuple[str, ...]) -> dict[str, float]:
    return dict.fromkeys(domains, 1 / len(domains))


def log_normal(times: float = 1.0) -> Draw:
    """σ = 0.8, around a median of about 3,000 × `times`."""
    return lambda random: round(times * random.lognormvariate(8, 0.8))


def normal(mean: float, deviation: float = 10.0) -> Draw:
    return lambda random: min(100.0, max(0.0, random.gauss(mean, deviation)))


class Stream:
    """One agent's outcomes. The seed alone decides them, so every detector can be given the same."""

    def __init__(self, seed: str, agent: str = "a") -> None:
        self._random = Random(seed)
        self._agent = agent
        self._numbers = count(1)
        self.time = START

    def outcomes(self, how: Behaviour) -> Iterator[Outcome]:
        random = self._random
        domains, domain_shares = list(how.domains), list(accumulate(how.domains.values()))
        versions, version_shares = list(how.versions), list(accumulate(how.versions.values()))
        while True:
            self.time += how.seconds_apart
            domain = random.choices(domains, cum_weights=domain_shares)[0] if domains[1:] else domains[0]
            version = random.choices(versions, cum_weights=version_shares)[0] if versions[1:] else versions[0]
            success = random.random() < how.version_rates.get(version, how.domain_rates.get(domain, how.rate))
            if how.daily_release:
                version = (version[0], version[1], f"day-{(self.time - START - 1) // 86_400:.0f}")
            yield Outcome(
                agent=self._agent,
                time=self.time,
                run_id=f"run-{next(self._numbers)}",
                success=success,
                version=version,
                work=("", domain) if domain else ("",),
                tokens=how.tokens(random) if how.tokens else None,
                quality=how.quality(random) if how.quality else None,
                detail=Detail(error=how.error) if how.error and not success else None,
            )
