"""A wheel is built with two pinned Pythons: the device's, and the same version for this machine."""

import re
from collections.abc import Sequence

from buildctl.core.errors import UsageError
from buildctl.inputs import conda
from buildctl.inputs.lock import Lock
from buildctl.recipe.model import Wheel
from buildctl.recipe.platform import Platform
from buildctl.recipe.roles import CondaRole
from buildctl.recipe.step import CondaPackage
from buildctl.recipe.text import place_of, with_place

_PYTHON_PACKAGE = re.compile(r".*/(?:lib)?python-(\d[^-]*)-")


def pin(
    lock: Lock, wheel: Wheel, platform: Platform, other_specs: Sequence[str] = ()
) -> dict[CondaRole, list[CondaPackage]]:
    """Pin both Pythons. This machine's is installed together with the recipe's other packages."""
    place = place_of(wheel.python)
    if platform.os != "linux":
        raise UsageError(f"wheels are built for Linux only, not for {platform.name}", place=place)
    if not re.fullmatch(r"3\.(1[1-9]|[2-9]\d)", wheel.python):
        raise UsageError(
            f"cannot build for Python `{wheel.python}`",
            place=place,
            remedy="name 3.11, 3.12 or later",
        )
    # From 3.13 on, the build string tells the usual interpreter from the free-threaded one.
    build = f"*_cp{wheel.python.replace('.', '')}"
    if wheel.python in ("3.11", "3.12"):
        build = "*_cpython"
    spec = with_place(f"python {wheel.python}.* {build}", place)
    versions = {}
    for package in conda.pin(lock, [spec], platform.arch):
        match = _PYTHON_PACKAGE.match(package.file)
        if match:
            versions[package] = match[1]
    same_version = f"python =={max(versions.values())} {build}"
    return {
        CondaRole.PYTHON: list(versions),
        CondaRole.PACKAGES: conda.pin(lock, [*other_specs, same_version]),
    }
