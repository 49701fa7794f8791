"""Child processes that never outlive this one, and loopback ports for them to listen on."""

import contextlib
import os
import random
import signal
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# Nothing is ever written to this pipe: its readers wake when this process ends, however it ends.
# Unlike PR_SET_PDEATHSIG, that works on macOS, reaches grandchildren, and ignores which thread spawned.
_LIFELINE, _HELD_UNTIL_EXIT = os.pipe()
_EXEC_BESIDE_A_SENTRY = f"""
( (trap '' HUP INT TERM; read -r _; kill -s KILL 0) </dev/fd/{_LIFELINE} >/dev/null 2>&1 & )
exec "$@"
"""

# Below the range that systems use for outgoing connections, which could take a port while its server is down.
_PORTS = range(20000, 32000)
_ports_handed_out: set[int] = set()


def spawn(command: Sequence[str | Path], **popen_kwargs: Any) -> subprocess.Popen[Any]:
    """Start `command` in a session of its own, which is killed when this process ends, even by SIGKILL.

    The pid is the command's own. A command that does not exist exits with 127.
    """
    popen_kwargs.setdefault("stdin", subprocess.DEVNULL)
    popen_kwargs["pass_fds"] = (*popen_kwargs.get("pass_fds", ()), _LIFELINE)
    return subprocess.Popen(
        ["/bin/sh", "-c", _EXEC_BESIDE_A_SENTRY, "spawn", *command], start_new_session=True, **popen_kwargs
    )


def end(process: subprocess.Popen[Any], grace_s: float = 0) -> None:
    """Kill a spawned process and all that it started. With `grace_s`, SIGTERM gets that long first."""
    try:
        if grace_s:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(grace_s)
    finally:
        # macOS answers EPERM for a group of zombies.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def log_tail(log: Path, lines: int = 40) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-lines:])


def free_port(preferred: int | None = None) -> int:
    """A loopback port that nothing listens on, and never the same one twice."""
    # Not the shared generator: two processes that seed it alike would pick the same ports.
    candidates = random.SystemRandom().sample(_PORTS, 200)
    for port in [preferred, *candidates] if preferred else candidates:
        if port not in _ports_handed_out and _can_listen(port):
            _ports_handed_out.add(port)
            return port
    raise OSError(f"no free port between {_PORTS.start} and {_PORTS.stop}")


def _can_listen(port: int) -> bool:
    try:
        with socket.create_server(("127.0.0.1", port)):
            return True
    except OSError:
        return False
