"""Whether a device can run a bundle, asked before anything is copied to it."""

import re
from dataclasses import dataclass

from buildctl.core.errors import MissingError
from buildctl.core.units import version_key
from buildctl.devices.bundles import Bundle
from buildctl.store.context import Context


@dataclass(frozen=True)
class Facts:
    arch: str
    glibc: str = ""
    api: int = 0
    """Android's API level, and 0 on any other system."""
    soc: str = ""

    @property
    def family(self) -> str:
        return f"{'android' if self.api else 'linux'}-{self.arch}"


def misfit(bundle: Bundle, device: str, facts: Facts) -> MissingError | None:
    def error(needs: str, has: str, remedy: str) -> MissingError:
        brief = f"{bundle.title} does not fit {device}: it needs {needs}, and the device {has}"
        return MissingError(brief, remedy=remedy)

    platform, soc = bundle.platform, bundle.recipe.device.soc
    if facts.family != platform.family:
        other = {"linux-aarch64": "--on qemu or --on ssh://HOST", "linux-x86_64": "--on ssh://HOST"}
        remedy = f"use {other.get(platform.family, '--on adb')}, or build it with --platform {facts.family}"
        return error(platform.family, f"is {facts.family}", remedy)
    if facts.api < platform.api:
        remedy = f"build it for a platform of your own with `api: {facts.api}`"
        return error(f"API level {platform.api}", f"has {facts.api}", remedy)
    if platform.glibc and not facts.glibc:
        return error(
            f"glibc {platform.glibc}",
            "has another C library",
            "define a platform with its own toolchain",
        )
    if version_key(facts.glibc) < version_key(platform.glibc):
        remedy = f"build it for a platform of your own with `glibc: {facts.glibc}`, and a sysroot that old"
        return error(f"glibc {platform.glibc}", f"has {facts.glibc}", remedy)
    # Vendors add letters for the variants of one chip, as in SM8650P.
    if soc and facts.soc and not re.search(rf"(?i){re.escape(soc)}(?!\d)", facts.soc):
        return error(
            f"the SoC {soc}",
            f"has {facts.soc}",
            f"build it for {facts.soc}; `buildctl show` lists options",
        )
    return None


def require(context: Context, bundle: Bundle, device: str, facts: Facts) -> None:
    if error := misfit(bundle, device, facts):
        raise error
    if (soc := bundle.recipe.device.soc) and not facts.soc:
        context.reporter.note(f"{device} does not tell its SoC; {bundle.title} is for {soc}")
