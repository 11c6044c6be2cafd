"""Devices run a bundle from a copy that is unpacked once into the store.

Programs can write to that copy, so it is checked before every use.
"""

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
class UnpackedBundle:
    """This is a bundle whose files are in a folder of this machine."""

    manifest: Manifest
    folder: Path
    origin: Path
    """The archive or folder that the user named."""

    @property
    def title(self) -> str:
        """Return the bundle's full name, with its version and platform."""
        return self.manifest.build.title

    @property
    def recipe(self) -> Recipe:
        """Return the recipe that the bundle was built from."""
        return self.manifest.build.recipe

    @property
    def platform(self) -> Platform:
        """Return the platform that the bundle was built for."""
        return self.manifest.build.platform

    @property
    def archive(self) -> Path:
        """Return the bundle's archive, or the place where it would lie beside its folder."""
        if self.origin.is_dir():
            return self.origin.with_name(self.title + archive.SUFFIX)
        return self.origin

    def program(self, name: str) -> str:
        """Return the path in the bundle of a program that is given as `bin/x` or `x`."""
        files = self.manifest.files
        programs = {path for path, file in files.items() if file.executable or file.link}
        name = name.removeprefix("./")
        for path in (f"bin/{name}", name):
            if path in programs:
                return path
        known = [path.removeprefix("bin/") for path in programs if path.startswith("bin/")]
        raise UsageError(
            f"{self.title} has no program `{name}`",
            remedy=suggest(name.removeprefix("bin/"), known),
        )


def unpacked(context: Context, path: Path) -> UnpackedBundle:
    """Return the bundle at a path, unpacked and checked against its manifest."""
    origin = path.resolve()
    if path.is_dir():
        return UnpackedBundle(archive.verify(path), origin, origin)
    manifest = archive.read_manifest(path)

    def is_intact(folder: Path) -> bool:
        try:
            return archive.verify(folder) == manifest
        except (BuildctlError, OSError):
            return False

    name = digests.of_file(path)[:32]
    folder = context.store.ensure("unpacked", name, partial(archive.unpack, path), is_intact)
    return UnpackedBundle(manifest, folder, origin)
