"""Prints each lesson that is shown for real trajectories, beside the calls behind it and behind its fix.

    python -m benchmarks.lessons CLONES --half tuning
    python -m benchmarks.lessons EVENTS.jsonl

A review labels each one useful, useless, duplicate or wrong; docs/concepts/lessons.md has the rubric.
"""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.loops.split import READ, is_held_out
from benchmarks.loops.trajectories import SOURCES, Fields, events_of
from trackrecord import testing
from trackrecord.processors.insights.lessons.curator import Curator
from trackrecord.processors.views.lesson_search import as_prompt
from trackrecord.schemas.lessons import Lesson


class Place(NamedTuple):
    run: list[Fields]
    at: int


def _excerpt(text: str, size: int) -> str:
    half = size // 2
    return json.dumps(text if len(text) <= size else f"{text[:half]} […] {text[-half:]}", ensure_ascii=False)


def _call(call: Fields, size: int) -> str:
    asked = call["args"].get("command") if list(call["args"]) == ["command"] else json.dumps(call["args"])
    ending = {True: "ok", False: "FAILED", None: "running"}[call["ok"]]
    answer = call.get("error") or call.get("result") or ""
    return f"{call['tool']} {_excerpt(asked, size)} -> {ending} {_excerpt(answer, size)}"


def _spread(places: list[Place], most: int) -> list[Place]:
    """From different tasks first."""
    firsts = list({place.run[-1]["task_id"]: place for place in reversed(places)}.values())
    chosen = firsts[:: max(1, len(firsts) // most)]
    return (chosen + [place for place in places if all(place is not each for each in chosen)])[:most]


def _plain(text: str) -> str:
    return re.sub(r"\d+", "0", " ".join(text.split()))


def recount(lesson: Lesson, behind: list[Place], runs: list[list[Fields]]) -> str:
    """Checks a lesson's figures against the events, by a search for its line that uses none of its rules."""
    said = re.search(
        r"(?i)(at least )?([\d,]+) (?:times? in ([\d,]+) runs?(?:, of which ([\d,]+) failed)?|runs? failed)",
        lesson.what_happened.replace(json.dumps(lesson.error, ensure_ascii=False), ""),
    )
    if said is None:
        return "no count"
    line = _plain(lesson.error).split("…")
    places = {(id(run), at): run for run, at in behind}
    for run in runs:
        for at, event in enumerate(run):
            is_its_kind = event.get("tool", "") in (lesson.tools or [""])
            has_failed = event.get("ok" if lesson.tools else "success") is False
            if is_its_kind and has_failed and all(part in _plain(event.get("error") or "") for part in line):
                places[id(run), at] = run
    verdicts = {id(run): run[-1].get("success") for run in places.values()}
    found = (len(places), len(verdicts), sum(each is False for each in verdicts.values()))
    pairs = [(int(n.replace(",", "")), true) for n, true in zip(said.groups()[1:], found, strict=True) if n]
    if all(claimed == true for claimed, true in pairs):
        return "exact"
    holds = said[1] and all(claimed <= true for claimed, true in pairs)
    return f"{'a lower bound' if holds else 'FALSE'}: {found[0]} times in {found[1]} runs, {found[2]} failed"


def review(agent: str, runs: list[list[Fields]], examples: int, size: int) -> Iterator[str]:
    driver = testing.Driver()
    failures: dict[str, list[Place]] = defaultdict(list)
    fixes: dict[str, list[Place]] = defaultdict(list)
    counts: dict[str, tuple[int, int]] = {}
    for run in runs:
        for at, event in enumerate(run):
            driver.send(**event)
            curator = driver.partition.agents[agent][Curator]
            kept = curator.entries | curator.waiting
            for lesson, entry in kept.items():
                frequency, fixed = counts.get(lesson, (0, 0))
                failures[lesson] += [Place(run, at)] * (entry.frequency > frequency)
                fixes[lesson] += [Place(run, at)] * (entry.fixes > fixed)
            counts = {lesson: (entry.frequency, entry.fixes) for lesson, entry in kept.items()}
    record = driver.fleet().agent(agent)
    lessons = record[Curator].lessons(record, record.now) if record else []
    yield f"\n# {agent}: {len(lessons)} lessons from {len(runs)} runs"
    for each in lessons:
        tasks = {place.run[-1]["task_id"] for place in failures[each.id]}
        yield f"\n{as_prompt([each]).splitlines()[1]}"
        yield f"  {each.category}; {len(failures[each.id])} calls in {len(tasks)} tasks"
        yield f"  recount: {recount(each, failures[each.id], runs)}"
        for run, at in _spread(failures[each.id], examples) if each.tools else ():
            yield f"  {run[at]['run_id']} #{at + 1}: {_call(run[at], size)}"
        for run, at in _spread(fixes[each.id], examples):
            start = max(place.at for place in failures[each.id] if place.run is run and place.at < at)
            yield f"  fix in {run[at]['run_id']}:"
            yield from (f"    #{n + 1}: {_call(run[n], size // 2)}" for n in range(start, at + 1))


def _runs_in(file: Path) -> list[list[Fields]]:
    """Of one agent. Each run's outcome must follow its calls."""
    runs: dict[str, list[Fields]] = defaultdict(list)
    for event in map(json.loads, file.read_text().splitlines()):
        runs[event["run_id"]].append(
            {name: event[name] for name in event if name not in ("time", "timestamp")}
        )
    return [*runs.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="the folder of clones, as for benchmarks.loops; or events")
    parser.add_argument("--half", choices=("tuning", "held-out"), default="tuning")
    parser.add_argument("--agent", action="append", choices=SOURCES, help="default: the four coding agents")
    parser.add_argument("--examples", type=int, default=5, help="calls and fixes shown for each lesson")
    parser.add_argument("--size", type=int, default=400, help="characters of each excerpt")
    args = parser.parse_args()
    if args.clones.is_file():
        runs = _runs_in(args.clones)
        print(*review(runs[0][0]["agent"], runs, args.examples, args.size), sep="\n")
        return
    for agent in args.agent or READ:
        wanted = args.half == "held-out"
        runs = [run for run in events_of(agent, args.clones) if is_held_out(run[-1]["run_id"]) == wanted]
        print(*review(agent, runs, args.examples, args.size), sep="\n")


if __name__ == "__main__":
    main()
