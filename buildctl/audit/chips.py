"""Reads what toolchains/chips/ says about each vendor's accelerators."""

from functools import cache
from typing import Literal

from buildctl.core.documents import Record
from buildctl.core.files import BUILT_IN
from buildctl.recipe import decoding


class Chips(Record, frozen=True):
    """The chips of one vendor."""

    schema: Literal[1]
    families: dict[str, list[str]]
    """The chips of a family run the same device code."""
    libraries: list[str]
    """The vendor's driver and runtime put these on every device that has such a chip."""

    def family(self, soc: str) -> str:
        """Return the family of a chip, or nothing if the chip is not known."""
        for family, members in self.families.items():
            if any(same(soc, member) for member in members):
                return family
        return ""


@cache
def load(vendor: str) -> Chips:
    """Read the file of one vendor."""
    data = decoding.read_versioned(BUILT_IN / "toolchains" / "chips" / f"{vendor}.yaml")
    return decoding.decode(data, Chips, "the chips")


def same(first: str, second: str) -> bool:
    """Tell whether two names mean one chip, as `Ascend910B1`, `ascend910b1` and `910B1` do."""
    return _normalised(first) == _normalised(second)


def _normalised(soc: str) -> str:
    return soc.lower().removeprefix("ascend").replace("-", "_")
