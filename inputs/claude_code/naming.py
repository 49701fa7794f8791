"""An agent's name, its run's id and its version: the same from a transcript as from a hook.

A subagent is an agent of its own, `PROJECT/TYPE`: it has another prompt, other tools and often another model,
so in its parent's record it would look like a change of version.
"""

import re

from trackrecord.inputs.translation import Fields
from trackrecord.inputs.untyped import known, mapping, name
from trackrecord.schemas.input_settings import ClaudeCodeSettings

_NO_PROJECT = "claude-code"
_NO_TYPE = "subagent"
_MAX_NAME = 200
_MAX_TYPE = 80
_MAX_PATH = 4_096
_FOLDER = re.compile(r"[^/\\]+")
_WORKTREE = re.compile(r"[/\\]\.claude[/\\]worktrees[/\\]")


def project_of(cwd: str, transcript_path: str) -> str:
    """The folder that the session began in, wherever under it the agent has gone since.

    Transcripts are filed under that folder's path, with a dash for all but letters and digits.
    """
    cwd = _WORKTREE.split(cwd[:_MAX_PATH])[0]
    filed_under = set(_FOLDER.findall(transcript_path[-_MAX_PATH:]))
    dashed = re.sub(r"[^A-Za-z0-9]", "-", cwd)
    folders = list(_FOLDER.finditer(cwd))
    begun_in = [folder for folder in folders if dashed[: folder.end()] in filed_under] or folders
    return name(begun_in[-1][0]) if begun_in else ""


def agent_of(settings: ClaudeCodeSettings, project: str, subagent: str, subagent_type: str) -> str:
    agent = settings.agent or project or _NO_PROJECT
    if not subagent:
        return agent
    ending = f"/{subagent_type[:_MAX_TYPE] or _NO_TYPE}"
    return agent[: _MAX_NAME - len(ending)] + ending


def run_of(session: str, subagent: str) -> str:
    # Subagents' ids are short, and recur between sessions.
    return f"{session}/{subagent}" if subagent else session


def model_of(line: Fields) -> str:
    """The model that wrote the line. Empty for the messages that Claude Code makes up itself."""
    model = name(mapping(line.get("message")).get("model"))
    return "" if model == "<synthetic>" else model


def version_of(settings: ClaudeCodeSettings, model: str) -> Fields:
    return known(
        model_version=settings.model_version or model,
        prompt_version=settings.prompt_version,
        system_version=settings.system_version,
    )
