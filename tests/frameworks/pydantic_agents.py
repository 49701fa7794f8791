"""Pydantic AI with its own instrumentation and a scripted model. Each answer uses 100 + 10 tokens."""

import contextlib

from pydantic_ai import Agent, DeferredToolRequests, InstrumentationSettings, ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

from tests.frameworks.exporting import provider


def scripted(messages, info):
    """The prompt lists the tools to call, one an answer."""
    tools = messages[0].parts[-1].content.split()
    done = sum(isinstance(message, ModelResponse) for message in messages)
    part = ToolCallPart(tools[done], {"order": done}) if done < len(tools) else TextPart("done")
    return ModelResponse([part], usage=RequestUsage(input_tokens=100, output_tokens=10, cache_read_tokens=80))


model = FunctionModel(scripted, model_name="scripted-1")
support = Agent(model, name="support", output_type=[str, DeferredToolRequests])
researcher = Agent(model, name="researcher")


@support.tool_plain
@researcher.tool_plain
def look_up(order: int) -> str:
    return f"order {order} has shipped"


@support.tool_plain
def refund(order: int) -> str:
    raise ModelRetry("the card was declined")


@support.tool_plain
def crash(order: int) -> str:
    raise ConnectionError("the database is down")


@support.tool_plain
async def research(order: int) -> str:
    return (await researcher.run("look_up")).output


def run(tracing):
    Agent.instrument_all(InstrumentationSettings(tracer_provider=tracing))
    support.run_sync("look_up look_up")
    support.run_sync("refund look_up")
    support.run_sync("research")
    with contextlib.suppress(ConnectionError):
        support.run_sync("look_up crash")
    tracing.shutdown()


if __name__ == "__main__":
    run(provider())
