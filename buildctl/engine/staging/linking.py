"""Makes a staged tree self-contained: brings in the libraries that the device lacks, and lets each file find them."""

import posixpath
import shutil
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from buildctl.audit.elf import Elf
from buildctl.audit.loader import REPLACEABLE, Loader, is_relative, route, stays_inside, too_new
from buildctl.audit.tree import FileTree, read
from buildctl.core import files, process
from buildctl.recipe.platform import Platform


def complete(
    tree: Path,
    platform: Platform,
    search: Sequence[Path],
    *,
    patchelf: Path,
    strip: Path | None,
    unstripped: Sequence[Path] = (),
) -> dict[str, Path]:
    """Return each file that was brought in, with its origin. What cannot be found is left for the audit to report."""
    loader = Loader(FileTree(tree), platform)
    brought = _gather(loader, search)
    for name, origin in brought.items():
        with files.replacing(tree / name) as copy:
            if strip and origin.parent in unstripped:
                process.run([strip, "--strip-unneeded", "-o", copy, origin])
            else:
                shutil.copyfile(origin, copy)
            copy.chmod(0o755)
    if brought:
        loader = Loader(FileTree(tree), platform)
    # A library that is found at last may itself lack a path. Each file is changed once at most.
    changed: set[str] = set()
    while names := _astray(loader, brought) - changed:
        for name in sorted(names):
            _relink(loader, name, patchelf)
        changed |= names
        loader = Loader(FileTree(tree), platform)
    return brought


def _gather(loader: Loader, search: Sequence[Path]) -> dict[str, Path]:
    platform = loader.platform
    brought: dict[str, Path] = {}
    queue = deque(loader.files.values())
    while queue:
        file = queue.popleft()
        for needed in file.needed:
            library = posixpath.basename(needed)
            name = f"lib/{library}"
            if name in brought or name in loader.tree.regular or loader.anywhere(library):
                continue
            if platform.has(library) and not (
                library in REPLACEABLE and too_new(file, library, platform)
            ):
                continue
            # The toolchain's stub for a later Android would only hide that the device lacks the real library.
            if library not in platform.libraries_since and (
                found := _find(library, search, platform)
            ):
                brought[name] = found.path
                queue.append(found)
    return dict(sorted(brought.items()))


def _find(library: str, search: Sequence[Path], platform: Platform) -> Elf | None:
    for folder in search:
        file = read(folder / library) if (folder / library).is_file() else None
        if (
            isinstance(file, Elf)
            and file.machine == platform.arch
            and file.system in ("", platform.os)
        ):
            return file
    return None


def _astray(loader: Loader, brought: dict[str, Path]) -> set[str]:
    """The files that look for libraries outside the tree, or would miss one inside it.

    The project's own files must each load alone. A library that was brought in need only load behind them.
    """
    names = {
        name
        for name, file in loader.files.items()
        if not all(stays_inside(name, entry) for entry in [*file.runpath, *file.rpath])
        or _by_path(loader, file)
    }
    for start in loader.files.keys() - brought.keys():
        names |= {
            link.file
            for link in loader.load(start).needs
            if not link.provider and loader.anywhere(link.library)
        }
    return names & loader.files.keys()


def _by_path(loader: Loader, file: Elf) -> dict[str, str]:
    """A library without a SONAME is recorded under the path that the linker was given."""
    names = {
        path: posixpath.basename(path)
        for path in file.needed
        if "/" in path and not is_relative(path)
    }
    return {
        path: name
        for path, name in names.items()
        if loader.anywhere(name) or loader.platform.has(name)
    }


def _relink(loader: Loader, name: str, patchelf: Path) -> None:
    file = loader.files[name]
    places = filter(None, (loader.anywhere(posixpath.basename(needed)) for needed in file.needed))
    entries = [entry for entry in file.runpath or file.rpath if stays_inside(name, entry)]
    entries += [route(name, place) for place in places]
    edits = [
        ["--replace-needed", path, library] for path, library in _by_path(loader, file).items()
    ]
    edits.append(
        ["--set-rpath", ":".join(dict.fromkeys(entries))] if entries else ["--remove-rpath"]
    )
    page_size = str(max(file.alignment, loader.platform.page_size))
    # A copy, because the staged file may be a hard link to one in the build folder or the store.
    with files.replacing(file.path) as copy:
        shutil.copyfile(file.path, copy)
        for edit in edits:
            process.run([patchelf, "--page-size", page_size, *edit, copy])
        shutil.copymode(file.path, copy)
