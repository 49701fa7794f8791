"""What the tools that read and edit files refuse."""

from trackrecord.processors.insights.lessons.cause import Cause

EDITOR_CAUSES = (
    Cause(
        "edit_ambiguous",
        (r"found \d+ matches of|multiple occurrences|old_str\w* .{0,80}not unique",),
        "The text to replace is in the file more than once.",
        ("Give {tool} enough of the lines around it to make the match unique.",),
        "The text to replace is one short line.",
        0.85,
        one_for_a_tool=True,
    ),
    Cause(
        "empty_edit",
        (r"(new|old)_str\w*\W+and\W+(new|old)_str\w*\W+(must be different|are (exactly )?the same)",),
        "The new text was the same as the old.",
        ("Send an edit only when its new text differs from the old.",),
        "The file already has the change.",
        0.85,
        one_for_a_tool=True,
    ),
    Cause(
        "edit_mismatch",
        (
            r"(string|text) to (replace|find) not found|old_str\w* .{0,80}(not found|not appear)",
            r"does not match anything|could not find the string to|search block failed to",
            r"patch (does not apply|failed: \S+:\d)|hunks? .{0,12}failed",
            r"failed to find (expected lines|context)",
            r"no replacement was performed, old_str|could not find .*oldtext must match exactly",
        ),
        "The edit was written against text that is not in the file in that form.",
        (
            "Read the lines just before editing them, and copy the old text from that "
            "result, whitespace included.",
        ),
        "The file was not read since it last changed.",
        0.85,
        one_for_a_tool=True,
    ),
    Cause(
        "edit_rejected",
        (r"edit (has |would have )?introduced (new )?syntax error",),
        "{tool} checks the file as it would be after the edit, and refuses an edit that fails the check.",
        ("Read the errors that it lists, and the lines around the edit, before sending a changed one.",),
        "The edit starts or ends inside a block.",
        0.8,
        one_for_a_tool=True,
        tasks=4,
    ),
    Cause(
        "file_exists",
        (r"file already exists.*cannot overwrite",),
        "{tool} does not create a file over one that exists.",
        ("Edit a file that is already there, instead of creating it again.",),
        "The run has written that path before.",
        0.85,
        one_for_a_tool=True,
    ),
    Cause(
        "bad_range",
        (r"invalid `?(view_range|insert_line)`?(?: parameter)?:.*(number of lines|range of lines)",),
        "A line was named that the file does not have.",
        ("Find out the file's length before naming lines near its end.",),
        "No earlier result shows the file's length.",
        0.8,
        one_for_a_tool=True,
    ),
    Cause(
        "unread_file",
        (r"has not been read yet|modified since (it was )?read",),
        "{tool} changes a file only if it was read since it last changed.",
        ("Read a file before changing it, and again after a formatter or a command has touched it.",),
        "The file was not read since it last changed.",
        0.85,
        one_for_a_tool=True,
    ),
    Cause(
        "relative_path",
        (r"(should|must) be (an )?absolute|not an absolute path",),
        "{tool} takes only absolute paths.",
        ("Give {tool} paths that start with `/`.",),
        "The path does not start with `/`.",
        0.85,
        one_for_a_tool=True,
    ),
)
