"""What a page says, and how it ends. The streams are fixed patterns, so each figure follows by hand."""

import pytest

from tests.driver import START, Driver
from trackrecord.processors.detectors.regression import charts

EIGHT_IN_TEN = "11110"
OLD = {"model_version": "m1", "prompt_version": "p1"}
NEW = {"model_version": "m1", "prompt_version": "p2"}


def promoted(verdicts=EIGHT_IN_TEN * 100, **fields):
    """An outcome a minute from midnight; 500 of them and the promotion end at 08:21."""
    driver = Driver(step=60)
    driver.outcomes(verdicts, **OLD, **fields)
    assert driver.command("promote_baseline", **OLD) is None
    return driver


def fail_until_paged(driver, **fields):
    for number in range(1, 100):
        driver.send(success=False, run_id=f"r{number}", **fields)
        if driver.pages():
            return number
    pytest.fail("no page")


def test_the_sentence_gives_what_how_much_since_when_the_version_and_examples():
    driver = promoted()
    count = fail_until_paged(driver, **NEW)
    [page] = driver.pages()
    # Five failures in a row come once in 3,125 outcomes, and twelve once in 244 million.
    assert 5 < count < 12
    assert page.summary == (
        f"a: success rate fell from 80% to 0% over {count} outcomes since about 2026-01-01 08:22 UTC, "
        f"under version m1,p2 (prompt p1 → p2); see r{count} and r{count - 1}."
    )
    assert (page.kind, page.severity, page.metric) == ("regression", "critical", "success_rate")
    assert (page.value, page.expected, page.count, page.outcomes_seen) == (0, 0.8, count, 500 + count)
    assert (page.version, page.baseline, page.domain) == ("m1,p2", "m1,p1", None)
    assert page.since == "2026-01-01T08:22:00.000Z"


def test_a_fall_with_no_release_says_that_the_version_is_unchanged():
    driver = promoted()
    fail_until_paged(driver, **OLD)
    assert "under version m1,p1 (unchanged since the baseline)" in driver.pages()[0].summary


def test_a_fall_of_two_versions_side_by_side_blames_neither_but_gives_what_they_share():
    driver = promoted()
    for _ in range(10):
        for prompt in ("p1", "p2"):
            driver.send(success=False, model_version="m2", prompt_version=prompt)
    [page] = driver.pages()
    assert page.version is None
    assert "under both versions m2,p1 and m2,p2 (model m1 → m2)" in page.summary


def test_without_times_the_sentence_gives_the_number_of_the_outcome():
    driver = Driver(step=0)
    driver.outcomes(EIGHT_IN_TEN * 100)
    driver.command("promote_baseline")
    fail_until_paged(driver)
    assert "since about outcome 501;" in driver.pages()[0].summary


def by_domain(driver, rounds, **verdicts):
    for number in range(rounds):
        for domain, pattern in verdicts.items():
            driver.outcomes(pattern[number % len(pattern)], domains=[domain], **OLD)


def three_domains():
    driver = Driver()
    by_domain(driver, 200, billing="11110", returns="11011", sales="01111")
    driver.command("promote_baseline", **OLD)
    return driver


def test_a_domain_is_named_with_its_own_rates_and_a_second_one_joins_the_same_page():
    driver = three_domains()
    by_domain(driver, 30, billing="0", returns="11011", sales="01111")
    by_domain(driver, 30, billing="0", returns="0", sales="01111")
    [page] = driver.pages()
    assert page.domain == "billing"
    assert page.summary.startswith("a: success rate in billing fell from 80% to 0% over ")
    [active] = driver.agent()["active_alerts"]
    [note] = active["found_since"]
    assert note.startswith("success rate in returns fell from 80% to 0% over ")


def test_work_that_the_baseline_has_not_seen_is_not_judged():
    driver = three_domains()
    by_domain(driver, 200, legal="0")
    assert not driver.pages()


def test_a_page_fires_once_and_resolves_by_itself():
    driver = promoted()
    driver.outcomes("00101" * 100, **OLD)
    assert len(driver.pages()) == 1
    driver.outcomes(EIGHT_IN_TEN * 40, **OLD)
    fired, resolved = driver.pages()
    assert (resolved.alert_id, resolved.state, resolved.reason) == (fired.alert_id, "resolved", "recovered")
    assert resolved.revision > fired.revision
    assert resolved.summary.startswith("a: the alert on success rate is over: it is back at 8")
    assert not driver.agent()["active_alerts"]


def test_a_rollback_resolves_the_page():
    driver = promoted()
    driver.outcomes("00101" * 20, **NEW)
    driver.outcomes(EIGHT_IN_TEN * 5, **OLD)
    _, resolved = driver.pages()
    assert resolved.reason == "version_not_live"
    assert resolved.summary.endswith("version m1,p2 is no longer live; version m1,p1 runs now.")


@pytest.mark.parametrize(
    ("verdicts", "states"), [(EIGHT_IN_TEN, ["firing", "resolved"]), ("00101", ["firing"])]
)
def test_the_next_release_ends_the_page_only_if_it_does_well(verdicts, states):
    driver = promoted()
    driver.outcomes("00101" * 20, **NEW)
    driver.outcomes(verdicts * 20, model_version="m1", prompt_version="p3")
    assert [page.state for page in driver.pages()] == states


def test_accepting_the_drop_resolves_the_page_for_good():
    driver = promoted()
    since = driver.time
    driver.outcomes("00101" * 40, **OLD)
    assert driver.command("promote_baseline", since=since) is None
    driver.outcomes("00101" * 100, **OLD)
    assert [page.reason for page in driver.pages()] == [None, "accepted"]


def test_last_months_history_opens_no_page_and_ends_none():
    driver = promoted()
    driver.outcomes("0" * 200, time=START - 30 * 86_400, **OLD)
    assert not driver.pages()
    fail_until_paged(driver, **OLD)
    driver.outcomes("1" * 300, time=START - 29 * 86_400, **OLD)
    assert [page.state for page in driver.pages()] == ["firing"]


def test_verdicts_that_come_after_the_next_release_still_page():
    driver = promoted()
    for day in range(3):
        for number in range(30):
            driver.send(status="unknown", run_id=f"{day}.{number}", system_version=f"day-{day}", **OLD)
    for number in range(30):
        driver.send(type="feedback", kind="eval", run_id=f"0.{number}", success=False)
    [page] = driver.pages()
    assert page.version == "m1,p1,day-0"


def test_a_baseline_with_no_failure_bears_one_and_pages_on_several():
    driver = promoted("1" * 500)
    driver.outcomes("0" + "1" * 500, **OLD)
    assert not driver.pages()
    driver.outcomes("1111111110" * 10, **OLD)
    [page] = driver.pages()
    assert page.expected == 1


@pytest.mark.parametrize(
    ("field", "usual", "harmless", "worse", "words"),
    [
        ("duration_s", 10, 15, 16, "mean duration rose from 10 s to 16 s (1.6 times)"),
        ("tokens", 1_000, 1_500, 3_000, "mean token use rose from 1,000 to 3,000 (3.0 times)"),
        ("cost_usd", 0.1, 0.15, 0.2, "mean cost rose from $0.1 to $0.2 (2.0 times)"),
        ("quality", 80, 76, 75, "mean quality fell from 80 to 75"),
    ],
)
def test_a_baseline_with_no_variance_pages_only_past_the_limit(field, usual, harmless, worse, words):
    driver = promoted(**{field: usual})
    for value in (harmless, usual):
        driver.outcomes(EIGHT_IN_TEN * 40, **OLD, **{field: value})
    assert not driver.pages()
    # After such a swing it takes more outcomes to believe a recovery.
    driver.outcomes(EIGHT_IN_TEN * 40, **OLD, **{field: worse})
    driver.outcomes(EIGHT_IN_TEN * 80, **OLD, **{field: usual})
    fired, resolved = driver.pages()
    expected = ("regression", "critical") if field == "quality" else ("shift", "warning")
    assert (fired.kind, fired.severity, fired.metric) == (*expected, field)
    assert words in fired.summary
    assert resolved.reason == "recovered"


def test_a_few_huge_values_are_no_shift_and_neither_is_a_saving():
    driver = promoted(tokens=1_000)
    driver.outcomes(EIGHT_IN_TEN, tokens=1_000_000, **OLD)
    driver.outcomes(EIGHT_IN_TEN * 40, tokens=100, **OLD)
    assert not driver.pages()


def test_a_provisional_baseline_judges_nothing_before_100_outcomes():
    driver = Driver()
    driver.outcomes("1" * 70 + "0" * 30)
    assert not driver.pages()


def test_a_provisional_baseline_is_not_fed_by_the_drop_that_it_should_catch():
    driver = Driver()
    driver.outcomes(EIGHT_IN_TEN * 60 + "01101" * 400)
    [page] = driver.pages()
    assert page.expected == pytest.approx(0.8, abs=0.01)
    assert "against a provisional baseline" in page.summary
    baseline = driver.agent()["baseline"]
    assert baseline["outcomes"] <= 300


def test_a_healthy_provisional_baseline_stops_at_1000_outcomes():
    driver = Driver()
    driver.outcomes(EIGHT_IN_TEN * 300)
    assert driver.agent()["baseline"]["outcomes"] == 1_000


def test_a_chart_that_makes_room_for_another_as_it_crosses_is_passed_over(monkeypatch):
    monkeypatch.setattr(charts, "MAX_SCOPES", 2)
    driver = Driver()
    for domains in (["a"], ["a", "b"]):
        driver.outcomes("1" * 300, domains=domains)
    assert driver.command("promote_baseline") is None
    # Each failure adds nearly ln 6.5, so the third crosses 5 in a, whose charts then make room for b's.
    driver.outcomes("00", domains=["a"])
    driver.outcomes("0", domains=["a", "b"])
    assert driver.agent()["overflow"] == {"charts": 1}
