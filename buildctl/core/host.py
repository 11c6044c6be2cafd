"""This module says what machine buildctl runs on, and whether that machine can build.

It must load on every system, so it imports nothing that only some of them have.
"""

import os
import sys

from buildctl.core.errors import MissingError

if hasattr(os, "uname"):
    SYSTEM = os.uname().sysname
    HOST = os.uname().machine
else:
    SYSTEM = "Windows"
    HOST = os.environ.get("PROCESSOR_ARCHITECTURE", sys.platform)

_BUILD_ARCHITECTURES = ("x86_64", "aarch64")
_SYSTEM_NAMES = {"Darwin": "macOS"}
_WAYS_TO_LINUX = {
    "Darwin": "install it in a Linux virtual machine or container (Lima, Docker Desktop)",
    "Windows": "install it in WSL 2 (`wsl --install`), or in a Linux container",
}
_ELSEWHERE = "install it on a Linux machine, or in a Linux virtual machine"


def require_linux() -> None:
    """Refuse to go on under another system, which lacks the store's locks and the compilers."""
    if SYSTEM != "Linux":
        raise MissingError(
            f"buildctl needs Linux, and this machine runs {_SYSTEM_NAMES.get(SYSTEM, SYSTEM)}",
            remedy=f"{_WAYS_TO_LINUX.get(SYSTEM, _ELSEWHERE)}, and run it there",
        )


def require_build_machine() -> None:
    """Refuse to go on unless the pinned compilers can run here."""
    require_linux()
    if HOST not in _BUILD_ARCHITECTURES:
        raise MissingError(
            f"building needs Linux on x86_64 or aarch64, and this machine is {HOST}",
            remedy="build on such a machine, then copy the bundle here or use `buildctl pull`",
        )
