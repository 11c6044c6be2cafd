"""Copying the files that a recipe asks for, or that its build installed, into the bundle's folder."""

import os
import shutil
from glob import escape, glob, has_magic
from pathlib import Path

from buildctl.builders.workspace import PREFIX, Workspace
from buildctl.core import files
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.recipe import lookups, rules
from buildctl.recipe.text import place_of

Origins = dict[str, tuple[Path, str]]
"""For each path in the bundle, the file that it is a copy of, and the line of the recipe that asked for it."""


def check_sdk_files(workspace: Workspace) -> None:
    """What the bundle takes from an SDK can be looked for before any compiling."""
    for name, sdk in workspace.sdks.items():
        for origin in workspace.step.recipe.bundle.values():
            inner = origin.removeprefix(f"$(sdks.{name})/")
            if inner != origin and not glob(inner, root_dir=sdk.path, recursive=True):  # noqa: PTH207
                raise MissingError(
                    f"the SDK {name} {sdk.pin.version} has no {inner}",
                    place=place_of(origin),
                    remedy="get a version of it that has that file",
                )


def gather(workspace: Workspace, tree: Path) -> Origins:
    origins = _mapped(workspace) if workspace.step.recipe.bundle else _installed(workspace)
    folders = {name.rpartition("/")[0]: place for name, (_, place) in origins.items()}
    known = {str(parent) for folder in folders for parent in (Path(folder), *Path(folder).parents)}
    for clash in known & origins.keys():
        raise UsageError(
            f"{clash} would be both a file and a folder in the bundle", place=origins[clash][1]
        )
    for folder, place in folders.items():
        rules.check_destination(f"./{folder}/", place)
        (tree / folder).mkdir(parents=True, exist_ok=True)
    for name, (origin, place) in origins.items():
        if not name.isprintable():
            raise BuildctlError(
                f"a bundle cannot hold a file named {name!r}", place=place, remedy="rename it"
            )
        if "/" not in name:
            rules.check_destination(name, place)
        is_link = origin.is_symlink()
        if (
            is_link
            and (target := _link_target(name, origin)) != name
            and (target in origins or target in known)
        ):
            (tree / name).symlink_to(os.path.relpath(target, Path(name).parent))
        elif origin.is_file() and not (is_link and _leads_out(origin, workspace)):
            _copy(origin, tree / name)
        else:
            raise BuildctlError(
                f"{name} would be a link to {os.path.realpath(origin)}, which is not a file of the build",
                place=place,
                remedy="bundle what it points at, or leave it out",
            )
    return origins


def _installed(workspace: Workspace) -> Origins:
    top = workspace.root / "install"
    if _leads_out(top, workspace):
        raise BuildctlError(f"the installation leads out of the build, to {top.resolve()}")
    origins = {
        f"/{name}".removeprefix(f"{PREFIX}/").lstrip("/"): (top / name, "")
        for name in files.names(top)
    }
    if not origins:
        raise BuildctlError(
            f"{workspace.step.recipe.name} installs nothing, so its bundle would be empty",
            place=place_of(workspace.step.recipe.name),
            remedy="add install() rules to it, or list the files under `bundle`, as in `bin/app: $(build)/app`",
        )
    return origins


def _mapped(workspace: Workspace) -> Origins:
    origins: Origins = {}
    literal = {name: escape(value) for name, value in workspace.paths.items()}
    for destination, origin in sorted(workspace.step.recipe.bundle.items()):
        found = sorted(map(Path, glob(lookups.finish(origin, literal), recursive=True)))  # noqa: PTH207
        into, place = workspace.expand(destination), place_of(origin)
        if not found:
            raise _absent(workspace, origin)
        is_folder = into.endswith("/") or into == "."
        if len(found) > 1 and not is_folder:
            raise UsageError(
                f"{origin} is several files", place=place, remedy=f"end `{destination}` with /"
            )
        for path in found:
            # A folder that is named outright gives its content; one that a glob finds keeps its name.
            base = (
                Path(into, path.name)
                if is_folder and (has_magic(origin) or not path.is_dir())
                else Path(into)
            )
            if _leads_out(path if path.is_dir() else path.parent, workspace):
                raise BuildctlError(
                    f"{origin} leads out of the build, to {path.resolve()}", place=place
                )
            if not path.is_dir():
                origins[str(base)] = (path, place)
            else:
                origins |= {
                    os.path.normpath(f"{base}/{name}"): (path / name, place)
                    for name in files.names(path)
                }
    return origins


def _absent(workspace: Workspace, origin: str) -> BuildctlError:
    elsewhere = (
        f"$({lookup})/{name}"
        for lookup in ("build", "install")
        for name in files.names(Path(workspace.paths[lookup]))
        if Path(name).match(str(Path(origin).name))
    )
    other = next(elsewhere, None)
    return BuildctlError(
        f"the build made no {origin}",
        place=place_of(origin),
        remedy=f"did you mean {other}?"
        if other
        else "check the path, and that `cmake.targets` builds it",
    )


def _link_target(name: str, link: Path) -> str:
    """Where the link would point within the bundle."""
    text = link.readlink()
    if text.is_absolute():
        return os.path.relpath(text, PREFIX if text.is_relative_to(PREFIX) else "/")
    return os.path.normpath(Path(name).parent / text)


def _leads_out(path: Path, workspace: Workspace) -> bool:
    """Copying happens outside the sandbox, so a link must not be a build's way to the user's other files."""
    real = path.resolve()
    return not any(real.is_relative_to(folder) for folder in (workspace.root, *workspace.visible))


def _copy(origin: Path, copy: Path) -> None:
    shutil.copyfile(origin, copy)
    if origin.suffix == ".a":
        _clear_member_times(copy)
    # A program that came out of a zip file or off a Windows share has lost its mode.
    copy.chmod(
        0o755
        if origin.stat().st_mode & 0o100 or (copy.parent.name == "bin" and _is_program(copy))
        else 0o644
    )


def _is_program(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4).startswith((b"\x7fELF", b"#!"))


def _clear_member_times(path: Path) -> None:
    """An archiver that is not told otherwise writes the time, the user and the umask into a static library."""
    with path.open("r+b") as file:
        if file.read(8) != b"!<arch>\n":
            return
        while len(header := file.read(60)) == 60 and (size := header[48:58].strip()).isdigit():
            if header[16:48].strip():
                mode = b"0" if header[40:48].strip() == b"0" else b"644"
                file.seek(-44, os.SEEK_CUR)
                file.write(b"%-12d%-6d%-6d%-8s" % (0, 0, 0, mode) + header[48:])
            file.seek(int(size) + int(size) % 2, os.SEEK_CUR)
