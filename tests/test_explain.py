"""Why an agent is failing."""

from tests.driver import Driver
from trackrecord.processors.views.explanation import explanation


def explained(driver):
    return explanation(driver.fleet().agent("a"))


def healthy(driver, hard=1):
    for number in range(100):
        error = "HTTP 429" if number % 20 == 0 else None
        driver.send(success=number % 10 > 0, domains=["easy"], error=error, model_version="m")
        if number % 10 < hard:
            driver.send(success=number // 10 % 2 == 0, domains=["hard"], model_version="m")


def test_the_work_and_the_errors_that_grew_and_what_is_left():
    driver = Driver()
    for _ in range(3):
        healthy(driver)
    driver.command("promote_baseline", model_version="m")
    for _ in range(3):
        healthy(driver)
    assert (explained(driver)["slices"], [lesson["grew"] for lesson in explained(driver)["lessons"]]) == (
        [],
        [False],
    )
    for number in range(60):
        driver.send(success=False, domains=["hard"], error="KeyError: 'id'" if number % 2 else None)
    result = explanation(driver.fleet().agent("a"), last=390)
    [grown] = result["slices"]
    assert (grown["conditions"], grown["change"], grown["failures"]) == ({"domain": "hard"}, "fails_more", 75)
    assert [(each["category"], each["grew"], each["failures"]) for each in result["lessons"]] == [
        ("bad_key", True, 30),
        ("rate_limit", False, 15),
    ]
    assert (result["failures"], result["unexplained"]) == (105, 15)


def test_promoting_the_good_version_late_hides_nothing():
    driver = Driver()
    for _ in range(3):
        healthy(driver)
    driver.outcomes("0" * 40, domains=["easy"], model_version="bad", error="KeyError: 'id'")
    driver.send(type="tool_call", tool="t", ok=False, error="No module named 'x'")
    driver.command("promote_baseline", model_version="m")
    result = explained(driver)
    assert [found["conditions"] for found in result["slices"]] == [{"domain": "easy"}]
    assert [(each["category"], each["grew"]) for each in result["lessons"]] == [
        ("bad_key", True),
        ("rate_limit", False),
        ("missing_module", False),
    ]


def test_harder_work_is_named_as_that():
    driver = Driver()
    for _ in range(3):
        healthy(driver)
    driver.command("promote_baseline", model_version="m")
    healthy(driver, hard=10)
    [grown] = explained(driver)["slices"]
    assert (grown["conditions"], grown["change"], grown["share"]) == ({"domain": "hard"}, "is_commoner", 0.5)


def test_tasks_that_fail_again_and_again():
    driver = Driver()
    for task, verdicts in {"never": "000", "twice": "00", "broken": "1000", "mended": "0001"}.items():
        driver.outcomes(verdicts, task_id=task)
    result = explained(driver)
    assert [(task["task_id"], task["always"]) for task in result["failing_tasks"]] == [
        ("never", True),
        ("broken", False),
    ]
    assert (result["unexplained"], result["unexplained_share"]) == (5, 5 / 11)


def test_no_verdicts_explain_nothing():
    driver = Driver()
    driver.send(status="unknown")
    assert (explained(driver)["outcomes"], explained(driver)["unexplained_share"]) == (0, None)
