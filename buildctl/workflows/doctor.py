"""What this machine has for building and for reaching devices, and how to get the rest."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from buildctl.core.documents import Record
from buildctl.inputs import sdks as vendor_sdks
from buildctl.recipe import catalog
from buildctl.store.context import Context, opened

# Compilers, CMake and qemu are not here: buildctl brings its own.
_PROGRAMS = {
    "git": "sources from git",
    "ssh": "--on ssh://HOST",
    "adb": "--on adb",
    "docker": "--docker",
}


class Program(Record, frozen=True, omit_defaults=False):
    name: str
    path: str
    """Empty if it is not on PATH."""
    needed_for: str


class Diagnosis(Record, frozen=True):
    store: Path
    free_bytes: int
    programs: list[Program]
    sdks: list[vendor_sdks.Finding]


def doctor(*, sdks: Mapping[str, Path] | None = None, context: Context | None = None) -> Diagnosis:
    """Look for every described SDK, within the versions that the platforms accept. Nothing is downloaded."""
    with opened(context) as context:
        platforms = [
            catalog.load_platform(name, context.project)
            for name in catalog.platforms(context.project)
        ]
        findings = vendor_sdks.available(
            context,
            sdks or {},
            [pair for platform in platforms for pair in platform.toolchain.sdks.items()],
        )
        # This fails, with its remedy, on a store that cannot be written to.
        with context.store.scratch() as scratch:
            free = shutil.disk_usage(scratch).free
        programs = [
            Program(name, shutil.which(name) or "", purpose) for name, purpose in _PROGRAMS.items()
        ]
        return Diagnosis(context.store.root, free, programs, findings)
