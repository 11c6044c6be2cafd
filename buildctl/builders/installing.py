"""This module runs a project's install rules, and makes what they install work from any folder."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from buildctl.builders.workspace import Workspace
from buildctl.core import files
from buildctl.recipe.layout import PREFIX

_OWN_FOLDER = {".pc": "${pcfiledir}", ".cmake": "${CMAKE_CURRENT_LIST_DIR}"}


def install(workspace: Workspace, build: Path, components: Sequence[str]) -> None:
    """Install a build folder's files below the workspace's `destdir`."""
    command = ["cmake", "--install", str(build), "--prefix", PREFIX]
    choices = [["--component", name] for name in components] or [[]]
    environment = {"DESTDIR": str(workspace.destdir)}
    with _own_folders_in_place(workspace):
        for choice in choices:
            workspace.run(
                [*command, *choice], title="installing", env=environment, may_compile=False
            )
    _relocate(workspace)


def installed_into_work_folder(workspace: Workspace) -> list[str]:
    """Return the files that the project has installed among its own sources and build files."""
    paths = []
    for stage in workspace.step.cmake_stages:
        for manifest in workspace.real(workspace.build_folder(stage)).glob("install_manifest*.txt"):
            if not manifest.is_symlink():
                paths += manifest.read_text(errors="replace").splitlines()
    own = [path for path in paths if Path(path).is_relative_to(workspace.root)]
    return [path for path in own if not Path(path).is_relative_to(workspace.installed)]


@contextmanager
def _own_folders_in_place(workspace: Workspace) -> Iterator[None]:
    """Let a file that is installed into the work folder arrive there, and not below DESTDIR.

    A later stage then finds it where the project said, and no bundle gets it under that path.
    """
    destdir = workspace.real(workspace.destdir)
    links = {destdir / path.relative_to("/") for path in (workspace.root, workspace.world.folder)}
    for link in links:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(workspace.root)
    try:
        yield
    finally:
        for link in links:
            link.unlink(missing_ok=True)
            with suppress(OSError):
                os.removedirs(link.parent)


def _relocate(workspace: Workspace) -> None:
    """Replace the absolute paths in installed .pc and CMake files."""
    # What a recipe needs is unpacked into one prefix with it, so `needs` counts as its own.
    prefixes = _any_of([workspace.installed, workspace.needs, Path(PREFIX)])
    own_path = re.compile(rf"(?:(?<![\w./}}-])|(?<=-[IL]))(?:{prefixes})(?![\w.-])")
    inputs = _any_of([workspace.world.input(""), *workspace.world.in_place])
    system_library = re.compile(rf"(?:{inputs})/[^\s;\"]*/lib([\w+-]+)\.(?:so|a)\b")
    installed = workspace.real(workspace.installed)
    if installed.resolve() != installed:
        return
    for path in files.walk(installed):
        if path.suffix not in _OWN_FOLDER or path.is_symlink():
            continue
        text = path.read_bytes().decode(errors="surrogateescape")
        prefix = f"{_OWN_FOLDER[path.suffix]}/{os.path.relpath(installed, path.parent)}"
        relocated = own_path.sub(prefix, system_library.sub(r"-l\1", text))
        if relocated != text:
            files.write(path, relocated.encode(errors="surrogateescape"))


def _any_of(paths: Sequence[Path]) -> str:
    return "|".join(re.escape(str(path)) for path in paths)
