"""Whether a failure bears out its lesson. What no rule has foreseen must end in silence."""

import re
from functools import lru_cache

from msgspec.structs import replace

from trackrecord.processors.insights.lessons.causes import cause_of
from trackrecord.processors.insights.lessons.reflector import Draft, path_in, without_classes
from trackrecord.processors.record.cause_lines import Form, complains, is_summary, read_error, telling_lines
from trackrecord.processors.record.error_templates import teaches_nothing, without_specifics
from trackrecord.schemas.entries import Call, digest

DOUBTFUL, CERTAIN = "?", "!"
MISSING = ("missing_command", "missing_module")
_MOST_MISSING = 4
_LEAST_WORDS = 3
_RUNS_OF_ONE_TASK = 10
_CHANCE_REPEATS_FROM = 100
"""Among this many outcomes two tasks share an error by chance, so one more is needed."""
_OF_MANY_CAUSES = ("timeout", "permission", "service_down", "missing_file")
"""Unrelated commands end so, and such a line tells as little as an unknown one."""
_ONE_RUN_IN, _RUNS_AT_MOST = 20, 20
BAR_RISES_UNTIL = 2 * _ONE_RUN_IN * _RUNS_AT_MOST
_BY_LOOSE_SIGNS = ("unknown", "refusal", "not_found", "invalid_arguments", "insufficient", "stated_remedy")
_WORD = re.compile(r"[^\W\d_]{2,}")
_DENIES = re.compile(
    r"(?i)\b(?:not?|must|should|only|already|blocked|refus\w+|closed|expired|illegal"
    r"|malformed|multiple|ambiguous|usage|required)\b|n't"
)
_EMPTY_TALK = (
    "a an the is was has with while during please try again later error errors failed failure fail occurred "
    "unknown unexpected internal something went wrong tool call command process execution executing execute "
    "running run request operation exit exited code status non zero returned to of in see above below for "
    "details output script job task step result"
)
_SAYS_NOTHING = frozenset(_EMPTY_TALK.split())
_DATA = re.compile(r"""[{<]|\[[{"']|["'][\w-]+["']:|.*[{\[(,:]$""")
_IN_BRACKETS = re.compile(r" \(\S+\)")
_OF_A_SHELL = re.compile(r"\S*sh: |\S+: (?:line )?\d+: \S+: |ModuleNotFoundError: ")
_OF_THE_PROJECT = re.compile(
    r"while importing test module|while loading conftest|ERROR collecting|Ran 1 test in"
)


def is_common(draft: Draft, runs: int, outcomes: int, *, shell: bool) -> bool:
    """A count is always enough, so that a long past does not hide an error that is new."""
    if not draft.tool and draft.category not in ("unknown", "unknown_tool"):
        return True  # It ends runs, and says why.
    is_vague = draft.category == "unknown" or (shell and draft.category in _OF_MANY_CAUSES)
    return runs >= _RUNS_AT_MOST or runs * _ONE_RUN_IN * (1 if is_vague else 2) >= outcomes


def has_recurred(draft: Draft, needs: int, tasks: int, runs: int, outcomes: int) -> bool:
    by_chance = outcomes >= _CHANCE_REPEATS_FROM and draft.category != "missing_command"
    # One task's repeats count only where they are much of the agent's work.
    return tasks >= needs + by_chance or runs >= max(_RUNS_OF_ONE_TASK, outcomes / 4)


def _says_something(line: str, least_words: int) -> bool:
    words = _WORD.findall(without_specifics(line).lower())
    return len(words) >= least_words and not _SAYS_NOTHING.issuperset(words) and not _DATA.match(line)


def _states_a_failure(line: str) -> bool:
    return _says_something(line, _LEAST_WORDS) and (complains(line) or _DENIES.search(line) is not None)


@lru_cache(maxsize=256)
def context_of_an_ending(line: str) -> str:
    """A bare status, or a code such as `exit_cost`, says that a run ended and not why."""
    is_a_code = line.isascii() and " " not in _IN_BRACKETS.sub("", line)
    return CERTAIN if not is_a_code and _says_something(line, 1) else DOUBTFUL


@lru_cache(maxsize=1_024)
def context_of(error: str, category: str, shell: bool) -> str:
    """Equal for failures that agree in all else that they tell, as those of one cause do."""
    if category == "missing_module" and _OF_THE_PROJECT.search(error):
        return DOUBTFUL
    if category == "missing_command" and "syntax error" in error:
        return DOUBTFUL  # Text has landed in the shell, so its words name no programs.
    if category == "missing_file" or (category == "not_found" and path_in(read_error(error).line)):
        # A path that differs each time is a guess. A command's lessons are kept apart by their paths already.
        path = path_in(read_error(error).line)
        return DOUBTFUL if not path else CERTAIN if shell else digest(path).hex()
    if category not in _BY_LOOSE_SIGNS:
        return CERTAIN
    line, form = read_error(error)
    if category == "unknown" and (form is Form.OUTPUT or is_summary(line) or not _states_a_failure(line)):
        return DOUBTFUL
    lines = telling_lines(error)
    others = [each for each in lines if each not in line and line not in each]
    told = [each for each in others if complains(each)]
    # A tool's first line may be the same heading over any cause.
    if not shell and lines and lines[0] in line:
        told += others[:1]
    own = without_classes(line) if shell and category == "unknown" else ""
    return digest("\n".join([own, *sorted({*map(without_specifics, told)})])).hex()


@lru_cache(maxsize=256)
def _also_missing(error: str) -> tuple[str, ...]:
    """The lines that name a missing program or module other than the cause line's."""
    if "\n" not in error or ("not found" not in error and "No module named" not in error):
        return ()
    found = {cause_of(error, shell=True)[1]: "", "": ""}
    for line in telling_lines(error):
        if _OF_A_SHELL.match(line):
            cause, name = cause_of(line, shell=True)
            if cause.category in MISSING:
                found.setdefault(name, line)
            elif cause.category == "shell_syntax" or line.endswith("not found"):
                return ()  # Text has landed in the shell, so its words name no programs.
    return tuple(filter(None, found.values()))[:_MOST_MISSING]


def with_each_missing(call: Call) -> list[Call]:
    """The failed call, and the same once more for each other thing that it lacked."""
    others = _also_missing(call.error)
    return [call, *(replace(call, error=line) for line in others if not teaches_nothing(call))]
