"""What the dashboard sends to answer an alert or move a baseline, and the command that each becomes."""

import glob
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter

from trackrecord.processors.detectors.reviews import ACCEPTABLE
from trackrecord.processors.record.silences import ALL
from trackrecord.schemas.patterns import Described
from trackrecord.web.api.queries import Query

KINDS_ANSWERED = {"accept": ACCEPTABLE, "reject": ("regression",)}
"""Any kind can be silenced."""
_Number = Annotated[int, Field(ge=0, le=2**31)]
_Name = Annotated[str, Field(max_length=200)]
_Span = Annotated[float, Field(gt=0, le=366 * 86_400)]


class _Signed(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, frozen=True)

    id: str = Field(min_length=16, max_length=100)
    """Random, and the same for each retry: the answer then acts once."""
    by: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    """Who answers."""
    note: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
    """Why."""

    def _command(self, action: str, agent: str, **fields: object) -> dict[str, Any]:
        return {"id": self.id, "by": self.by, "note": self.note, "action": action, "agent": agent, **fields}


class OfAnAlert(_Signed):
    agent: _Name
    """The alert's; `*` for one about the fleet."""
    alert_id: _Name
    """In full. It is refused unless that alert is firing."""


class Accept(OfAnAlert):
    answer: Literal["accept"]
    in_force: _Number | None
    """It is refused unless the baseline of this number is still in force."""

    def command(self) -> dict[str, Any]:
        return self._command("approve_review", self.agent, alert_id=self.alert_id, in_force=self.in_force)


class Reject(OfAnAlert):
    answer: Literal["reject"]

    def command(self) -> dict[str, Any]:
        return self._command("reject_review", self.agent, alert_id=self.alert_id)


class Mute(OfAnAlert):
    answer: Literal["silence"]
    kind: _Name
    """The alert's. All of that kind are silenced: the agent's, or for an alert about the fleet everyone's."""
    duration_s: _Span

    def command(self, *, of_the_fleet: bool = False) -> dict[str, Any]:
        # A silence takes a pattern, and a name may look like one.
        pattern = ALL if of_the_fleet else glob.escape(self.agent)
        return self._command("silence", pattern, alert_kind=self.kind, duration_s=self.duration_s)


class Unmute(_Signed):
    answer: Literal["end_silence"]
    number: _Number
    """The silence's."""

    def command(self) -> dict[str, Any]:
        return self._command("end_silence", ALL, number=self.number)


class _OfABaseline(_Signed):
    agent: _Name
    in_force: _Number | None
    """It is refused unless the baseline of this number is still in force."""


class Promote(_OfABaseline):
    answer: Literal["promote"]
    parts: tuple[_Name, _Name, _Name] = ("", "", "")
    """The version's model, prompt and system. All are empty for runs that name none."""
    since: str | None = None
    """Take only the runs from this time on. With no `parts`, they are those of all versions."""

    def command(self) -> dict[str, Any]:
        parts = dict(zip(("model_version", "prompt_version", "system_version"), self.parts, strict=True))
        return self._command(
            "promote_baseline", self.agent, since=self.since, in_force=self.in_force, **parts
        )


class RollBack(_OfABaseline):
    answer: Literal["roll_back"]
    number: _Number
    """The baseline to return to."""

    def command(self) -> dict[str, Any]:
        return self._command("rollback_baseline", self.agent, number=self.number, in_force=self.in_force)


Answer = Annotated[Accept | Reject | Mute | Unmute | Promote | RollBack, Field(discriminator="answer")]
ANSWER: TypeAdapter[Answer] = TypeAdapter(Answer)


class Answered(Described):
    state: Literal["done", "repeated", "waiting"]
    """`repeated`: it had come before. `waiting` (202): it is stored, and nothing has carried it out yet."""
    message: str


class AccessQuery(Query):
    origin: str | None = None
    """That of the page which would send the answers."""


class Access(Described):
    read_only: str | None
    """Why no answers are taken. Null if they are."""
    needs_token: bool
    kinds: dict[str, list[str]]
    """The kinds of alert that `accept` and `reject` apply to."""
