"""What sets the failures apart: the facts kept of each run, the ranking, and alerts that draw on it."""

import random
from math import comb
from statistics import NormalDist

import msgspec
import pytest

from benchmarks import contrasts as simulated
from tests.driver import START
from trackrecord.processors.detectors.regression.regression import Regression
from trackrecord.processors.detectors.shift import Shift
from trackrecord.processors.partition import Partition
from trackrecord.processors.record import run_facts
from trackrecord.processors.record.calls import gathering
from trackrecord.processors.record.calls.call_logs import CallLogs
from trackrecord.processors.record.contrasts import ranking, traits
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.stats.association import Table, difference_interval
from trackrecord.schemas.entries import Call, Detail, Entry, Outcome, Verdict
from trackrecord.schemas.input_settings import ServeSettings
from trackrecord.schemas.notices import Notice
from trackrecord.schemas.outputs import Alert
from trackrecord.streams.notify.channels.message import Message

LOCKED, FULL = "the ledger is locked", "the disk is full"


class Fold:
    def __init__(self, *more):
        self.partition, self.time, self.runs, self.outputs = (
            Partition(processors=[*more, CallLogs]),
            START,
            0,
            [],
        )

    def take(self, kind, /, **fields):
        self.time += 0.1
        event = kind(agent="a", time=self.time, **fields)
        self.outputs += self.partition.fold([Entry(event, self.time)]).outputs

    def call(self, run_id, tool, error=""):
        self.take(Call, run_id=run_id, tool=tool, ok=not error, error=error)

    def run(self, success, *calls, ends="", **fields):
        """A call is a tool, or a tool and its error."""
        self.runs += 1
        for each in calls:
            self.call(f"r{self.runs}", *([each] if isinstance(each, str) else each))
        self.take(Outcome, run_id=f"r{self.runs}", success=success, detail=Detail(error=ends), **fields)

    def restart(self, change=lambda states: None):
        stored = msgspec.msgpack.decode(self.agent.snapshot())
        change(stored["processors"])
        self.partition.load("a", msgspec.msgpack.encode(stored))

    @property
    def agent(self):
        assert not [output for output in self.outputs if getattr(output, "processor", None)]
        return self.partition.agents["a"]

    @property
    def table(self):
        return RunTable(self.agent[Runs])

    def having(self, trait):
        return self.table.numbers[traits.having(self.agent, self.table, trait)].tolist()

    def found(self):
        return [each.trait for each in ranking.of_failures(self.agent)]

    def alert(self):
        return next(output for output in self.outputs if isinstance(output, Alert))


def test_a_run_has_its_errors_tools_sequences_and_calls():
    fold = Fold()
    fold.run(False, "Read", "Edit", ("pay", LOCKED), ends=FULL)
    assert traits.of_run(fold.agent, 1) == [
        f"error:{FULL}",
        f"error:{LOCKED}",
        "tool:pay (failed)",
        "tool:Read",
        "tool:Edit",
        "tool:pay",
        "sequence:ended_on_error",
        "sequence:unchecked_edit",
        "length:at least 3 calls",
    ]
    assert (fold.having("sequence:Read → Edit"), fold.having("sequence:Edit → Read")) == ([1], [])
    assert [fold.having(bad) for bad in ("", "length:long", "length:at least x calls", "odd:1")] == [[]] * 4


def test_calls_after_the_outcome_count_once_while_open_after_closing_and_in_a_sealed_block():
    fold = Fold()
    fold.run(False, ("pay", LOCKED))
    for _ in range(120):
        fold.run(True)
    fold.call("r1", "undo")
    fold.call("r120", "undo")
    for _ in range(2):
        assert (fold.having("tool:undo"), fold.having(f"error:{LOCKED}")) == ([1, 120], [1])
        assert (fold.having("length:at least 2 calls"), fold.having("length:at least 3 calls")) == ([1], [])
        assert fold.having("sequence:ended_on_error") == []
        assert traits.of_run(fold.agent, 1)[-1] == "length:at least 2 calls"
        fold.time += 100
        fold.run(True)
        fold.restart()
    assert not fold.agent[CallLogs].open


def test_a_run_that_was_given_up_keeps_its_facts_or_has_none(monkeypatch):
    monkeypatch.setattr(gathering, "MAX_PARKED", 1)
    fold = Fold()
    fold.call("r1", "pay")
    fold.call("r2", "pay")
    fold.time += 4_000
    fold.run(True)
    fold.run(True)
    assert fold.having("tool:pay") == [2]
    assert traits.Traits(fold.agent, fold.table).known("tool:pay").tolist() == [False, True]


def test_runs_from_before_facts_were_kept_do_not_count_as_lacking_them():
    def as_released(states):
        del states["runs"]["facts"], states["traces"]["gathering"]
        for block in states["runs"]["blocks"]:
            block.pop()

    fold = Fold()
    for _ in range(250):
        fold.run(True, "pay")
    fold.restart(as_released)
    for n in range(100):
        fold.run(n % 2 == 0, "pay")
    assert (fold.having("tool:pay"), fold.found()) == ([*range(251, 351)], [])


def test_a_block_keeps_its_commonest_facts_and_counts_the_rest(monkeypatch):
    monkeypatch.setattr(run_facts, "MAX_NAMES_A_BLOCK", 11)
    fold = Fold()
    for n in range(100):
        fold.run(True, "pay" if n % 2 else f"tool-{n}")
    assert (len(fold.having("tool:pay")), fold.agent.standing.overflow) == (50, {"run_facts": 40})


@pytest.mark.parametrize("table", [(5, 5, 100, 500), (12, 20, 60, 300), (30, 60, 70, 200), (9, 10, 10, 20)])
def test_the_test_is_close_to_fishers(table):
    both, flagged, bad, n = table
    exact = sum(comb(bad, k) * comb(n - bad, flagged - k) for k in range(both, flagged + 1)) / comb(
        n, flagged
    )
    assert Table(*table).z() == pytest.approx(-NormalDist().inv_cdf(exact), abs=0.25)


def test_shares_and_what_could_be_removed_and_a_tool_folded_into_its_only_error():
    fold, runs = (
        Fold(),
        [(False, True)] * 30 + [(True, True)] * 10 + [(False, False)] * 16 + [(True, False)] * 144,
    )
    random.Random(1).shuffle(runs)
    for success, has in runs:
        fold.run(success, ("pay", LOCKED) if has else "look", "reply")
    [found] = ranking.of_failures(fold.agent)
    assert found.summary == f'65% of the failed runs have the error "{LOCKED}", against 6% of the good runs.'
    # Of the 46 failures, 30 have it, and at the others' rate its 40 runs would have 4.
    assert (found.bad_runs, found.good_runs, found.removable_share) == (30, 10, round(26 / 46, 4))
    assert found.interval == pytest.approx(difference_interval(30 / 46, 46, 10 / 154, 154), abs=0.03)
    assert found.examples == [f"r{n}" for n, run in enumerate(runs, 1) if run == (False, True)][:-6:-1]
    assert {"tool:pay", "tool:pay (failed)"} <= set(found.goes_with)


def test_an_error_that_good_runs_have_as_often_explains_nothing():
    fold = Fold()
    for n in range(80):
        fold.run(n % 2 == 0, ("pay", LOCKED), "reply")
    assert (fold.found(), ranking.common(fold.agent)) == ([], [])


def test_with_no_good_runs_it_only_says_what_the_failures_share():
    fold = Fold()
    for n in range(20):
        fold.run(False, "look", ends=LOCKED if n % 4 else FULL)
    first, second = ranking.common(fold.agent)
    assert (fold.found(), first.against, second.bad_share) == ([], "nothing", 0.25)
    assert first.summary == (
        f'75% of the failed runs have the error "{LOCKED}"; there are no good runs to compare with.'
    )


@pytest.mark.parametrize(
    ("label", "expected"), [("session_id", []), ("task_id", []), ("status", ["domain:odd"])]
)
def test_one_session_or_task_that_keeps_failing_is_one_failure(label, expected):
    fold, rng = Fold(), random.Random(2)
    for n in range(300):
        if n % 20:
            fold.run(rng.random() < 0.8, **{label: f"own {n}"})
        else:
            fold.run(False, work=("", "odd"), **{label: "one"})
    assert fold.found() == expected


def test_a_judge_that_looks_at_one_domain_blames_none_and_shares_stand_for_all_runs():
    fold = Fold()
    for n in range(1_200):
        domain, turn = ("watched", "other", "hard")[n % 3], n // 3
        if turn % 10 == 9:
            fold.run(False, work=("", domain), status="timeout")
            continue
        fold.run(True, work=("", domain), assumed=True)
        if domain == "watched" or turn // 10 % 4 == 0:
            wrong = turn % 10 < (6 if domain == "hard" else 1)
            fold.take(Verdict, run_id=f"r{fold.runs}", kind="eval", success=not wrong)
    found = {each.trait: each for each in ranking.of_failures(fold.agent)}
    assert set(found) == {"domain:hard", traits.TIMEOUT}
    # Of each domain's 400 runs, 40 crash; 240 are wrong in the hard one and 40 in the others.
    assert found["domain:hard"].bad_share == round(280 / 440, 4)


@pytest.mark.parametrize("kind", simulated.CAUSES)
def test_a_planted_cause_ranks_before_what_goes_with_it(kind):
    assert simulated.ranks_first(simulated.folded("independent", kind, 0), kind)


def falling(fold, seed, before, after):
    rng = random.Random(seed)
    for n in range(600):
        (before if n < 450 else after)(fold, rng)


def usual(fold, rng, *calls, fails=False, **fields):
    """One tenant's work has always been hard."""
    hard = rng.random() < 0.2
    success = rng.random() > (0.4 if hard else 0.03) and not fails
    fold.run(success, *calls, "reply", dimensions=(("tenant", "hard" if hard else "easy"),), **fields)


def locked_now_and_then(fold, rng):
    locked = rng.random() < 0.4
    usual(fold, rng, ("pay", LOCKED * locked), fails=locked)


def test_a_regression_names_the_new_error_and_not_the_work_that_was_always_hard():
    fold = Fold(Regression)
    falling(fold, 3, lambda fold, rng: usual(fold, rng, "pay"), locked_now_and_then)
    alert = fold.alert()
    assert [each.trait for each in alert.contrasts] == [f"error:{LOCKED}"]
    assert f'of the failed runs have the error "{LOCKED}", against 0% of the ' in alert.summary
    second = alert.contrasts[0].model_copy(update={"summary": "Half of them are odd."})
    notice = Notice(alert=alert.model_copy(update={"contrasts": [*alert.contrasts, second]}))
    lines = Message.of(notice, ServeSettings()).lines
    assert ("\n".join(lines).count(LOCKED), lines[-1]) == (1, "Half of them are odd.")

    before, after = fold.table[:450], fold.table[450:]
    assert [each.trait for each in ranking.between(fold.agent, before, after)] == [f"error:{LOCKED}"]
    assert ranking.between(fold.agent, before[:225], before[225:]) == []
    assert [each.trait for each in ranking.of_failures(fold.agent, before)] == ["dimension:tenant=hard"]


def test_where_every_run_has_the_new_error_it_is_held_against_the_runs_before():
    fold = Fold(Regression)
    falling(
        fold,
        4,
        lambda fold, rng: usual(fold, rng, "pay"),
        lambda fold, rng: usual(fold, rng, ("pay", LOCKED), fails=rng.random() < 0.7),
    )
    [found] = ranking.between(fold.agent, fold.table[:450], fold.table[450:])
    assert (
        found.summary == f'100% of the failed runs have the error "{LOCKED}", against 0% of the runs before.'
    )
    assert fold.alert().contrasts[0].trait == found.trait


def test_a_shift_names_what_the_slow_runs_have_and_not_that_they_are_slow():
    def slow_now_and_then(fold, rng):
        slow = rng.random() < 0.6
        usual(fold, rng, *["crawl"] * slow, duration_s=rng.uniform(5, 10) + 60 * slow)

    fold = Fold(Shift)
    falling(fold, 5, lambda fold, rng: usual(fold, rng, duration_s=rng.uniform(5, 10)), slow_now_and_then)
    assert [each.trait for each in fold.alert().contrasts] == ["tool:crawl"]
    assert "of the runs with high duration have a call of crawl" in fold.alert().summary


def test_no_runs_or_no_verdicts_give_nothing():
    fold = Fold()
    fold.run(None, "pay")
    none = fold.table[:0]
    assert ranking.of_failures(fold.agent, none) == ranking.common(fold.agent) == fold.found() == []
    assert (
        ranking.between(fold.agent, none, fold.table) == ranking.between(fold.agent, fold.table, none) == []
    )
