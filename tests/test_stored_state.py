"""A rich state that an earlier release stored says today what it said then, and folds on as it did then.

Each `tests/stored/rich-N` holds one state in every stored form, the ledger records after it, and what the
release that wrote it saw. `tests/stored/rich/write.py` writes one. Never rewrite a released sample.
"""

import base64
import gzip
import json
import lzma
import math
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import msgspec
import pytest

from tests.stored.rich import observe
from trackrecord.processors.insights.lessons.curator import Curator
from trackrecord.schemas.entries import FORMAT, encode_entry, is_agent, unpack
from trackrecord.streams.backup import read_file, write_file

MIGRATED: dict[str, dict[str, str]] = {
    "rich-1": {
        "processors.windows.latest": "read from the run log; what the log lacks is in `evicted`",
        "processors.signals.values": "the same",
        "processors.runs.blocks": "the same runs, in columns",
        "processors.runs.keys": "each block has those of its own runs",
        "processors.loops.firing": "in `standing.published.keys`",
        "processors.incidents.open.*.alert_id": "the same",
        "processors.thresholds.gauges.*.alert_id": "the same",
        "processors.*.watches.*.pages.*.alert_id": "the same",
    }
}
"""By sample, the stored paths that a migration moves or drops, each with where its contents went.
A path covers all below it, and `*` is any text.
Only the check of the structure skips them: views and outputs must stay as they were."""

CORRECTED: dict[str, dict[str, tuple[str, ...]]] = {
    "rich-1": {
        "related outcomes are weaker evidence, in every interval and test": (
            *("*.interval", "*.low", "*.high", "*.distinctive", "*.trend.direction"),
            *("*.recommendation", "*.recommendations", "*.insights", "gate *"),
            *("explain coder.slices", "explain coder.explained", "explain coder.unexplained*"),
        ),
        "only what is more common in the failed runs explains them": (
            *("explain *.explained", "explain *.unexplained*", "explain *.loops.*.failures"),
        ),
        "an assumed success is no verdict, which changes the rates of two agents and what sums them": (
            *("*judged*", "*traced*", "fleet.agents", "fleet.statuses", "report.false_pages_a_week"),
            *("improvements.health", "improvements.warnings", "route *", "report.library.thin_data"),
            *(f"baselines.baselines.*.{name}" for name in ("success_rate", "filling", "usable")),
        ),
        "patterns follow the live version and the alerts, and are also relative to the fleet": (
            *(f"report.library.{part}" for part in ("top", "shared", "contradictions")),
            *(
                f"*[ .]{name}.{part}"
                for name in ("coder", "builder", "newcomer", "stubborn", "[vw][1-4]")
                for part in ("strength_patterns", "weakness_patterns", "sample", "heat_map")
            ),
        ),
        "a lesson needs an error that recurs, has no filler, and claims only a checked fix": (
            *("*.lessons", "lessons*.prompt", "metrics.*lessons*"),
        ),
        "a loop's calls need not be the same": ("*builder.improvements.0.advice",),
        "feedback that finds no run is reported": ("*.blind_spots",),
    }
}
"""By sample, the paths of results that its release got wrong, each with why. The sampled agents' pattern
updates are left out too. The check of the structure still holds every stored field behind them."""
SAMPLED = {"rich-1": ("judged", "traced")}
REVIEWED_IN_BATCHES = {"rich-1": ("strength", "weakness", "correlation", "profile")}
"""The kinds of pattern that its release updated on each outcome. They and tombstones are left out."""

REWORDED = {
    ": the page on ": ": the alert on ",
    "the threshold rule behind this page was": "the threshold rule behind this alert was",
    "verdicts after the pages had seen them": "verdicts after the alerts had seen them",
    " recurring pages": " recurring alerts",
}
"""Phrases of a release, each with today's. A text that the release stored keeps its own."""

STORED = Path(__file__).parent / "stored"
SAMPLES = sorted(path.name for path in STORED.glob("rich-*"))
each_sample = pytest.mark.parametrize("sample", SAMPLES)
_SHOWN = 25


@cache
def seen(sample):
    return json.loads(lzma.decompress((STORED / sample / "seen.json.xz").read_bytes()))


@cache
def ledger(sample):
    return observe.read_packed(STORED / sample / "ledger.msgpack.xz")


def checkpoint(sample):
    return observe.read_packed(STORED / sample / "checkpoint.msgpack.xz")


def differences(then, now, path=(), *, stored=False):
    """Each path at which `now` lacks what `then` had. More keys are no difference.

    In `stored` data a struct may be an array, which grows at its end, and a text may hold JSON.
    """
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            if key in now:
                yield from differences(value, now[key], (*path, key), stored=stored)
            else:
                yield (*path, key), f"is gone, and was {value!r:.200}"
    elif isinstance(then, list) and isinstance(now, list):
        if len(now) < len(then) or (len(now) > len(then) and not stored):
            yield path, f"had {len(then)} items, and has {len(now)}: was {then!r:.200}, is {now!r:.200}"
        else:
            for place, pair in enumerate(zip(then, now, strict=False)):
                yield from differences(*pair, (*path, place), stored=stored)
    elif (then == now and isinstance(then, bool) == isinstance(now, bool)) or (
        isinstance(then, str) and reworded(then) == now
    ):
        return
    elif isinstance(then, str) and ": the page “" in then:
        # The one phrase that was reworded since format 1's release.
        yield from differences(
            *(str(each).replace(": the page “", ": the alert “") for each in (then, now)), path, stored=stored
        )
    elif stored and all(isinstance(each, str) and each.startswith('{"') for each in (then, now)):
        yield from differences(json.loads(then), json.loads(now), path, stored=stored)
    elif not ({type(then), type(now)} in ({float}, {float, int}) and _is_close(then, now)):
        yield path, f"was {then!r:.200}, and is {now!r:.200}"


def reworded(text):
    for then, now in REWORDED.items():
        text = text.replace(then, now)
    return text


def _is_close(then, now):
    # Nine digits of a Unix time are whole seconds, so large numbers are held to more.
    return math.isclose(then, now, rel_tol=1e-9 if abs(then) < 1e9 else 1e-13, abs_tol=1e-12)


def dotted(path):
    return ".".join(map(str, path))


def assert_none(found, what):
    if lines := [f"{dotted(path)} {how}" for path, how in found]:
        pytest.fail("\n".join([f"{len(lines)} differences in {what}:", *lines[:_SHOWN]]), False)


def without_sampled_patterns(seen_, sample):
    """Of the views, or of the outputs of folding on."""

    def is_kept(update):
        if update is None:
            return sample not in REVIEWED_IN_BATCHES
        if "pattern_id" not in update:
            return True
        if sample in CORRECTED and update["kind"] == "lesson":
            return False
        is_sampled = update["agent"] in SAMPLED.get(sample, ())
        return not is_sampled and update["kind"] not in REVIEWED_IN_BATCHES.get(sample, ())

    if "patterns" in seen_:
        return seen_ | {"patterns": {"patterns": [*filter(is_kept, seen_["patterns"]["patterns"])]}}
    return {
        record: led_to | {"published": [each for each in led_to["published"] if is_kept(each["value"])]}
        for record, led_to in seen_.items()
    }


def without_causes(value, sample):
    """Format 1's release found no causes of failure or wasted calls, and did not put waste first."""
    if sample != "rich-1" or not isinstance(value, dict):
        return value
    kept = {key: without_causes(each, sample) for key, each in value.items()}
    for key in kept.keys() & {"improvements", "quick_wins", "strategic", "now", "next", "later"}:
        if isinstance(items := kept[key], list):
            new = ("failure_cause", "unexplained_failures", "run_length", "wasted_calls")
            items = [each for each in items if not each["improvement_id"].startswith(new)]
            kept[key] = sorted(items, key=lambda each: each.get("kind") == "waste")
    return kept


def assert_same(then, now, sample, what):
    corrected = [pattern for patterns in CORRECTED.get(sample, {}).values() for pattern in patterns]
    then, now = without_causes(then, sample), without_causes(now, sample)
    found = differences(*(without_sampled_patterns(each, sample) for each in (then, now)))
    assert_none(
        [each for each in found if not any(fnmatchcase(f"{dotted(each[0])}.", f"{p}.*") for p in corrected)],
        what,
    )


def assert_goes_on_as_it_did(position, sample):
    then = seen(sample)
    assert_same(then["opened"], observe.views(position, then["now"]), sample, "the views after opening")
    folded = observe.fold_on(position, ledger(sample)["after"])
    assert_same(then["folded"], folded, sample, "the outputs of folding on")
    afterwards = observe.views(position, position.received)
    assert_same(then["afterwards"], afterwards, sample, "the views after folding on")


def test_the_present_format_has_a_rich_sample():
    assert f"rich-{FORMAT}" in SAMPLES, "write it: python -m tests.stored.rich.write"


@each_sample
def test_a_checkpoint_opens_and_folds_on(sample):
    assert_goes_on_as_it_did(observe.from_checkpoint(checkpoint(sample)), sample)


@each_sample
def test_stored_lessons_open_with_their_ids_and_counts(sample):
    then, agents = seen(sample), observe.from_checkpoint(checkpoint(sample)).partition.agents
    now = {
        (lesson.id, lesson.error, lesson.frequency, lesson.runs)
        for key, agent in agents.items()
        if is_agent(key)
        for lesson in agent[Curator].lessons(agent, then["now"])
    }
    assert now == {
        (lesson["id"], lesson["error"], lesson["frequency"], lesson["runs"])
        for agent in then["opened"]["report"]["agents"].values()
        for lesson in agent["lessons"]
    }


@each_sample
def test_a_state_export_opens_and_folds_on_after_it_is_exported_again(sample, tmp_path):
    write_file(tmp_path / "again", read_file(STORED / sample / "state.jsonl.gz"))
    [position] = read_file(tmp_path / "again")
    assert_goes_on_as_it_did(position, sample)


@each_sample
def test_a_checkpoint_on_top_of_the_old_one_holds_old_and_new_states_together(sample):
    """A worker stores only the agents that have changed since it was upgraded."""
    then, records, after = seen(sample), checkpoint(sample), ledger(sample)["after"]
    position = observe.from_checkpoint(records)
    observe.fold_on(position, after[:20])
    assert 0 < len(position.changed) < len(position.partition.agents)
    position = observe.from_checkpoint(observe.checkpointed(position, records))
    observe.fold_on(position, after[20:])
    assert_same(then["afterwards"], observe.views(position, position.received), sample, "the views")


@each_sample
def test_the_ledger_alone_folds_to_the_same_state(sample):
    then, position = seen(sample), observe.from_ledger(ledger(sample)["before"])
    opened, now = then["opened"], observe.views(position, then["now"])
    if sample in CORRECTED:
        # Today's detectors judge its bunches otherwise, so alerts differ, and all that follows from them.
        opened = {
            "report": {
                "agents": {
                    name: {"outcomes": agent["outcomes"]}
                    for name, agent in opened["report"]["agents"].items()
                }
            }
        }
    assert_none(differences(opened, now), "the views")


@each_sample
def test_a_baseline_export_gives_the_same_baselines_and_pages(sample):
    now = observe.imported(STORED / sample / "baselines.json", ledger(sample)["before"])
    assert now["pages"]
    then = seen(sample)["imported"]
    if sample in CORRECTED:
        # Three pages were for one task that failed eight times, and a repeated task delays another.
        pages = [page for page in then["pages"] if page["agent"] not in ("v1", "v2", "v3")]
        then = then | {
            "pages": [{key: page[key] for key in ("alert_id", "kind", "metric")} for page in pages]
        }
    assert_none(differences(then, now), "the imported baselines")


def exported_states(sample):
    """Each agent's stored state, and under None the partition's, read without any code of the product."""
    lines = map(json.loads, gzip.decompress((STORED / sample / "state.jsonl.gz").read_bytes()).splitlines())
    packed = {
        line.get("key"): line.get("state") or line.get("shared")
        for line in lines
        if line["type"] in ("agent", "partition")
    }
    return {key: msgspec.msgpack.decode(base64.b64decode(value)) for key, value in packed.items()}


def is_migrated(path, sample):
    return any(fnmatchcase(f"{dotted(path)}.", f"{moved}.*") for moved in MIGRATED.get(sample, ()))


@each_sample
def test_every_stored_field_is_stored_again_with_its_value(sample):
    """A renamed field opens without complaint and takes its default, even where no view shows it."""
    partition, lost = observe.from_checkpoint(checkpoint(sample)).partition, {}
    for key, then in exported_states(sample).items():
        packed = msgspec.msgpack.encode(partition.shared) if key is None else partition.agents[key].snapshot()
        root = ("shared",) if key is None else ()
        for path, how in differences(then, msgspec.msgpack.decode(packed), root, stored=True):
            if not is_migrated(path, sample):
                lost.setdefault(path, f"of {key!r} {how}")
    assert_none(lost.items(), "what is stored (a migration lists its paths in MIGRATED)")


@each_sample
def test_every_field_of_a_ledger_entry_is_read(sample):
    lost = {}
    for record in ledger(sample)["before"] + ledger(sample)["after"]:
        for then, entry in zip(msgspec.msgpack.decode(record[1:]), unpack(record), strict=True):
            now = msgspec.msgpack.decode(encode_entry(entry))
            lost |= differences(then, now, ("ledger", then[0]["is"]), stored=True)
    assert_none([each for each in lost.items() if not is_migrated(each[0], sample)], "the ledger's entries")


@each_sample
def test_the_sample_has_every_kind_of_alert_and_resolves_its_pages_under_their_old_ids(sample):
    then = seen(sample)
    firing = {alert["alert_id"]: alert["kind"] for alert in then["opened"]["alerts"]["firing"]}
    sent = [each["value"] or {} for led_to in then["folded"].values() for each in led_to["published"]]
    resolved = {firing.get(each["alert_id"]) for each in sent if each.get("state") == "resolved"}
    assert resolved >= {"regression", "shift", "threshold", "tool_loop", "fleet_incident"}
    signals = " ".join(series for series in then["opened"]["metrics"] if "signals_total" in series)
    for kind in ("anomaly", "moving_average", "token_budget", "efficiency", "phase"):
        assert f'kind="{kind}"' in signals
    assert {pattern["kind"] for pattern in then["opened"]["patterns"]["patterns"]} >= {
        *("strength", "weakness", "streak", "sequence", "correlation"),
        *("lesson", "improvement", "profile", "reading"),
    }
    assert [each for each in sent if each.get("stage") == "processor"] == []


@pytest.mark.parametrize(
    ("now", "differs"),
    [
        ({"a": [0.1 + 0.2, True, 1_767_225_600.0], "more": 1}, False),
        ({"a": [0.300001, True, 1_767_225_600.0]}, True),
        ({"a": [0.3, 1, 1_767_225_600.0]}, True),
        ({"a": [0.3, True, 1_767_225_601.0]}, True),
        ({"a": [0.3, True, 1_767_225_600.0, 0]}, True),
        ({"a": None}, True),
        ({"b": [0.3, True, 1_767_225_600.0]}, True),
    ],
)
def test_what_counts_as_a_difference(now, differs):
    assert any(differences({"a": [0.3, True, 1_767_225_600.0]}, now)) == differs


def test_only_the_listed_phrases_may_bereworded():
    then = "a: the page on cost is over: see the page."
    assert not any(differences(then, "a: the alert on cost is over: see the page."))
    assert any(differences(then, "a: the alert on cost is over: see the alert."))


def test_an_export_that_fails_leaves_no_file_behind(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(IsADirectoryError):
        write_file(tmp_path / "folder", read_file(STORED / "format-2" / "state.jsonl.gz"))
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]
