"""This module decides whether a device can run a bundle, before anything is copied to it."""

import re
from dataclasses import dataclass

from buildctl.core.errors import MissingError
from buildctl.core.units import version_key
from buildctl.devices.bundles import UnpackedBundle
from buildctl.recipe.platform import Platform
from buildctl.store.context import Context

_DEVICES_FOR = {
    "linux-aarch64": "--on qemu or --on ssh://HOST",
    "linux-x86_64": "--on ssh://HOST",
    "android-aarch64": "--on adb",
}
"""The built-in platforms, each with the devices that can run its bundles."""
_32_BIT_KERNELS = re.compile(r"arm(v\d.*)?|i[3-6]86")


@dataclass(frozen=True)
class DeviceInfo:
    """This is what a device tells about itself."""

    arch: str
    glibc: str = ""
    api: int = 0
    """Android's API level, and 0 on any other system."""
    soc: str = ""
    is_32_bit: bool = False
    """Whether its programs and libraries are 32-bit, whatever its kernel is."""

    @property
    def family(self) -> str:
        """Return the device's system and architecture in the form of a platform's name."""
        system = "android" if self.api else "linux"
        return f"{system}-{self.arch}"


@dataclass(frozen=True)
class _Unmet:
    """This is a need of the bundle that the device does not meet, in words for an error."""

    needed: str
    found: str
    remedy: str


def require(context: Context, bundle: UnpackedBundle, device: str, info: DeviceInfo) -> None:
    """Raise an error unless the device can run the bundle."""
    error = mismatch(bundle, device, info)
    if error:
        raise error
    soc = bundle.recipe.device.soc
    if soc and not info.soc:
        context.reporter.note(f"{device} does not tell its SoC; {bundle.title} is for {soc}")


def mismatch(bundle: UnpackedBundle, device: str, info: DeviceInfo) -> MissingError | None:
    """Return the error that says why the device cannot run the bundle, or None if it can."""
    unmet = (
        _check_system(bundle.platform, info)
        or _check_glibc(bundle, info.glibc)
        or _check_soc(bundle.recipe.device.soc, info.soc)
    )
    if not unmet:
        return None
    return MissingError(
        f"{bundle.title} does not fit {device}: "
        f"it needs {unmet.needed}, and the device {unmet.found}",
        remedy=unmet.remedy,
    )


def _check_system(platform: Platform, info: DeviceInfo) -> _Unmet | None:
    remedy = f"use {_DEVICES_FOR.get(platform.family, '--on adb')}"
    if info.is_32_bit or _32_BIT_KERNELS.fullmatch(info.arch):
        remedy = (
            "buildctl builds for 64-bit systems only; install one on the device if its CPU allows, "
            f"or {remedy} with another device"
        )
        return _Unmet("a 64-bit system", f"runs a 32-bit one (its kernel is {info.arch})", remedy)
    if info.family != platform.family:
        if info.family in _DEVICES_FOR:
            remedy += f", or build it with --platform {info.family}"
        return _Unmet(platform.family, f"is {info.family}", remedy)
    if info.api < platform.api:
        remedy = f"build it for a platform of your own with `api: {info.api}`"
        return _Unmet(f"API level {platform.api}", f"has {info.api}", remedy)
    return None


def _check_glibc(bundle: UnpackedBundle, found: str) -> _Unmet | None:
    needed = bundle.platform.glibc
    if needed and not found:
        remedy = "define a platform with its own toolchain"
        return _Unmet(f"glibc {needed}", "has another C library", remedy)
    if version_key(found) < version_key(needed):
        remedy = (
            f"build it for a platform of your own with `glibc: {found}`, and a sysroot that old"
        )
        if bundle.recipe.device.glibc == needed:
            remedy = "its recipe asks for that in `device.glibc`; update the device's system"
        return _Unmet(f"glibc {needed}", f"has {found}", remedy)
    return None


def _check_soc(needed: str, found: str) -> _Unmet | None:
    if not needed or not found or _is_chip(found, needed):
        return None
    remedy = f"build it for {found}; `buildctl show` lists options"
    needed_version = _hexagon_version(needed)
    found_version = _hexagon_version(found)
    if not needed_version:
        return _Unmet(f"the SoC {needed}", f"has {found}", remedy)
    # Code for Qualcomm's NPU runs on every chip with the same version of it.
    if found_version == needed_version:
        return None
    need = f"Hexagon {needed_version}, as in the {needed}"
    if found_version:
        return _Unmet(need, f"has {found_version}, in its {found}", remedy)
    remedy = "use a device with a chip that toolchains/chips/hexagon.yaml lists for that version"
    return _Unmet(need, f"has {found}, which is not known to have it", remedy)


def _hexagon_version(soc: str) -> str:
    """Return the version of a chip's Hexagon NPU, or an empty text if none is known."""
    from buildctl.audit import chips

    for version, members in chips.load("hexagon").families.items():
        if any(_is_chip(soc, chip) for chip in members):
            return version
    return ""


def _is_chip(reported: str, chip: str) -> bool:
    # Vendors add letters for the variants of one chip, as in SM8650P.
    return bool(re.search(rf"{re.escape(chip)}(?!\d)", reported, re.IGNORECASE))
