"""Numbers, booleans, keywords and lists as people and spreadsheets write them.

Each function raises `ValueError` with the cause, or `AmbiguousError` where one text has two readings.
"""

import ast
import json
import re
import unicodedata
import warnings
from typing import Literal, get_args

from pydantic_core import from_json, to_json

from trackrecord.inputs.checking import BadRecordError
from trackrecord.inputs.masking import mask
from trackrecord.inputs.saved.names import spelling
from trackrecord.inputs.translation import Fields
from trackrecord.schemas.events import Action, FeedbackKind, Status

DecimalMark = Literal["point", "comma"]
NOTHING = frozenset(
    {"", "-", "–", "—", "n/a", "#n/a", "na", "nan", "nat", "null", "none", "nil", "\\n", "<na>"}
)

_TRUE = "true t yes y 1 pass passed ok success succeeded successful wahr vrai verdadero ja oui ✓ ✔ ✅"
_FALSE = "false f no n 0 fail failed failure unsuccessful falsch faux falso nein non ✗ ✘ ❌"
_BOOLEANS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)
_STATUSES = {
    "success": "completed complete done resolved correct",
    "failure": "unresolved",
    "exception": "error errored crashed",
    "timeout": "timed_out",
    "incorrect_result": "incorrect",
    "cancelled": "canceled aborted skipped",
    "unknown": "running pending in_progress",
}
KEYWORDS = {
    "status": {word: "success" if value else "failure" for word, value in _BOOLEANS.items()}
    | {spelling(word): name for name in get_args(Status) for word in (name, *_STATUSES[name].split())},
    "type": {spelling(name): name for name in ("task_outcome", "tool_call", "feedback", "command")}
    | {"outcome": "task_outcome"},
    "kind": {spelling(name): name for name in get_args(FeedbackKind)},
    "action": {spelling(name): name for name in get_args(Action)},
}

_SECONDS = {"s": 1, "sec": 1, "secs": 1, "second": 1, "seconds": 1, "ms": 0.001, "min": 60, "h": 3_600}
_IN_MILLISECONDS = {unit: seconds * 1_000 for unit, seconds in _SECONDS.items()}
_UNITS: dict[str, dict[str, float]] = {
    "duration_s": _SECONDS,
    "estimated_duration_s": _SECONDS,
    "duration_ms": _IN_MILLISECONDS,
    "estimated_duration_ms": _IN_MILLISECONDS,
    "cost_usd": {"$": 1, "us$": 1, "usd": 1},
    "tokens": {"tokens": 1},
    "quality": {"%": 1},
    "complexity": {"%": 1},
    "measures": {"%": 1},
    "evals": {"%": 1},
}
_AMOUNT = re.compile(r"(\$|us\$|usd)? ?([-+]?[\d.,][\d.,' ]*?(?:e[-+]?\d{1,3})?) ?([a-z$%]*)", re.ASCII)
_CLOCK = re.compile(r"(\d{1,6}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)", re.ASCII)
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_MARK = {
    "point": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?(e[-+]?\d+)?"),
    "comma": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?(e[-+]?\d+)?"),
}
_ITEM_BREAK = re.compile(r"[,;|\n]")
_LONGEST_LITERAL = 20_000


class AmbiguousError(Exception):
    """A value that the rest of its file, or a flag, must settle."""

    def __init__(self, flag: str, reason: str) -> None:
        super().__init__(reason)
        self.flag = flag
        self.field = ""


def fault(reason: str, field: str, value: object, fields: Fields, hint: str = "") -> BadRecordError:
    shown = json.dumps(mask(value if isinstance(value, str) else repr(value), 40), ensure_ascii=False)
    shown = (
        json.dumps(value) if isinstance(value, float) else shown if isinstance(value, str) else shown[1:-1]
    )
    return BadRecordError(f"{reason}, not {shown}{hint}", field, fields.get("agent"))


def folded(text: str) -> str:
    return (text if text.isascii() else unicodedata.normalize("NFKC", text)).strip().lower()


def is_decomposed(value: object) -> bool:
    """As a Mac writes the accents in a file's name."""
    return isinstance(value, str) and not value.isascii() and not unicodedata.is_normalized("NFC", value)


def label(text: str) -> str:
    """A name without invisible differences: stripped, in NFC, and with plain spaces."""
    text = text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")
    return text.strip()


def keyword(field: str, value: object) -> str | None:
    if isinstance(value, bool) or value in (0, 1):
        value = str(int(value == 1))
    if not isinstance(value, str):
        return None
    text = folded(value).removesuffix(".0")
    return KEYWORDS[field].get(text) or (None if text[:1] in "-+." else KEYWORDS[field].get(spelling(text)))


def boolean(value: object) -> bool | None:
    """True or False for a word or a digit that means yes or no. None for anything else."""
    if isinstance(value, str):
        return _BOOLEANS.get(folded(value).removesuffix(".0").removesuffix(",0").removesuffix("."))
    return bool(value) if value in (0, 1) else None


def mark_shown(text: str) -> DecimalMark | None:
    """The decimal mark, if the number can be read only one way, as 1,5 can."""
    if len(text) > 60 or not (amount := _AMOUNT.fullmatch(folded(text))):
        return None
    point, comma = (bool(pattern.fullmatch(amount[2])) for pattern in _WITH_MARK.values())
    return None if point == comma else "point" if point else "comma"


def number(text: str, field: str, mark: DecimalMark | None) -> float:
    if text.isascii() and text.isdigit() and len(text) < 19:
        return int(text)
    text, units = folded(text).replace("−", "-").replace("\u2019", "'"), _UNITS.get(field, {})
    if "s" in units and (clock := _CLOCK.fullmatch(text)):
        return (int(clock[1]) * 3_600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))) * units["s"]
    amount = _AMOUNT.fullmatch(text) if len(text) < 400 else None
    if (
        amount is None
        or ((unit := amount[1] or amount[3]) and unit not in units)
        or (amount[1] and amount[3])
    ):
        raise ValueError("should be a valid number")
    digits = amount[2]
    if not _EITHER_WAY.fullmatch(digits):
        mark = "point" if _WITH_MARK["point"].fullmatch(digits) else "comma"
    elif field.endswith("tokens") and not (mark and digits.endswith("000")):
        # Tokens are whole, so only three zeros can be decimals.
        mark = "point" if "," in digits else "comma"
    elif mark is None:
        whole = re.sub("[.,]", "", digits)
        raise AmbiguousError(
            "decimal",
            f"{digits} is either {whole} or a little over {whole[:-3]}, and no other number settles it; "
            "give --decimal point or --decimal comma",
        )
    if not _WITH_MARK[mark].fullmatch(digits):
        raise ValueError("should be a valid number")
    plain = re.sub("[, ']", "", digits) if mark == "point" else re.sub("[. ']", "", digits).replace(",", ".")
    try:
        value = float(plain) * units.get(unit, 1)
    except ValueError:
        raise ValueError("should be a valid number") from None
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def structure(text: str) -> object:
    """JSON in a cell, or the Python that pandas writes there. The text itself if it is neither."""
    if text.startswith(("[", "{")):
        try:
            return from_json(text)
        except ValueError:
            pass
        try:
            with warnings.catch_warnings(action="ignore"):
                return from_json(to_json(ast.literal_eval(text[:_LONGEST_LITERAL])))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            pass
    return text


def in_cell(value: object) -> object:
    return structure(value.strip()) if isinstance(value, str) else value


def items(value: object) -> object:
    """A list from `a`, `a, b`, `a;b`, `a|b`, `["a", "b"]` or PostgreSQL's `{a,b}`."""
    if isinstance(value := in_cell(value), str):
        bracketed = value[:1] + value[-1:] in ("[]", "{}")
        parts = (part.strip().strip("\"'") for part in _ITEM_BREAK.split(value[1:-1] if bracketed else value))
        return [part for part in parts if part]
    if value == {}:
        return []
    return [value] if isinstance(value, int | float) and not isinstance(value, bool) else value
