"""Finds the outcomes of the two versions that the gate is asked about."""

from trackrecord.processors.agent import Agent
from trackrecord.processors.baselines import Baselines
from trackrecord.processors.profiles import merged
from trackrecord.processors.runs import Runs
from trackrecord.processors.version_records import VersionRecords
from trackrecord.processors.views.gate_strata import Side
from trackrecord.schemas.versions import Version, format_version, select


class NothingToCompareError(Exception):
    """Says why."""


class Sides:
    def __init__(self, agent: Agent, candidate: Version, baseline: Version | None) -> None:
        """A version that names only some parts stands for all that agree with it, except the other one."""
        self._agent = agent
        self._records = agent[VersionRecords].records
        self._runs = [run for _, run in agent[Runs].settled()]
        self.baseline_label = format_version(baseline) if baseline else ""
        new = select(candidate, self._records)
        old = self._in_force() if baseline is None else select(baseline, self._records)
        if old is not None and set(new) < set(old):
            old = [version for version in old if version not in new]
        self.candidate_versions = [version for version in new if version not in (old or ())]
        if new and not self.candidate_versions:
            raise NothingToCompareError(
                f"{format_version(candidate)} is the baseline itself: name another baseline"
            )
        self.candidate = self._side(self.candidate_versions)
        self.baseline = self._frozen(baseline) if not old else self._side(old)

    def _in_force(self) -> list[Version] | None:
        """None if only its frozen record tells what it stands for."""
        baseline = self._agent[Baselines].current
        if baseline is None:
            raise NothingToCompareError("it has no baseline yet")
        provisional = " (provisional)" if baseline.origin == "provisional" else ""
        self.baseline_label = (baseline.label() or f"baseline {baseline.number}") + provisional
        whole_versions = baseline.origin != "imported" and baseline.since is None and baseline.versions
        return baseline.versions if whole_versions and set(whole_versions) <= self._records.keys() else None

    def _frozen(self, wanted: Version | None) -> Side:
        baselines = self._agent[Baselines]
        for baseline in (baselines.current, *reversed(baselines.kept.values())):
            if baseline is not None and (wanted is None or select(wanted, baseline.versions or ())):
                return Side(baseline.profile)
        raise NothingToCompareError(f"it has no outcomes under {self.baseline_label}{self.known()}")

    def _side(self, versions: list[Version]) -> Side:
        profile = merged(self._records[version].amended() for version in versions)
        records = self._records
        # A record that was dropped and begun again does not hold the older runs.
        return Side(
            profile, [r for r in self._runs if r.version in versions and r.time >= records[r.version].first]
        )

    def known(self) -> str:
        names = [format_version(version) for version in reversed(self._records) if any(version)]
        return f" (it has run {'; '.join(names[:5])})" if names else ""
