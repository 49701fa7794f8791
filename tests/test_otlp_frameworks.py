"""Traces in the shapes that these instrumentations were seen to write."""

import json

import pytest

from tests.otlp import Collector, chat, pairs, run, span, tool

KIND = "openinference.span.kind"
OPENINFERENCE, STRANDS = "openinference.instrumentation.", "strands.telemetry.tracer"


@pytest.mark.parametrize("naming", ["agent.name", "graph.node.id"])
def test_the_span_around_an_openai_workflow_is_no_run(naming):
    spans = [span(3, 2, {KIND: "AGENT", naming: "triage"}, error="Max turns exceeded")]
    spans += [span(2, 1, {KIND: "CHAIN"}), span(1, None, {KIND: "AGENT"}, name="Agent workflow")]
    collector = Collector().spans(*spans, scope=f"{OPENINFERENCE}openai_agents")
    assert collector.wait().counts() == {"triage": (1, 1, 0, 0, 0)}


def test_smolagents_are_named_by_their_spans():
    spans = [
        span(2, 1, {KIND: "AGENT"}, name="searcher.run"),
        span(1, None, {KIND: "AGENT"}, name="CodeAgent.run"),
    ]
    collector = Collector().spans(*spans, scope=f"{OPENINFERENCE}smolagents")
    assert collector.wait().counts() == {"searcher": (1, 0, 0, 0, 0), "shop": (1, 0, 0, 0, 0)}


def test_a_langchain_agent_that_a_tool_calls_is_a_run_under_its_name():
    def chain(number, parent, name, agent, node=None, kind="CHAIN", **more):
        metadata = {"lc_agent_name": agent} | ({"langgraph_node": node} if node else {})
        return span(number, parent, {KIND: kind, "metadata": json.dumps(metadata)}, name=name, **more)

    collector = Collector().spans(
        chat(6, 5, 100),
        chain(5, 4, "model", "researcher", "model"),
        chain(4, 3, "researcher", "researcher", "tools", error="boom"),
        chain(3, 2, "ask", "boss", "tools", "TOOL"),
        chain(2, 1, "tools", "boss", "tools"),
        chain(1, None, "boss", "boss"),
        scope=f"{OPENINFERENCE}langchain",
    )
    assert collector.wait().counts() == {"boss": (1, 0, 1, 0, 0), "researcher": (1, 1, 0, 0, 100)}


def test_a_strands_run_has_not_the_tokens_of_the_runs_before_it():
    third = run(attributes={"gen_ai.usage.input_tokens": 300, "gen_ai.usage.total_tokens": 300})
    assert Collector().spans(chat(2, 1, 100), third, scope=STRANDS).wait().agent()["tokens"] == 100


def test_a_strands_loop_is_found_in_its_events():
    events = [
        {"name": "gen_ai.tool.message", "attributes": pairs({"content": '{"job": 7}'})},
        {"name": "gen_ai.choice", "attributes": pairs({"message": '[{"text": "pending"}]'})},
    ]
    calls = (tool(n, 1, {"gen_ai.tool.status": "success"}, events=events) for n in range(2, 7))
    agent = Collector().spans(*calls, run(), scope=STRANDS).wait().agent()
    assert (agent["sequences"]["stuck_loop"], agent["successes"]) == (1, 1)


def test_a_strands_interrupt_is_no_success():
    [outcome] = Collector().spans(tool(2), run(), scope=STRANDS).wait().runs()
    assert (outcome.status, outcome.success) == ("unknown", None)
