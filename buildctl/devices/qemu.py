"""An emulated device: a pinned qemu, a chosen CPU, and the oldest C library that the built-in platform promises."""

import os
import re
from pathlib import Path

from buildctl.core import digests, process
from buildctl.core.errors import MissingError, UsageError, suggest
from buildctl.core.units import version_key
from buildctl.devices.bundles import Bundle
from buildctl.devices.device import Call
from buildctl.devices.local import Local
from buildctl.inputs import conda
from buildctl.store.context import Context

_GLIBC = (2, 28)
"""The one that comes with qemu."""


class Qemu(Local):
    emulated = True

    def __init__(self, context: Context, bundle: Bundle, cpu: str) -> None:
        platform = bundle.platform
        if platform.os != "linux":
            raise MissingError(
                f"{bundle.title} needs Android, and qemu has no Android system libraries",
                remedy="connect a phone or start an Android emulator, and use --on adb",
            )
        if platform.arch != "aarch64":
            raise MissingError(
                f"there is no qemu for {platform.arch} on conda-forge",
                remedy=f"run {bundle.title} on such a machine, with --on local or --on ssh://HOST",
            )
        self.cpu = cpu or platform.cpu or "max"
        super().__init__(context, bundle, f"qemu:{self.cpu}")
        prefix = conda.environment(
            context, conda.emulator_specs(platform.arch), f"qemu for {platform.arch}"
        )
        self.emulator = prefix / "bin" / f"qemu-execve-{platform.arch}"
        self._check_cpu()
        if version_key(platform.glibc) > _GLIBC:
            prefix = _newer_glibc(context, bundle)
        self.system = _system(
            context, prefix / f"{platform.arch}-conda-linux-gnu/sysroot", platform.arch
        )

    def _check_cpu(self) -> None:
        listing = process.run([self.emulator, "-cpu", "help"], check=False).stdout
        known = re.findall(r"^  (\S+)", listing.partition("\n\n")[0], re.MULTILINE)
        if (model := self.cpu.partition(",")[0]) not in known:
            raise UsageError(
                f"qemu has no {self.bundle.platform.arch} CPU `{model}`",
                remedy=suggest(model, known),
            )

    def _command(self, call: Call) -> process.Command:
        with (self.bundle.folder / call.program).open("rb") as program:
            if program.read(4) != b"\x7fELF":
                raise MissingError(
                    f"{call.program} is not a compiled program, and {self.name} has no interpreter for it",
                    remedy="run it on a real device",
                )
        return [self.emulator, *super()._command(call)]

    def _environment(self) -> dict[str, str]:
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in ("LD_LIBRARY_PATH", "LD_PRELOAD")
        }
        return inherited | {"QEMU_CPU": self.cpu, "QEMU_LD_PREFIX": str(self.system)}


def _newer_glibc(context: Context, bundle: Bundle) -> Path:
    needed = f"glibc {bundle.platform.glibc}"
    packages = [
        package
        for package in bundle.manifest.build.conda.get("toolchain", [])
        if "/sysroot_" in package.file
    ]
    if not packages:
        raise MissingError(
            f"{bundle.title} needs {needed}, and qemu has that only if the platform's toolchain is conda-forge's",
            remedy="run it on the board, with --on ssh://HOST",
        )
    return conda.install(context, packages, needed)


def _system(context: Context, sysroot: Path, arch: str) -> Path:
    """The device's /lib64. The loader looks there last, as on a real device, so a bundle's own libstdc++ wins."""
    runtime = conda.environment(
        context, conda.DEVICE_LIBRARIES, f"the C++ library for {arch}", arch
    )

    def link(root: Path) -> None:
        (root / "lib64").mkdir(parents=True)
        (root / "lib").symlink_to("lib64")
        for library in (
            *sysroot.glob("lib64/*.so*"),
            runtime / "lib/libstdc++.so.6",
            runtime / "lib/libgcc_s.so.1",
        ):
            (root / "lib64" / library.name).symlink_to(library)
        # qemu falls back on this machine's files, whose cache would lead the loader to this machine's libraries.
        (root / "etc").mkdir()
        (root / "etc/ld.so.cache").touch()

    return context.store.ensure("qemu-root", digests.of_data([sysroot, runtime])[:16], link)
