"""Unpacking the bundles that a build needs: its tools each in a folder, and its libraries in one prefix."""

from dataclasses import dataclass
from pathlib import Path

from buildctl.builders.workspace import Workspace
from buildctl.bundle import archive
from buildctl.bundle.manifest import LICENSES, File, is_payload
from buildctl.core import files
from buildctl.core.errors import BuildctlError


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
                top, _, rest = name.partition("/")
                target = f"{top}/{manifest.name}/{rest}" if top == LICENSES else name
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
