"""The settings of `trackrecord reflect`. They are no rules: the fold never sees them."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AnyHttpUrl, Field, model_validator

from trackrecord.schemas.section import Section
from trackrecord.schemas.times import Seconds

KEY_VARIABLE = "TRACKRECORD_REFLECT_KEY"
"""The API key is no setting, so that it cannot be put into a file or on a command line."""


def _base_url(url: str) -> str:
    try:
        parts = AnyHttpUrl(url)
    except ValueError:
        raise ValueError("should be an http or https address, such as http://localhost:8080/v1") from None
    if parts.username or parts.password:
        raise ValueError(f"should hold no user or password: give the key as {KEY_VARIABLE}")
    return str(parts)


class ReflectSettings(Section):
    endpoint: Annotated[str, AfterValidator(_base_url)] | None = None
    """For `reflect`: an OpenAI-compatible API, up to but without `/chat/completions`. There is no default."""
    model: str | None = Field(None, pattern=r"^\S+$", max_length=200)
    """The model's name there."""
    journal: str | None = None
    """The file that holds what was spent and answered. By default `trackrecord/reflect-PREFIX.db` under
    `$XDG_STATE_HOME`, or else `~/.local/state`."""
    max_tokens: int = Field(200_000, ge=1)
    """The cap on tokens in any one `period`."""
    max_usd: float | None = Field(None, gt=0)
    """The cap on dollars in any one `period`. It needs both prices."""
    period: Seconds = Field(86_400, ge=60, le=366 * 86_400)
    """The sliding span that the caps apply to."""
    input_price: float | None = Field(None, ge=0)
    """Dollars for a million tokens of prompt."""
    output_price: float | None = Field(None, ge=0)
    """Dollars for a million tokens of answer."""
    reading_tokens: int = Field(8_000, ge=3_000, le=8_000)
    """The most for one reading, prompt and answer together."""
    answer_tokens: int = Field(1_000, ge=100)
    """Of those, for the answer and any reasoning before it."""
    below_confidence: float = Field(0.85, ge=0, le=1)
    """A lesson under this is read."""
    top_patterns: int = Field(3, ge=0, le=20)
    """So many of each agent's actionable strengths and weaknesses are read, by utility."""
    growth: float = Field(4, gt=1)
    """A subject is read again once its evidence is this many times what it was."""
    tries: int = Field(2, ge=1, le=10)
    """Failed calls for one subject before it is set aside."""
    timeout: Seconds = Field(120, gt=0)
    """For one call, from connecting to the answer's last byte."""
    backoff: Seconds = Field(2, gt=0)
    """The wait after the endpoint fails. It doubles each time, up to five minutes."""
    answer_format: Literal["json_schema", "json_object", "text"] = "json_schema"
    """The `response_format` to ask for; `text` sends none. The answer is checked in any case."""
    limit_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    """The request's field that limits the answer. Some models take only the second."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("input_price and output_price go together")
        if self.max_usd is not None and self.input_price is None:
            raise ValueError("max_usd needs input_price and output_price")
        if self.reading_tokens - self.answer_tokens < 2_500:
            raise ValueError("answer_tokens should leave 2,500 of reading_tokens for the prompt")
        return self
