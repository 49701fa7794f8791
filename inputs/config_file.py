"""Settings as TOML, for `--config` and for the keyword `settings`."""

import tomllib
from pathlib import Path
from typing import Any

from trackrecord.inputs.lines import UnusableInputError


def read_config(name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(name).read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UnusableInputError(f"{name}: not TOML in UTF-8: {error}") from None
