"""All settings: the rules, and how one process reaches Kafka and serves its metrics."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from trackrecord.schemas.dimensions import DimensionName
from trackrecord.schemas.input_settings import (
    ClaudeCodeSettings,
    OtlpSettings,
    ServeSettings,
    comma_separated,
)
from trackrecord.schemas.notify_settings import NotifyEntries, service_of
from trackrecord.schemas.reflect_settings import ReflectSettings
from trackrecord.schemas.remote import server_url
from trackrecord.schemas.rules import Rules
from trackrecord.schemas.section import Section
from trackrecord.schemas.times import Seconds

_ADDRESS = re.compile(r"([\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?")
_TOKEN_URL = re.compile(
    r"(https://([\w.-]+|\[[0-9a-fA-F:]+\])|http://(localhost|127\.0\.0\.1|\[::1\]))(:\d{1,5})?(/[!-~]*)?"
)


def _addresses(broker: str) -> str:
    addresses = []
    for address in broker.split(","):
        match = _ADDRESS.fullmatch(address.strip())
        if match is None or not 0 < int(match[2] or 9092) < 65_536:
            hint = ". The address of `up` or `serve` goes in --url" * ("http" in address and "://" in address)
            raise ValueError(f"should be HOST:PORT, or several with commas between{hint}")
        addresses.append(f"{match[1]}:{match[2] or 9092}")
    return ",".join(addresses)


def _our_server(url: str) -> str:
    if service_of(url) != "webhook":
        raise ValueError("is the address of `up` or `serve`. One for alerts belongs under a line [[notify]]")
    return server_url(url)


def _token_url(url: str) -> str:
    if not _TOKEN_URL.fullmatch(url):
        raise ValueError("should be an https:// address with no user or password in it (http:// on loopback)")
    return url


def _pairs(value: object) -> object:
    """A variable's name loses its case, so the environment gives all extensions as one text."""
    if not isinstance(value, str):
        return value
    if not all("=" in pair for pair in value.split(",")):
        raise ValueError("should be a table, or NAME=VALUE with commas between")
    return dict(pair.strip().split("=", 1) for pair in value.split(","))


def _extensions(extensions: dict[str, str]) -> dict[str, str]:
    for name, value in extensions.items():
        if name == "auth" or not re.fullmatch(r"[A-Za-z]+", name) or not re.fullmatch(r"[ -~]+", value):
            raise ValueError(f"{name!r} should be a name of letters, not auth, with a value in plain ASCII")
    return extensions


class OAuth(Section):
    token_url: Annotated[str, AfterValidator(_token_url)] | None = None
    """The endpoint that gives tokens for client credentials."""
    client_id: str | None = None
    """The client's id at that endpoint."""
    client_secret: SecretStr | None = None
    """Its secret. Best given as `TRACKRECORD_SECURITY__OAUTH__CLIENT_SECRET`."""
    scope: str | None = None
    """The scopes to ask for, with spaces between."""
    provider: str | None = Field(None, pattern=r"^[\w.]+:[\w.]+$")
    """Instead of an endpoint: `"module:callable"`, which returns a token, or a token and its expiry."""
    extensions: Annotated[dict[str, str], BeforeValidator(_pairs), AfterValidator(_extensions)] = {}
    """SASL extensions, as a table or as `NAME=VALUE,NAME=VALUE`."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = [value is not None for value in (self.token_url, self.client_id, self.client_secret)]
        if self.provider and (any(given) or self.scope):
            raise ValueError("give either provider, or token_url with its client and scope")
        if any(given) and not all(given):
            raise ValueError("token_url, client_id and client_secret go together")
        return self


class Security(Section):
    tls: bool = False
    """Connect with TLS. Naming a CA or a certificate turns it on too."""
    ca_file: str | None = None
    """PEM file of the authorities to trust, instead of the system's."""
    cert_file: str | None = None
    """PEM file of this client's certificate."""
    key_file: str | None = None
    """PEM file of its key."""
    key_password: SecretStr | None = None
    """The key's password."""
    sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    """The SASL mechanism."""
    username: str | None = None
    """The SASL user."""
    password: SecretStr | None = None
    """The SASL password. Best given as `TRACKRECORD_SECURITY__PASSWORD`."""
    oauth: OAuth = OAuth()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.sasl == "OAUTHBEARER":
            if not (self.oauth.token_url or self.oauth.provider):
                raise ValueError("OAUTHBEARER needs oauth.token_url or oauth.provider")
            if self.username is not None or self.password is not None:
                raise ValueError("OAUTHBEARER takes no username or password: see oauth.client_id")
            return self
        if self.oauth != OAuth():
            raise ValueError('the oauth settings need sasl = "OAUTHBEARER"')
        given = [value is not None for value in (self.sasl, self.username, self.password)]
        if any(given) and not all(given):
            raise ValueError("sasl, username and password go together")
        return self


class MetricSettings(Section):
    dimensions: Annotated[
        tuple[DimensionName, ...], BeforeValidator(comma_separated), Field(max_length=2)
    ] = ()
    """The dimensions whose values become labels, such as `["tenant"]`. By default, none."""
    values: int = Field(10, ge=1, le=50)
    """How many values of each get series of their own, for one agent. The rest are pooled."""


class Settings(Rules):
    """Each comes from a flag, else a `TRACKRECORD_*` variable, else the `--config` file."""

    model_config = ConfigDict(hide_input_in_errors=True)

    broker: Annotated[str, AfterValidator(_addresses)] = "localhost:9092"
    """Kafka's address, or several with commas between."""
    url: Annotated[str, AfterValidator(_our_server)] | None = None
    """The address of `up` or `serve`. Commands then go there, and not to the broker."""
    data: str = Field("trackrecord-data", min_length=1)
    """The folder in which `up` keeps its state."""
    prefix: str = Field("trackrecord", pattern=r"^[A-Za-z0-9_][A-Za-z0-9._-]{0,149}$")
    """Starts the name of every topic and consumer group, and labels every metric."""
    host: str = "127.0.0.1"
    """Where `up`, the worker and `serve` listen."""
    port: int = Field(8066, ge=0, le=65_535)
    """The port of the worker's metrics and health."""
    partitions: int = Field(8, ge=1, le=4_096)
    """Partitions of the topics that are created. The ledger's number is final, and caps the workers."""
    replication: int | None = Field(None, ge=1)
    """Replicas of the topics that are created. By default one a broker, at most 3, if the cluster allows."""
    compression: Literal["zstd", "lz4", "snappy", "gzip", "none"] = "zstd"
    """Of the ledger's records and of the events that are sent."""
    request_timeout: Seconds = Field(10, ge=1, le=60)
    """How long a broker may take to answer. One frozen broker can stall the workers for this long."""
    max_request_bytes: int | None = Field(None, ge=1_000_000)
    """The most that one request writes to a broker, for a service that limits it."""
    ledger_retention: Seconds = Field(7 * 86_400, ge=60)
    """How long a newly created ledger keeps its records."""
    checkpoint_interval: Seconds = Field(30, gt=0)
    """Time between a partition's checkpoints. After a crash, so much may be folded and published again."""
    tick_interval: Seconds = Field(5, gt=0)
    """Time between the clock's entries in the ledger."""
    session_timeout: Seconds = Field(6, ge=6, le=300)
    """A worker silent for this long loses its partitions. Raise it if workers exit because they stalled."""
    standby: bool = False
    """Also hold and fold the other workers' partitions, to take them over without a restore."""
    stuck_after: Seconds = Field(60, ge=1)
    """A worker that makes no progress for this long fails `/healthz`."""
    max_record_bytes: int = Field(1_048_576, ge=1_000, le=64 * 1_048_576)
    """A longer record or line is refused."""
    confine_commands: bool = False
    """Refuse commands on any topic but their own, for clusters with ACLs."""
    security: Security = Security()
    otlp: OtlpSettings = OtlpSettings()
    claude_code: ClaudeCodeSettings = ClaudeCodeSettings()
    serve: ServeSettings = ServeSettings()
    metrics: MetricSettings = MetricSettings()
    reflect: ReflectSettings = ReflectSettings()
    notify: NotifyEntries = Field((), max_length=50)
    """Where alerts are sent: one `[[notify]]` table for each endpoint."""

    @model_validator(mode="before")
    @classmethod
    def _waiting_for_dimensions(cls, values: object) -> object:
        """The customer is often on the request's span, which ends well after a run inside it."""
        if not isinstance(values, dict):
            return values
        otlp, traces = values.get("otlp"), values.get("traces", {})
        if isinstance(otlp, dict) and otlp.get("dimensions") and isinstance(traces, dict):
            return values | {"traces": {"always_wait": True} | traces}
        return values
