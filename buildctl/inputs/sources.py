"""A step's sources: pinned while planning, fetched ahead of the build, and laid out in its work folder."""

import shutil
from pathlib import Path

from msgspec.structs import replace

from buildctl.core import files
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.inputs import downloads, git, patches, prefetch, pypi, trees
from buildctl.inputs.lock import Lock
from buildctl.inputs.supplies import Supplies
from buildctl.inputs.trees import Tree
from buildctl.recipe.model import Source
from buildctl.recipe.step import PypiFile, Step
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

_ARCHIVES = (
    ".tar",
    ".tar.gz",
    ".tgz",
    ".tar.xz",
    ".txz",
    ".tar.bz2",
    ".tbz2",
    ".tar.zst",
    ".zip",
    ".whl",
    ".aar",
)
_GZIP = b"\x1f\x8b"


def pin(lock: Lock, source: Source, beside: Path, supplies: Supplies) -> Source:
    """A remote source with nothing left open, and with no credentials."""
    if source.git:
        is_local = git.is_local(source.git)
        url = str((beside / files.expand_home(source.git)).resolve()) if is_local else source.git
        commit = git.pin(lock, url, source)
        public = Path(url).name if is_local else supplies.publish(url)
        supplies.addresses[f"{public} {commit}"] = url
        return replace(source, git=public, commit=commit)
    if source.pypi and source.file:
        source = replace(source, pypi=source.pypi.partition("=")[0].strip())
    if source.pypi and not (source.file and source.sha256):
        found = (
            pypi.pin_file(lock, source.pypi, source.file)
            if source.file
            else pypi.pin_sdist(lock, source.pypi)
        )
        return replace(
            source, pypi=found.project, file=found.file, sha256=source.sha256 or found.sha256
        )
    return replace(
        source,
        url=supplies.publish(source.url),
        mirrors=list(map(supplies.publish, source.mirrors)),
    )


def fetch(context: Context, step: Step, name: str, supplies: Supplies) -> None:
    if step.recipe.sources[name].prefetch:
        with context.store.scratch() as scratch:
            place(context, step, name, supplies, scratch / name)
    else:
        _obtain(context, step, name, supplies)


def place(context: Context, step: Step, name: str, supplies: Supplies, folder: Path) -> None:
    """Make the folder a private, patched copy of the source."""
    source = step.recipe.sources[name]
    found, file_name = _obtain(context, step, name, supplies)
    folder.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(found, Path):
        _unpack(found, file_name, folder)
    elif found.is_file:
        trees.copy(context, found, snapshot := folder.with_name(f".{folder.name}.snapshot"))
        _unpack(snapshot, file_name, folder)
        snapshot.unlink()
    else:
        folder.mkdir()
        trees.copy(context, found, folder)
    for number, patch in enumerate(source.patches):
        with context.store.scratch() as scratch:
            trees.copy(
                context,
                supplies.trees[step.local[f"patches.{name}.{number}"].digest],
                scratch / "patch",
            )
            patches.apply((scratch / "patch").read_bytes(), patch, folder)
    for file in source.prefetch:
        if (folder / file).is_file() and (folder / file).resolve().is_relative_to(folder.resolve()):
            prefetch.serve(context, folder / file, file, folder.parent / ".downloads")
        elif f"sources.{name}" not in step.local:
            raise UsageError(
                f"source `{name}` has no file {file}",
                place=place_of(file),
                remedy="check `prefetch`",
            )


def _obtain(context: Context, step: Step, name: str, supplies: Supplies) -> tuple[Tree | Path, str]:
    """The source's content, and its name if it is a file."""
    source = step.recipe.sources[name]
    if local := step.local.get(f"sources.{name}"):
        return supplies.trees[local.digest], local.name
    if source.git:
        url = supplies.addresses.get(f"{source.git} {source.commit}", source.git)
        return git.checkout(context, url, source.commit, source.submodules), ""
    if source.pypi:
        return pypi.fetch(context, PypiFile(source.pypi, source.file, source.sha256)), source.file
    urls = [supplies.address(url) for url in (source.url, *source.mirrors)]
    return downloads.fetch(context, urls, source.sha256), downloads.file_name(source.url)


def _unpack(file: Path, name: str, folder: Path) -> None:
    from buildctl.core import archives

    with file.open("rb") as content:
        # Code hosts serve tarballs at addresses that end in a tag's name.
        nameless_tarball = content.read(2) == _GZIP and not name.endswith(".gz")
    if not (nameless_tarball or name.lower().endswith(_ARCHIVES)):
        folder.mkdir()
        Path(shutil.copyfile(file, folder / name)).chmod(0o755)
        return
    try:
        archives.unpack_top(file, folder)
    except BuildctlError as error:
        raise BuildctlError(error.brief.replace(str(file), name), remedy=error.remedy) from error
