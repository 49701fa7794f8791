"""An environment of its own for each peer, under build/, made when its pins change."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parents[2]
_LAYERS = ("schemas", "inputs", "processors", "streams")
_OURS = ("pydantic", "msgspec", "cramjam")
"""The checks and the processors run on these, so a peer has the worker's versions unless it needs its own."""


def python_for(module: str) -> Path:
    folder = ROOT / "build" / "speed" / module
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    pins = (Path(__file__).parent / "pins" / f"{module}.txt").read_text()
    pins += "".join(f"{name}=={version(name)}\n" for name in _OURS if f"{name}==" not in pins)
    if installed.exists() and installed.read_text() == pins:
        return python
    print(f"Installing the environment of {module} ...", flush=True)
    subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
    subprocess.run(
        [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *pins.split()], check=True
    )
    # Links, since installing trackrecord would bring Faust along.
    package = next(folder.glob("lib/python*/site-packages")) / "trackrecord"
    package.mkdir()
    for layer in _LAYERS:
        (package / layer).symlink_to(ROOT / layer)
    installed.write_text(pins)
    return python
