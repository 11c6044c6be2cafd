"""A source is pinned while planning, and fetched ahead of the build."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from buildctl.core import digests, files
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.inputs import downloads, git, pypi, trees
from buildctl.inputs.lock import Lock
from buildctl.inputs.supplies import Supplies
from buildctl.inputs.trees import Tree
from buildctl.recipe.model import Source
from buildctl.recipe.step import PypiFile, Step
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

ARCHIVES = (
    *(".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2", ".tbz2", ".tar.zst"),
    *(".zip", ".whl", ".aar"),
)
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class SourceFile:
    """This is a source that comes as one file, usually an archive."""

    name: str
    content: Path | Tree
    """A download lies in the store. A file of the user's is checked again when it is read."""


def pin(lock: Lock, source: Source, beside: Path, supplies: Supplies) -> Source:
    """Return a remote source with nothing left open, and with no credentials."""
    if source.git:
        return _pin_git(lock, source, beside, supplies)
    if source.pypi:
        return _pin_pypi(lock, source)
    mirrors = [supplies.publish(mirror) for mirror in source.mirrors]
    return replace(source, url=supplies.publish(source.url), mirrors=mirrors)


def obtain(context: Context, step: Step, name: str, supplies: Supplies) -> Tree | SourceFile:
    """Return a source's folder or file, which is fetched if the store lacks it."""
    source = step.recipe.sources[name]
    local = step.local_source(name)
    if local and local.kind == "folder":
        return supplies.trees[local.digest]
    if source.git:
        url = supplies.addresses.get(f"{source.git} {source.commit}", source.git)
        return git.checkout(context, url, source.commit, source.submodules)

    def get_file() -> SourceFile:
        if local:
            return SourceFile(local.name, supplies.trees[local.digest])
        if source.pypi:
            pinned = PypiFile(source.pypi, source.file, source.sha256)
            return SourceFile(source.file, pypi.fetch(context, pinned))
        urls = [supplies.address(url) for url in (source.url, *source.mirrors)]
        download = downloads.fetch(context, urls, source.sha256)
        return SourceFile(downloads.file_name(source.url), download)

    if not source.only:
        return get_file()

    def unpack_part(folder: Path) -> None:
        unpack(context, get_file(), folder, source.only)
        if not files.names(folder):
            raise UsageError(
                f"`only` matches no file of the source `{name}`",
                place=place_of(source.only[0]),
                remedy="write globs from the source's top folder",
            )

    key = digests.of_data([local.digest if local else source.sha256.lower(), source.only])
    return trees.stored(context, "sources", key[:32], unpack_part)


def unpack(context: Context, file: SourceFile, folder: Path, only: list[str] | None = None) -> None:
    """Make a new folder with an archive's files, or with a copy of any other file."""
    from buildctl.core import archives

    folder.parent.mkdir(parents=True, exist_ok=True)
    with context.store.scratch() as scratch:
        path = file.content
        if isinstance(path, Tree):
            trees.copy(context, path, scratch / "snapshot")
            path = scratch / "snapshot"
        if not is_archive(path, file.name):
            folder.mkdir()
            shutil.copyfile(path, folder / file.name)
            (folder / file.name).chmod(0o755)
            return
        try:
            archives.unpack_top(path, folder, only or ())
        except BuildctlError as error:
            brief = error.brief.replace(str(path), file.name)
            raise BuildctlError(brief, remedy=error.remedy) from error


def is_archive(path: Path, name: str) -> bool:
    """Tell whether a file that was offered under this name is an archive."""
    with path.open("rb") as content:
        # Code hosts serve tarballs at addresses that end in a tag's name.
        is_nameless_tarball = content.read(2) == _GZIP and not name.endswith(".gz")
    return is_nameless_tarball or name.lower().endswith(ARCHIVES)


def _pin_git(lock: Lock, source: Source, beside: Path, supplies: Supplies) -> Source:
    if git.is_local(source.git):
        url = str((beside / files.expand_home(source.git)).resolve())
        public = Path(url).name
    else:
        url = source.git
        public = supplies.publish(url)
    commit = git.pin(lock, url, source)
    supplies.addresses[f"{public} {commit}"] = url
    return replace(source, git=public, commit=commit)


def _pin_pypi(lock: Lock, source: Source) -> Source:
    if not source.file:
        found = pypi.pin_sdist(lock, source.pypi)
    else:
        project = source.pypi.partition("=")[0].strip()
        if source.sha256:
            return replace(source, pypi=project)
        found = pypi.pin_file(lock, project, source.file)
    return replace(
        source, pypi=found.project, file=found.file, sha256=source.sha256 or found.sha256
    )
