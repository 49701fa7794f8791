"""Takes off what a harness wraps around an error: an object, tags, and lines about the call itself."""

import re

_ECHOED_COMMAND = re.compile(r"<command>.*</command>", re.DOTALL)
_TAGS = re.compile(
    r"\A<warning>.*?</warning>|<(system-reminder|environment_details)>.*?(?:</\1>|\Z)"
    r"|</?(?:output\w*|tool_\w+|error\w*|std(?:err|out)|bash-\w+|result|message|observation)>",
    re.DOTALL,
)
_CODE_TAG = re.compile(r"<(?:return|exit)_?code>(-?\d+)</\w+>")
_OBJECT = re.compile(r"""\s*(?:Error:\s*)?(?:\[\s*)?\{\s*["']""")
# Not parsed, since it may be Python's, or cut short.
_FIELD = re.compile(r"""["'](\w+)["']: ?(?:"((?:[^"\\]|\\.)*)|'((?:[^'\\]|\\.)*))""", re.DOTALL)
_FIELDS = (
    ("error", "errormessage", "errormsg", "err", "exception", "stderr", "message", "msg", "detail", "reason"),
    ("output", "aggregatedoutput", "stdout", "text", "content", "result"),
)
"""What went wrong, else what was printed."""
_ESCAPE = re.compile(r"\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|x[0-9a-f]{2}|[nrt\"'\\/])")
_ESCAPED = {"n": "\n", "r": "\n", "t": " "}
_DEPTH = 3
_FENCE = "```"
_ANNOUNCES = re.compile(r"(?i)error|exception|fail|output|result|return|stderr|traceback|exit|status")
_LEAST_SENTENCE = 8
_LABEL = re.compile(r"^(?:Output|Stdout|Stderr|STDOUT|STDERR): +", re.MULTILINE)
_BUILD_STEP = re.compile(r"^#\d+ \d+\.\d+ |^\d+\.\d{2,3} (?=/bin/)", re.MULTILINE)
"""Docker puts the step and its seconds before each line of a build's output."""
_ABOUT_THE_CALL = re.compile(
    r"(?i)\W*(?:(?:wall time|duration|chunk id|original token count|total output lines|command|directory|cwd"
    r"|signal|background pids|process group pgid|open file|python interpreter"
    r"|current (?:working )?directory): .*"
    r"|(?:error: )?\((?:none|empty|no (?:new )?(?:output|content))\)|no (?:new )?output|bash-\$"
    r"|(?:new terminal output|current terminal (?:state|screen)|observation|command executed)"
    r"|the tool execution failed with the following error|\w+ for .*\] result"
    r"|(?:status|success|ok|is_?error): \w+"
    r"|(?:the )?(?:command|process) (?:exited|killed|aborted|terminated) (?:with|by) signal \w+)\W*"
    r"|\[output (?:exceeded|truncated)\b.*\]|[\w-]+@[\w.-]+:\S*[#$](?: .*)?"
)


def _unescaped(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if code[1:] else _ESCAPED.get(code, code)


def _inside(text: str) -> str:
    fields = [(key.lower().replace("_", ""), one or other) for key, one, other in _FIELD.findall(text)]
    for names in _FIELDS:
        if found := [value for key, value in fields if key in names and value.strip()]:
            # A code such as "invalid_request" says less than the sentence beside it.
            sentences = [value for value in found if " " in value]
            return _ESCAPE.sub(_unescaped, "\n".join(sentences or found))
    return ""


def unwrapped(error: str) -> str:
    """An object with no field for a message is left as it is."""
    for _ in range(_DEPTH):
        if "<" in error:
            error = _TAGS.sub("", _CODE_TAG.sub(r"Exit code \1\n", _ECHOED_COMMAND.sub("…", error)))
        if not (_OBJECT.match(error) and (inside := _inside(error))):
            break
        error = inside
    if _FENCE in error:
        error = _without_excerpts(error)
    return _LABEL.sub("", _BUILD_STEP.sub("", error))


def _without_excerpts(error: str) -> str:
    """A sentence that announces no output is followed by the file's text, or by what the tool was sent."""
    said = error.partition(_FENCE)[0]
    is_whole = len(said.split()) >= _LEAST_SENTENCE and not _ANNOUNCES.search(said.removeprefix("Error: "))
    return said.rstrip().removesuffix(":") if is_whole else error


def is_about_the_call(line: str) -> bool:
    """A header, a prompt or a filler, which would be there whatever had gone wrong."""
    return _ABOUT_THE_CALL.fullmatch(line) is not None
