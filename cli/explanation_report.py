"""An explanation as blocks of text."""

from collections.abc import Iterator

from trackrecord.cli.document import Block, Heading, Item, Line, section, the_first
from trackrecord.cli.figures import Report
from trackrecord.cli.terminal import counted, listed
from trackrecord.processors.insights.patterns.wording import tasks_of
from trackrecord.processors.record.measures import percent
from trackrecord.processors.views.llm_analysis import labelled
from trackrecord.schemas.dimensions import Where
from trackrecord.schemas.lessons import ID_LENGTH
from trackrecord.schemas.llm_analysis import Reading

_MOST = 3
_MOST_CONTRASTS = 5
_MOST_TASKS = 20


def _heading(title: str, result: Report, part: str) -> Heading:
    shown = the_first(_MOST, len(result[part])) if part in ("slices", "lessons") else ""
    count = result["explained"][part]
    return Heading(f"{title}: {counted(count, 'failure') if count else 'no failure'} explained{shown}")


def _slice(found: Report) -> str:
    tasks, rate = "T" + tasks_of(found["conditions"])[1:], found["success_rate"]
    if found["change"] == "fails_more":
        return (
            f"{tasks} fell from {percent(found['baseline_success_rate'])} to {percent(rate)} over "
            f"{found['outcomes']:,} runs."
        )
    return (
        f"{tasks}, which succeed at {percent(rate)}, grew from {found['baseline_share']:.0%} to "
        f"{found['share']:.0%} of its work."
    )


def _llm_analyses(result: Report) -> Iterator[Block]:
    """The language model's analyses: those of alerts first, then those of lessons in the order shown."""
    places = {lesson["id"]: place for place, lesson in enumerate(result["lessons"])}
    readings = [Reading.model_validate(reading) for reading in result["readings"]]
    readings.sort(key=lambda r: (r.about != "page", places.get(r.subject_id[:ID_LENGTH], len(places))))
    if readings:
        yield Heading("A language model's readings, unchecked" + the_first(_MOST, len(readings)))
    for reading in readings[:_MOST]:
        yield Item(reading.subject)
        yield Item(labelled(reading), indent=4)


def _opening(result: Report) -> Iterator[Block]:
    alert, versions, before = result["alert"], result["versions"], result["before"]
    where = Where.of((name, value) for name, values in result["where"].items() for value in values)
    whose, only = result["agent"], f" with {where}" if where else ""
    if alert:
        yield Item(alert["summary"], "resolved" if alert["resolved"] else "firing")
        only += " that the alert covers"
    if versions:
        whose += f" under {versions['candidate']}"
    if not result["outcomes"]:
        yield Line(f"{whose} has no run{only} with a verdict, so there is nothing to explain.")
    else:
        earlier = ""
        if before and before["outcomes"]:
            then = f"Under {versions['baseline']}" if versions else "Before,"
            earlier = f" {then} it failed {before['failures']:,} of {before['outcomes']:,}."
        runs = counted(result["outcomes"], "run")
        yield Line(f"{whose} failed {result['failures']:,} of its last {runs}{only}.{earlier}")
    yield from map(Line, result["notes"])
    firing = [] if alert else [*zip(result["pages"], result["alert_ids"], strict=True)]
    yield from (Item(f"{summary} (--alert {alert_id[:8]})", "firing") for summary, alert_id in firing[:_MOST])


def _contrasts(title: str, contrasts: list[Report], most: int) -> Iterator[Block]:
    if contrasts:
        yield Heading(title + the_first(most, len(contrasts)))
    for each in contrasts[:most]:
        low, high = (round(100 * end) for end in each["interval"])
        gap = round(100 * (each["bad_share"] - each["good_share"]))
        examples = f" See {', '.join(each['examples'][:_MOST])}." if each["examples"] else ""
        yield Item(each["summary"])
        yield Item(f"{gap} points apart ({low} to {high}).{examples}", indent=4)


def _what_sets_them_apart(result: Report) -> Iterator[Block]:
    is_a_change = bool(result["before"] and result["before"]["outcomes"])
    title = "What is new in the bad runs" if is_a_change else "What sets the failures apart"
    yield from _contrasts(title, result["contrasts"], _MOST_CONTRASTS)
    if result["failures"] and not result["contrasts"]:
        said = "Nothing sets the failed runs apart from the good ones by more than chance."
        if is_a_change:
            said = "The failed runs have nothing that is new, beyond chance."
        elif result["failures"] == result["outcomes"]:
            said = "There are no good runs to compare the failed ones with."
        yield Line(said, apart=True)
    yield from _contrasts("What else sets the failures apart", result["other_contrasts"], _MOST)


def _standing(found: Report, result: Report) -> str:
    if found["explains"] or not found["failures"] or result["failures"] == result["outcomes"]:
        return ""
    return (
        f" It is not shown to go with failure: {found['failures']:,} of {result['failures']:,} failed runs "
        f"have it, and {found['good_runs']:,} of {result['outcomes'] - result['failures']:,} good ones."
    )


def blocks(result: Report) -> Iterator[Block]:
    yield from _opening(result)
    yield from _what_sets_them_apart(result)
    if result["slices"]:
        yield _heading("Work that changed against the baseline", result, "slices")
        yield from (Item(_slice(found)) for found in result["slices"][:_MOST])
    if tasks := result["failing_tasks"]:
        yield _heading("Tasks that fail again and again", result, "failing_tasks")
        for always, words in ((True, "never solved"), (False, "once solved, and no longer")):
            if names := [task["task_id"] for task in tasks if task["always"] is always]:
                yield Item(f"{len(names):,} {words}: {listed(names, _MOST_TASKS)}.")
    if result["lessons"]:
        yield _heading("Errors", result, "lessons")
    for lesson in result["lessons"][:_MOST]:
        grew = ""
        if lesson["grew"]:
            grew = (
                f" It grew from {percent(lesson['baseline_share'])} to "
                f"{percent(lesson['share'])} of the runs."
            )
        yield Item(lesson["what_happened"] + grew + _standing(lesson, result))
        yield from (Item(way, indent=4) for way in lesson["prevention"][:1])
    if result["loops"]:
        yield _heading("Loops", result, "loops")
        for loop in result["loops"]:
            yield Item(
                f"{loop['sequence']} in {counted(len(loop['runs']), 'run')}: {listed(loop['runs'][::-1], 4)}."
                + _standing(loop, result)
            )
    learned = [sequence["recommendation"] for sequence in result["learned_sequences"][:2]]
    yield from section("Calls that go with its results", learned)
    yield from _llm_analyses(result)
    if result["unexplained"]:
        such_as = f" Read {listed(examples[:_MOST])}." if (examples := result["unexplained_examples"]) else ""
        share = (
            f"{result['unexplained']:,} of the {counted(result['failures'], 'failure')} "
            f"({result['unexplained_share']:.0%})"
        )
        yield Line(f"Nothing here explains {share}.{such_as}", apart=True)
        yield from (Item(f"Not contrasted. {each}") for each in result["observations"][:_MOST])
