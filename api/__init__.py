"""The Python API, for notebooks and tests: `replay` events, and `compare` two sets of results.

It starts no process and no event loop, prints nothing, and reads no environment variable.
"""

from typing import TYPE_CHECKING

from trackrecord.compat.lazy import on_first_use

__all__ = [
    "Alert",
    "DeadLetter",
    "GateResult",
    "KeptRun",
    "Results",
    "UnusableInputError",
    "compare",
    "replay",
]

if TYPE_CHECKING:
    from trackrecord.api.comparing import compare
    from trackrecord.api.gating import GateResult
    from trackrecord.api.results import Results, replay
    from trackrecord.api.runs import KeptRun
    from trackrecord.inputs.lines import UnusableInputError
    from trackrecord.schemas.outputs import Alert, DeadLetter
else:
    # Imported on first use, since every command comes through here for `extras`.
    _HOMES = {
        "Alert": "schemas.outputs",
        "DeadLetter": "schemas.outputs",
        "GateResult": "api.gating",
        "KeptRun": "api.runs",
        "Results": "api.results",
        "UnusableInputError": "inputs.lines",
        "compare": "api.comparing",
        "replay": "api.results",
    }
    __getattr__, __dir__ = on_first_use(globals(), _HOMES)
