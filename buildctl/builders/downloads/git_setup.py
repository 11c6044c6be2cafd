"""This module puts git_wrapper.py in front of a build's git, and tells it of the git sources."""

import json
import re
import shlex
import shutil
import sys

from buildctl.builders import mounts
from buildctl.builders.workspace import Workspace
from buildctl.inputs import git

_FETCHING = "clone checkout fetch pull reset submodule"
_READING = "describe diff diff-index log rev-list rev-parse show status tag"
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
        # `tag` may also be a branch such as main, which no project expects as its version.
        tag = source.tag if re.search(r"\d", source.tag) else ""
        folder = str(workspace.source(name))
        described.append({"folder": folder, "pack": str(pack), "commit": source.commit, "tag": tag})
    return described
