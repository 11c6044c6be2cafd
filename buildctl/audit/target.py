"""What files are audited against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import msgspec

from buildctl.recipe.model import Recipe
from buildctl.recipe.platform import Platform


@dataclass(frozen=True)
class Target:
    platform: Platform
    soc: str = ""
    kernels: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    build_paths: Sequence[str] = ()
    """Folders of the build machine. With none known, the usual ones are looked for."""
    symbols: Sequence[str] | None = None
    """What the program that loads the libraries defines. Only a recipe tells."""
    system_libraries: Sequence[Path] = ()
    """Folders of this machine with copies of the platform's own libraries."""

    @classmethod
    def of(cls, platform: Platform, recipe: Recipe | None) -> Self:
        if recipe is None:
            return cls(platform)
        device = recipe.device
        target = cls(
            platform, device.soc, recipe.checks.kernels, device.environment, symbols=device.symbols
        )
        return target.having(device.libraries, api=max(platform.api, device.api))

    def having(self, libraries: Sequence[str] = (), **values: Any) -> Self:
        """With more libraries on the device, and other values for its platform."""
        libraries = [*self.platform.libraries, *libraries]
        return replace(
            self, platform=msgspec.structs.replace(self.platform, libraries=libraries, **values)
        )

    def folders(self, variable: str, separator: str) -> list[str]:
        """The bundle's own folders in a search path of the environment."""
        entries = self.environment.get(variable, "").split(separator)
        return [
            "." + entry.removeprefix("$(bundle)")
            for entry in entries
            if entry.startswith("$(bundle)")
        ]
