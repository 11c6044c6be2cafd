"""Compilers, qemu and other programs come from conda-forge.

They are pinned by hash, and installed into the store when they are first needed.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from buildctl.core import digests, files
from buildctl.core.errors import MissingError, UsageError
from buildctl.core.host import HOST as HOST
from buildctl.inputs.lock import Lock
from buildctl.recipe.step import CondaPackage
from buildctl.store.context import Context

TOOLS = ("bubblewrap", "make 4.4.*", "patchelf", "pkgconf")
"""Every build may use these, and buildctl itself does."""
DEVICE_LIBRARIES = ("libgcc", "libstdcxx")
"""A device has these and the sysroot does not, so an emulated device needs them."""
_SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
_PINNED_HOST = "x86_64"
_SEAL = ".buildctl-seal"


def emulator_specs(arch: str) -> tuple[str, ...]:
    """Return the specs of qemu, and of the oldest C library that the built-in platform promises.

    The version of qemu is fixed because qemu 7 computes wrong results.
    """
    return (f"qemu-execve-{arch} 10.*", f"sysroot_{_SUBDIRS[arch]} 2.28.*")


def pin(lock: Lock, specs: Sequence[str], arch: str = HOST) -> list[CondaPackage]:
    """Return the packages that meet the specs on machines of an architecture."""

    def solve() -> list[CondaPackage]:
        from buildctl.inputs import conda_channel

        try:
            return conda_channel.solve(lock.context, specs, _SUBDIRS[arch])
        except UsageError as error:
            if HOST == _PINNED_HOST:
                raise
            raise MissingError(
                error.brief,
                place=error.place,
                detail=error.detail,
                remedy=f"buildctl's compilers and tools are pinned for {_PINNED_HOST} Linux, "
                f"and this machine is {HOST}\n"
                f"build on {_PINNED_HOST} or, if these packages are your own choice, check them",
            ) from error

    return lock.pin("conda", f"{', '.join(sorted(specs))} for {_SUBDIRS[arch]}", solve)


def environment(context: Context, specs: Sequence[str], title: str, arch: str = HOST) -> Path:
    """Pin and install packages, and return their folder."""
    lock = Lock(context)
    packages = pin(lock, specs, arch)
    lock.save()
    return install(context, packages, title)


def location(context: Context, packages: Sequence[CondaPackage]) -> Path:
    """Return the folder that the packages have in the store, whether or not they are installed."""
    digest = digests.of_data([package.sha256 for package in packages])
    # gcc finds its headers by its real path, which is the one that prefix maps must name.
    return context.store.use("conda", digest[:16]).resolve()


def is_installed(context: Context, packages: Sequence[CondaPackage]) -> bool:
    """Tell whether the packages are in the store."""
    return (location(context, packages) / _SEAL).exists()


def is_intact(context: Context, packages: Sequence[CondaPackage]) -> bool:
    """Tell whether the packages are installed, and unchanged since."""
    prefix = location(context, packages)
    return (prefix / _SEAL).exists() and (prefix / _SEAL).read_text() == _signature(prefix)


def install(context: Context, packages: Sequence[CondaPackage], title: str) -> Path:
    """Return the folder with the packages. They are installed if they are missing or changed."""
    # Packages write their folder's path into their files, so they are installed in place.
    # The seal is written last, and marks the folder as whole.
    prefix = location(context, packages)
    with context.store.exclusive("conda", prefix.name):
        seal = prefix / _SEAL
        if is_intact(context, packages):
            return prefix
        context.require_network(title)
        from buildctl.inputs import conda_channel

        # The folder itself stays, since a build that waits for these packages has it mounted.
        for path in (seal, *prefix.glob("*")):
            files.remove(path)
        conda_channel.install(context, packages, prefix, title)
        # This file makes conda's gcc give every program an absolute RPATH into this folder.
        for specs in prefix.glob("lib/gcc/*/*/specs"):
            specs.unlink()
        files.write(seal, _signature(prefix).encode())
        return prefix


def _signature(prefix: Path) -> str:
    """Hash only sizes and whole seconds, which survive a copy of the store to another machine."""
    entries = []
    folders = [str(prefix)]
    while folders:
        for entry in os.scandir(folders.pop()):
            if entry.is_dir(follow_symlinks=False):
                if entry.name != "__pycache__":
                    folders.append(entry.path)
            elif entry.is_file(follow_symlinks=False) and entry.name != _SEAL:
                status = entry.stat()
                entries.append(f"{entry.name} {status.st_size} {int(status.st_mtime)}")
    return digests.of_data(sorted(entries))
