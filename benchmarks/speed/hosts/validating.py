"""The yardstick for a replay: each line of a file through one plain pydantic model, and nothing else.

The model has the fields of the outcomes and tool calls of the contract, without their bounds.
"""

import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict


class Event(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    agent: str
    type: str = "task_outcome"
    id: str | None = None
    time: float | str | None = None
    run_id: str | None = None
    model_version: str | None = None
    prompt_version: str | None = None
    system_version: str | None = None
    success: bool | None = None
    status: str | None = None
    assumed: bool | None = None
    task_id: str | None = None
    task_type: str | None = None
    description: str | None = None
    domains: list[str] | None = None
    tags: list[str] | None = None
    complexity: float | None = None
    previous_agent: str | None = None
    duration_s: float | None = None
    estimated_duration_s: float | None = None
    tokens: float | None = None
    cost_usd: float | None = None
    quality: float | None = None
    scores: dict[str, float | None] | None = None
    iterations: float | None = None
    iteration_reason: str | None = None
    error: str | None = None
    measures: dict[str, float | bool | None] | None = None
    location: str | None = None
    practices: list[str] | None = None
    findings: list[dict[str, str | float | None]] | None = None
    lessons_applied: list[str] | None = None
    tool: str | None = None
    ok: bool | None = None
    target: str | None = None
    args: Any = None
    result: Any = None
    result_digest: str | None = None
    plugin: str | None = None
    phase: str | None = None
    continues: bool | None = None


if __name__ == "__main__":
    with Path(sys.argv[1]).open("rb") as lines:
        for line in lines:
            Event.model_validate_json(line)
