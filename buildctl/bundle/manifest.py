"""manifest.json says what a bundle was built from, and what is in it."""

from typing import Literal

from buildctl.core import digests, documents
from buildctl.core.documents import Record
from buildctl.recipe import roles
from buildctl.recipe.layout import is_payload
from buildctl.recipe.step import Step

FORMAT = 1


class File(Record, frozen=True):
    """This describes one file or link in a bundle."""

    sha256: str = ""
    size: int = 0
    executable: bool = False
    link: str = ""


class Component(Record, frozen=True):
    """This is a piece of software that was compiled, linked or copied into the bundle."""

    name: str
    origin: Literal["source", "contained", "recipe", "conan", "toolchain", "sdk"]
    version: str = ""
    license: str = ""
    sha256: str = ""
    purl: str = ""


class Manifest(Record, frozen=True, kw_only=True):
    """This is the whole document."""

    format: int
    name: str
    version: str
    platform: str
    build: Step
    dependencies: dict[str, Step] = {}
    """Every step that `build` needs, at any depth, stands here under its id."""
    components: list[Component] = []
    restricted: list[str] = []
    """These are a vendor's files, which its licence does not let just anyone pass on."""
    debug: str = ""
    """This is the sha256 of the file of debug information beside the bundle, if there is one."""
    files: dict[str, File]
    """This lists everything in the bundle but the manifest itself."""

    @property
    def payload_digest(self) -> str:
        """Return a digest of what the build made, which leaves out the record of its inputs."""
        payload = {name: file for name, file in self.files.items() if is_payload(name)}
        return digests.of_data([payload, self.restricted])

    def carried_inputs(self) -> list[str]:
        """Return a line for each recipe of whose inputs the bundle holds a copy."""
        lines = []
        for step in (self.build, *self.dependencies.values()):
            names = [str(role) for role, local in step.local.items() if local.carried]
            if roles.TOOLCHAIN in names:
                names[names.index(roles.TOOLCHAIN)] += f" file {step.platform.toolchain.file}"
            names += [f"environment.{name}" for name in step.recipe.environment]
            if names:
                lines.append(f"{step.recipe.name}: {', '.join(sorted(names))}")
        return list(dict.fromkeys(lines))


def decode(content: bytes, name: str) -> Manifest:
    """Read the manifest of the bundle with this name."""
    return documents.decode(content, Manifest, newest=FORMAT, name=f"the manifest of {name}")
