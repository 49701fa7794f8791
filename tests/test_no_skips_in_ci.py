import pytest

SKIPS = {
    "mark": "@pytest.mark.skip(reason='no broker')\ndef test_it(): ...",
    "call": "def test_it(): pytest.skip('no broker')",
    "fixture": "@pytest.fixture\ndef broker(): pytest.skip('no broker')\ndef test_it(broker): ...",
    "module": "pytest.skip('no broker', allow_module_level=True)",
}


def run(pytester: pytest.Pytester, source: str) -> pytest.RunResult:
    pytester.makepyfile(f"import pytest\n{source}")
    return pytester.runpytest("-p", "tests.no_skips_in_ci")


def test_this_suite_has_the_plugin(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("tests.no_skips_in_ci")


@pytest.mark.parametrize("how", SKIPS)
def test_a_skip_fails_in_ci_with_its_reason(pytester, monkeypatch, how):
    monkeypatch.setenv("CI", "true")
    result = run(pytester, SKIPS[how])
    assert result.ret in (pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.INTERRUPTED)
    assert "Nothing may be skipped in CI. Skipped: no broker" in result.stdout.str()


@pytest.mark.parametrize("how", SKIPS)
def test_a_skip_stays_a_skip_elsewhere(pytester, monkeypatch, how):
    monkeypatch.delenv("CI", raising=False)
    assert run(pytester, SKIPS[how]).parseoutcomes() == {"skipped": 1}


def test_an_expected_failure_is_no_skip(pytester, monkeypatch):
    monkeypatch.setenv("CI", "true")
    assert run(pytester, "@pytest.mark.xfail\ndef test_it(): assert False").parseoutcomes() == {"xfailed": 1}
