"""All that the release offered is still there. What moves needs an entry in `compat/aliases.py`."""

import inspect
import json
import re
import subprocess
import sys
from importlib import import_module

import pytest

from tests.released import surface
from trackrecord.compat.aliases import ALIASES

RELEASED = json.loads(surface.FILE.read_text())
MODULES = RELEASED["modules"]
TAKE_INPUT = ("commands", "settings", "routes", "events_in")
_TYPES = {"string", "number", "integer", "boolean", "null", "array", "object"}
MADE_FROM_MIGRATED_STATE = {
    "processors.calls.loops.Loops",
    "processors.improvements.advisor.Advisor",
    "processors.incidents.Incident",
    "processors.pages.page.Page",
    "processors.signals.Signals",
    "processors.thresholds.Gauge",
    "processors.version_records.VersionRecord",
    "processors.windows.Windows",
}
"""The engine makes these, and their arguments are their stored fields. Their members are still held."""


def assert_none(faults):
    if faults := list(faults):
        pytest.fail("\n".join([f"users of the release would meet {len(faults)} breaks:", *faults]), False)


def holds(fact, present):
    """A choice still holds where any text is taken, and a type where a wider one is."""
    if fact.startswith("="):
        return bool({fact, "string", "any"} & set(present))
    wider = {"any", "number"} if fact == "integer" else {"any"} if fact in _TYPES else set()
    return bool({fact, *wider} & set(present))


def lost(released, present):
    for name, facts in released.items():
        if name not in present:
            yield f"{name} is gone"
        elif missing := [fact for fact in facts if not holds(fact, present[name])]:
            yield f"{name} has lost {missing}, and now has {present[name]}"


def newly_required(released, present):
    for name, facts in present.items():
        parent = re.sub(r"[. ][^. ]*$", "", name)
        is_field = not name.endswith(("[]", "*"))
        if is_field and name not in released and parent in released and "optional" not in facts:
            yield f"{name} is new, and required"


@pytest.mark.parametrize("section", surface.SECTIONS)
def test_nothing_is_lost_of(section):
    released, present = RELEASED[section], surface.SECTIONS[section]()
    assert released
    assert_none(
        [*lost(released, present), *(newly_required(released, present) if section in TAKE_INPUT else ())]
    )


def _signature(text):
    """The reverse of `surface.parameters`."""
    bare = text.removeprefix("async ")[1:-1].replace("=", "=0")
    return inspect.signature(eval(f"lambda {bare}: 0"))


def why_calls_break(released, present):
    """None if every call that fits the released parameters gives the same ones their values today."""
    if released == present or not released:
        return None
    if not present:
        return "it cannot be called"
    if released.startswith("async") != present.startswith("async"):
        return "one is async and the other is not"
    old, new = list(_signature(released).parameters.values()), _signature(present)
    kinds = {parameter.kind for parameter in new.parameters.values()}
    if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) and p.kind not in kinds for p in old):
        return "it takes no further arguments any more"
    named = [p for p in old if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    for given in (named, [p for p in named if p.default is p.empty]):
        for by_place in (lambda p: p.kind != p.KEYWORD_ONLY, lambda p: p.kind == p.POSITIONAL_ONLY):
            try:
                bound = new.bind(*filter(by_place, given), **{p.name: p for p in given if not by_place(p)})
            except TypeError as error:
                return str(error)
            for name, p in bound.arguments.items():
                if isinstance(p, inspect.Parameter) and p.kind != p.POSITIONAL_ONLY and p.name != name:
                    return f"{name} is in the place of {p.name}"
    return None


def _changed_call(name, released, present):
    if why := why_calls_break(released, present):
        yield f"{name}{released} is now {present or 'no function'}: {why}"


def _class_faults(name, released, kind):
    if not inspect.isclass(kind):
        yield f"{name} is no class any more"
        return
    if name.removeprefix("trackrecord.") not in MADE_FROM_MIGRATED_STATE:
        yield from _changed_call(name, released.get("call", ""), surface.parameters(kind))
    members = {}
    bases = [base.split(":") for base in reversed(released.get("bases", ()))]
    for each in [*(MODULES[module][base] for module, base in bases), released]:
        members |= dict.fromkeys(each.get("fields", "").split(), "") | each.get("methods", {})
    for member, call in members.items():
        if not surface.has_member(kind, member):
            yield f"{name}.{member} is gone"
        elif call:
            yield from _changed_call(f"{name}.{member}", call, surface.member_parameters(kind, member))


def _module_faults(path, names):
    try:
        module = import_module(path)
    except ImportError as error:
        yield f"{path} cannot be imported: {error}"
        return
    for name, released in names.items():
        if not hasattr(module, name):
            yield f"{path}.{name} is gone"
        elif isinstance(released, dict):
            yield from _class_faults(f"{path}.{name}", released, getattr(module, name))
        elif released:
            yield from _changed_call(f"{path}.{name}", released, surface.parameters(getattr(module, name)))


@pytest.mark.parametrize("layer", surface.LAYERS)
def test_every_public_name_is_at_its_old_path_and_takes_its_old_calls(layer):
    paths = [path for path in MODULES if path.split(".")[0] == layer]
    assert paths
    assert_none(fault for path in paths for fault in _module_faults(f"trackrecord.{path}", MODULES[path]))


_IMPORT_EACH = """
import sys
from importlib import import_module

for path in sys.argv[1:]:
    package, _, child = path.rpartition(".")
    try:
        exec(f"from {package} import {child} as found")
        module = import_module(path)
    except ImportError as error:
        print(f"from {package} import {child}: {error}")
        continue
    if found is not module:
        print(f"from {package} import {child} gives {found!r}, which is not {module!r}")

by_file = {}
for name, module in list(sys.modules.items()):
    if name.startswith("trackrecord.") and by_file.setdefault(module.__file__, module) is not module:
        print(f"{name} is a second copy of {by_file[module.__file__].__name__}")
"""


@pytest.mark.parametrize("order", [1, -1], ids=["packages first", "modules first"])
def test_each_module_imports_from_its_old_package_and_is_loaded_once(order):
    """In a new process, since what was imported before decides which way an import takes."""
    paths = [f"trackrecord.{path}" for path in sorted(MODULES)[::order]]
    done = subprocess.run(
        [sys.executable, "-c", _IMPORT_EACH, *paths], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert_none(done.stdout.splitlines())


def _alias_faults(old, new):
    package, _, name = old.rpartition(".")
    try:
        present = surface.ours(new)
        found = surface.ours(old) if inspect.ismodule(present) else getattr(surface.ours(package), name)
    except (ImportError, AttributeError) as error:
        yield f"{old} -> {new}: {error}"
    else:
        if found is not present:
            yield f"{old} gives {found!r}, which is not {new}"


def test_every_alias_gives_the_very_thing_that_its_new_path_gives():
    assert_none(fault for old, new in ALIASES.items() for fault in _alias_faults(old, new))


@pytest.mark.parametrize(
    ("present", "breaks"),
    [
        ("(a, b=, d=, *, c=)", False),
        ("(a=, b=, c=)", False),
        ("(*args, **more)", False),
        ("(b, a=, *, c=)", True),
        ("(a, d=, b=, *, c=)", True),
        ("(a, b, *, c=)", True),
        ("(a, *, b=, c=)", True),
        ("(a, /, b=, *, c=)", True),
        ("(a, b=, *, c=, d)", True),
        ("(a, b=)", True),
        ("async (a, b=, *, c=)", True),
        ("", True),
    ],
)
def test_which_changes_of_parameters_count_as_a_break(present, breaks):
    assert bool(why_calls_break("(a, b=, *, c=)", present)) == breaks
