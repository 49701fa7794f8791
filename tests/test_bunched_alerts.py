"""Regression alerts on traffic that comes in bunches, on sampled verdicts, and on named scores."""

import random

import pytest

from benchmarks.alerts import traffic
from benchmarks.alerts.bunches import pages
from tests.live_driver import LiveDriver
from trackrecord.processors.detectors.regression import noise
from trackrecord.processors.detectors.regression.regression import Regression
from trackrecord.processors.record.baselines import Baselines
from trackrecord.processors.views.sensitivity import smallest_fall


def fired(kind, seed, level, most, labelled=False):
    return list(pages(kind, f"test {seed}", level, most, labelled=labelled))


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("kind", [traffic.retries, traffic.conversations, traffic.batches])
def test_healthy_bunches_are_quiet_and_a_halved_rate_is_not(kind, labelled):
    # Taken as independent, these 20,000 outcomes would page from 7 to 50 times.
    assert sum(len(fired(kind, seed, lambda n: 1, 4_000, labelled)) for seed in range(5)) <= 2
    assert 1_100 < fired(kind, 9, lambda n: 0.5 if n > 1_100 else 1, 500, labelled)[-1] < 1_500


def test_a_fall_that_ended_is_not_learned_as_noise():
    def level(number):
        return 0.5 if 1_100 < number <= 1_400 or number > 2_400 else 1

    for seed in range(3):
        first, *_, second = fired(traffic.independent, seed, level, 1_600)
        assert 1_100 < first < 1_180
        assert 2_400 < second < 2_480


def dips(*starts):
    """From exactly 85% to exactly 75% for ten hours, at these minutes after a baseline of 1,000."""
    driver = LiveDriver(step=60)
    for minute in range(-1_000, starts[-1] + 1_000):
        failures = 5 if any(0 <= minute - start < 600 for start in starts) else 3
        driver.send(success=minute * failures % 20 >= failures)
        if minute == -1:
            driver.command("promote_baseline")
    return [state for _, state in regressions(driver)].count("firing")


def test_a_mild_dip_that_comes_back_at_the_same_hour_pages_once_and_at_another_hour_twice():
    assert (dips(0, 2_880), dips(0, 2_880 + 900)) == (1, 2)


@pytest.mark.parametrize(("failures", "states"), [(6, ["firing", "resolved"]), (14, ["firing"])])
def test_promoting_a_baseline_accepts_its_own_bad_hours_but_not_a_collapse(failures, states):
    driver = LiveDriver()
    for each in (3, failures):
        for number in range(600):
            driver.send(success=number * each % 20 >= each)
    driver.command("promote_baseline")
    assert [state for _, state in regressions(driver)] == states


def test_a_slow_decline_is_not_learned_as_noise():
    assert fired(traffic.conversations, 1, lambda n: 1 - max(0, n - 1_000) / 20_000, 5_000)


def regressions(driver):
    return [(alert.metric, alert.state) for alert in driver.alerts("regression")]


def steady(driver, count, **fields):
    for n in range(count):
        driver.send(success=n % 5 > 0, **fields)


@pytest.mark.parametrize(
    ("label", "expected"), [("task_id", []), ("description", [("success_rate", "firing")])]
)
def test_one_task_that_fails_25_times_is_one_failure(label, expected):
    driver = LiveDriver()
    steady(driver, 600)
    for _ in range(25):
        driver.send(success=False, **{label: "hopeless"})
    assert regressions(driver) == expected


def test_a_label_on_every_run_hides_no_fall():
    driver = LiveDriver()
    steady(driver, 600, task_id="daily report", session_id="the only one")
    for _ in range(25):
        driver.send(success=False, task_id="daily report", session_id="the only one")
    assert regressions(driver) == [("success_rate", "firing")]


class Judged:
    """A tenth of the runs that finish get a verdict and two scores, all at once after each `batch`."""

    def __init__(self, **settings):
        self.driver, self.random, self.runs = LiveDriver(step=30, **settings), random.Random(3), 0

    def run(self, count, *, rate=0.8, crashes=0.02, grounded=0.85, toxic=0.05, batch=1_000):
        rng, waiting = self.random, []
        for n in range(1, count + 1):
            self.runs += 1
            if rng.random() < crashes:
                self.driver.send(status="exception", run_id=str(self.runs))
            else:
                self.driver.send(success=True, assumed=True, run_id=str(self.runs))
                waiting += [str(self.runs)] * (rng.random() < 0.1)
            while waiting and not n % batch:
                evals = {"grounded": rng.gauss(grounded, 0.08), "toxic": rng.random() < toxic}
                self.driver.feedback(waiting.pop(0), success=rng.random() < rate, evals=evals)
        return self


@pytest.mark.parametrize(
    ("change", "metrics"),
    [
        ({}, []),
        ({"rate": 0.3}, ["success_rate"]),
        ({"crashes": 0.2}, ["completion_rate"]),
        ({"grounded": 0.65}, ["evals.grounded"]),
        ({"grounded": 1.2}, []),
        ({"toxic": 0.5}, ["evals.toxic"]),
    ],
    ids=str,
)
def test_a_sample_judged_in_batches_alerts_on_what_fell_and_nothing_else(change, metrics):
    agent = Judged(pages={"lower_is_better": ["toxic"]}).run(3_000)
    agent.driver.restart()
    agent.run(1_000, **change)
    assert regressions(agent.driver) == [(metric, "firing") for metric in metrics]


@pytest.mark.parametrize(("usual", "fallen"), [(0.82, 0.6), (4_200, 3_000), (-1.5, -2.2), (0.0, -0.5)])
def test_a_score_on_any_scale_that_begins_with_a_later_version_is_watched(usual, fallen):
    driver, rng, spread = LiveDriver(), random.Random(1), abs(usual - fallen) / 3
    steady(driver, 150, prompt_version="old")
    for mean, count, expected in ((usual, 400, []), (fallen, 80, [("evals.mine", "firing")])):
        for n in range(count):
            driver.send(success=n % 5 > 0, prompt_version="new", evals={"mine": rng.gauss(mean, spread)})
        assert regressions(driver) == expected


@pytest.mark.parametrize("lower_is_better", [[], ["rare"]])
def test_a_rare_score_has_as_long_a_history_whichever_way_is_better(lower_is_better, monkeypatch):
    monkeypatch.setattr(noise, "_HISTORY", 100)
    driver = LiveDriver(pages={"lower_is_better": lower_is_better})
    for n in range(600):
        driver.send(success=True, evals=None if n % 5 else {"rare": 2 + n % 7})
    agent = driver.partition.agents["a"]
    watcher = agent[Regression]
    cuts = watcher.yardstick(agent, agent[Baselines].current, watcher.watched(agent)[-1])
    assert noise.Noise().learn(agent, 601, cuts, 0, []).values == 100


def test_bunches_make_the_smallest_fall_that_shows_larger():
    def smallest(kind):
        driver = LiveDriver()
        runs = traffic.outcomes(kind, "1", lambda n: 1, labelled=False)
        for _ in range(1_000):
            driver.send(success=next(runs).success)
        driver.command("promote_baseline")
        return smallest_fall(driver.partition.agents["a"])

    # 1,000 outcomes a side tell rates apart to 1.8 points, and an alert takes about four times that.
    assert 0.68 <= (independent := smallest(traffic.independent)) <= 0.77
    assert 0.5 <= smallest(traffic.conversations) < independent
