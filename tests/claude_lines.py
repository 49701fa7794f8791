"""Lines as Claude Code writes them, and their way through the translator and the processors."""

from tests.driver import START, Driver
from trackrecord.inputs.claude_code.transcripts import Transcript
from trackrecord.inputs.translation import Notes
from trackrecord.schemas.input_settings import ClaudeCodeSettings
from trackrecord.schemas.times import format_time

USAGE = {
    "input_tokens": 1,
    "cache_creation_input_tokens": 20,
    "cache_read_input_tokens": 300,
    "output_tokens": 4,
}


def user(content, **fields):
    return {"type": "user", "message": {"role": "user", "content": content}, **fields}


def assistant(message_id, block, model="m1", usage=USAGE, **fields):
    message = {"role": "assistant", "id": message_id, "model": model, "content": [block], "usage": usage}
    return {"type": "assistant", "message": message, **fields}


def answer(message_id, text="Done.", **fields):
    return assistant(message_id, {"type": "text", "text": text}, **fields)


def use(call_id, tool, arguments, message_id=None):
    block = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
    return assistant(message_id or f"msg_{call_id}", block)


def result(call_id, content, is_error=None, **fields):
    block = {"type": "tool_result", "tool_use_id": call_id, "content": content}
    return user([block | ({"is_error": True} if is_error else {})], **fields)


def call(call_id, tool, arguments, content="ok", is_error=None, **fields):
    return [use(call_id, tool, arguments), result(call_id, content, is_error, **fields)]


def session(*lines, **shared):
    """A second apart."""
    common = {"parentUuid": None, "sessionId": "s1", "cwd": "/home/ann/shop", "isSidechain": False, **shared}
    return [
        {**common, "uuid": f"u{number}", "timestamp": format_time(START + number), **line}
        for number, line in enumerate(lines)
    ]


def translated(lines, path="s1.jsonl", notes=None, now=START + 3_600, **settings):
    transcript = Transcript(
        ClaudeCodeSettings(**settings), Notes() if notes is None else notes, str(path), now
    )
    return [event for line in lines for event in transcript.take(line)] + list(transcript.finish())


def folded(*batches):
    driver = Driver()
    for events in batches:
        for event in sorted(events, key=lambda event: event["time"]):
            driver.send(**event)
    return driver


def fields(events, *names, kind="task_outcome"):
    return [tuple(event.get(name) for name in names) for event in events if event["type"] == kind]
