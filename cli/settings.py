"""Settings come from a flag, else a `TRACKRECORD_*` variable, else the `--config` file, else the default."""

import argparse
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from trackrecord.cli.failures import UsageError
from trackrecord.cli.terminal import warn
from trackrecord.inputs.config_file import read_config
from trackrecord.schemas.rules import explain, merged
from trackrecord.schemas.settings import Settings

_FLAGS = ("broker", "url", "data", "prefix", "host", "port")
# Kubernetes makes the last two sorts for a Service named trackrecord.
_NOT_SETTINGS = re.compile(r"TRACKRECORD_(CONFIG$|REFLECT_KEY$|NOTIFY_|TEST_|(\w+_)?SERVICE_|(\w+_)?PORT_\d)")


def add_settings(parser: argparse.ArgumentParser, *, broker: bool = True, url: bool = True) -> None:
    group = parser.add_argument_group("settings")
    if broker and url:
        group.add_argument("--url", help="the address of `up` or `serve`, instead of --broker")
    if broker:
        group.add_argument("--broker", metavar="HOST:PORT", help="Kafka's address (default localhost:9092)")
        group.add_argument("--prefix", metavar="NAME", help="the topics' prefix (default trackrecord)")
    group.add_argument("--config", metavar="FILE", help="settings as TOML")
    group.add_argument(
        "--set",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="any one setting, such as pages.false_page_every=1000000; may be repeated",
    )


def add_address(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", dest="serve_port", metavar="N", help="the port to serve on (default 8067)")
    parser.add_argument("--host", metavar="ADDRESS", help="where that listens (default 127.0.0.1)")


def _nested(path: Sequence[str], text: str, source: str) -> dict[str, Any]:
    value: Any = text
    if text.startswith(("[", "{")) and path[0] not in ("security", "broker") and path[-1] != "token":
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            raise UsageError(
                f'{source}: a list or table is written as in TOML, such as ["5m", "1h"]'
            ) from None
    for name in reversed(path[1:]):
        value = {name: value}
    return {path[0]: value}


def _from_environment(environment: Mapping[str, str]) -> list[tuple[str, dict[str, Any]]]:
    layers = []
    for variable, text in sorted(environment.items()):
        if not variable.startswith("TRACKRECORD_") or _NOT_SETTINGS.match(variable):
            continue
        if not text or text.startswith("tcp://"):
            continue
        path = variable.removeprefix("TRACKRECORD_").lower().split("__")
        if path[0] in Settings.model_fields:
            layers.append((variable, _nested(path, text, variable)))
        else:
            warn(f"warning: {variable} is not a setting, and is ignored")
    return layers


def _from_flags(args: argparse.Namespace) -> list[tuple[str, dict[str, Any]]]:
    layers = []
    for assignment in args.set:
        name, equals, text = assignment.partition("=")
        path = [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|([^."]+)', name.strip())]
        if not equals or not path:
            raise UsageError(f"--set {name}: write NAME=VALUE")
        layers.append((f"--set {name}", _nested(path, text, f"--set {name}")))
    if (port := getattr(args, "serve_port", None)) is not None:
        layers.append(("--port", {"serve": {"port": port}}))
    if chosen := getattr(args, "dimension", None):
        layers.append(("--dimension", {"otlp": {"dimensions": dict(chosen)}}))
    given = {flag: getattr(args, flag, None) for flag in _FLAGS}
    if given["broker"] is not None and given["url"] is not None:
        raise UsageError("give either --broker or --url")
    return layers + [(f"--{flag}", {flag: value}) for flag, value in given.items() if value is not None]


def _holds(values: object, place: Sequence[int | str]) -> bool:
    for name in place:
        if not isinstance(values, dict):
            break
        if name not in values:
            return False
        values = values[name]
    return bool(place)


def load_settings(args: argparse.Namespace) -> Settings:
    config = args.config or os.environ.get("TRACKRECORD_CONFIG")
    layers = [(config, read_config(config))] if config else []
    layers += _from_environment(os.environ) + _from_flags(args)
    values: dict[str, Any] = {}
    for _, layer in layers:
        # A broker outranks an address from further down, as --broker does TRACKRECORD_URL.
        if "broker" in layer:
            values.pop("url", None)
        values = merged(values, layer)
    if values.get("url") and getattr(args, "prefix", None) and hasattr(args, "url"):
        raise UsageError("--prefix goes with --broker: a server at --url or TRACKRECORD_URL has its own")
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        place = error.errors()[0]["loc"]
        source = next(
            (name for name, layer in reversed(layers) if _holds(layer, place)), config or "settings"
        )
        raise UsageError(f"{source}: {explain(error)}") from None
