"""Records that could pass for something else: a failure for a success, an event for a transcript."""

import pytest

from trackrecord.inputs.event_files import EventFiles


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "f").write_text(content)
        return [body for body, _, _ in EventFiles([str(tmp_path / "f")], 2_000, 2e9).bodies()]

    return read


@pytest.mark.parametrize(
    ("columns", "cells", "success"),
    [
        ("status,verdict", "completed,fail", False),
        ("status,outcome", "success,timed out", False),
        ("status,outcome", "done,pending", None),
        ("status,result", "completed,FAILED", False),
        ("status,failed", "completed,true", False),
        ("completed,failed", "1,1", False),
        ("completed,verdict", "yes,incorrect", False),
        ("status,verdict", "error,pass", False),
        ("completed,failed", "no,no", False),
        ("status,verdict,failed", "completed,pass,no", True),
        ("success,verdict", "true,fail", True),
        # The task's answer, and a count.
        ("status,result", "completed,no", True),
        ("status,failed", "success,1", True),
    ],
)
def test_a_run_that_completed_may_still_have_failed(read, columns, cells, success):
    (outcome,) = read(f"agent,{columns}\na,{cells}")
    assert outcome.success is success


def test_a_blank_tool_makes_no_call(read):
    (outcome,) = read('{"agent": "a", "tool": "", "success": false}')
    assert outcome.success is False


@pytest.mark.parametrize("more", ['"agentType": "coder"', '"type": "taskOutcome", "sessionId": "s"'])
def test_an_export_in_camel_case_is_no_transcript(read, more):
    (outcome,) = read(f'{{"agentName": "a", "passed": false, {more}}}')
    assert (outcome.agent, outcome.success) == ("a", False)


@pytest.mark.parametrize(
    ("separator", "cells", "tokens"),
    [
        (",", ["850.000", "1850.000"], [850, 1_850]),
        (";", ["1850,000", "850,000", "2.000"], [1_850, 850, 2_000]),
        (";", ["8.000", "8.200"], [8_000, 8_200]),
        (",", ['"8,000"', '"8,200"'], [8_000, 8_200]),
    ],
)
def test_tokens_with_three_zeros_after_the_decimal_mark_are_no_thousands(read, separator, cells, tokens):
    rows = [("agent", "success", "tokens"), *(("a", "1", cell) for cell in cells)]
    assert [outcome.tokens for outcome in read("\n".join(map(separator.join, rows)))] == tokens
