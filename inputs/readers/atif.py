"""Trajectories in Harbor's Agent Trajectory Interchange Format, versions 1.0 to 1.8. One is one run.

The format has no verdict. That comes from the trial's result or the verifier's reward, if one lies beside it.
"""

from collections.abc import Iterator
from pathlib import Path

from trackrecord.inputs.claude_code.calls import result_digest
from trackrecord.inputs.claude_code.values import blocks
from trackrecord.inputs.readers import BadRecordError, Fields, RecordReader, Source, Translated
from trackrecord.inputs.readers.atif_files import is_trajectory, load, whole_of
from trackrecord.inputs.readers.atif_steps import Run
from trackrecord.inputs.readers.harbor import is_trial_result, judged, own_path, trial, version_of
from trackrecord.inputs.session_clock import elapsed
from trackrecord.inputs.trial_folders import RESULT, is_trial
from trackrecord.inputs.untyped import known, mapping, name


def _trial_folder(path: Path | None) -> Path | None:
    """For `TRIAL/agent/trajectory.json` and `TRIAL/steps/STEP/agent/trajectory.json`."""
    if path is None or path.parent.name != "agent" or path.name != "trajectory.json":
        return None
    folder = path.parent.parent
    return folder.parent.parent if folder.parent.name == "steps" else folder


class Atif(RecordReader):
    format = "an ATIF trajectory"
    why_empty = "it is only a part of a run, or its trial has no result yet"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._path, self._count = own_path(source), 0

    @classmethod
    def recognizes(cls, record: Fields) -> bool:
        return is_trajectory(record)

    def take(self, record: Fields) -> Iterator[Translated]:
        if not isinstance(record.get("steps"), list):
            yield BadRecordError("should be a list in an ATIF trajectory", "steps")
            return
        if self._path and whole_of(self._path):
            self.source.warn("continued or subagent trajectories, which count only through their first file")
            return
        folder = _trial_folder(self._path)
        if folder and is_trial_result(result := mapping(load(folder / RESULT))):
            yield from trial(result, folder, self.source)
        elif folder and is_trial(folder):
            # Its outcome would count now, and keep the verdict out later.
            self.source.warn("trials left out, since they have no result.json yet")
        else:
            yield from self._alone(record, self._rewards(folder))

    def _rewards(self, folder: Path | None) -> Fields:
        for file in ("reward.json", "reward.txt"):
            try:
                if folder and (found := load(folder / "verifier" / file)) is not None:
                    return found if isinstance(found, dict) else {"reward": found}
            except BadRecordError:
                self.source.warn("reward files that cannot be read")
        return {}

    def _alone(self, trajectory: Fields, rewards: Fields) -> Iterator[Translated]:
        agent, steps = mapping(trajectory.get("agent")), blocks(trajectory["steps"])
        session, own_id = name(trajectory.get("session_id")), name(trajectory.get("trajectory_id"))
        self._count += 1
        # Several runs may share a session, and a trajectory that grows keeps its start.
        answer = next(
            (index for index, step in enumerate(steps) if step.get("source") == "agent"), len(steps)
        )
        place = "" if session or own_id else f"{self.source.name}:{self._count}"
        key = result_digest([session, own_id, place, steps[: answer + 1]])
        run = Run(self.source, name(agent.get("name")), own_id or session or key, key)
        spent = yield from run.read(trajectory, self._path)
        extra = mapping(trajectory.get("extra"))
        facts = known(
            session_id=session,
            task_id=extra.get("task_id") or extra.get("task_name"),
            model_version=name(agent.get("model_name")) or run.model,
            system_version=version_of(agent),
            duration_s=elapsed(run.began, run.clock.now) or None,
            extra=extra or None,
        )
        yield run.outcome(facts | spent.fields() | judged(rewards, self.source))


READER = Atif
