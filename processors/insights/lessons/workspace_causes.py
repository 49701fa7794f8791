"""The failures of agents that work with files, programs and code. The first that matches is taken."""

from trackrecord.processors.insights.lessons.cause import NAME, Cause, settle
from trackrecord.processors.insights.lessons.editor_causes import EDITOR_CAUSES

_PROGRAM = r"(?P<name>[\w.+-]{1,60})"
# Code, or input for a program that has ended, lands in the shell too.
_NO_STRAY_WORD = (
    r"(?!(?:eof|import|from|def|class|print|self|return|try|except|else|pass|eol|quit|move|[ynq]|\d+"
    r"|\w*error|failed|stderr|output|const|let|var|end|with|the|this|-[\w-]*|\w+\.(?:txt|py|json|md)):)"
)
_FILE_PROGRAMS = "cat|nl|head|tail|sed|grep|rg|find|wc|awk|cp|mv|rm|chmod|cd|diff|stat"

WORKSPACE_CAUSES = (
    Cause(
        "not_bash",
        (r"\b(?:da)?sh: \d+: (?:source|\[\[|shopt|pushd|declare): not found",),
        why="The shell that read it was sh.",
        prevention=(settle("what only bash has can be used"),),
        early_sign="Errors start with `sh:`, not `bash:`.",
        confidence=0.85,
        one_for_a_tool=True,
    ),
    Cause(
        "shell_syntax",
        (r"sh: .*(?:syntax error|unexpected eof|unterminated quoted|here-document|bad substitution)",),
        symptom=True,
    ),
    Cause(
        "shell_busy",
        (r"previous command is still running",),
        prevention=("Do not assume that the last command has ended.",),
        confidence=0.85,
        one_for_a_tool=True,
    ),
    Cause(
        "conda_inactive",
        (r"run 'conda init' before|not been properly configured to use 'conda activate",),
        prevention=(settle("`conda activate` works"),),
        confidence=0.85,
        one_for_a_tool=True,
    ),
    Cause(
        "missing_command",
        (
            rf"command not found: {_PROGRAM}",
            rf"(?<![\w./+-]){_NO_STRAY_WORD}{_PROGRAM}: command not found",
            rf"sh: (?:\d+: )?{_NO_STRAY_WORD}{_PROGRAM}: not found",
            rf"'{_PROGRAM}' is not recognized as",
            # `pytest`, `env/bin/pytest` and `python -m pytest` fail for one reason.
            rf"sh: (?:line \d+: |\d+: )?\S*/bin/(?!activate){_PROGRAM}: (?:no such file|not found)",
            r"python[\d.]*: no module named (?!(?:app|src|tests?|main)$)(?P<name>\w+)$",
            rf"\bspawn {_PROGRAM} enoent",
            r"^command not found|executable file not found",
        ),
        why="{name} was not found as it was called.",
        prevention=(settle("{name} can be run"),),
        early_sign="A program is run that no earlier call has shown to exist.",
        confidence=0.85,
    ),
    Cause("unknown_test", (r"^error: not found: ",), one_for_a_tool=True, source="shell", tasks=10),
    Cause(
        "own_module",
        (r"no module named '?(?:repro\w*|tests?(?:_\w+)?|(?:\w+_|my|test)?app|src|main)(?:['.]|$)",),
        confidence=0.75,
        one_for_a_tool=True,
        symptom=True,
    ),
    Cause(
        "missing_submodule",
        (r"no module named '(?P<name>\w+\.[\w.]{1,60})'", r"cannot find module '(?:@[\w.-]+/|(?!@))[\w.-]*/"),
        symptom=True,
    ),
    Cause(
        "missing_module",
        (rf"no module named (?!\S+; ){NAME}", rf"cannot find (?:module|package) {NAME}"),
        why="{name} could not be imported as the code was run.",
        prevention=(settle("{name} can be imported"),),
        confidence=0.85,
    ),
    Cause(
        "managed_python",
        (r"externally.managed.environment",),
        prevention=(settle("`pip install` works"),),
        confidence=0.85,
        one_for_a_tool=True,
    ),
    Cause(
        "not_executable",
        (r"sh: (?:line \d+: |\d+: )?(?:\./\S+|\S+\.(?:sh|py)): permission denied",),
        prevention=(
            "Do not assume that such a file may be used as it was tried: check its permissions first.",
        ),
        confidence=0.8,
        one_for_a_tool=True,
    ),
    Cause(
        "git_identity",
        (r"unable to auto-detect email|author identity unknown|please tell me who you are|empty ident name",),
        prevention=(
            "Do not assume that git has an author's name and address here: set them before a commit.",
        ),
        early_sign="`git config user.email` prints nothing.",
        confidence=0.85,
        one_for_a_tool=True,
    ),
    Cause(
        "disk_full",
        (r"no space left on device|disk quota exceeded",),
        prevention=("Do not assume that there is space for what was tried.",),
        confidence=0.85,
        failure_class="performance",
        one_for_a_tool=True,
    ),
    Cause(
        "port_in_use",
        (r"address already in use|eaddrinuse",),
        prevention=("Do not assume that the port is free.",),
        confidence=0.8,
        one_for_a_tool=True,
    ),
    Cause(
        "needs_input",
        (
            r"eof when reading a line",
            r"(?:input device|stdin) is not a (?:tty|terminal)|terminal prompts disabled",
        ),
        prevention=("Do not assume that a program has a terminal, or input to read.",),
        confidence=0.8,
        one_for_a_tool=True,
    ),
    Cause(
        "ascii_locale",
        (r"'ascii' codec can't (?:en|de)code",),
        prevention=(settle("text other than ASCII works"),),
        confidence=0.8,
        one_for_a_tool=True,
        source="shell",
        tasks=3,
    ),
    Cause(
        "missing_table",
        (r"no such table|relation \S+ does not exist|table \S+ doesn't exist",),
        prevention=("Do not assume that a table exists until the run has seen or made it.",),
        confidence=0.8,
        one_for_a_tool=True,
        source="shell",
    ),
    *EDITOR_CAUSES,
    Cause(
        "missing_script",
        (
            r"python[\d.]*: can't open file .*no such file",
            r"^error: file or directory not found: ",
            r"failed to import test module: \w+$",
        ),
        symptom=True,
    ),
    Cause(
        "wrong_path",
        (rf"^(?:\S*sh: (?:line \d+: |\d+: )?)?(?:{_FILE_PROGRAMS}): .*(?:no such file|can't cd to)",),
        source="shell",
        symptom=True,
    ),
    Cause(
        "missing_file",
        (
            r"no such file|enoent|filenotfound|cannot find the (file|path)",
            r"(?<!in )(?<!in the )\b(file(path)?|path|directory) (\S+ )?(was |is |does )?not (found|exist)",
        ),
        prevention=(settle("this path can be used"),),
        confidence=0.8,
        one_for_a_tool=True,
        tasks=4,
    ),
    Cause(
        "bad_indentation",
        (r"indentationerror|taberror",),
        prevention=("Do not assume that Python code is indented as it was meant to be: check it first.",),
        confidence=0.75,
        one_for_a_tool=True,
        tasks=4,
    ),
    Cause("syntax_error", (r"syntaxerror(?!.*json)",), confidence=0.7, symptom=True),
)
