"""Supplies copies of a Linux platform's own libraries, for an audit outside a build."""

from collections.abc import Sequence
from pathlib import Path

from buildctl.inputs import conda
from buildctl.inputs.lock import Lock
from buildctl.recipe import catalog
from buildctl.recipe.platform import Platform
from buildctl.recipe.step import CondaPackage
from buildctl.store.context import Context

_SYSROOT = "sysroot_"
_CXX_RUNTIME = ("libgcc-devel_", "libstdcxx-devel_")


def library_folders(
    context: Context, platform: Platform, pinned: Sequence[CondaPackage] = ()
) -> list[Path]:
    """Return the folders with glibc and the C++ runtime, or raise `MissingError`.

    `pinned` is the toolchain that a bundle was built with. If the toolchain is not in the store,
    only those of its packages that hold the libraries are fetched.
    """
    packages = _toolchain(context, platform, pinned)
    if conda.is_installed(context, packages):
        prefix = conda.location(context, packages)
    else:
        libraries = _named(packages, _SYSROOT, *_CXX_RUNTIME)
        prefix = conda.install(context, libraries, f"the system libraries of {platform.name}")
    triple = f"{platform.arch}-conda-linux-gnu"
    return [prefix / triple / "sysroot/lib64", *sorted(prefix.glob(f"lib/gcc/{triple}/*"))]


def _toolchain(
    context: Context, platform: Platform, pinned: Sequence[CondaPackage]
) -> Sequence[CondaPackage]:
    if _named(pinned, _SYSROOT):
        return pinned
    # The sysroot of an SDK is known only during a build, so the built-in one stands in for it.
    if not any(spec.startswith(_SYSROOT) for spec in platform.toolchain.conda):
        platform = catalog.load_platform(platform.family, context.project)
    return conda.pin(Lock(context), platform.toolchain.conda)


def _named(packages: Sequence[CondaPackage], *prefixes: str) -> list[CondaPackage]:
    return [package for package in packages if Path(package.file).name.startswith(prefixes)]
