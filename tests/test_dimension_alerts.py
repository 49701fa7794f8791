"""Regressions for one value of a dimension, and shifts of mix that are none."""

import json
from collections import Counter
from zlib import crc32

import pytest
from pydantic import ValidationError

from benchmarks.alerts.behaviour import NEW, OLD, START
from trackrecord.processors.detectors.regression.regression import Regression
from trackrecord.processors.detectors.reviews import Reviews
from trackrecord.processors.detectors.shift import Shift
from trackrecord.processors.partition import Partition
from trackrecord.processors.record.baselines import Baselines
from trackrecord.processors.views.baselines import exported
from trackrecord.processors.views.dimension_coverage import coverage
from trackrecord.schemas.baseline_file import BaselineFile, StoredBaseline
from trackrecord.schemas.entries import Entry, NewRules, Order, Outcome, Verdict
from trackrecord.schemas.outputs import Alert, DeadLetter
from trackrecord.schemas.rules import Rules
from trackrecord.testing.checks import state_of

RATES = {"acme": 0.9, "bolt": 0.95, "core": 0.9, "dune": 0.5, "echo": 0.85, "fern": 0.9}
REGION = {"acme": "eu", "bolt": "eu", "core": "eu", "dune": "us", "echo": "us", "fern": "us"}
ACME = {"tenant": "acme"}


class Customers:
    """Customers take turns, and each one's failures are evenly spaced."""

    def __init__(self, rounds=60, **fields):
        self.partition = Partition(processors=[Regression, Shift, Reviews])
        self.alerts, self.count, self.owed = [], 0, Counter()
        if rounds:
            self.run(rounds, **fields)
            self.command("promote_baseline")

    @property
    def agent(self):
        return self.partition.agents["a"]

    def fold(self, *events):
        outputs = self.partition.fold(Entry(event, START + 1e9) for event in events).outputs
        assert not [output for output in outputs if isinstance(output, DeadLetter)]
        self.alerts += [output for output in outputs if isinstance(output, Alert)]

    def command(self, action, **fields):
        self.fold(Order(agent="a", time=START + self.count, action=action, **fields))

    def outcome(self, tenant, rate, more=lambda tenant, number: {}, version=OLD):
        self.count += 1
        self.owed[tenant] += round(100 * (1 - rate))
        failed = self.owed[tenant] >= 100
        self.owed[tenant] -= 100 * failed
        given = {
            "region": REGION.get(tenant, "us"),
            "shard": f"s{crc32(bytes(self.count)) % 3}",
            "tenant": tenant,
        }
        fields = {"success": not failed, "dimensions": tuple(given.items())} | more(tenant, self.count)
        return Outcome(agent="a", time=START + self.count, version=version, run_id=f"r{self.count}", **fields)

    def run(self, rounds, rates=RATES, **fields):
        self.fold(*(self.outcome(*each, **fields) for _ in range(rounds) for each in rates.items()))

    def said(self):
        return [(alert.reason or "firing", alert.dimensions) for alert in self.alerts]


def fallen(rounds=25):
    customers = Customers()
    customers.run(rounds, RATES | {"acme": 0.2})
    return customers


def test_one_customers_fall_is_one_page_that_names_neither_its_region_nor_a_shard_and_resolves():
    customers = fallen()
    [page] = customers.alerts
    assert (page.kind, page.dimensions, page.domain) == ("regression", ACME, None)
    assert "success rate for tenant acme fell from " in page.summary
    assert (page.expected, page.value) == (pytest.approx(0.9, abs=0.03), pytest.approx(0.2, abs=0.06))
    customers.run(60, RATES | {"acme": 0.2})
    customers.run(50)
    assert customers.said() == [("firing", ACME), ("recovered", ACME)]


@pytest.mark.parametrize(
    ("tenants", "named"), [(("acme", "bolt", "core"), {"region": "eu"}), (tuple(RATES), {})]
)
def test_a_wider_fall_names_only_what_explains_it(tenants, named):
    customers = Customers()
    customers.run(50, RATES | {tenant: RATES[tenant] - 0.4 for tenant in tenants})
    assert customers.said() == [("firing", named)]


def test_a_fall_that_spreads_pages_again_and_that_page_ends_while_the_first_goes_on():
    customers = fallen()
    customers.run(20, dict.fromkeys(RATES, 0.2))
    customers.run(30, RATES | {"acme": 0.2})
    assert customers.said() == [("firing", ACME), ("firing", {}), ("recovered", {})]


def test_a_second_customer_gets_a_page_of_its_own():
    customers = fallen()
    customers.run(25, RATES | {"acme": 0.2, "fern": 0.1})
    assert customers.said() == [("firing", ACME), ("firing", {"tenant": "fern"})]


def amounts(tenant, number, times=1):
    hard = tenant == "dune"
    return {
        "quality": (40.0 if hard else 80.0) + number % 11,
        "tokens": times * (9_000.0 if hard else 900.0) + number % 97,
    }


def test_more_work_from_a_hard_and_costly_customer_pages_nobody_until_its_own_level_changes():
    customers = Customers(more=amounts)
    customers.run(150, {"dune": 0.5}, more=amounts)
    assert not customers.alerts
    customers.run(20, more=lambda tenant, number: amounts(tenant, number, times=3))
    assert [(alert.kind, alert.metric, alert.dimensions) for alert in customers.alerts] == [
        ("shift", "tokens", {})
    ]


def test_quality_that_falls_for_one_customer_names_it():
    customers = Customers(more=amounts)
    customers.run(
        40,
        more=lambda tenant, number: amounts("dune" if tenant == "acme" else tenant, number) | {"tokens": 900},
    )
    assert [(alert.metric, alert.dimensions) for alert in customers.alerts] == [("quality", ACME)]


def test_a_new_hard_customer_is_learned_and_then_watched():
    customers = Customers()
    customers.run(220, {"acme": 0.9, "gale": 0.5})
    assert not customers.alerts
    customers.run(60, {"acme": 0.9, "gale": 0.0})
    assert customers.said() == [("firing", {"tenant": "gale"})]


def test_rare_customers_are_pooled_and_said_to_be_and_only_their_own_fall_pages():
    rare = {f"t{number}": 0.0 if number % 5 == 0 else 1.0 for number in range(100)}
    only = {"more": lambda tenant, _: {"dimensions": (("tenant", tenant),)}}
    customers = Customers(5, rates=rare, **only)
    assert coverage(customers.agent)["tenant"] == {
        "state": "watched", "watched_values": [], "pooled_values": 100, "pooled_share": 1.0
    }  # fmt: skip
    customers.run(
        3, {tenant: rate for place, (tenant, rate) in enumerate(rare.items()) if place % 5 < 2}, **only
    )
    assert not customers.alerts
    customers.run(1, dict.fromkeys(rare, 0.0), **only)
    assert customers.said() == [("firing", {})]


@pytest.mark.parametrize("value", [lambda number: f"q{number // 4}", lambda number: f"b{number > 360}"])
def test_a_dimension_whose_values_pass_or_follow_the_version_hides_no_fall(value):
    def more(tenant, number):
        return {"dimensions": (("id", value(number)),)}

    customers = Customers(more=more)
    customers.run(20, dict.fromkeys(RATES, 0.3), more=more, version=NEW)
    assert customers.said() == [("firing", {})]


def test_a_bad_release_that_stops_sending_dimensions_pages():
    customers = Customers()
    customers.run(20, dict.fromkeys(RATES, 0.3), more=lambda *_: {"dimensions": ()}, version=NEW)
    assert customers.said() == [("firing", {})]


def test_a_release_that_breaks_one_customer_is_named_and_its_rollback_ends_the_page():
    customers = Customers()
    customers.run(25, RATES | {"acme": 0.2}, version=NEW)
    customers.run(5)
    assert customers.said() == [("firing", ACME), ("version_not_live", ACME)]
    assert customers.alerts[0].version == ",".join(filter(None, NEW))


def test_an_approved_level_is_normal_until_the_baseline_is_rolled_back():
    customers = fallen(40)
    customers.command("approve_review")
    customers.run(40, RATES | {"acme": 0.2})
    assert customers.said() == [("firing", ACME), ("accepted", ACME)]
    customers.command("rollback_baseline")
    customers.run(25, RATES | {"acme": 0.2})
    assert customers.said()[2:] == [("firing", ACME)]


def test_an_exported_baseline_knows_the_customers_elsewhere():
    text = BaselineFile(agents={"a": exported(Customers().agent)}).model_dump_json()
    assert json.loads(text)["format"] == 2
    stored = BaselineFile.model_validate_json(text).agents["a"].model_dump_json()
    there = Customers(0)
    there.command("import_baseline", baseline=stored)
    there.run(210, {"dune": 0.5})
    there.command("import_baseline", baseline=stored)
    there.run(25, RATES | {"acme": 0.2})
    assert (there.said(), there.agent[Baselines].number) == ([("firing", ACME)], 1)


def test_a_file_without_dimensions_has_no_such_field_and_one_with_bad_effects_is_refused():
    fields = exported(Customers(20, more=lambda *_: {"dimensions": ()}).agent).model_dump()
    assert "dimensions" not in fields
    with pytest.raises(ValidationError, match="offsets"):
        StoredBaseline(**fields, dimensions={"success": {"tenant": {"acme": {"n": 5, "offsets": []}}}})


def test_late_verdicts_on_a_sample_name_the_customer():
    customers = Customers(0)

    def judge_later(rounds, rates):
        runs = [customers.outcome(*each) for _ in range(rounds) for each in rates.items()]
        verdicts = [
            Verdict(agent="a", time=runs[-1].time, run_id=run.run_id, kind="eval", success=run.success)
            for run in runs
        ]
        for run in runs:
            run.success = run.assumed = True
        customers.fold(*runs)
        customers.run(rounds, more=lambda *_: {"success": True, "assumed": True})
        customers.fold(*verdicts)

    judge_later(50, RATES)
    customers.command("promote_baseline")
    judge_later(60, {"dune": 0.5})
    judge_later(30, RATES | {"acme": 0.1})
    assert customers.said() == [("firing", ACME)]


def test_one_session_that_fails_again_and_again_is_no_fall():
    customers = Customers()
    customers.run(25, RATES | {"acme": 0.0}, more=lambda tenant, _: {"session_id": "s" * (tenant == "acme")})
    assert not customers.alerts


def test_an_unwatched_dimension_is_not_named_and_its_page_ends():
    customers = fallen()
    customers.fold(NewRules(json=Rules(dimensions={"unwatched": ["tenant"]}).model_dump_json()))
    customers.run(10)
    assert customers.said() == [("firing", ACME), ("settings_changed", ACME)]
    assert coverage(customers.agent)["tenant"]["state"] == "unwatched"


def test_only_the_commonest_values_are_kept_and_the_rest_are_counted():
    customers = Customers(0)
    customers.fold(
        NewRules(json=Rules(dimensions={"watched_values": 7, "unwatched": ["shard"]}).model_dump_json())
    )
    customers.run(30)
    customers.run(5, {tenant: rate for tenant, rate in RATES.items() if tenant != "echo"})
    customers.command("promote_baseline")
    tenants = coverage(customers.agent)["tenant"]
    assert (tenants["watched_values"], tenants["pooled_values"]) == (
        ["acme", "bolt", "core", "dune", "fern"],
        1,
    )
    assert customers.agent.standing.overflow["watched_values"]


def test_a_restore_at_any_stage_changes_nothing():
    def story(between):
        customers = Customers(0)
        for rates in (RATES, {"gale": 0.3, "core": 0.9}, RATES | {"acme": 0.1}, RATES):
            for _ in range(4):
                customers.run(12, rates, more=amounts)
                between(customers)
        return customers.alerts, state_of(customers.partition)

    def restore(customers):
        again = Partition(customers.partition.shared, processors=[Regression, Shift, Reviews])
        again.load("a", customers.agent.snapshot())
        customers.partition = again

    alerts, state = story(lambda _: None)
    assert ACME in [alert.dimensions for alert in alerts]
    assert (alerts, state) == story(restore)


def test_the_alert_of_a_customer_who_has_left_ends_after_a_week():
    customers, others = fallen(), {tenant: rate for tenant, rate in RATES.items() if tenant != "acme"}
    customers.run(50, others)
    assert customers.said() == [("firing", ACME)]
    customers.count += 7 * 86_400
    customers.run(1, others)
    assert customers.said()[1:] == [("work_not_seen", ACME)]
