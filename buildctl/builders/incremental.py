"""Whether a kept work folder can be brought up to date, with the very result that a clean one would give.

Build files often leave a dependency out, so they are not taken at their word. Instead, every source starts with an
access time long past, which shows afterwards whether anything has read it.
"""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from buildctl.builders import cmake, salvage
from buildctl.builders.salvage import was_read
from buildctl.builders.workspace import Workspace
from buildctl.core import digests, files
from buildctl.inputs import trees
from buildctl.inputs.trees import Tree
from buildctl.recipe import roles


class State(msgspec.Struct, frozen=True):
    shape: str
    """The digest of every input but the content of local folders."""
    entries: dict[str, dict[str, str]]
    configured_from: set[str]
    """The files that were read while configuring."""
    listing: set[str]
    """Every file that was there after configuring."""
    edited: list[str] = []
    """The files that have changed since the last build."""


def folders(workspace: Workspace) -> dict[str, Tree]:
    """Only for these sources is a work folder worth keeping."""
    step = workspace.step
    return {
        name: workspace.supplies.trees[step.local[roles.source(name)].digest]
        for name in step.folders
    }


def snapshot(workspace: Workspace, shape: str) -> State | None:
    """The state just after configuring, if the folder is of a kind that can be brought up to date later."""
    stages = list(cmake.stages(workspace.step).values())
    sources = folders(workspace)
    if not sources or len(stages) != 1 or stages[0].generator != "ninja":
        return None
    paths = (
        f"{workspace.source(name)}/{file}"
        for name, tree in sources.items()
        for file in tree.entries
    )
    read = {path for path in paths if was_read(path)}
    # A file system that keeps no access times would make every file look unread.
    probe = workspace.root / "tmp" / "probe"
    probe.write_bytes(b".")
    os.utime(probe, (files.EPOCH, files.EPOCH))
    probe.read_bytes()
    if not was_read(str(probe)):
        workspace.context.reporter.note(
            "the store's file system keeps no access times, so each edit will give a clean build; "
            "for quick ones, set BUILDCTL_HOME to a folder that is not mounted with `noatime`"
        )
        return None
    root, earlier = workspace.root, _earlier(workspace)
    state = State(
        shape, {name: tree.entries for name, tree in sources.items()}, read, salvage.listing(root)
    )
    # From here on, access times show what the build reads.
    for path in (*read, *(f"{root}/{name}" for name in state.listing if name.startswith("build/"))):
        with suppress(FileNotFoundError):
            os.utime(
                path, ns=(files.EPOCH * 10**9, os.lstat(path).st_mtime_ns), follow_symlinks=False
            )
    if (before := _take(earlier / "state")) and before.shape == shape:
        salvage.take_objects(earlier, before.listing, root, state.listing)
    files.remove(earlier)
    return state


def save(workspace: Workspace, state: State) -> None:
    try:
        content = msgspec.msgpack.encode(state)
    except UnicodeEncodeError:
        return
    files.write(workspace.root / "state", digests.of_bytes(content).encode() + content)


def resume(workspace: Workspace, shape: str) -> State | None:
    """Bring the folder's sources up to date. With None, the folder must be made anew."""
    state, sources = _take(workspace.root / "state"), folders(workspace)
    if state is None or state.shape != shape:
        return None
    changed = {}
    for name, tree in sources.items():
        before = state.entries[name]
        changed[name] = [file for file, entry in tree.entries.items() if entry != before.get(file)]
        if before.keys() != tree.entries.keys() or not all(
            _is_safe(workspace, state, name, f) for f in changed[name]
        ):
            save(workspace, state)
            files.remove(earlier := _earlier(workspace))
            earlier.parent.mkdir(exist_ok=True)
            workspace.root.rename(earlier)
            return None
    for name, edited in changed.items():
        trees.copy(workspace.context, sources[name], workspace.source(name), edited)
        for path in (workspace.source(name) / file for file in edited):
            # This macro is the file's own time, which is the present one here and a fixed one in a clean build.
            if b"__TIMESTAMP__" in path.read_bytes():
                return None
            os.utime(path)
            os.utime(path, ns=(files.EPOCH * 10**9, path.stat().st_mtime_ns))
    paths = [
        f"{workspace.source(name)}/{file}" for name, edited in changed.items() for file in edited
    ]
    return replace(
        state, entries={name: tree.entries for name, tree in sources.items()}, edited=paths
    )


def _earlier(workspace: Workspace) -> Path:
    """Where a folder that must be configured anew waits, until its objects have been taken over."""
    return workspace.context.store.use("tmp", f"{workspace.root.name}.earlier")


def _take(path: Path) -> State | None:
    """The state is gone from here on, so a build that is cut off leaves a folder that is never trusted."""
    if not path.is_file():
        return None
    content = path.read_bytes()
    path.unlink()
    is_whole = content[:64] == digests.of_bytes(content[64:]).encode()
    # Another version of buildctl may have written it.
    with suppress(msgspec.ValidationError):
        return msgspec.msgpack.decode(content[64:], type=State) if is_whole else None
    return None


def _is_safe(workspace: Workspace, state: State, name: str, file: str) -> bool:
    path, before = workspace.source(name) / file, state.entries[name][file]
    if before[0] not in "fx" or before[0] != folders(workspace)[name].entries[file][0]:
        return False
    if str(path) in state.configured_from or not path.is_file():
        return False
    dependencies = workspace.build_folder() / ".ninja_deps"
    is_tracked = not was_read(str(path)) or (
        dependencies.exists() and os.fsencode(path) in dependencies.read_bytes()
    )
    # A patch, or the build itself, may have changed the copy.
    return is_tracked and digests.of_file(path) == before[2:]
