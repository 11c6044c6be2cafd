"""A source from git is one commit with its submodules.

It is fetched without history, and kept without .git.
"""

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
# These are parts of git's messages. Some lack their first letter, whose case varies.
_TRANSIENT = (
    "early EOF",
    "RPC failed",
    "timed out",
    "too slow",
    "Connection reset",
    "error: 429",
    "error: 50",
)
_UNREACHABLE = (
    *_TRANSIENT,
    "resolve host",
    "onnect to",
    "uthentication",
    "could not read Username",
    "Permission denied",
    "certificate",
)
_FULL_LENGTHS = (40, 64)
_REDIRECTIONS = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
)


def pin(lock: Lock, url: str, source: Source) -> str:
    """Return the full commit for a tag, or for the start of a commit.

    `url` is the source's address, made absolute.
    """
    if len(source.commit) in _FULL_LENGTHS:
        return source.commit.lower()

    def resolve() -> str:
        with lock.context.store.scratch() as folder:
            if source.commit:
                return _complete_commit(url, folder, source.commit)
            return _commit_of_tag(url, folder, source.tag)

    return lock.pin("git", f"{redact(source.git)} {source.commit or source.tag}", resolve)


def is_local(address: str) -> bool:
    """Tell whether a repository's address is a path on this machine."""
    return ":" not in address.partition("/")[0]


def checkout(context: Context, url: str, commit: str, submodules: Sequence[str] | None) -> Tree:
    """Return the commit's files in the store. With `submodules` None, all of those are fetched."""

    def make(folder: Path) -> None:
        context.require_network(f"commit {commit[:12]} of {url}")
        folder.mkdir(parents=True)
        with context.reporter.task(f"fetch {url}"):
            _init(url, folder)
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
    """Return the user's environment, without what would lead git to another repository."""
    inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTIONS}
    return inherited | {
        "GIT_CEILING_DIRECTORIES": str(folder.parent),
        "GIT_TERMINAL_PROMPT": "0",
        "LC_ALL": "C",
    }


def _complete_commit(url: str, folder: Path, start: str) -> str:
    _init(url, folder)
    _git(url, folder, "fetch", "--tags", "origin")
    return _git(url, folder, "rev-parse", "--verify", f"{start}^{{commit}}").strip()


def _commit_of_tag(url: str, folder: Path, tag: str) -> str:
    # The first of these is the commit behind an annotated tag.
    references = [f"refs/tags/{tag}^{{}}", f"refs/tags/{tag}", f"refs/heads/{tag}"]
    commits = {}
    for line in _git(url, folder, "ls-remote", "--", url, *references).splitlines():
        commit, reference = line.split()
        commits[reference] = commit
    for reference in references:
        if reference in commits:
            return commits[reference]
    raise UsageError(
        f"{url} has no tag or branch `{tag}`", place=place_of(tag), remedy="check its name"
    )


def _init(url: str, folder: Path) -> None:
    _git(url, folder, "init", "--template=")
    _git(url, folder, "remote", "add", "--", "origin", url)


def _git(url: str, folder: Path, *words: str) -> str:
    """Run git for a source, again if the network may recover, and return what it prints."""
    command = ["git"]
    for name, value in _SETTINGS.items():
        command += ["-c", f"{name}={value}"]
    # Only a repository on this machine may have submodules that lie on this machine.
    if url.startswith(("/", "file://")):
        command += ["-c", "protocol.file.allow=always"]
    variables = environment(folder) | _authorities(folder)
    for _ in range(_ATTEMPTS):
        finished = process.run([*command, *words], env=variables, cwd=folder, check=False)
        if not finished.status:
            return finished.stdout
        if not any(sign in finished.stderr for sign in _TRANSIENT):
            break
    raise _explain(url, words[0], finished.stderr.strip()[-2000:])


def _authorities(folder: Path) -> dict[str, str]:
    """Make git trust what buildctl does, unless that would override the user's git settings."""
    from buildctl.core import certificates

    command = ["git", "config", "--get-regexp", r"^http\.(.*\.)?sslcainfo$"]
    if process.run(command, env=environment(folder), cwd=folder, check=False).stdout:
        return {}
    return certificates.environment()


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
