"""Which of an agent's versions are live.

A version is no longer live once it has been absent for far more of the agent's outcomes than its own
share explains: 20 for one that had all the traffic, about 120 for a canary on a tenth of it. Time alone
ends nothing, since an idle agent has not moved to another version.
"""

from itertools import pairwise
from typing import ClassVar

from msgspec import Struct

from trackrecord.processors.engine import Agent, Processor
from trackrecord.schemas.entries import Outcome
from trackrecord.schemas.versions import Version, format_version

MAX_VERSIONS = 64
_LEAST_ABSENCE = 20
_MEAN_GAPS = 12
_ALONE_AFTER = 1_000


class Presence(Struct, array_like=True, gc=False):
    """When a version ran, as positions among the agent's settled outcomes."""

    first: int
    last: int
    first_time: float
    gaps: int = 0
    mean_gap: float = 1.0
    longest_gap: float = 0.0
    came_back: bool = False

    def patience(self) -> float:
        return max(_LEAST_ABSENCE, _MEAN_GAPS * self.mean_gap, 2 * self.longest_gap)


class Traffic(Processor):
    name: ClassVar[str] = "traffic"

    count: int = 0
    versions: dict[Version, Presence] = {}
    current: Version | None = None
    switched_at: int | None = None

    def on_settled(self, agent: Agent, outcome: Outcome) -> None:
        self.count = count = self.count + 1
        if outcome.version != self.current:
            self.switched_at = None if self.current is None else count
            self.current = outcome.version
        presence = self.versions.get(outcome.version)
        if presence is None:
            self.versions[outcome.version] = Presence(count, count, outcome.time)
            if len(self.versions) > MAX_VERSIONS:
                del self.versions[min(self.versions, key=lambda version: self.versions[version].last)]
            return
        gap, presence.last = count - presence.last, count
        if gap > _LEAST_ABSENCE and not presence.came_back and gap > presence.patience():
            # A version that returns once was released again; one that returns twice runs in batches.
            presence.came_back = True
            return
        presence.gaps += 1
        if gap == 1 and presence.longest_gap == 1.0 == presence.mean_gap:
            return
        presence.mean_gap += (gap - presence.mean_gap) / (presence.gaps if presence.gaps < 50 else 50)
        faded = presence.longest_gap * 0.997
        presence.longest_gap = faded if faded > gap else float(gap)

    def is_live(self, version: Version) -> bool:
        presence = self.versions.get(version)
        return presence is not None and self.count - presence.last <= presence.patience()

    def live(self) -> list[Version]:
        return [version for version in self.versions if self.is_live(version)]

    def only_live(self) -> str | None:
        """As an alert names it; None if several are live, or it has no name."""
        live = self.live()
        return format_version(live[0]) or None if len(live) == 1 else None

    def is_mixed(self) -> bool:
        """Whether more than one version ran lately."""
        return self.switched_at is not None and self.count - self.switched_at < _ALONE_AFTER

    def before(self, version: Version) -> Version | None:
        """The version that was first seen just before this one."""
        return next((earlier for earlier, later in pairwise(self.versions) if later == version), None)

    def succeeds(self, version: Version, earlier: Version) -> bool:
        """Whether `version` is a later release that has taken over from `earlier`."""
        new, old = self.versions.get(version), self.versions.get(earlier)
        if new is None or old is None:
            return new is not None
        return new.first > (old.last if self.is_live(earlier) else old.first)

    def was_rolled_back(self, version: Version) -> bool:
        """Whether it is gone, and no later release that may share its fault runs in its place."""
        if self.is_live(version):
            return False
        return (
            version not in self.versions or self.current is None or not self.succeeds(self.current, version)
        )
