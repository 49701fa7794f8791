"""What each tool is for, and how many tokens a call of it should take."""

import re
from functools import lru_cache

from trackrecord.processors.engine.call_log import digests_for
from trackrecord.schemas.call_rules import CallRules, Role
from trackrecord.schemas.entries import Call

_GLOBS = (
    "glob ls listdir listdirectory listdirectorywithsizes directorytree listfiles findfile findfiles "
    "filesearch globfilesearch findbyname"
)
_EDITORS = "strreplaceeditor strreplacebasededittool texteditor fileeditor editor"
_NAMES: dict[Role, str] = {
    "read": "read readfile readtextfile readmediafile readmanyfiles readmultiplefiles readrange view "
    "viewfile viewimage openfile cat notebookread getfilecontents filemap",
    "search": f"{_GLOBS} grep ripgrep rg grepsearch grepfiles searchfile searchfiles searchdir "
    "searchfilecontent searchcode codebasesearch listcodedefinitionnames",
    "edit": f"{_EDITORS} edit multiedit editfile editblock notebookedit editnotebook strreplace replace "
    "replaceinfile replacestringinfile searchreplace searchandreplace insertcontent applypatch applydiff",
    "write": "write writefile writetofile createfile savefile",
    "shell": "bash shell sh powershell terminal exec execcommand executebash executecommand runcommand "
    "runshellcommand runterminalcmd runinterminal runtests bashcommand shellcommand localshell "
    "executeipythoncell bashexecute",
    "delegate": "task agent subagent delegate newtask spawnagent dispatchagent",
}
_COMMANDS: dict[str, Role] = {"view": "read", "create": "write", "write": "write"}
_EDITOR_ROLES = {each: role for command, role in _COMMANDS.items() for each in digests_for(command)}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_PURPOSES = {
    word: purpose
    for purpose, words in {
        "search": "search websearch find grep lookup retrieve retriever",
        "wait": "sleep wait",
        "think": "think",
        "change": "replace update delete create index add",
    }.items()
    for word in words.split()
}
_LIMITS = {"read": 2_000, "edit": 800, "write": 3_000, "shell": 1_000, "search": 800, "delegate": 8_000}
_GLOB_NAMES = frozenset(_GLOBS.split())
_GLOB_LIMIT = 500
LEAST_LIMIT = min(_GLOB_LIMIT, *_LIMITS.values())
ADVICE = {
    "read": "read a range",
    "edit": "split it",
    "write": "generate less",
    "shell": "quieten it",
    "search": "narrow it",
    "delegate": "hand over less",
    "other": "ask it for less",
}


@lru_cache(maxsize=1_024)
def _bare(tool: str) -> str:
    """`read_file`, `ReadFile` and `mcp__files__read_file` are one name."""
    return re.sub(r"[^a-z]", "", re.split(r"__|[./:]", tool)[-1].lower())


@lru_cache(maxsize=1_024)
def usual_role(tool: str) -> Role:
    return _ROLES.get(_bare(tool), "other")


def role_of(tool: str, rules: CallRules) -> Role:
    return rules.roles.get(tool) or usual_role(tool)


def role_of_call(call: Call, rules: CallRules) -> Role:
    """An editor reads, writes or edits, by its `command`."""
    role = rules.roles.get(call.tool) or usual_role(call.tool)
    if role == "edit" and "command" in call.arguments:
        return _EDITOR_ROLES.get(call.arguments["command"], role)
    return role


@lru_cache(maxsize=1_024)
def purpose_of(tool: str) -> str:
    """`search`, `wait`, `think` or nothing, by a word in its name, as in `web_search` or `waitForJob`."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", re.split(r"__|[./:]", tool)[-1])
    found = [_PURPOSES.get(word.lower(), "") for word in words]
    return "" if "change" in found else next(filter(None, found), "")


def token_limit(tool: str, role: Role, rules: CallRules) -> float | None:
    if (limits := rules.token_limits) and (limit := limits.get(tool) or limits.get(role)):
        return limit
    return _GLOB_LIMIT if role == "search" and _bare(tool) in _GLOB_NAMES else _LIMITS.get(role)
