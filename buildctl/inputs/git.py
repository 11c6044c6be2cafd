"""Sources from git: one commit and its submodules, fetched without history, and kept without .git."""

import os
from collections.abc import Sequence
from pathlib import Path

from buildctl.core import digests, files, process
from buildctl.core.errors import BuildctlError, MissingError, UsageError, redact
from buildctl.inputs import trees
from buildctl.inputs.lock import Lock
from buildctl.inputs.trees import Tree
from buildctl.recipe.model import Source
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

_SETTINGS = {
    # The user's settings supply credentials and proxies, but must not change a file's bytes.
    "core.autocrlf": "false",
    "core.eol": "lf",
    "core.symlinks": "true",
    "core.attributesFile": os.devnull,
    "core.hooksPath": os.devnull,
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "60",
}
_ATTEMPTS = 3
_PASSING = (
    "early EOF",
    "RPC failed",
    "timed out",
    "too slow",
    "Connection reset",
    "error: 429",
    "error: 50",
)
_UNREACHABLE = (
    *_PASSING,
    "resolve host",
    "onnect to",
    "uthentication",
    "could not read Username",
    "Permission denied",
)
_FULL_LENGTHS = (40, 64)


def pin(lock: Lock, url: str, source: Source) -> str:
    """The full commit, for a tag or for the start of a commit. `url` is the source's, made absolute."""
    tag, commit = source.tag, source.commit
    if len(commit) in _FULL_LENGTHS:
        return commit.lower()

    def resolve() -> str:
        with lock.context.store.scratch() as folder:
            if commit:
                _start(url, folder)
                _git(url, folder, "fetch", "--tags", "origin")
                return _git(url, folder, "rev-parse", "--verify", f"{commit}^{{commit}}").strip()
            names = [f"refs/tags/{tag}^{{}}", f"refs/tags/{tag}", f"refs/heads/{tag}"]
            lines = _git(url, folder, "ls-remote", "--", url, *names).splitlines()
        found = {name: value for value, name in map(str.split, lines)}
        for name in names:
            if name in found:
                return found[name]
        raise UsageError(
            f"{url} has no tag or branch `{tag}`", place=place_of(tag), remedy="check its name"
        )

    return lock.pin("git", f"{redact(source.git)} {commit or tag}", resolve)


def is_local(address: str) -> bool:
    """Tell whether a repository's address is a path on this machine."""
    return ":" not in address.partition("/")[0]


def checkout(context: Context, url: str, commit: str, submodules: Sequence[str] | None) -> Tree:
    def make(folder: Path) -> None:
        context.require_network(f"commit {commit[:12]} of {url}")
        folder.mkdir(parents=True)
        with context.reporter.task(f"fetch {url}"):
            _start(url, folder)
            try:
                _git(url, folder, "fetch", "--depth=1", "origin", commit)
            except UsageError:
                # Some servers hand out only what a branch or a tag points at.
                _git(url, folder, "fetch", "--tags", "origin")
            _git(url, folder, "checkout", "--detach", commit, "--")
            if submodules is None or submodules:
                update = ("submodule", "update", "--init", "--recursive", "--depth=1", "--jobs=8")
                _git(url, folder, *update, "--", *(submodules or ()))
        for metadata in list(folder.rglob(".git")):
            files.remove(metadata)

    return trees.stored(context, "git", digests.of_data([commit, submodules])[:32], make)


def environment(folder: Path) -> dict[str, str]:
    """The user's, but for what would lead git to a repository other than the folder's own."""
    foreign = (
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_COMMON_DIR",
    )
    inherited = {name: value for name, value in os.environ.items() if name not in foreign}
    return inherited | {
        "GIT_CEILING_DIRECTORIES": str(folder.parent),
        "GIT_TERMINAL_PROMPT": "0",
        "LC_ALL": "C",
    }


def _start(url: str, folder: Path) -> None:
    _git(url, folder, "init", "--template=")
    _git(url, folder, "remote", "add", "--", "origin", url)


def _git(url: str, folder: Path, *words: str) -> str:
    # A repository on this machine may have submodules here too; one from elsewhere may not reach our files.
    local = {"protocol.file.allow": "always"} if url.startswith(("/", "file://")) else {}
    settings = [
        word for name, value in (_SETTINGS | local).items() for word in ("-c", f"{name}={value}")
    ]
    for _ in range(_ATTEMPTS):
        finished = process.run(
            ["git", *settings, *words], env=environment(folder), cwd=folder, check=False
        )
        if not finished.status:
            return finished.stdout
        if not any(sign in finished.stderr for sign in _PASSING):
            break
    raise _explain(url, words[0], finished.stderr.strip()[-2000:])


def _explain(url: str, verb: str, said: str) -> BuildctlError:
    if any(sign in said for sign in _UNREACHABLE):
        remedy = (
            "check the network and your git credentials, or give a copy with --source NAME=PATH"
        )
        return MissingError(f"cannot reach {url}", place=place_of(url), detail=said, remedy=remedy)
    remedy = "check the source's address, commit and submodules"
    return UsageError(
        f"`git {verb}` failed for {url}", place=place_of(url), detail=said, remedy=remedy
    )
