"""The content of a message or of a tool's result, as model APIs give it: a text, or a list of blocks."""

from trackrecord.inputs.translation import Fields
from trackrecord.inputs.untyped import objects
from trackrecord.inputs.untyped import text as text


def blocks(content: object) -> list[Fields]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)


def prose(content: object) -> str:
    return "\n".join(text(block.get("text")) for block in blocks(content) if block.get("type") == "text")
