"""This command shows what the machine has for building and running, and how to get the rest."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from buildctl.core.documents import Record
from buildctl.core.errors import MissingError
from buildctl.inputs import conda
from buildctl.inputs import sdks as vendor_sdks
from buildctl.inputs.lock import Lock
from buildctl.isolation import sandbox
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
    """This is a program of the system's that some commands need."""

    name: str
    path: str
    """This is empty if the program is not on PATH."""
    needed_for: str


class Diagnosis(Record, frozen=True):
    """This is all that `doctor` has found."""

    store: Path
    free_bytes: int
    sandbox: str
    """This says whether builds can be sandboxed and, if not, what to do."""
    programs: list[Program]
    sdks: list[vendor_sdks.SdkStatus]


def doctor(*, sdks: Mapping[str, Path] | None = None, context: Context | None = None) -> Diagnosis:
    """Try the sandbox, and look for programs and for every described SDK."""
    with opened(context) as context:
        accepted_versions: list[tuple[str, str]] = []
        for name in catalog.platforms(context.project):
            accepted_versions += catalog.load_platform(name, context.project).toolchain.sdks.items()
        found_sdks = vendor_sdks.available(context, sdks or {}, accepted_versions)
        # This fails, with its remedy, on a store that cannot be written to.
        with context.store.scratch() as scratch:
            free = shutil.disk_usage(scratch).free
        programs = [Program(name, shutil.which(name) or "", use) for name, use in _PROGRAMS.items()]
        return Diagnosis(context.store.root, free, _try_sandbox(context), programs, found_sdks)


def _try_sandbox(context: Context) -> str:
    """buildctl's own bubblewrap is small, so it is downloaded if the store lacks it."""
    tools = conda.pin(Lock(context), conda.TOOLS)
    with suppress(MissingError):
        conda.install(context, tools, "make, patchelf and bubblewrap")
    return str(sandbox.probe(conda.location(context, tools) / "bin/bwrap"))
