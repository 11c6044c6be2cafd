"""The emulated device is a pinned qemu with the oldest C library that the platform promises."""

import os
import re
import signal
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from buildctl.core import digests, process
from buildctl.core.errors import BuildctlError, MissingError, UsageError, suggest
from buildctl.core.units import version_key
from buildctl.devices.bundles import UnpackedBundle
from buildctl.devices.debugging import core_dump, gdb, gdb_install
from buildctl.devices.debugging.gdb import GdbTarget
from buildctl.devices.debugging.gdb_install import GdbProgram
from buildctl.devices.device import Invocation, RunningProgram
from buildctl.devices.local import LocalDevice
from buildctl.devices.program import read_header
from buildctl.inputs import conda
from buildctl.recipe.roles import CondaRole
from buildctl.store.context import Context

_GLIBC_WITH_QEMU = (2, 28)
NEWER_GLIBCS = ("2.34", "2.39")
"""These are conda-forge's other sysroots, for a recipe that raises `device.glibc`."""
# qemu maps the stack and the libraries from a third of its address space on, and ThreadSanitizer
# expects them at 0x5500000000.
_THREAD_SANITIZER_ADDRESS_SPACE = 3 * 0x55_0000_0000
# This command prefix allows core dumps of up to 2 GiB, as far as the user's hard limit does.
_ALLOW_CORE = ("bash", "--norc", "-pc", 'ulimit -Sc 2097152 2>/dev/null; exec "$@"', "buildctl")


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
        self._has_thread_sanitizer = any("/libtsan.so" in name for name in bundle.manifest.files)
        prefix = conda.environment(context, conda.emulator_specs(arch), f"qemu for {arch}")
        self.emulator = prefix / "bin" / f"qemu-execve-{arch}"
        self._check_cpu()
        if version_key(bundle.platform.glibc) > _GLIBC_WITH_QEMU:
            prefix = _install_newer_glibc(context, bundle)
        self.system = _system_root(context, prefix / f"{arch}-conda-linux-gnu/sysroot", arch)

    @contextmanager
    def debug(self, invocation: Invocation) -> Iterator[GdbTarget]:
        """Start the program under qemu's own gdb server, on a socket that only this user has."""
        debugger = gdb_install.multiarch(self.context)
        # The store's path may be longer than a socket's can be.
        with tempfile.TemporaryDirectory(prefix="buildctl-gdb-", dir="/tmp") as folder:
            socket = Path(folder, "socket")
            environment = self._environment(invocation) | {"QEMU_GDB": str(socket)}
            # The terminal's input is gdb's.
            invocation = replace(invocation, stdin=process.DEVNULL)
            with self._spawn(invocation, environment) as emulator:
                while not socket.exists():
                    if process.wait(emulator, 0.02) is not None:
                        raise BuildctlError(f"{self.name} could not load {invocation.program}")
                target = self._gdb_target(debugger, invocation, f"target remote {socket}")
                # qemu ignores gdb's request to stop, and SIGINT would end it.
                yield replace(target, interrupt=partial(emulator.send_signal, signal.SIGTRAP))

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

    def _crash_handler(self, invocation: Invocation) -> Path | None:
        # A plug-in may count instructions, and its counts must not depend on the handler.
        if self.emulator_options:
            return None
        return super()._crash_handler(invocation)

    @contextmanager
    def _start_without_handler(self, invocation: Invocation) -> Iterator[RunningProgram]:
        """Start a program so that qemu dumps its core if it crashes, for gdb to read."""
        environment = self._environment(invocation)
        older_dumps = set(invocation.folder.glob("qemu_*.core"))
        with self._spawn(invocation, environment, _ALLOW_CORE) as emulator:

            def own_dumps() -> list[Path]:
                dumps = invocation.folder.glob(f"qemu_*_{emulator.pid}.core")
                return [dump for dump in dumps if dump not in older_dumps]

            try:
                yield RunningProgram(
                    wait=partial(process.wait, emulator),
                    backtrace=lambda: self._read_core(invocation, own_dumps()),
                )
            finally:
                for dump in own_dumps():
                    dump.unlink()

    def _read_core(self, invocation: Invocation, dumps: list[Path]) -> list[str]:
        if not dumps:
            return []
        debugger = gdb_install.multiarch(self.context)
        target = self._gdb_target(debugger, invocation)
        return core_dump.backtrace(self.context, self.bundle, target, dumps[0])

    def _gdb_target(self, debugger: GdbProgram, invocation: Invocation, *attach: str) -> GdbTarget:
        commands = [*gdb.library_commands(self.bundle, self.system), *attach]
        return GdbTarget(debugger, self.bundle.folder / invocation.program, commands)

    def _launcher(self, variables: Mapping[str, str]) -> process.Command:
        command: list[str | Path] = [self.emulator, *self.emulator_options]
        for name, value in variables.items():
            if "," in value:
                raise UsageError(
                    f"qemu cannot pass on {name}={value}, because it has a comma",
                    remedy="separate items with colons, and use paths without commas",
                )
            command += ["-E", f"{name}={value}"]
        return command

    def _program_and_arguments(self, invocation: Invocation) -> list[str]:
        self._check_program(invocation)
        return super()._program_and_arguments(invocation)

    def _check_program(self, invocation: Invocation) -> None:
        header = read_header(self.bundle.folder / invocation.program)
        if not header:
            raise MissingError(
                f"{invocation.program} is not a compiled program, "
                f"and {self.name} has no interpreter for it",
                remedy="run it on a real device",
            )
        if self._has_thread_sanitizer and header.is_position_independent:
            raise MissingError(
                f"{self.name} loads {invocation.program} where ThreadSanitizer cannot watch it",
                remedy="link it with -no-pie, as `build` does, or run it on a real device",
            )

    def _environment(self, invocation: Invocation) -> dict[str, str]:
        # The user's settings for this machine's loader name libraries of another architecture.
        variables = {name: text for name, text in os.environ.items() if not name.startswith("LD_")}
        variables.update(QEMU_CPU=self.cpu, QEMU_LD_PREFIX=str(self.system))
        if self._has_thread_sanitizer:
            variables["QEMU_RESERVED_VA"] = hex(_THREAD_SANITIZER_ADDRESS_SPACE)
        variables.update(invocation.environment)
        # The leak check at exit needs ptrace, which qemu does not emulate.
        for name in ("ASAN_OPTIONS", "LSAN_OPTIONS"):
            variables[name] = f"detect_leaks=0:{variables.get(name, '')}"
        return variables


def glibc_specs(version: str) -> tuple[str, ...]:
    """Return the conda package with one of the newer C libraries for the emulated device."""
    return (f"sysroot_linux-aarch64 {version}.*",)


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
    """Install a sysroot with the glibc that the bundle needs, and return its conda prefix."""
    toolchain = bundle.manifest.build.conda.get(CondaRole.TOOLCHAIN, [])
    sysroots = [package for package in toolchain if "/sysroot_" in package.file]
    # Prebuilt files may need a newer glibc than the one that the rest was compiled against.
    asked_for = version_key(bundle.recipe.device.glibc)
    for package in sysroots:
        version = package.file.rsplit("-", 2)[1]
        if version_key(version) >= asked_for:
            return conda.install(context, [package], f"glibc {version}")
    for version in NEWER_GLIBCS:
        if asked_for and version_key(version) >= asked_for:
            return conda.environment(context, glibc_specs(version), f"glibc {version}")
    raise MissingError(
        f"{bundle.title} needs glibc {bundle.platform.glibc}, "
        "and qemu has that only if the platform's toolchain is conda-forge's",
        remedy="run it on the board, with --on ssh://HOST",
    )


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
