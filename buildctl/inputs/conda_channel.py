"""Solves for packages from conda-forge, and installs them, through rattler."""

import asyncio
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import rattler
from rattler import exceptions

from buildctl.core import http
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.core.events import Task
from buildctl.core.units import version_key
from buildctl.inputs.conda_mirrors import CHANNEL, ChannelSite, from_first_that_answers
from buildctl.recipe.step import CondaPackage
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

_INDEX_TIMEOUT_SECONDS = 300
# The solver is told of a fixed machine, so that its answer holds on any that is at least this new.
_MACHINE = {"__glibc": "2.28", "__linux": "4.18", "__unix": "0"}


def solve(context: Context, specs: Sequence[str], subdir: str) -> list[CondaPackage]:
    """Return the packages that meet the specs in a subdir, with all that they depend on."""
    records = from_first_that_answers(partial(_solve_at, context, specs, subdir))
    records.sort(key=lambda record: record.file_name)
    return [_pin_of(record) for record in records]


def install(context: Context, packages: Sequence[CondaPackage], prefix: Path, title: str) -> None:
    """Download the packages, check their digests, and install them into the folder."""
    with (
        context.store.scratch() as cache,
        context.reporter.task(f"install {title}", in_bytes=True) as task,
    ):

        def attempt(site: ChannelSite) -> None:
            try:
                asyncio.run(_install(site, packages, prefix, cache, task))
            except (TimeoutError, exceptions.InstallerError) as cause:
                raise _explain(cause, site, title) from cause

        from_first_that_answers(attempt)


def _solve_at(
    context: Context, specs: Sequence[str], subdir: str, site: ChannelSite
) -> list[rattler.RepoDataRecord]:
    # A sharded index may name other hosts, and the client would send them the site's password.
    source = rattler.SourceConfig(sharded_enabled=not site.authorization)
    gateway = rattler.Gateway(
        cache_dir=context.store.use("index", CHANNEL),
        default_config=source,
        client=site.client(_INDEX_TIMEOUT_SECONDS),
    )
    solving = rattler.solve(
        [site.url],
        [str(spec) for spec in specs],
        gateway,
        [rattler.Subdir(subdir), rattler.Subdir("noarch")],
        virtual_packages=_virtual_packages(specs),
    )
    try:
        return asyncio.run(solving)
    except (exceptions.SolverError, exceptions.InvalidMatchSpecError) as cause:
        raise UsageError(
            f"{CHANNEL} has no {', '.join(specs)} for {subdir}",
            place=place_of(specs[0]),
            detail=str(cause),
            remedy="check the names and versions",
        ) from cause
    except exceptions.GatewayError as cause:
        raise site.failure("search", cause) from cause


def _virtual_packages(specs: Sequence[str]) -> list[rattler.GenericVirtualPackage]:
    """Describe the build machine to the solver."""
    # A sysroot asks the build machine for its own glibc, which a cross build does not need.
    sysroot_versions = re.findall(r"sysroot_\S+ +[=>]*(\d+\.\d+)", " ".join(specs))
    glibc = max([_MACHINE["__glibc"], *sysroot_versions], key=version_key)
    return [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in (_MACHINE | {"__glibc": glibc}).items()
    ]


def _pin_of(record: rattler.RepoDataRecord) -> CondaPackage:
    return CondaPackage(
        file=f"{record.subdir}/{record.file_name}",
        sha256=(record.sha256 or b"").hex(),
        size=record.size or 0,
        license=record.license or "",
        noarch="python" if record.noarch.python else "",
    )


def _record_of(package: CondaPackage, site: ChannelSite) -> rattler.RepoDataRecord:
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
    return rattler.RepoDataRecord(record, file, site.url + package.file, site.url)


async def _install(
    site: ChannelSite, packages: Sequence[CondaPackage], prefix: Path, cache: Path, task: Task
) -> None:
    """Install, and give up on silence. rattler's own time-out would also cut off a slow line."""
    progress = _Progress(task, sum(package.size for package in packages))  # type: ignore[abstract]
    records = [_record_of(package, site) for package in packages]
    installing = asyncio.create_task(
        rattler.install(records, prefix, cache, client=site.client(), reporter=progress)
    )
    _, silence_seconds = http.TIMEOUT
    while not installing.done():
        received_before = progress.received
        await asyncio.wait([installing], timeout=silence_seconds)
        is_downloading = not installing.done() and progress.received < progress.total
        if is_downloading and progress.received == received_before:
            raise TimeoutError(f"the server sent nothing for {silence_seconds:g} s")
    installing.result()


def _explain(cause: Exception, site: ChannelSite, title: str) -> BuildctlError:
    if "hash mismatch" in str(cause):
        return BuildctlError(
            f"a package of {title} does not have its pinned sha256",
            detail=str(cause),
            remedy="check your mirror, and that nobody edited buildctl.lock",
        )
    if "No space left" in str(cause):
        return BuildctlError(f"the disk is full: cannot install {title}", remedy="free some space")
    return site.failure(f"download {title} from", cause)


class _Progress(rattler.InstallerReporter):
    """This adds up the progress of rattler's downloads, and reports it as one task."""

    def __init__(self, task: Task, total: int) -> None:
        self.task = task
        self.total = total
        self._received_by_download: dict[int, int] = {}

    @property
    def received(self) -> int:
        """Return the number of bytes that have arrived."""
        return sum(self._received_by_download.values())

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        """Give each package a number of its own."""
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        """Give a download the number of its package."""
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        """Note how far one download has come."""
        self._received_by_download[download_idx] = progress
        self.task.update(self.received, self.total)
