"""What can be said of failures that nothing sets apart: how they end, and what they most often meet.

None of it is tested, so each observation gives the good runs' figure too.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from trackrecord.processors.insights.improvements.remedies import (
    AT_THE_LIMIT,
    SEQUENCES,
    at_a_limit,
    is_bare_status,
    is_step_limit,
    remedy,
)
from trackrecord.processors.record.contrasts.ranking import ENOUGH_GOOD_RUNS
from trackrecord.processors.record.contrasts.results import Results
from trackrecord.processors.record.contrasts.traits import Traits
from trackrecord.processors.record.contrasts.wording import described
from trackrecord.processors.record.measures import percent
from trackrecord.processors.record.run_facts import ENDED_ON_ERROR, ENDED_ON_FAILED_CHECK, FAILED
from trackrecord.processors.record.run_table import Mask
from trackrecord.schemas.contrasts import Contrast
from trackrecord.schemas.wording import listed

_COMMON = 0.2
_COMMON_ERROR = 0.1
_SHOWN = 2
_ENDINGS = 3
_LEAST_RUNS = 3
_LEAST_LIMIT = 10
_PAST_A_LIMIT = 0.1
"""The share of runs that may be longer: some are resumed, or ran under another limit."""
_PILE = 3
_STEPS_A_MISSING_CALL = 16
"""A limit counts steps, and a few steps make no call."""
_GOOD_RUNS_TO_TELL, _FEW_NEED_IT = 20, 0.1
_LAST_STEPS = {ENDED_ON_FAILED_CHECK: "after a check that failed", ENDED_ON_ERROR: "on a failed call"}
_NEARLY = 0.75
_CALMLY = "ended with no error, and their result was judged wrong"
_CHECK = "Read the examples for what is wrong, and have the agent check that before it stops."
_READ = "Read the examples for what they share."
_SEND = "Send what the runs fail with as `error`, or their tool calls, to get a cause."


class Limit(NamedTuple):
    calls: int
    runs: Mask
    sentence: str
    is_an_effect: bool
    """Hardly a good run comes near it, so the failed ones were lost before they reached it."""


class Lead(NamedTuple):
    sentence: str
    runs: Mask
    advice: str = ""
    """Empty where the good runs have it about as often."""


class Ending(NamedTuple):
    how: str
    runs: Mask
    advice: str


class Leads(NamedTuple):
    advice: str
    observations: list[str]
    runs: Mask
    """The failed runs to read."""


def _count(mask: Mask) -> int:
    return int(np.count_nonzero(mask))


def _compared(has: Mask, bad: Mask, good: Mask, what: str) -> str:
    others = f", and {_count(has & good):,} of {_count(good):,} good runs" if good.any() else ""
    return f"{what}: {_count(has & bad):,} of {_count(bad):,} failed runs{others}."


def _leans_bad(has: Mask, bad: Mask, good: Mask) -> bool:
    return 2 * _count(has & bad) * max(1, _count(good)) > 3 * _count(has & good) * _count(bad)


def step_limit(traits: Traits, results: Results, among: Mask) -> Limit | None:
    """Failed runs pile up at one number of calls, or just under it, and hardly any run passes it."""
    calls = np.nan_to_num(traits.length("calls")).astype(np.intp)
    bad = results.bad & among
    counts = np.bincount(calls[bad], minlength=1)
    limit = int(counts.argmax())
    while counts[limit + 1 : limit + 2].any() and _count(calls > limit) > _PAST_A_LIMIT * len(calls):
        limit += 1
    if limit < _LEAST_LIMIT or _count(calls > limit) > _PAST_A_LIMIT * len(calls):
        return None
    for width in range(1, 2 + limit // _STEPS_A_MISSING_CALL):
        least, has = limit - width + 1, (calls > limit - width) & (calls <= limit)
        piled, before = _count(has & bad), counts[least - width : least].sum()
        if piled >= max(_LEAST_RUNS, _COMMON * _count(bad), _PILE * before) and _leans_bad(
            has, bad, results.good
        ):
            at = f"exactly {limit:,}" if width == 1 else f"{least:,} to {limit:,}"
            what = f"Stopped at {at} calls, as if at a limit"
            sentence, good = _compared(has, results.bad, results.good, what), _count(results.good)
            late = _count(results.good & (2 * calls > limit))
            if is_an_effect := good >= _GOOD_RUNS_TO_TELL and late < _FEW_NEED_IT * good:
                sentence += f" Only {late:,} of the good runs took over half as many, so more may not help."
            return Limit(limit, has & bad, sentence, is_an_effect)
    return None


def limit_behind(contrast: Contrast, traits: Traits, results: Results) -> Limit | None:
    if contrast.kind != "length" or not contrast.trait.endswith(" calls"):
        return None
    limit = step_limit(traits, results, traits.having(contrast.trait))
    return None if limit is None or limit.is_an_effect else limit


def _commonest(traits: Traits, bad: Mask, good: Mask) -> Iterator[Lead]:
    """Errors whatever the good runs have; and the loops, endings and tools that lean to the failed ones."""
    errors, only_in_failed, sequences, tools = [], [], [], []
    for trait, has in traits.every(2).items():
        kind, _, value = trait.partition(":")
        count = _count(has & bad)
        if kind == "error" and is_bare_status(value):
            continue
        if kind == "error" and count >= max(2, _COMMON_ERROR * _count(bad)):
            errors.append((-count, trait, has))
            if not (has & good).any():
                only_in_failed.append((-count, trait, has))
        elif count < max(2, _COMMON * _count(bad)) or not _leans_bad(has, bad, good):
            continue
        elif trait in SEQUENCES:
            sequences.append((-count, trait, has))
        elif kind == "tool" and _count(good) >= ENOUGH_GOOD_RUNS and not value.endswith(FAILED):
            tools.append((-count, trait, has))
    shown = [trait for _, trait, _ in sorted(errors, key=lambda each: each[:2])[:_SHOWN]]
    only_in_failed = [each for each in only_in_failed if each[1] not in shown and -each[0] >= _LEAST_RUNS]
    for found, most in ((errors, _SHOWN), (only_in_failed, 1), (sequences, _SHOWN), (tools, 1)):
        for _, trait, has in sorted(found, key=lambda each: each[:2])[:most]:
            what, known = described(trait), traits.known(trait)
            sentence = _compared(has, bad & known, good & known, what[0].upper() + what[1:])
            is_a_lead = 2 * _count(has & bad) >= _count(bad) and _leans_bad(has, bad & known, good & known)
            is_a_lead &= found is not tools
            yield Lead(sentence, has & bad, remedy(trait, traits)[1] if is_a_lead else "")


def _blind_checks(traits: Traits, bad: Mask, good: Mask) -> Iterator[Lead]:
    has = traits.having(ENDED_ON_FAILED_CHECK)
    if all(2 * _count(has & runs) >= max(2 * _LEAST_RUNS, _count(runs)) for runs in (bad, good)):
        advice = (
            "Its last check fails in most runs, good ones too, so it cannot tell whether its work is right. "
            "See whether one of the errors below keeps the checks from running."
        )
        yield Lead(_compared(has, bad, good, "The last check failed"), has & bad, advice)


def _never_solved(results: Results, bad: Mask) -> Iterator[Lead]:
    codes, tasks = results.runs.coded("task_id")
    failed, solved = (np.bincount(codes[each], minlength=len(tasks)) for each in (results.bad, results.good))
    never = (failed >= _LEAST_RUNS) & (solved == 0) & np.array([*map(bool, tasks)])
    if not (has := never[codes] & bad).any():
        return
    left = np.bincount(codes[has], minlength=len(tasks))
    names = [tasks[code] for code in np.argsort(-left, kind="stable")[: np.count_nonzero(left)].tolist()]
    advice = (
        "Start with the tasks that it never solves, since a retry will not help there: read one run of each, "
        "and add the tool, the access or the instruction that it lacks."
    )
    yield Lead(
        f"Tasks that failed at each of {_LEAST_RUNS} tries or more: {_count(has):,} of {_count(bad):,} "
        f"failed runs, in {listed(names)}.",
        has,
        advice if 2 * _count(has) >= _count(bad) else "",
    )


def at_the_step_limit(traits: Traits) -> Ending | None:
    """The runs whose own error says so, in whatever words."""
    found = {trait: has for trait, has in traits.every().items() if is_step_limit(trait, traits)}
    if not found:
        return None
    commonest = max(found, key=lambda trait: _count(found[trait]))
    how = f"ended at their step limit, {'as ' * (len(found) > 1)}with {described(commonest)}"
    return Ending(how, np.logical_or.reduce([*found.values()]), AT_THE_LIMIT)


def _endings(traits: Traits, results: Results, limit: Limit | None) -> Iterator[Ending]:
    """The ways in which runs end. A run ends in the first that it has."""
    runs = results.runs
    yield from filter(None, [at_the_step_limit(traits)])
    for trait, has in traits.every().items():
        if traits.is_ending(trait):
            yield Ending(f"ended with {described(trait)}", has, remedy(trait, traits)[1])
    if limit and not limit.is_an_effect:
        yield Ending(f"stopped at about {limit.calls:,} calls", limit.runs, at_a_limit(limit.calls))
    for trait, how in _LAST_STEPS.items():
        # Where good runs end so as often, the failed ones did not fail for it.
        if _leans_bad(has := traits.having(trait), results.bad, results.good):
            yield Ending(f"ended {how}", has, SEQUENCES[trait][1])
    is_told = (np.nan_to_num(traits.length("calls")) > 0) | runs.among("status", ("incorrect_result",))
    is_calm = is_told & ~runs.flags("crashed") & ~runs.among("status", ("timeout", "exception"))
    yield Ending(_CALMLY, is_calm, "")


def _ranked_endings(traits: Traits, results: Results, among: Mask, limit: Limit | None) -> list[Ending]:
    """Of the failed runs `among`, the commonest first."""
    found, taken = [], np.zeros(len(among), bool)
    for ending in _endings(traits, results, limit):
        own = ending._replace(runs=ending.runs & ~taken)
        taken |= ending.runs
        if _count(own.runs & among & results.bad) >= 2:
            found.append(own)
    return sorted(found, key=lambda ending: -results.masses(ending.runs & among).bad)


def _told(endings: list[Ending], results: Results) -> str:
    """The first, and those that a good part of all failed runs share."""
    failed = results.masses(np.ones(len(results.runs), bool)).bad
    first, *others = ((results.masses(each.runs).bad / failed, each.how) for each in endings[:_ENDINGS])
    more = "".join(f"; {percent(share)} {how}" for share, how in others if share >= _COMMON)
    return f"{percent(first[0])} of the failed runs {first[1]}{more}."


def how_they_ended(traits: Traits, results: Results) -> str | None:
    every = np.ones(len(results.runs), bool)
    endings = _ranked_endings(traits, results, every, step_limit(traits, results, every))
    return _told(endings, results) if endings else None


def main_endings(traits: Traits, results: Results) -> list[Ending]:
    """The commonest way in which failed runs end, and a second if it is nearly as common."""
    every = np.ones(len(results.runs), bool)
    endings = _ranked_endings(traits, results, every, step_limit(traits, results, every))[:2]
    sizes = [results.masses(each.runs).bad for each in endings]
    least = _COMMON * results.masses(every).bad
    return [
        each._replace(advice=each.advice or _CHECK)
        for each, size in zip(endings, sizes, strict=True)
        if size >= max(least, _NEARLY * sizes[0])
    ]


def leads(
    traits: Traits, results: Results, among: Mask, given: Collection[str] = (), *, is_headline: bool = False
) -> Leads:
    """A headline tells how all the failed runs ended, not only those `among`. `given` is not repeated."""
    bad, good = results.bad & among, results.good & among
    limit = step_limit(traits, results, among)
    found = [Lead(limit.sentence, limit.runs)] if limit else []
    found += [*_blind_checks(traits, bad, good), *_commonest(traits, bad, good), *_never_solved(results, bad)]
    first = next((each for each in found if each.advice and each.advice not in given), None)
    told = among | is_headline
    endings = _ranked_endings(traits, results, told, limit)
    ending = next((each for each in endings if each.advice not in given), None)
    if ending is None or 4 * results.masses(ending.runs & told).bad < results.masses(told).bad:
        is_told = (traits.calls[bad] > 0).any() or any(each.startswith("error:") for each in traits.every())
        first = first or Lead("", bad, _READ if is_told else _SEND)
        return Leads(first.advice, [each.sentence for each in found], first.runs)
    if ending.how == _CALMLY:
        found.append(Lead(_compared(ending.runs, results.bad, results.good, "No error at the end"), bad))
    if ending.advice or first is None:
        first = Lead("", ending.runs & told & results.bad, ending.advice or _CHECK)
    advice = f"{_told(endings if is_headline else [ending], results)} {first.advice}"
    return Leads(advice, [each.sentence for each in found], first.runs)
