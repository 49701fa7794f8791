"""Makes two sets of results pair by task, whatever their versions and ids.

An eval may run each task under several models or prompts. Each of those is then paired with itself and
tested as a domain, so that one's fall is neither diluted by the others nor taken for flakiness.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from trackrecord.schemas.entries import Outcome
from trackrecord.schemas.versions import PARTS, Version, format_version
from trackrecord.schemas.wording import listed

Both = Sequence[list[Outcome]]
"""The baseline's runs, then the candidate's."""


def versions_of(runs: list[Outcome]) -> str:
    return listed(
        [format_version(each) or "none" for each in sorted({run.version for run in runs})], between="; "
    )


def with_task_ids(both: Both, notes: list[str]) -> Both:
    if all(any(run.task_id for run in runs) for runs in both):
        return both
    old, new = ({run.task_id or run.run_id for run in runs} - {""} for runs in both)
    if 2 * len(old & new) > min(len(old), len(new)):
        notes.append("runs without a task_id are paired by their run_id")
        return [[replace(run, task_id=run.task_id or run.run_id) for run in runs] for runs in both]
    notes.append("nothing is paired without a task_id; if it has another name, give --map THEIRS=task_id")
    return both


def _is_crossed(runs: list[Outcome], part: int) -> bool:
    """Most tasks ran under several values of this part, as opposed to each under the one that suited it."""
    values: dict[str, set[str]] = {}
    for run in runs:
        if run.task_id:
            values.setdefault(run.task_id, set()).add(run.version[part])
    return 2 * sum(len(each) > 1 for each in values.values()) > len(values)


def _successors(both: Both, part: int) -> dict[str, str] | None:
    """The baseline's value that the candidate has replaced, if just one. None if they share no value."""
    old, new = ({run.version[part] for run in runs} for runs in both)
    if not old & new:
        return None
    return dict(zip(old - new, new - old, strict=True)) if len(old - new) == len(new - old) == 1 else {}


def _under(run: Outcome, label: str) -> Outcome:
    return replace(
        run,
        task_id=run.task_id and f"{run.task_id} [{label}]",
        # The runs of one task stay related.
        session_id=run.session_id or run.task_id,
        work=(run.work[0], *sorted({*run.work[1:], label})),
    )


def by_version(both: Both, labels: Sequence[str], notes: list[str]) -> Both:
    parts = {
        part: successors
        for part in range(len(PARTS))
        if any(_is_crossed(runs, part) for runs in both)
        and (successors := _successors(both, part)) is not None
    }
    how = f"each {' and '.join(PARTS[part] for part in parts)} is compared with itself"
    for label, side, runs in zip(labels, ("baseline", "candidate"), both, strict=True):
        if (count := len({run.version for run in runs})) > 1:
            notes.append(
                f"{label} mixes {count:,} versions ({versions_of(runs)}): "
                f"{how if parts else 'they count as one'}, unless --{side} picks one"
            )
    notes += [
        f"the {PARTS[part]} {new or 'none'} is compared with {old or 'none'}"
        for part, successors in parts.items()
        for old, new in successors.items()
    ]

    def name(version: Version) -> str:
        return ",".join(later.get(version[part], version[part]) or "none" for part, later in parts.items())

    return [[_under(run, name(run.version)) for run in runs] for runs in both] if parts else both
