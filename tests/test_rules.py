"""Rules for all agents or for some, and what a wrong one is told."""

import pytest
from pydantic import ValidationError

from tests.driver import Driver
from trackrecord.schemas.rules import Rules, explain

RULE = {"measure": "success", "below": 0.5, "least": 5}


def test_patterns_apply_in_their_order_and_the_agents_own_name_last():
    rules = Rules(
        streak={"size": 30},
        labels={"site": "eu"},
        agents={
            "billing-[1]": {"last_outcomes": 7},
            "billing-eu": {"streak": {"trend": 0.5}},
            "billing-*": {"streak": {"trend": 0.3, "least": 12}, "labels": {"team": "billing"}},
            "*-eu": {"streak": {"least": 14}},
        },
    )
    for stored in (rules, Rules.model_validate_json(rules.as_json())):
        streaks = [stored.for_agent(name).streak for name in ("other", "billing-us", "billing-eu")]
        assert [(s.size, s.least, s.trend) for s in streaks] == [(30, 10, 0.2), (30, 12, 0.3), (30, 14, 0.5)]
        assert stored.for_agent("billing-us").labels == {"site": "eu", "team": "billing"}
        assert stored.for_agent("billing-[1]").last_outcomes == 7


def test_an_agents_own_rules_and_labels_reach_its_alerts():
    driver = Driver(labels={"site": "eu"}, agents={"b*": {"thresholds": [RULE], "labels": {"team": "x"}}})
    for name in ("a", "b1"):
        driver.outcomes("00000 1111111111", agent=name)
    labels = {"site": "eu", "team": "x"}
    assert [(p.agent, p.state, p.labels) for p in driver.pages()] == [
        ("b1", "firing", labels),
        ("b1", "resolved", labels),
    ]


def test_an_agents_own_rules_go_by_its_new_name():
    driver = Driver(aliases={"old": "new"}, agents={"new": {"labels": {"team": "x"}}})
    driver.send(agent="old", success=True)
    assert driver.agent("new")["labels"] == {"team": "x"}


def labels(start):
    return {"labels": {f"{start}{number}": "x" for number in range(9)}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"streek": {}}, "streek: no such setting"),
        ({"streak": {"size": 1}}, "streak.size: Input should be greater than or equal to 2"),
        ({"signals": {"anomaly_z": float("nan")}}, "signals.anomaly_z: Input should be a finite number"),
        ({"verdict_wait": "soon"}, "verdict_wait: should be a span such as 90s, 5m, 1h or 30d"),
        ({"windows": ["0s"]}, "windows.0: should be between 1s and 3650d"),
        ({"windows": ["5m", "1h", "5m"]}, "windows: 5m is given twice"),
        ({"labels": {"agent": "x"}}, "labels.agent.[key]: should be a lower-case name such as team"),
        ({"thresholds": [{"measure": "x"}]}, "thresholds.0: give either above or below"),
        ({"thresholds": [RULE | {"above": 1}]}, "thresholds.0: give either above or below"),
        (
            {"thresholds": [RULE | {"window": "last_4"}]},
            "thresholds.0: last_4 can never hold least = 5 values",
        ),
        ({"thresholds": [RULE, RULE | {"least": 9}]}, "thresholds: a rule on success is given twice"),
        ({"agents": {"a*": {"max_agents": 1}}}, 'agents."a*".max_agents: no such setting'),
        ({"agents": {"a": {"pages": {"shift_ratio": 1}}}}, 'agents."a".pages.shift_ratio: Input should be'),
        # An agent that both patterns match would have 18.
        ({"agents": {"a*": labels("a"), "*b": labels("b")}}, "labels: at most 16 different names"),
        ({"aliases": {"a": "c", "b": "c"}}, "aliases: two agents are renamed to the same name"),
        ({"aliases": {"a": "b", "b": "a"}}, "aliases: 'b' is renamed in a circle"),
        ({"aliases": {"a": "a"}}, "aliases: 'a' is renamed in a circle"),
        ({"aliases": {"": "a"}}, "aliases..[key]: String should have at least 1 character"),
        ({"aliases": {f"{n:0200}": f"{n:x<199}!" for n in range(2_500)}}, "the rules take 1,0"),
    ],
)
def test_a_wrong_setting_is_named_with_its_cause(settings, message):
    with pytest.raises(ValidationError) as caught:
        Rules(**settings)
    assert explain(caught.value).startswith(message)
