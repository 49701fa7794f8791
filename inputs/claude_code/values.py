"""Values out of documents whose shape nobody promises: one of the wrong type is taken as absent."""

from trackrecord.inputs.translation import Fields

_MAX_AMOUNT = 1e12


def text(value: object, limit: int | None = None) -> str:
    # Half of an emoji is valid JSON, but no digest or event takes it.
    return value[:limit].encode(errors="replace").decode() if isinstance(value, str) else ""


def name(value: object) -> str:
    return text(value, 200).strip()


def mapping(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def amount(value: object) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= _MAX_AMOUNT:
        return value
    return None


def blocks(content: object) -> list[Fields]:
    """A message's or a result's content, which is a text or a list."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def prose(content: object) -> str:
    return "\n".join(text(block.get("text")) for block in blocks(content) if block.get("type") == "text")


def known(**fields: object) -> Fields:
    return {field: value for field, value in fields.items() if value not in (None, "")}
