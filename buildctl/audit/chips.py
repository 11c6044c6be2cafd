"""What toolchains/chips/ says about each vendor's accelerators."""

from functools import cache
from typing import Literal

from buildctl.core.documents import Record
from buildctl.core.files import BUILT_IN
from buildctl.recipe import checking


class Chips(Record, frozen=True):
    schema: Literal[1]
    families: dict[str, list[str]]
    """The chips that run the same device code."""
    libraries: list[str]
    """What the vendor's driver and runtime put on every device that has one of them."""

    def family(self, soc: str) -> str:
        return next(
            (
                name
                for name, socs in self.families.items()
                if any(same(soc, other) for other in socs)
            ),
            "",
        )


@cache
def load(vendor: str) -> Chips:
    data = checking.read_versioned(BUILT_IN / "toolchains" / "chips" / f"{vendor}.yaml")
    return checking.construct(checking.check(data, Chips, "the chips"), Chips)


def same(first: str, second: str) -> bool:
    """`Ascend910B1`, `ascend910b1` and `910B1` are one chip."""
    return (
        len({name.lower().removeprefix("ascend").replace("-", "_") for name in (first, second)})
        == 1
    )
