"""An outage or a release that was rolled back is not learned as bunching, and real bunches still are."""

from random import Random

import pytest

from tests.driver import Driver
from tests.naive import wilson

RUNS = 3_500


def agent_with(rate, seed=1):
    driver, random = Driver(), Random(seed)
    for number in range(RUNS):
        driver.send(success=random.random() < rate(number))
    return driver.agent()


@pytest.mark.parametrize(
    "rate",
    [lambda n: 0.2 if 400 < n < 600 else 0.87 if n < 1_750 else 0.72, lambda n: 0.95 - 0.2 * (n // 900)],
    ids=["an outage and then a fall", "one fall after another"],
)
def test_changes_of_level_hide_no_trend_and_widen_no_interval(rate):
    agents = [agent_with(rate, seed) for seed in range(1, 6)]
    assert {agent["trend"]["direction"] for agent in agents} == {"declining"}
    # In about one series of ten, a recent step is not yet clear enough to be taken out.
    plain = [agent for agent in agents if agent["bunching"]["inflation"] == 1]
    assert len(plain) >= 4
    for agent in plain:
        assert agent["interval"] == pytest.approx(wilson(agent["successes"], RUNS), abs=1e-3)


def test_a_rhythm_of_many_cycles_is_still_allowed_for():
    assert agent_with(lambda n: 0.9 if n % 400 < 200 else 0.65)["bunching"]["inflation"] > 2
