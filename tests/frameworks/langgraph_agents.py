"""LangGraph under OpenInference, with a scripted model. Each answer uses 100 + 10 tokens."""

import contextlib

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt
from openinference.instrumentation.langchain import LangChainInstrumentor

from tests.frameworks.exporting import provider


class Scripted(BaseChatModel):
    """The prompt lists the tools to call, one an answer."""

    model: str = "scripted-1"

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        tools, done = messages[0].content.split(), sum(message.type == "ai" for message in messages)
        calls = [{"name": name, "args": {"order": done}, "id": str(done)} for name in tools[done : done + 1]]
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        answer = AIMessage("", tool_calls=calls, usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=answer)])


@tool
def look_up(order: int) -> str:
    """Finds an order."""
    return f"order {order} has shipped"


@tool
def refund(order: int) -> str:
    """Fails, and tells the model so."""
    raise ToolException("the card was declined")


@tool
def crash(order: int) -> str:
    """Fails, and ends the run."""
    raise ConnectionError("the database is down")


@tool
def ask_agent_on_duty(order: int) -> str:
    """Waits for a person."""
    return interrupt("approve?")


refund.handle_tool_error = True


def graph(thinking, acting, name=None, **options):
    builder = StateGraph(MessagesState)
    builder.add_node(thinking, lambda state: {"messages": [Scripted().invoke(state["messages"])]})
    builder.add_node(acting, ToolNode([look_up, refund, crash, ask_agent_on_duty]))
    builder.add_edge(START, thinking)
    builder.add_conditional_edges(thinking, lambda state: acting if state["messages"][-1].tool_calls else END)
    builder.add_edge(acting, thinking)
    return builder.compile(name=name, **options)


def run(tracing):
    LangChainInstrumentor().instrument(tracer_provider=tracing)
    graph("agent", "tools").invoke({"messages": ["look_up look_up"]})
    with tracing.get_tracer("shop").start_as_current_span("POST /chat"):
        graph("think", "act", "helpdesk").invoke({"messages": ["refund look_up"]})
    with contextlib.suppress(ConnectionError):
        graph("billing_agent", "agent_tools", "my_agent").invoke({"messages": ["look_up crash"]})

    outer = StateGraph(MessagesState)
    outer.add_node("sub_agent", graph("agent", "tools")).add_edge(START, "sub_agent")
    outer.compile().invoke({"messages": ["look_up"]})

    pausing, thread = (
        graph("agent", "tools", checkpointer=InMemorySaver()),
        {"configurable": {"thread_id": 1}},
    )
    pausing.invoke({"messages": ["ask_agent_on_duty"]}, thread)
    pausing.invoke(Command(resume="yes"), thread)
    tracing.shutdown()


if __name__ == "__main__":
    run(provider())
