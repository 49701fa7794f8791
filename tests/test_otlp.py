"""What spans mean, in both encodings. The first tests are the faults that users of such products report."""

import json
import random

import pytest
from pydantic_core import to_json

from tests.otlp import TRACE, Collector, as_protobuf, chat, evaluation, run, span, tool, traces
from trackrecord.inputs.checking import BadRecordError, check
from trackrecord.inputs.otlp.records import UndecodableError
from trackrecord.inputs.otlp.requests import exported
from trackrecord.schemas.input_settings import OtlpSettings

ARGS, RESULT = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
KIND = "openinference.span.kind"


@pytest.fixture(params=["json", "protobuf"])
def collector(request):
    return Collector(as_json=request.param == "json")


@pytest.mark.parametrize("parent", [900, None])
def test_a_parents_tokens_include_its_childrens(collector, parent):
    own = {"gen_ai.usage.input_tokens": parent} if parent else {}
    collector.spans(chat(2, 1, 200), chat(3, 1, 300), chat(4, 1, 400), chat(5, 4, 400), run(attributes=own))
    assert collector.wait().counts() == {"a": (1, 0, 0, 0, 900)}


@pytest.mark.parametrize(
    "usage",
    [
        {"gen_ai.usage.input_tokens": 5_000, "gen_ai.usage.cache_read.input_tokens": 4_800},
        {"gen_ai.usage.prompt_tokens": 4_900, "gen_ai.usage.completion_tokens": 100},
        {"gen_ai.usage.prompt_tokens": 5_000, "gen_ai.usage.input_tokens": 5_000},
        {"llm.token_count.prompt": 5_000, "llm.token_count.prompt_details.cache_read": 4_800},
        {
            "llm.token_count.prompt": 4_000,
            "llm.token_count.completion": 1_000,
            "llm.token_count.total": 5_000,
        },
    ],
)
def test_no_token_is_counted_under_two_names(collector, usage):
    assert collector.spans(span(2, 1, usage), run()).wait().agent()["tokens"] == 5_000


@pytest.mark.parametrize("count", [{"intValue": "40"}, 40, 40.0, "40"])
def test_a_count_may_be_written_as_text(collector, count):
    assert collector.spans(chat(2, 1, count), run()).wait().agent()["tokens"] == 40


@pytest.mark.parametrize("ids", [{"traceId": "", "spanId": ""}, {"spanId": "00" * 8}, {"traceId": "ab" * 17}])
def test_a_span_without_ids_is_refused_alone(collector, ids):
    collector.spans(tool(2), tool(3) | ids, run())
    assert collector.wait().counts() == {"a": (1, 0, 1, 0, 0)}
    assert [error.reason[:30] for error in collector.refused] == ["the span 'span 3' has no valid"]


def test_a_tool_span_after_its_run_joins_it(collector):
    assert collector.spans(span(2, 1), run()).wait(7_200).counts() == {"a": (1, 0, 0, 0, 0)}
    collector.spans(tool(3), tool(4, 2, error="no")).wait()
    assert collector.counts() == {"a": (1, 0, 2, 1, 0)}


@pytest.mark.parametrize(
    "pause",
    [
        [run(error="GraphInterrupt((Interrupt(value='ok?'),))")],
        [run(error="", raised="langgraph.errors.GraphInterrupt")],
        [tool(2, error="", attributes={"error.type": "GraphInterrupt"}), run()],
        [tool(2, raised="pydantic_ai.exceptions.ApprovalRequired"), run()],
    ],
)
def test_a_pause_for_approval_is_no_failure(collector, pause):
    collector.spans(*pause).wait().spans(run(trace="cd" * 16, at=100)).wait()
    agent = collector.agent()
    assert (agent["successes"], agent["failures"], agent["tool_errors"]) == (1, 0, 0)


@pytest.mark.parametrize(
    "result",
    [
        {"isError": True, "content": [{"type": "text", "text": "no such order"}]},
        '{"isError": true, "content": [{"type": "text", "text": "no such order"}]}',
        '{"type": "tool", "data": {"content": "no such order", "tool_call_id": "1", "status": "error"}}',
    ],
)
def test_a_result_that_says_it_is_an_error_is_one(collector, result):
    collector.spans(tool(2, 1, {RESULT: result}), tool(3, 1, {RESULT: '{"isError": false}'}), run())
    assert collector.wait().counts() == {"a": (1, 0, 2, 1, 0)}
    assert "no such order" in json.dumps(collector.agent()["lessons"])


@pytest.mark.parametrize(
    ("result", "loops"),
    [
        (lambda n: {RESULT: f"{n}0% done"}, 0),
        (lambda n: {}, 0),
        (lambda n: {RESULT: "__REDACTED__"}, 0),
        (lambda n: {RESULT: "pending"}, 1),
        (lambda n: {RESULT: {"data": {"content": "pending", "tool_call_id": str(n)}}}, 1),
    ],
)
def test_polling_is_a_loop_only_if_the_result_is_known_to_be_the_same(collector, result, loops):
    collector.spans(*(tool(n, 1, {ARGS: '{"job": 7}'} | result(n)) for n in range(2, 7)), run())
    assert collector.wait().agent()["sequences"]["stuck_loop"] == loops


def test_ever_new_names_stay_capped_and_the_overflow_is_visible():
    collector = Collector(max_agents=5)
    for n in range(1, 301):
        version = {"gen_ai.request.model": f"model-{n}"}
        collector.spans(run(agent=f"agent-{n}", trace=f"{n:032x}"), run(2, None, version, trace=f"{n:032x}"))
        collector.wait()
    report = collector.report()
    assert (len(report["agents"]), report["accepted"], report["rejected"]) == (5, 304, 296)
    assert len(report["agents"]["a"]["live_versions"]) < 50
    assert report["agents"]["a"]["overflow"]["versions"] > 200


def test_names_and_versions(collector):
    model = {"gen_ai.request.model": "m1", "llm.prompt_template.version": "p1"}
    embedding = {"gen_ai.request.model": "embedder", "gen_ai.operation.name": "embeddings"}
    labels = {"trackrecord.domains": ["billing", "eu"], "trackrecord.task_type": "refund"}
    collector.spans(
        *(
            span(2, 1, embedding),
            span(3, 1, model),
            span(4, 1),
            run(5, 4, agent=None, lasts=1),
            run(1, None, labels),
        ),
        run(agent=None, trace="cd" * 16, attributes={"gen_ai.agent.version": "7"}),
        resource={"service.version": "1.2"},
    ).wait()
    inner, outer = collector.runs()
    assert (outer.version, outer.work, outer.duration_s) == (
        ("m1", "p1", "1.2"),
        ("refund", "billing", "eu"),
        50,
    )
    assert {inner.run_id, outer.run_id} == {TRACE, f"{TRACE}-{1:016x}"}
    assert [outcome.version for outcome in collector.runs("shop")] == [("", "", "7")]


@pytest.mark.parametrize(
    ("ending", "status", "success"),
    [
        ({"error": "boom"}, "exception", False),
        ({"error": "", "raised": "httpx.ReadTimeout"}, "timeout", False),
        ({"error": "", "raised": "asyncio.exceptions.CancelledError"}, "cancelled", None),
        ({"raised": "ValueError"}, "", True),
    ],
)
def test_how_a_run_ended(collector, ending, status, success):
    assert [(o.status, o.success) for o in collector.spans(run(**ending)).wait().runs()] == [
        (status, success)
    ]


def test_one_call_or_run_seen_from_both_sides_counts_once(collector):
    collector.spans(tool(5, 4), tool(4, 3), run(3, 2), span(2, 1, kind=2), run(kind=3))
    assert collector.wait().counts() == {"a": (1, 0, 1, 0, 0)}


@pytest.mark.parametrize("root", ["LangGraph", "helpdesk"])
@pytest.mark.parametrize("metadata", [{}, {"metadata": '{"langgraph_node": "agent"}'}])
def test_a_node_marked_agent_is_no_run(collector, root, metadata):
    node = {KIND: "AGENT", **metadata}
    collector.spans(span(2, 1, node), span(4, 3, {KIND: "TOOL", "tool.name": "t"}), span(3, 1, node)).wait(
        600
    )
    collector.spans(span(1, None, {KIND: "CHAIN"}, name=root, lasts=600))
    assert collector.wait().counts() == {"shop": (1, 0, 1, 0, 0)}


def test_other_environments_are_left_out():
    collector = Collector(otlp={"environments": ["prod"]})
    for n, environment in enumerate(("prod", "staging"), 1):
        collector.spans(run(n), resource={"deployment.environment.name": environment})
    assert collector.spans(run(3)).wait().agent()["outcomes"] == 1


def test_the_report_says_what_the_success_rate_rests_on(collector):
    def standing():
        agent = collector.wait().agent()
        return agent["success_rests_on"], agent["assumed_successes"], agent["failures"]

    collector.spans(chat(2, 1, 5), run(), run(trace="cd" * 16))
    assert standing() == ("no_error", 2, 0)
    assert "only that nothing crashed" in collector.agent()["blind_spots"][-1]
    collector.export(evaluation(2, "helpful", "pass"))
    assert standing() == ("both", 1, 0)
    collector.feedback("cd" * 16, success=False)
    assert standing() == ("verdicts", 0, 1)


@pytest.mark.parametrize(
    ("evaluations", "marks", "success"),
    [
        ([("any", "FAIL")], {}, False),
        ([("correctness", None, 0)], {}, False),
        ([("toxicity", None, 0.0), ("hallucination", "false")], {}, True),
        ([("one", "fail"), ("other", "pass")], {}, False),
        ([("relevance", None, 3.5)], {"relevance": 4}, False),
        ([("relevance", None, 4), ("tone", "fail")], {"relevance": 4}, True),
    ],
)
@pytest.mark.parametrize("when", ["before", "after"])
def test_which_evaluations_are_verdicts(evaluations, marks, success, when):
    collector = Collector(as_json=when == "before", otlp={"pass_marks": marks})
    if when == "after":
        collector.spans(run()).wait()
    for each in evaluations:
        collector.export(evaluation(1, *each)).wait()
    assert [outcome.success for outcome in collector.spans(run()).wait().runs()] == [success]


def test_verdicts_on_the_span_itself(collector):
    event = evaluation(1, "judge", "fail")["resourceLogs"][0]["scopeLogs"][0]["logRecords"][0]
    numbered = {"evaluations.0.evaluation.name": "qa", "evaluations.0.evaluation.label": "incorrect"}
    collector.spans(
        run(1, events=[{"name": "gen_ai.evaluation.result", "attributes": event["attributes"]}]),
        run(2, None, numbered),
        run(3, None, {"trackrecord.success": False}),
        run(4, 5, trace="cd" * 16),
        span(5, None, numbered, trace="cd" * 16),
    )
    assert collector.wait().counts() == {"a": (4, 4, 0, 0, 0)}


@pytest.mark.parametrize(("said", "success"), [("False", False), (0, False), ("TRUE", True), ("maybe", None)])
def test_our_own_verdict_however_it_is_written(said, success):
    request = to_json(traces(run(1, None, {"trackrecord.success": said})))
    (fields,) = exported(request, "traces", OtlpSettings(), as_json=True)
    assert fields.get("success") is success


def test_no_secret_and_no_prompt_is_sent_on():
    secret = {
        ARGS: {"password": "hunter2hunter2"},
        RESULT: "hunter2hunter2",
        "gen_ai.input.messages": "hunter2",
    }
    events = list(exported(to_json(traces(tool(2, 1, secret))), "traces", OtlpSettings(), as_json=True))
    assert len(events) == 1
    assert b"hunter2" not in to_json(events)


def _mutated(value, rng):
    if rng.random() < 0.03:
        return rng.choice([None, [], {}, "", "x", -1, 1e308, float("nan"), 10**30, True, [[1]], "9" * 5_000])
    if isinstance(value, dict):
        return {key: _mutated(inner, rng) for key, inner in value.items()}
    return [_mutated(each, rng) for each in value] if isinstance(value, list | tuple) else value


def test_no_request_crashes_the_readers_or_the_fold():
    rng, collector, taken = random.Random(0), Collector(), 0
    for n in range(1, 601):
        trace = f"{n:032x}"
        request = (
            traces(
                tool(
                    2,
                    1,
                    {ARGS: {"a": [1]}, RESULT: {"isError": True, "content": [{"text": "x"}]}},
                    trace=trace,
                ),
                chat(
                    3,
                    rng.choice([1, 3, 4]),
                    5,
                    {KIND: "AGENT", "metadata": "{}", "llm.cost.total": 0.1},
                    trace=trace,
                ),
                run(
                    1,
                    rng.choice([None, 3]),
                    {"trackrecord.domains": ["x"]},
                    error="e",
                    raised="E",
                    trace=trace,
                ),
            )
            if n % 4
            else evaluation(1, "correctness", "pass", 1, trace=f"{n - 1:032x}")
        )
        if as_json := n % 3 > 0:
            body = json.dumps(_mutated(request, rng)).encode()
        else:
            body = bytes(rng.randrange(256) if rng.random() < 0.002 else b for b in as_protobuf(request))
        try:
            events = list(exported(body, "traces" if n % 4 else "logs", OtlpSettings(), as_json=as_json))
        except UndecodableError:
            continue
        for fields in events:
            if not isinstance(fields, BadRecordError):
                check(json.loads(to_json(fields)), "")
                collector.send(**fields)
                taken += 1
    assert collector.wait(3_700).report()["spans"] > 0.9 * taken > 500
