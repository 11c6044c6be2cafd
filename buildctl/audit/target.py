"""The device that files are audited against, and what is known of how they are used."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import msgspec

from buildctl.audit.findings import Severity
from buildctl.recipe.model import Recipe
from buildctl.recipe.platform import Platform

_BUNDLE = "$(bundle)"


@dataclass(frozen=True)
class AuditTarget:
    """A platform, with what a recipe, a package or the command line adds to it."""

    platform: Platform
    soc: str = ""
    kernels: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    has_recipe: bool = False
    """With a recipe, whatever the files rely on could have been declared."""
    host_symbols: Sequence[str] = ()
    """These are globs of the symbols that the program which loads the libraries defines."""
    build_paths: Sequence[str] = ()
    """These are folders of the build machine. With none known, the usual ones are looked for."""
    system_libraries: Sequence[Path] = ()
    """These folders of this machine hold copies of the platform's own libraries."""
    in_wheel: bool = False
    """Python loads a wheel's libraries, and its code may load one of them before another."""
    missing_library: Severity = "error"
    """A library that is nowhere is only a warning where another package may bring it."""

    @classmethod
    def of(cls, platform: Platform, recipe: Recipe | None) -> Self:
        """Combine a platform with what a recipe declares about its device."""
        if recipe is None:
            return cls(platform)
        device = recipe.device
        target = cls(
            platform,
            soc=device.soc,
            kernels=recipe.checks.kernels,
            environment=device.environment,
            has_recipe=True,
            host_symbols=device.symbols,
        )
        api = max(platform.api, device.api)
        return target.with_libraries(device.libraries).with_platform(api=api)

    def with_platform(self, **values: Any) -> Self:
        """Return a copy whose platform has other values in some fields."""
        return replace(self, platform=msgspec.structs.replace(self.platform, **values))

    def with_libraries(self, libraries: Sequence[str]) -> Self:
        """Return a copy whose device has more libraries."""
        return self.with_platform(libraries=[*self.platform.libraries, *libraries])

    def bundle_paths(self, variable: str, separators: str) -> list[str]:
        """Return those entries of a list in the environment that are paths in the bundle."""
        paths = []
        for entry in re.split(f"[{separators}]", self.environment.get(variable, "")):
            if entry.startswith(_BUNDLE):
                paths.append("." + entry.removeprefix(_BUNDLE))
        return paths
