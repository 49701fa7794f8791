"""A version is (model, prompt, system). An absent part is the empty text."""

from collections.abc import Iterable

Version = tuple[str, str, str]
NO_VERSION: Version = ("", "", "")
PARTS = ("model", "prompt", "system")


def parse_version(text: str) -> Version:
    """From `model[,prompt[,system]]`."""
    parts = [part.strip() for part in text.split(",")]
    if len(parts) > len(PARTS) or not any(parts):
        raise ValueError(f"{text!r} is not a version: write model[,prompt[,system]]")
    model, prompt, system = [*parts, "", ""][:3]
    return model, prompt, system


def format_version(version: Version) -> str:
    return ",".join(version).rstrip(",")


def select(wanted: Version, known: Iterable[Version]) -> list[Version]:
    """`wanted` itself if it is known; else every version that agrees with the parts it names."""
    candidates = list(known)
    if wanted in candidates:
        return [wanted]
    return [v for v in candidates if all(part in ("", other) for part, other in zip(wanted, v, strict=True))]


def differences(old: Version, new: Version) -> str:
    """Such as `prompt p1 → p2`; empty for equal versions."""
    changed = zip(PARTS, old, new, strict=True)
    return ", ".join(f"{part} {a or 'none'} → {b or 'none'}" for part, a, b in changed if a != b)
