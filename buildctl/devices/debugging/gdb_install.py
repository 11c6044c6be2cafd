"""This module installs the pinned gdb when it is first needed.

conda-forge's gdb knows only the architecture that it runs on. For any other device, Debian's
gdb-multiarch is unpacked into the store with all its libraries, so it runs on any Linux.
"""

import io
import shutil
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from buildctl.core import digests, files, process
from buildctl.core.errors import BuildctlError, MissingError
from buildctl.core.events import Reporter
from buildctl.inputs import conda
from buildctl.store.context import Context

NATIVE_SPECS = ("gdb 18.*",)
MULTIARCH_PINS = files.BUILT_IN / "toolchains" / "gdb-multiarch.json"
"""This file lists Debian's packages for x86-64 by their paths in its pool, with their sha256."""


@dataclass(frozen=True)
class GdbProgram:
    """This is the command that starts a gdb, with the variables that it needs."""

    command: process.Command
    environment: dict[str, str] = field(default_factory=dict)


def native(context: Context) -> GdbProgram:
    """Return a gdb for programs that run on this machine."""
    try:
        prefix = conda.environment(context, NATIVE_SPECS, "gdb")
    except MissingError as cause:
        if context.offline:
            raise _not_in_store("gdb") from cause
        raise
    return GdbProgram([prefix / "bin/gdb"])


def multiarch(context: Context) -> GdbProgram:
    """Return a gdb for any architecture: the pinned one, or the user's if that cannot be had."""
    try:
        return _pinned_multiarch(context)
    except BuildctlError as cause:
        installed = shutil.which("gdb-multiarch")
        if not installed:
            raise MissingError(
                "cannot get a gdb for the device",
                detail=str(cause),
                remedy="or install your distribution's gdb-multiarch, and have it on PATH",
            ) from cause
        context.reporter.note(f"using {installed}, because {cause.brief}")
        return GdbProgram([installed])


def _pinned_multiarch(context: Context) -> GdbProgram:
    if conda.HOST != "x86_64":
        raise MissingError(f"no gdb-multiarch is pinned for {conda.HOST}")
    pins = msgspec.json.decode(MULTIARCH_PINS.read_bytes(), type=dict[str, str])

    def install(root: Path) -> None:
        if context.offline:
            raise _not_in_store("gdb-multiarch")
        with context.reporter.task("install gdb-multiarch"):
            for package in _download(context, pins):
                _unpack_deb(package, root)

    root = context.store.ensure("debugging", f"gdb-{digests.of_data(pins)[:16]}", install)
    base_libraries = f"{root}/lib/x86_64-linux-gnu"
    libraries = f"{root}/usr/lib/x86_64-linux-gnu"
    command = [
        f"{base_libraries}/ld-linux-x86-64.so.2",
        *("--library-path", f"{base_libraries}:{libraries}"),
        f"{root}/usr/bin/gdb-multiarch",
        f"--data-directory={root}/usr/share/gdb",
    ]
    return GdbProgram(command, {"PYTHONHOME": f"{root}/usr", "GCONV_PATH": f"{libraries}/gconv"})


def _not_in_store(name: str) -> MissingError:
    # The usual remedy is `buildctl fetch`, which gets only what a build needs.
    return MissingError(
        f"{name} is not in the store, and --offline forbids fetching it",
        remedy="use `buildctl run --gdb` once without --offline",
    )


def _download(context: Context, pins: dict[str, str]) -> list[Path]:
    from concurrent.futures import ThreadPoolExecutor

    from buildctl.inputs import downloads

    # One line of progress stands for all the packages.
    quiet = msgspec.structs.replace(context, reporter=Reporter())

    def fetch(pool_path: str) -> Path:
        return downloads.fetch(quiet, [f"mirror://debian/{pool_path}"], pins[pool_path])

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(fetch, pins))


def _unpack_deb(package: Path, root: Path) -> None:
    """Unpack a Debian package's files, without the links that lead to the system's own folders."""
    from buildctl.audit import ar

    content = package.read_bytes()
    (data,) = [member for member in ar.members(content) if member.name.startswith("data.tar")]
    with tarfile.open(fileobj=io.BytesIO(content[data.offset : data.offset + data.size])) as tar:
        # Python has had this filter since 3.11.4. The packages are trusted by their hashes.
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(root, [member for member in tar if not member.linkname.startswith("/")])
