"""This module lists the folders of the machine that a step's build is shown."""

import re
from importlib.util import find_spec
from pathlib import Path

from buildctl.core import files
from buildctl.core.errors import UsageError
from buildctl.inputs import conda
from buildctl.inputs.conan.cache import ConanCache
from buildctl.inputs.supplies import Supplies
from buildctl.isolation.world import Mount
from buildctl.recipe.step import Step
from buildctl.store.context import Context

CMAKE = "cmake"
CODE = "code/buildctl"
CONAN = "conan"
JOBS = "jobs"
OBJECTS = "objects"

_UNUSABLE = re.compile(r"""[;$"'\\,:=#\n]""")


def of_sdk(name: str) -> str:
    """Return the name of an SDK's mount."""
    return f"sdks/{name}"


def of_inputs(context: Context, step: Step, supplies: Supplies) -> dict[str, Mount]:
    """Return the mounts of the step's pinned inputs, and make the folders that are still missing.

    A program that is installed on demand then appears in a mount that is already there.
    """
    found = {str(role): Mount(conda.location(context, step.conda[role])) for role in step.conda}
    if step.recipe.conan:
        found[CONAN] = Mount(ConanCache(context, step).folder)
    for mount in found.values():
        mount.folder.mkdir(parents=True, exist_ok=True)
    for name, pin in step.sdks.items():
        sdk = supplies.sdks[pin.digest]
        found[of_sdk(name)] = Mount(sdk.path, is_movable=not sdk.beside)
    return found


def of_buildctl() -> dict[str, Mount]:
    """Return the mounts of what comes with this installation."""
    # To import the package would take longer than to configure a small project.
    package = find_spec("cmake")
    assert package and package.origin
    return {
        CMAKE: Mount(Path(package.origin).with_name("data").resolve()),
        CODE: Mount(files.PACKAGE),
    }


def in_place(context: Context, step: Step, supplies: Supplies) -> list[Path]:
    """Return the inputs that hold their own paths, and so must be seen where they really are."""
    paths = [conda.location(context, packages) for packages in step.conda.values()]
    for pin in step.sdks.values():
        sdk = supplies.sdks[pin.digest]
        paths += [sdk.path, *sdk.beside]
    for local in step.compiler_folders.values():
        tree = supplies.trees[local.digest]
        paths += [tree.root, *tree.outside]
    return paths


def require_usable(folder: Path) -> None:
    """Refuse a folder whose path would break the commands that it goes into."""
    character = _UNUSABLE.search(str(folder))
    if character:
        raise UsageError(
            f"CMake and the linker cannot work with the {character[0]!r} in {folder}",
            remedy="rename that folder or, if it is the store, set BUILDCTL_HOME to another",
        )
