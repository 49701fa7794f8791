"""The settings for foreign formats, and for the server that takes them."""

from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from trackrecord.schemas.dimensions import MAX_DIMENSIONS, DimensionName
from trackrecord.schemas.section import Section

_Topic = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
_Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"\S")]


def _token(token: SecretStr) -> SecretStr:
    """One that was read from a file often ends in a line break."""
    text = token.get_secret_value().strip()
    if not text or not text.isprintable():
        raise ValueError("should be one line of text")
    return SecretStr(text)


def comma_separated(given: object) -> object:
    """A list as a variable or a flag gives it."""
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else given


def _under_their_own_names(given: object) -> object:
    names = comma_separated(given)
    return {str(name): name for name in names} if isinstance(names, list | tuple) else names


class OtlpSettings(Section):
    dimensions: Annotated[
        dict[DimensionName, _Name], Field(max_length=MAX_DIMENSIONS), BeforeValidator(_under_their_own_names)
    ] = {}
    """`NAME = "ATTRIBUTE"`, or a list of attributes: these become a run's dimensions."""
    environments: tuple[str, ...] = ()
    """Take only spans whose `deployment.environment.name` is one of these. By default, all."""
    pass_marks: dict[str, float] = {}
    """`EVALUATION = 0.7`: a score of at least this passes. If any is given, no other evaluation counts."""
    spans_topic: _Topic | None = None
    """A topic of the Collector's Kafka exporter that the workers also read, such as `otlp_spans`."""
    logs_topic: _Topic | None = None
    """The same for its logs, such as `otlp_logs`. Only evaluation results are taken from them."""


class ClaudeCodeSettings(Section):
    agent: _Name | None = None
    """The agent's name for transcripts and hooks. By default the project's folder."""
    model_version: _Name | None = None
    """By default the model that the transcript or the hook names."""
    prompt_version: _Name | None = None
    """The version of your instructions, such as a commit of CLAUDE.md."""
    system_version: _Name | None = None
    """The version of your tools and configuration."""


class ServeSettings(Section):
    port: int = Field(8067, ge=0, le=65_535)
    """Where `up` or `serve` listens."""
    url: str = Field("http://127.0.0.1:8067", pattern=r"^https?://[^\s#?]+$", max_length=200)
    """Where people reach the dashboard. Alerts link to it."""
    run_url: str | None = Field(None, pattern=r"^https?://\S+$", max_length=1_000)
    """Links example runs to your tracing tool. `{run_id}`, `{trace_id}` and `{agent}` are filled in."""
    private: bool = False
    """The dashboard and the API need the token too. A browser asks for it as the password."""
    token: Annotated[SecretStr, Field(min_length=16), AfterValidator(_token)] | None = None
    """Writes must bring it as `Authorization: Bearer`. Best given as `TRACKRECORD_SERVE__TOKEN`."""
    max_body_bytes: int = Field(32 * 1_048_576, ge=1_000, le=1_024 * 1_048_576)
    """A longer request is refused, also if it is this long only after unzipping."""

    @model_validator(mode="after")
    def _can_be_opened(self) -> Self:
        if self.private and self.token is None:
            raise ValueError("private needs a token")
        return self
