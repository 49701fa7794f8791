"""What lessons need to know of a run that is under way: its failures, and what it has installed."""

import re

from msgspec import Struct

from trackrecord.processors.insights.lessons.fixes import Unfixed
from trackrecord.processors.insights.lessons.reflector import Draft
from trackrecord.processors.record.calls.shell_commands import parts_of, words_of

MAX_INSTALLED = 40
_INSTALLERS = ("pip", "uv", "conda", "mamba", "apt", "apt-get")
_HIDES_FAILURE = frozenset({"|", "||", ";", "&", "--dry-run", "--target", "-t", "--prefix"})
_PACKAGE = re.compile(r"(?:python3?-)?([a-z][\w-]*)(?:[\[=<>~!].*)?")
_MODULES = {
    "opencv_python": "cv2",
    "opencv_python_headless": "cv2",
    "scikit_learn": "sklearn",
    "scikit_image": "skimage",
    "pillow": "pil",
    "beautifulsoup4": "bs4",
}


class OpenRun(Struct, array_like=True):
    lessons: list[str] = []
    unfixed: dict[str, Unfixed] = {}
    """The last failure of each lesson."""
    placed: bool = False
    """The run's outcome has been seen."""
    installed: list[str] = []
    """The last Python packages whose install worked."""

    def note_install(self, command: str) -> None:
        if "uninstall" in command:
            self.installed.clear()
        elif _HIDES_FAILURE.isdisjoint(words_of(command)):
            self.installed = [*dict.fromkeys(self.installed + _packages(command))][-MAX_INSTALLED:]

    def has_installed(self, draft: Draft) -> bool:
        """Whether the module that this error misses is one of them."""
        name = draft.name.lower()
        is_a_module = "No module named" in draft.template and name not in ("", "pip")
        return is_a_module and (name in self.installed or f"py{name}" in self.installed)


def _packages(command: str) -> list[str]:
    names = [
        match[1].replace("-", "_")
        for part in parts_of(command)
        if part.program in _INSTALLERS and "install" in part.operands
        for operand in part.operands[part.operands.index("install") + 1 :]
        if (match := _PACKAGE.fullmatch(operand.lower()))
        and (operand.startswith("python3-") or not part.program.startswith("apt"))
    ]
    return [_MODULES.get(name, name) for name in names]
