"""A tool's arguments as digests: enough to tell which are the same, and nothing of what they were."""

import json
import re

from pydantic_core import from_json

from trackrecord.inputs.masking import mask
from trackrecord.schemas.entries import digest

MAX_ARGUMENTS = 32
_MAX_NAME = 60
_PLAIN_NAME = re.compile(r"[a-z_]{1,30}")
_PLACEHOLDER = re.compile(
    r"[\W_]{0,3}(redacted|hidden|masked|omitted|filtered|scrubbed\b.{0,60})[\W_]{0,3}|\*{3,}", re.I
)
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def _decoded(value: object) -> object:
    """Model APIs hand arguments over as JSON inside a text, in any key order."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            return from_json(value)
        except ValueError:
            return value
    return value


def _is_placeholder(value: object) -> bool:
    return isinstance(value, str) and len(value) < 90 and _PLACEHOLDER.fullmatch(value) is not None


def digest_of(value: object) -> bytes:
    """Empty for what is absent, or was hidden by the producer: that is never the same as anything."""
    if value is None or _is_placeholder(value):
        return b""
    return digest(value if isinstance(value, str) else _canonical(value))


def digests_of(args: object) -> tuple[bytes, dict[str, bytes], bool]:
    """Of the whole, and of each by its name; and whether any was hidden."""
    args = _decoded(args)
    if not isinstance(args, dict):
        return digest_of(args), {}, _is_placeholder(args)
    hidden = any(map(_is_placeholder, args.values()))
    each = {
        name if _PLAIN_NAME.fullmatch(name) else mask(name, _MAX_NAME): digest_of(args[name])
        for name in sorted(args)[:MAX_ARGUMENTS]
        if args[name] is not None
    }
    return b"" if hidden else digest_of(args), each, hidden
