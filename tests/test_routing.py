"""Which agent gets a task."""

import random
from statistics import fmean

import pytest

from benchmarks.routing import HINDSIGHT, ROUTED, one_split, read_tasks
from trackrecord.processors.views.routing import NO_RECORD, Task, route
from trackrecord.schemas.patterns import Profile, SliceCounts


def counts(successes, n, cost=None, **conditions):
    return SliceCounts(
        conditions=conditions, frequency=n, successes=successes, mean_cost_usd=cost, mean_duration_s=None
    )


def profile(overall, *slices):
    return Profile(overall=overall, slices=list(slices))


def order(profiles, task, **options):
    return [choice.agent for choice in route(profiles, task, **options)]


def test_a_slice_is_shrunk_toward_the_agents_own_mean():
    lucky = profile(counts(52, 102), counts(2, 2, domain="d"))
    proven = profile(counts(86, 140), counts(36, 40, domain="d"))
    first, second = route({"lucky": lucky, "proven": proven}, Task(["d"]))
    assert (first.agent, first.success_rate, first.outcomes) == ("proven", pytest.approx(41 / 50), 40)
    assert second.success_rate == pytest.approx(7 / 12)
    assert second.interval[0] < first.interval[0] < 41 / 50 < first.interval[1]


def test_neither_two_lucky_runs_nor_a_certain_failure_comes_first():
    def only(successes, n):
        return profile(counts(successes, n), counts(successes, n, domain="d"))

    assert order({"lucky": only(2, 2), "proven": only(400, 500)}, Task(["d"])) == ["proven", "lucky"]
    assert order({"hopeless": only(0, 50), "untried": profile(counts(50, 50))}, Task(["d"])) == [
        "untried",
        "hopeless",
    ]


def test_it_says_when_agents_cannot_be_told_apart():
    profiles = {
        str(wins): profile(counts(wins, 200), counts(wins, 200, domain="d")) for wins in (160, 155, 100)
    }
    assert [(c.agent, c.tied) for c in route(profiles, Task(["d"]))] == [
        ("160", True),
        ("155", True),
        ("100", False),
    ]
    del profiles["155"]
    assert [choice.tied for choice in route(profiles, Task(["d"]))] == [False, False]


def test_overlapping_slices_count_once_and_opposite_ones_both():
    same = [counts(10, 90, domain="d"), counts(10, 90, task_type="t"), counts(10, 90, domain="d", tag="g")]
    agent = {"a": profile(counts(5e8, 1e9), *same, counts(80, 90, task_type="easy"))}
    assert route(agent, Task(["d"], "t", tags=["g"]))[0].success_rate == pytest.approx(0.15)
    assert route(agent, Task(["d"], "easy"))[0].success_rate == pytest.approx(0.5)


def test_a_tag_or_band_refines_the_domain():
    hard = {"min_complexity": 80, "max_complexity": 100}
    slices = [counts(155, 190, domain="d"), counts(2, 30, domain="d", **hard), counts(85, 90, **hard)]
    agent = {"a": profile(counts(5e8, 1e9), *slices)}
    assert route(agent, Task(["d"], complexity=100))[0].success_rate == pytest.approx((2 + 8) / 40)
    assert route(agent, Task(["d"], complexity=10))[0].success_rate == pytest.approx(0.8)
    assert route(agent, Task(complexity=80))[0].success_rate == pytest.approx(0.9)


def test_cost_counts_by_what_a_success_is_worth_and_an_unknown_one_is_not_free():
    profiles = {
        "dear": profile(counts(899, 998, 2.0)),
        "cheap": profile(counts(799, 998, 0.5)),
        "unknown": profile(counts(849, 998)),
    }
    assert order(profiles, Task()) == ["dear", "unknown", "cheap"]
    assert order(profiles, Task(), worth_usd=16) == ["dear", "cheap", "unknown"]
    assert order(profiles, Task(), worth_usd=14) == ["cheap", "dear", "unknown"]


def test_only_exploring_puts_an_agent_without_such_work_first():
    profiles = {"known": profile(counts(7_000, 10_000), counts(7_000, 10_000, domain="d")), "new": NO_RECORD}
    assert order(profiles | {"elsewhere": profile(counts(85, 100))}, Task(["d"])) == [
        "known",
        "elsewhere",
        "new",
    ]
    draw = random.Random(1).betavariate
    firsts = [order(profiles, Task(["d"]), draw=draw)[0] for _ in range(600)]
    # A rate about which nothing is known lies above 70% three times in ten.
    assert firsts.count("new") / 600 == pytest.approx(0.3, abs=0.05)


def test_real_tasks_are_routed_nearly_as_well_as_in_hindsight(real_data):
    tasks = read_tasks(str(real_data / "fleet.jsonl"))
    splits = [one_split(tasks, seed) for seed in range(3)]
    assert fmean(split[HINDSIGHT][0] - split[ROUTED][0] for split in splits) <= 0.02
