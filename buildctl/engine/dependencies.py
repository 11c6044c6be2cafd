"""Unpacking the bundles that a build needs: its tools each in a folder, and its libraries in one prefix."""

from dataclasses import dataclass
from pathlib import Path

from buildctl.builders.workspace import Workspace
from buildctl.bundle import archive
from buildctl.bundle.manifest import File, Manifest
from buildctl.core import files
from buildctl.core.errors import BuildctlError
from buildctl.recipe.layout import LICENSES, is_payload


@dataclass(frozen=True)
class Dependencies:
    needs: list[Path]
    tools: dict[str, Path]

    def unpack(self, workspace: Workspace) -> None:
        for name, bundle in self.tools.items():
            archive.unpack(bundle, workspace.root / "tools" / name)
        owners: dict[str, tuple[str, File]] = {}
        for bundle in sorted(
            self.needs, key=lambda path: len(archive.read_manifest(path).dependencies)
        ):
            manifest = archive.unpack(bundle, unpacked := workspace.root / "tmp" / "need")
            below = {step.recipe.name for step in manifest.dependencies.values()}
            for name in filter(is_payload, manifest.files):
                target = _place_among_needs(name, manifest)
                if name.startswith(f"{LICENSES}/") and target in owners:
                    continue
                if target not in owners:
                    owners[target] = (manifest.name, manifest.files[name])
                    (workspace.needs / target).parent.mkdir(parents=True, exist_ok=True)
                    (unpacked / name).rename(workspace.needs / target)
                # A bundle has copies of the libraries that it needs, and the originals are here already.
                elif owners[target][1] != manifest.files[name] and owners[target][0] not in below:
                    raise BuildctlError(
                        f"{owners[target][0]} and {manifest.name} are both needed, and both have {name}",
                        remedy="leave it out of one of the two bundles",
                    )
            files.remove(unpacked)

    def restricted(self) -> set[str]:
        """The sha256 of each vendor's file among them."""
        manifests = map(archive.read_manifest, [*self.needs, *self.tools.values()])
        return {
            manifest.files[name].sha256 for manifest in manifests for name in manifest.restricted
        }


def _place_among_needs(name: str, manifest: Manifest) -> str:
    """Give each component's licence texts one place, however many bundles bring them along."""
    top, _, rest = name.partition("/")
    if top != LICENSES:
        return name
    shared = {"needs", "toolchain"}
    shared.update(each.name for each in manifest.components if each.origin == "conan")
    if rest.partition("/")[0] in shared - manifest.build.recipe.sources.keys():
        return name
    return f"{LICENSES}/needs/{manifest.name}/{rest}"
