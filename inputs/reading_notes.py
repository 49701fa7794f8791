"""What to tell the user of files that were read: the same for the commands, the API and the MCP server."""

import shlex

from trackrecord.inputs.dimensions import LEFT_OUT
from trackrecord.inputs.event_files import EventFiles
from trackrecord.inputs.lines import WINDOWS_1252
from trackrecord.inputs.otlp.files import NO_RUNS
from trackrecord.inputs.readers import WARNING
from trackrecord.inputs.saved.formats import OTLP
from trackrecord.inputs.saved.names import spelling
from trackrecord.inputs.saved.scores import NO_NUMBERS
from trackrecord.inputs.saved.survey import MAX_NAMES
from trackrecord.inputs.saved.verdicts import UNKNOWN_WORDS
from trackrecord.schemas.dimensions import CONDITION
from trackrecord.schemas.wording import counted, listed

_SKIPPED_SHOWN = 5
_NAMED = 3


def doubts(files: EventFiles) -> list[str]:
    """Warnings about input that was read, but perhaps not as the user meant it."""
    said = [f"--map {theirs} matched no column and no value" for theirs in files.unused_renames()]
    if any(facts.why_empty or not facts.foreign for facts in files.facts):
        said += [
            f"--dimension {column} matched no column with a value"
            for name, column in files.options.dimensions
            if CONDITION + name not in files.survey.renamed.values()
        ]
    said += [
        f"{note} ({count:,}×)" for note, count in files.survey.notes.items() if note.startswith(LEFT_OUT)
    ]
    said += [
        f"{note.removeprefix(WARNING)}: {count:,}"
        for note, count in files.survey.notes.items()
        if note.startswith(WARNING)
    ]
    said += [
        f"{files.survey.first_losses[name]}; the value is left out, and its record counts ({count:,}×)"
        for name, count in files.survey.losses.items()
    ]
    if files.fractions:
        said.append(
            f"{listed(files.fractions, _NAMED)}: quality never exceeds 1, but its scale is 0 to 100; "
            "if these are fractions, multiply them by 100, or keep them apart with "
            "--map quality=measures.quality"
        )
    if files.serials:
        said.append(
            f"{listed(files.serials, _NAMED)}: its times lie in 1970; for Excel's days, give --map time=date"
        )
    if recoded := [facts.name for facts in files.facts if WINDOWS_1252 in facts.traits]:
        said.append(
            f"{listed(recoded, _NAMED)}: not UTF-8, so read as {WINDOWS_1252}; --encoding names another"
        )
    for how in sorted(files.survey.cut_short, reverse=True):
        said.append(f"more fields were {how}: only the first {MAX_NAMES} are listed")
    for one, other in sorted(files.labels.alike):
        rule = shlex.quote(f"{other}={one}")
        said.append(f"{one!r} and {other!r} count as two names; if they are one, give --map {rule}")
    if files.labels.has_more_alike:
        said.append(f"more names look alike: only the first {len(files.labels.alike)} pairs are listed")
    for name in sorted(files.survey.ignored):
        if spelling(name) in ("duration", "latency", "elapsed"):
            column = shlex.quote(name)
            said.append(f"{name} has no unit; give --map {column}=duration_s or --map {column}=duration_ms")
    if count := files.survey.notes[UNKNOWN_WORDS]:
        said.append(f"{UNKNOWN_WORDS}: {count:,}; --map THEIRS=timeout, say, keeps them")
    if (shared := files.survey.shared_ids).count:
        said.append(
            f"rows that have an earlier row's id but differ from it count as events of their own: "
            f"{shared.count:,}, the first at {shared.first_place}. Equal rows count once; "
            "to count those too, give --map id="
        )
    if count := files.survey.notes[NO_NUMBERS]:
        said.append(f"{NO_NUMBERS}: {count:,}")
    if any(field == "type" for field, _ in files.survey.causes):
        said.append("if type means the kind of task, give --map type=task_type")
    if ("agent", "is missing") in files.survey.causes:
        said.append("some records name no agent; give --agent NAME, or --map THEIRS=agent")
    if any(reason.startswith("an outcome needs") for _, reason in files.survey.causes):
        said.append("some records have no verdict; if it has another name, give --map THEIRS=success")
    return said


def why_no_events(files: EventFiles) -> str | None:
    if files.read > files.refused:
        return None
    if files.read:
        why = f"each of the {counted(files.read, 'record')} was refused"
    elif any(facts.format == OTLP for facts in files.facts):
        why = NO_RUNS
    elif said := next((facts.why_empty for facts in files.facts if facts.why_empty), None):
        why = said
    elif any(facts.foreign for facts in files.facts):
        why = "no turn of a session is in it"
    elif any(facts.skipped for facts in files.facts):
        why = files.facts[0].skipped if len(files.facts) == 1 else "no file holds any"
    else:
        why = "it is empty"
    return f"{listed(files.names, _NAMED)}: no events: {why}"


def notes_on(files: EventFiles) -> list[str]:
    """Every warning, once the files are read."""
    said = []
    skipped = [facts for facts in files.facts if facts.skipped]
    for facts in skipped[:_SKIPPED_SHOWN]:
        said.append(f"{facts.name} was passed over: {facts.skipped}")
    if len(skipped) > _SKIPPED_SHOWN:
        said.append(f"{len(skipped):,} files were passed over in all; `trackrecord check` lists them")
    if files.survey.ignored:
        said.append(f"unknown fields were ignored: {', '.join(sorted(files.survey.ignored))[:600]}")
    said += doubts(files)
    if 0 < files.refused < files.read:
        said.append(f"{files.refused:,} of {files.read:,} records refused; the rest were taken")
    return said
