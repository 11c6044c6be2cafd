"""This module puts git_wrapper.py in front of a build's git, and tells it of the git sources."""

import json
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from buildctl.builders import mounts
from buildctl.builders.workspace import Workspace
from buildctl.core import files
from buildctl.inputs import git
from buildctl.recipe.model import Source

_FETCHING = "clone checkout fetch pull reset submodule"
_READING = """
    branch config describe diff diff-files diff-index log ls-files name-rev rev-list rev-parse show
    show-ref status submodule symbolic-ref tag update-index
"""
_SCRIPT = """\
#!/bin/sh
for word; do
  case $word in {verbs}) exec {wrapper} {git} "$@" ;; esac
done
exec {git} "$@"
"""


def install(workspace: Workspace) -> None:
    """Put a script in place of the build's link to git, if the machine has git."""
    program = workspace.programs / "git"
    link = workspace.real(program)
    if not link.is_symlink():
        return
    listing = workspace.root / "repositories/sources.json"
    sources = _copy_commits(workspace)
    workspace.write(listing, json.dumps({"verbs": _READING.split(), "sources": sources}))
    verbs = _FETCHING.split()
    if sources:
        verbs += _READING.split()
    code = workspace.world.input(mounts.CODE) / "builders/downloads/git_wrapper.py"
    script = _SCRIPT.format(
        verbs="|".join(verbs),
        wrapper=shlex.join([sys.executable, "-I", "-S", str(code), str(listing)]),
        git=shlex.quote(str(link.readlink())),
    )
    link.unlink()
    workspace.write(program, script, executable=True)


@contextmanager
def marked_as_checkouts(workspace: Workspace) -> Iterator[None]:
    """Give each tagged source a .git folder, for a project that looks for one before it runs git.

    It has the files that projects read or depend on, but git does not take it for a repository.
    It goes before anything is installed, so that it stays out of the bundle.
    """
    marks = []
    for name, source in workspace.step.remote_sources.items():
        mark = workspace.real(workspace.source(name) / ".git")
        if source.git and _version_tag(source) and _is_own(workspace, mark) and not mark.exists():
            marks.append(mark)
            files.write(mark / "HEAD", f"{source.commit}\n".encode())
            for empty in ("index", "logs/HEAD", "packed-refs"):
                files.write(mark / empty, b"")
    yield
    for mark in marks:
        if _is_own(workspace, mark):
            files.remove(mark)


def _is_own(workspace: Workspace, real: Path) -> bool:
    """A build could have put a link to one of the user's own checkouts in a source's place."""
    return workspace.world.follow(real) == real


def _version_tag(source: Source) -> str:
    """`tag` may also be a branch such as main, which no project expects as its version."""
    return source.tag if re.search(r"\d", source.tag) else ""


def _copy_commits(workspace: Workspace) -> list[dict[str, str]]:
    """Copy each git source's commit into the workspace, and return a description of each."""
    described = []
    for name, source in workspace.step.remote_sources.items():
        if not source.git:
            continue
        pack = workspace.root / "repositories" / f"{name}.pack"
        workspace.real(pack).parent.mkdir(exist_ok=True)
        stored = git.stored_commit(workspace.context, source.commit, source.submodules)
        shutil.copyfile(stored, workspace.real(pack))
        tag = _version_tag(source)
        folder = str(workspace.source(name))
        described.append({"folder": folder, "pack": str(pack), "commit": source.commit, "tag": tag})
    return described
