"""The `result.json` of a Harbor trial, with its trajectories; or that of a job, with its trials.

The verifier's reward is the verdict. That the agent finished, or called its task complete, is none.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from trackrecord.inputs.claude_code.calls import error_text
from trackrecord.inputs.claude_code.values import blocks
from trackrecord.inputs.readers import BadRecordError, Fields, RecordReader, Source, Translated
from trackrecord.inputs.readers.agent_calls import number
from trackrecord.inputs.readers.atif_files import load
from trackrecord.inputs.readers.atif_steps import Run, Spent
from trackrecord.inputs.session_clock import elapsed, time_of
from trackrecord.inputs.trial_folders import RESULT, TRAJECTORY
from trackrecord.inputs.untyped import known, mapping, name, text

_VERIFIER_FAULTS = ("Verifier", "RewardFile", "DownloadVerifierDir", "AddTestsDir", "Regrade")


def is_trial_result(record: Fields) -> bool:
    return {"trial_name", "task_name"} <= record.keys() and isinstance(record.get("agent_info"), dict)


def own_path(source: Source) -> Path | None:
    return None if source.name == "stdin" else Path(source.name).absolute()


def version_of(agent: Fields) -> str:
    return "" if (version := name(agent.get("version"))) == "unknown" else version


def judged(rewards: Fields, source: Source) -> Fields:
    """Only the full reward is a success. All but a lone 0 or 1 are also named scores."""
    given = next(iter(rewards.values())) if len(rewards) == 1 else rewards.get("reward")
    reward = given if isinstance(given, bool) else number(given)
    scores = {} if not rewards or (len(rewards) == 1 and reward in (0, 1)) else {"evals": rewards}
    if reward is not None and reward <= 1:
        return scores | {"status": "success" if reward == 1 else "failure"}
    if rewards:
        source.warn("trials with scores but no verdict, which needs a `reward` from 0 to 1")
    return scores | {"status": "unknown"}


def _ending(result: Fields, source: Source) -> Fields:
    rewards = mapping(mapping(result.get("verifier_result")).get("rewards"))
    ending = judged({} if result.get("reward_valid") is False else rewards, source)
    faults = (mapping(each.get("exception_info")) for each in (result, *blocks(result.get("step_results"))))
    fault = next(filter(None, faults), None)
    if fault is None or ending["status"] == "success":
        return ending
    kind = name(fault.get("exception_type"))
    if kind == "CancelledError":
        return ending | {"status": "cancelled"}
    if kind.startswith(_VERIFIER_FAULTS):
        source.warn("trials without a verdict, since their verifier failed")
        return ending
    error = error_text(f"{kind}: {text(fault.get('exception_message'))}")
    return ending | {"status": "timeout" if "Timeout" in kind else "exception", "error": error}


def trial(result: Fields, folder: Path | None, source: Source) -> Iterator[Translated]:
    agent, steps = mapping(result.get("agent_info")), blocks(result.get("step_results"))
    run_id = name(result.get("trial_name"))
    key = (
        name(result.get("id")) or hashlib.sha256(f"{run_id} {result.get('started_at')}".encode()).hexdigest()
    )
    run = Run(source, name(agent.get("name")), run_id, key)
    spent, stated, seconds, session = Spent(), Spent(), None, ""
    run.clock.advance(time_of(result.get("started_at")))
    for step in steps or [result]:
        timing = mapping(step.get("agent_execution"))
        began, ended = time_of(timing.get("started_at")), time_of(timing.get("finished_at"))
        run.clock.advance(began)
        if folder is not None:
            path = folder.joinpath(*(["steps", Path(name(step.get("step_name"))).name] if steps else []))
            try:
                trajectory = mapping(load(path / TRAJECTORY))
            except BadRecordError as error:
                yield error
            else:
                session = session or name(trajectory.get("session_id"))
                spent = spent.plus((yield from run.read(trajectory, path / TRAJECTORY)))
        run.clock.advance(ended)
        if (took := elapsed(began, ended)) is not None:
            seconds = (seconds or 0) + took
        stated = stated.plus(
            Spent.of(step.get("agent_result"), "n_input_tokens", "n_output_tokens", "cost_usd")
        )
    facts = known(
        task_id=name(result.get("task_name")),
        session_id=session,
        domains=[dataset] if (dataset := name(result.get("source"))) else None,
        model_version=name(mapping(agent.get("model_info")).get("name")) or run.model,
        system_version=version_of(agent),
        duration_s=seconds,
    )
    yield run.outcome(facts | spent.fields() | stated.fields() | _ending(result, source))


class Harbor(RecordReader):
    format = "a Harbor result"
    why_empty = "no finished trial is in it or in the folders beside it"

    @classmethod
    def recognizes(cls, record: Fields) -> bool:
        return is_trial_result(record) or {"n_total_trials", "stats"} <= record.keys()

    def take(self, record: Fields) -> Iterator[Translated]:
        path = own_path(self.source)
        if is_trial_result(record):
            # A file of collected results has no folder of its own.
            is_in_place = path is not None and path.name.startswith(RESULT)
            yield from trial(record, path.parent if path and is_in_place else None, self.source)
        elif "n_total_trials" in record:
            yield from self._job(record, path)
        else:
            yield BadRecordError("is missing from the result of a Harbor trial", "agent_info")

    def _job(self, job: Fields, path: Path | None) -> Iterator[Translated]:
        listed = {name(each.get("trial_name")): each for each in blocks(job.get("trial_results"))}
        for file in sorted(path.parent.glob(f"*/{RESULT}")) if path else ():
            try:
                result = mapping(load(file))
            except BadRecordError as error:
                yield error
                continue
            is_ours = mapping(result.get("config")).get("job_id") in (None, job.get("id"))
            if is_trial_result(result) and is_ours:
                listed.pop(name(result["trial_name"]), None)
                yield from trial(result, file.parent, self.source)
        for result in listed.values():
            yield from trial(result, None, self.source)


READER = Harbor
