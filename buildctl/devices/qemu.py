"""The emulated device is a pinned qemu with the oldest C library that the platform promises."""

import os
import re
from pathlib import Path

from buildctl.core import digests, process
from buildctl.core.errors import MissingError, UsageError, suggest
from buildctl.core.units import version_key
from buildctl.devices.bundles import UnpackedBundle
from buildctl.devices.device import Invocation
from buildctl.devices.local import LocalDevice
from buildctl.inputs import conda
from buildctl.store.context import Context

_GLIBC_WITH_QEMU = (2, 28)


class QemuDevice(LocalDevice):
    """This device starts programs under qemu's user-mode emulation of one CPU."""

    emulated = True

    def __init__(self, context: Context, bundle: UnpackedBundle, cpu: str) -> None:
        _require_emulable(bundle)
        arch = bundle.platform.arch
        self.cpu = cpu or bundle.platform.cpu or "max"
        super().__init__(context, bundle, f"qemu:{self.cpu}")
        self.emulator_options: list[str] = []
        """More options for qemu itself, such as a plug-in."""
        prefix = conda.environment(context, conda.emulator_specs(arch), f"qemu for {arch}")
        self.emulator = prefix / "bin" / f"qemu-execve-{arch}"
        self._check_cpu()
        if version_key(bundle.platform.glibc) > _GLIBC_WITH_QEMU:
            prefix = _install_newer_glibc(context, bundle)
        self.system = _system_root(context, prefix / f"{arch}-conda-linux-gnu/sysroot", arch)
        """The folder that stands for the device's root."""

    def _check_cpu(self) -> None:
        listing = process.run([self.emulator, "-cpu", "help"], check=False).stdout
        first_paragraph = listing.partition("\n\n")[0]
        known = re.findall(r"^  (\S+)", first_paragraph, re.MULTILINE)
        model = self.cpu.partition(",")[0]
        if model not in known:
            raise UsageError(
                f"qemu has no {self.bundle.platform.arch} CPU `{model}`",
                remedy=suggest(model, known),
            )

    def _command(self, invocation: Invocation) -> process.Command:
        with (self.bundle.folder / invocation.program).open("rb") as program:
            is_compiled = program.read(4) == b"\x7fELF"
        if not is_compiled:
            raise MissingError(
                f"{invocation.program} is not a compiled program, "
                f"and {self.name} has no interpreter for it",
                remedy="run it on a real device",
            )
        return [self.emulator, *self.emulator_options, *super()._command(invocation)]

    def _inherited_environment(self) -> dict[str, str]:
        variables = dict(os.environ)
        # These name libraries for this machine's own architecture.
        variables.pop("LD_LIBRARY_PATH", None)
        variables.pop("LD_PRELOAD", None)
        return variables | {"QEMU_CPU": self.cpu, "QEMU_LD_PREFIX": str(self.system)}


def _require_emulable(bundle: UnpackedBundle) -> None:
    if bundle.platform.os != "linux":
        raise MissingError(
            f"{bundle.title} needs Android, and qemu has no Android system libraries",
            remedy="connect a phone or start an Android emulator, and use --on adb",
        )
    if bundle.platform.arch != "aarch64":
        raise MissingError(
            f"there is no qemu for {bundle.platform.arch} on conda-forge",
            remedy=f"run {bundle.title} on such a machine, with --on local or --on ssh://HOST",
        )


def _install_newer_glibc(context: Context, bundle: UnpackedBundle) -> Path:
    """Install the sysroot that the bundle was built against, and return its conda prefix."""
    needed = f"glibc {bundle.platform.glibc}"
    toolchain = bundle.manifest.build.conda.get("toolchain", [])
    packages = [package for package in toolchain if "/sysroot_" in package.file]
    if not packages:
        raise MissingError(
            f"{bundle.title} needs {needed}, "
            "and qemu has that only if the platform's toolchain is conda-forge's",
            remedy="run it on the board, with --on ssh://HOST",
        )
    return conda.install(context, packages, needed)


def _system_root(context: Context, sysroot: Path, arch: str) -> Path:
    """Make a root folder whose /lib64 has the device's libraries.

    The loader looks there last, as on a real device, so a bundle's own libstdc++ wins.
    """
    title = f"the C++ library for {arch}"
    runtime = conda.environment(context, conda.DEVICE_LIBRARIES, title, arch)

    def make(root: Path) -> None:
        (root / "lib64").mkdir(parents=True)
        (root / "lib").symlink_to("lib64")
        libraries = list(sysroot.glob("lib64/*.so*"))
        libraries += [runtime / "lib/libstdc++.so.6", runtime / "lib/libgcc_s.so.1"]
        for library in libraries:
            (root / "lib64" / library.name).symlink_to(library)
        # qemu falls back on this machine's files, whose cache names this machine's libraries.
        (root / "etc").mkdir()
        (root / "etc/ld.so.cache").touch()

    return context.store.ensure("qemu-root", digests.of_data([sysroot, runtime])[:16], make)
