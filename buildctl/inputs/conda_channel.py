"""Talking to conda-forge through rattler, which supplies its address, and reads the user's mirrors and proxies."""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path

import rattler
from rattler import exceptions

from buildctl.core import http
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.core.events import Task
from buildctl.core.units import version_key
from buildctl.recipe.step import CondaPackage
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

CHANNEL = "conda-forge"
_SECONDS_FOR_AN_INDEX = 300
# A fixed idea of the build machine, so that a solution holds on any machine that is at least this new.
_MACHINE = {"__glibc": "2.28", "__linux": "4.18", "__unix": "0"}


def solve(context: Context, specs: Sequence[str], subdir: str) -> list[CondaPackage]:
    # A sysroot asks the build machine for its own glibc, which a cross build does not need.
    sysroots = re.findall(r"sysroot_\S+ +[=>]*(\d+\.\d+)", " ".join(specs))
    glibc = {"__glibc": max([_MACHINE["__glibc"], *sysroots], key=version_key)}
    machine = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in (_MACHINE | glibc).items()
    ]
    gateway = rattler.Gateway(
        cache_dir=context.store.use("index", CHANNEL), client=_client(_SECONDS_FOR_AN_INDEX)
    )
    subdirs = [rattler.Subdir(subdir), rattler.Subdir("noarch")]
    try:
        records = asyncio.run(
            rattler.solve([CHANNEL], [*map(str, specs)], gateway, subdirs, virtual_packages=machine)
        )
    except (exceptions.SolverError, exceptions.InvalidMatchSpecError) as cause:
        raise UsageError(
            f"{CHANNEL} has no {', '.join(specs)} for {subdir}",
            place=place_of(specs[0]),
            detail=str(cause),
            remedy="check the names and versions",
        ) from cause
    except exceptions.GatewayError as cause:
        raise _unreachable(f"search {CHANNEL}", cause) from cause
    return [
        CondaPackage(
            file=f"{record.subdir}/{record.file_name}",
            sha256=(record.sha256 or b"").hex(),
            size=record.size or 0,
            license=record.license or "",
            noarch="python" if record.noarch.python else "",
        )
        for record in sorted(records, key=lambda record: record.file_name)
    ]


def install(context: Context, packages: Sequence[CondaPackage], prefix: Path, title: str) -> None:
    with (
        context.store.scratch() as cache,
        context.reporter.task(f"install {title}", in_bytes=True) as task,
    ):
        try:
            asyncio.run(_install(packages, prefix, cache, task))
        except TimeoutError as cause:
            raise _unreachable(f"download {title} from {CHANNEL}", cause) from cause
        except exceptions.InstallerError as cause:
            if "hash mismatch" in str(cause):
                raise BuildctlError(
                    f"a package of {title} does not have its pinned sha256",
                    detail=str(cause),
                    remedy="check your mirror, and that nobody edited buildctl.lock",
                ) from cause
            if "No space left" in str(cause):
                raise BuildctlError(
                    f"the disk is full: cannot install {title}", remedy="free some space"
                ) from cause
            raise _unreachable(f"download {title} from {CHANNEL}", cause) from cause


async def _install(packages: Sequence[CondaPackage], prefix: Path, cache: Path, task: Task) -> None:
    """rattler can limit only a download's whole time, which would cut off a slow line. This watches for silence."""
    progress = _Progress(task, sum(package.size for package in packages))  # type: ignore[abstract]
    records = [_record(package) for package in packages]
    work = asyncio.create_task(
        rattler.install(records, prefix, cache, client=_client(), reporter=progress)
    )
    before = 0
    while not (await asyncio.wait([work], timeout=http.TIMEOUT[1]))[0]:
        if before == (before := sum(progress.received.values())) < progress.total:
            raise TimeoutError(f"the server sent nothing for {http.TIMEOUT[1]:g} s")
    work.result()


def _record(package: CondaPackage) -> rattler.RepoDataRecord:
    subdir, file = package.file.split("/")
    name, version, build = file.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    record = rattler.PackageRecord(
        name,
        version,
        rattler.BuildString(build),
        0,
        subdir,
        noarch="python" if package.noarch else None,
        sha256=bytes.fromhex(package.sha256),
        size=package.size,
    )
    base = rattler.Channel(CHANNEL).base_url
    return rattler.RepoDataRecord(record, file, f"{base}{package.file}", base)


def _client(timeout: int | None = None) -> rattler.Client:
    settings = rattler.Config.load_from_default_locations("buildctl")
    return rattler.Client.from_config(settings, http.ATTEMPTS - 1, timeout=timeout)


def _unreachable(what: str, cause: Exception) -> MissingError:
    return MissingError(
        f"cannot {what}",
        detail=str(cause),
        remedy="check the network and your proxy settings, then run again",
    )


class _Progress(rattler.InstallerReporter):
    def __init__(self, task: Task, total: int) -> None:
        self.task, self.total = task, total
        self.received: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self.received[download_idx] = progress
        self.task.update(sum(self.received.values()), self.total)
