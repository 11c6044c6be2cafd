"""A bundle as devices use it: unpacked once, and checked before every use, since programs can write to it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from buildctl.bundle import archive
from buildctl.bundle.manifest import Manifest
from buildctl.core import digests
from buildctl.core.errors import BuildctlError, UsageError, suggest
from buildctl.recipe.model import Recipe
from buildctl.recipe.platform import Platform
from buildctl.store.context import Context


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    folder: Path
    origin: Path
    """The archive or folder that the user named."""

    @property
    def title(self) -> str:
        return self.manifest.build.title

    @property
    def recipe(self) -> Recipe:
        return self.manifest.build.recipe

    @property
    def platform(self) -> Platform:
        return self.manifest.build.platform

    def program(self, name: str) -> str:
        """The path in the bundle of a program that is given as `bin/x` or `x`."""
        programs = {
            path for path, file in self.manifest.files.items() if file.executable or file.link
        }
        name = name.removeprefix("./")
        for path in (f"bin/{name}", name):
            if path in programs:
                return path
        known = [path.removeprefix("bin/") for path in programs if path.startswith("bin/")]
        raise UsageError(
            f"{self.title} has no program `{name}`",
            remedy=suggest(name.removeprefix("bin/"), known),
        )


def unpacked(context: Context, path: Path) -> Bundle:
    if path.is_dir():
        return Bundle(archive.verify(path), path.resolve(), path.resolve())
    manifest = archive.read_manifest(path)

    def is_intact(folder: Path) -> bool:
        try:
            return archive.verify(folder) == manifest
        except (BuildctlError, OSError):
            return False

    folder = context.store.ensure(
        "unpacked", digests.of_file(path)[:32], partial(archive.unpack, path), is_intact
    )
    return Bundle(manifest, folder, path.resolve())
