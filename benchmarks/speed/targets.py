"""A measured figure beside the bound that it should keep."""

from typing import NamedTuple


class Target(NamedTuple):
    what: str
    met: bool


def at_least(what: str, figure: float, bound: float) -> Target:
    return Target(f"{what}: {figure:.2f} ×, at least {bound:g}", figure >= bound)


def at_most(what: str, figure: float, bound: float) -> Target:
    return Target(f"{what}: {figure:.2f} ×, at most {bound:g}", figure <= bound)
