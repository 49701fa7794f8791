"""What the tools that read and edit files refuse."""

from trackrecord.processors.insights.lessons.cause import Cause

EDITOR_CAUSES = (
    Cause(
        "edit_ambiguous",
        (r"found \d+ matches of|multiple (?:\(\d+\) )?occurrences|old_str\w* .{0,80}not unique",),
        confidence=0.85,
        one_for_a_tool=True,
    ),
    Cause(
        "empty_edit",
        (r"(new|old)_str\w*\W+and\W+(new|old)_str\w*\W+(must be different|are (exactly )?the same)",),
        confidence=0.85,
        one_for_a_tool=True,
    ),
    Cause(
        "edit_mismatch",
        (
            r"(string|text) to (replace|find) not found|old_str\w* .{0,80}(not found|not appear)",
            r"does not match anything|search block failed to",
            r"could not find the (?:following )?(?:string|lines) to",
            r"patch (does not apply|failed: \S+:\d)|hunks? .{0,12}failed",
            r"failed to find (expected lines|context)",
            r"no replacement was performed, old_str|could not find .*oldtext must match exactly",
        ),
        prevention=("Do not assume that the old text is in the file exactly as it is sent.",),
        confidence=0.85,
        one_for_a_tool=True,
    ),
    Cause(
        "edit_rejected",
        (r"edit (has |would have )?introduced (new )?syntax error", r"^edit failed\b.{0,80}syntax error"),
        confidence=0.8,
        one_for_a_tool=True,
        tasks=4,
    ),
    Cause("file_exists", (r"file already exists.*cannot overwrite",), confidence=0.85, one_for_a_tool=True),
    Cause(
        "bad_range",
        (r"invalid `?(view_range|insert_line)`?(?: parameter)?:.*(number of lines|range of lines)",),
        confidence=0.8,
        one_for_a_tool=True,
    ),
    Cause(
        "unread_file",
        (r"has not been read yet|modified since (it was )?read",),
        confidence=0.85,
        one_for_a_tool=True,
    ),
    Cause(
        "relative_path",
        (r"(should|must) be (an )?absolute|not an absolute path",),
        confidence=0.85,
        one_for_a_tool=True,
        source="service",
    ),
)
