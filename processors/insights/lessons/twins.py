"""One cause often shows under several lines. Each keeps its own count, and only the best is shown."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import product

from trackrecord.processors.insights.lessons.causes import INSTALLED_ELSEWHERE
from trackrecord.processors.insights.lessons.evidence import MISSING
from trackrecord.processors.insights.lessons.kept import WHAT_WORKED, KeptLesson
from trackrecord.processors.insights.lessons.reflector import OF_ONE_SERVICE, Draft, words_in
from trackrecord.processors.record.calls.roles import usual_role
from trackrecord.schemas.entries import DIGEST_BYTES

_IDENTIFIER = re.compile(r"\b([A-Z]{3,})_[A-Z]|^((?:[a-z]\w*\.){2,})[A-Z]")
"""The first word of a setting such as JAVA_HOME, or the module of an exception."""
_FAMILIES = (
    "ps pkill pgrep top free",
    "netstat ss ifconfig",
    "node npm npx",
    "gcc g++ cc",
    "mocha jest vitest karma cross-env tsc ts-node eslint",
)
"""Programs that are installed together, or in one folder."""
_FILE = re.compile(r"(?<=['\"])/[\w./-]+\.\w+(?=['\"])")
_LEAST_STEM = 4
_LEAST_SHARED_WORDS = 3
_SELDOM = 3
_FEW = 10
_COINCIDING = 0.75
_BY_CHANCE = 0.01
_CLEARLY_MORE = 1.25
"""So that two lessons with like evidence do not take turns."""


@lru_cache(maxsize=1_024)
def _stems(draft: Draft) -> tuple[str, ...]:
    if draft.category in MISSING:
        name = draft.name.lower().rstrip("0123456789.")
        return (name, *(family for family in _FAMILIES if name in family.split()))
    if draft.category == "missing_file" and draft.name.isalpha():
        return (draft.name.removesuffix("w"),)  # A wrapper such as `./mvnw` stands for its program.
    if draft.name.startswith("/"):
        return (f"/{draft.name.split('/')[1]}/",)
    if usual_role(draft.tool) == "edit":
        return ()  # Its capitals are the markers of its format, which all its errors name.
    return tuple((setting or module).lower() for setting, module in _IDENTIFIER.findall(draft.template))


def _share_a_stem(one: Draft, other: Draft) -> bool:
    for pair in product(_stems(one), _stems(other)):
        short, long = sorted(pair, key=len)
        if short == long or (len(short) >= _LEAST_STEM and long.startswith(short)):
            return True
    return False


def _say_the_same(one: Draft, other: Draft) -> bool:
    """One rule knows both, and they name the same thing or have most of their words in common."""
    if (one.category, one.name) != (other.category, other.name) or one.category in OF_ONE_SERVICE:
        return False
    if one.name or one.one_for_a_tool:
        return True
    ours, theirs = words_in(one.template), words_in(other.template)
    shared = len(ours & theirs)
    is_known = one.category != "unknown"
    return is_known and shared >= _LEAST_SHARED_WORDS and 4 * shared > len(ours) + len(theirs)


def _quote_the_same(one: KeptLesson, other: KeptLesson) -> bool:
    """Two services that are both down, or both say "not found", are two faults."""
    ours, theirs = (lesson.error.rpartition(" … ")[2] for lesson in (one, other))
    return ours == theirs != "" and not one.tools.keys().isdisjoint(other.tools)


def _runs(lesson: KeptLesson) -> set[bytes]:
    keys = bytes(lesson.keys)
    return {keys[at : at + DIGEST_BYTES] for at in range(0, len(keys), DIGEST_BYTES)}


def _shared(one: KeptLesson, other: KeptLesson) -> int:
    return len(_runs(one) & _runs(other))


def _come_together(one: KeptLesson, other: KeptLesson, outcomes: int) -> bool:
    """Of two errors of commands, one mostly comes in the other's runs."""
    if not (one.commands and other.commands):
        return False
    kinds, (fewer, more) = {one.draft.category, other.draft.category}, sorted((one.runs, other.runs))
    if kinds == {INSTALLED_ELSEWHERE.category, "missing_module"}:
        return 2 * _shared(one, other) >= (one if one.draft.category == "missing_module" else other).runs
    # A program that is seldom wanted, and only where another is missing, was tried in its place.
    shared = _shared(one, other)
    if kinds == {"missing_command"} and fewer <= _SELDOM and more > fewer == shared:
        return True
    if "timeout" in kinds or (more / max(more, outcomes)) ** shared >= _BY_CHANCE:
        return False  # A time limit is the cause of no other line.
    if "unknown" in kinds:
        return shared >= _COINCIDING * min(e.runs for e in (one, other) if e.draft.category == "unknown")
    # Where rules know both they are two faults, unless the same few runs are all the evidence of both.
    return more <= _FEW and shared >= _COINCIDING * more


def _twins_of(lesson: KeptLesson, shown: Iterable[KeptLesson], outcomes: int) -> list[KeptLesson]:
    return [
        other
        for other in shown
        if other is not lesson
        and not other.retired
        and WHAT_WORKED not in (lesson.draft.category, other.draft.category)
        and bool(lesson.draft.tool) == bool(other.draft.tool)
        and (
            _quote_the_same(lesson, other)
            or _share_a_stem(lesson.draft, other.draft)
            or not {*_FILE.findall(lesson.error)}.isdisjoint(_FILE.findall(other.error))
            or _say_the_same(lesson.draft, other.draft)
            or _come_together(lesson, other, outcomes)
        )
    ]


def _depth(lesson: KeptLesson) -> int:
    return {"unknown": 0, INSTALLED_ELSEWHERE.category: 2}.get(lesson.draft.category, 1)


def _displaces(lesson: KeptLesson, other: KeptLesson, shown: dict[str, KeptLesson]) -> bool:
    """It tells more of the cause, or as much from more runs: clearly more, if it is not shown yet."""
    margin = 1 if lesson.id in shown else _CLEARLY_MORE
    return other.may_be_withheld() and (_depth(lesson), lesson.runs) > (_depth(other), margin * other.runs)


def is_outdone(
    lesson: KeptLesson, shown: dict[str, KeptLesson], outcomes: int, withdraw: Callable[[KeptLesson], None]
) -> bool:
    """Whether a twin is shown in its place. If not, its twins are withdrawn.

    They are looked for only when its runs have grown by a quarter, so the cost does not grow with traffic.
    """
    if not lesson.may_be_withheld():
        return False
    is_orphan = lesson.twin and (lesson.twin not in shown or shown[lesson.twin].retired)
    if is_orphan or lesson.runs >= _CLEARLY_MORE * lesson.compared_at:
        twins = _twins_of(lesson, shown.values(), outcomes)
        lesson.compared_at = lesson.runs
        lesson.twin = next((twin.id for twin in twins if not _displaces(lesson, twin, shown)), "")
        for twin in () if lesson.twin else twins:
            twin.twin = lesson.id
            withdraw(twin)
    return bool(lesson.twin)
