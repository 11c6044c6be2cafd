"""A source from git is one commit with its submodules.

It is fetched without history, and kept without .git. Beside its files lies the commit itself, for
`git describe` and the like.
"""

import os
import re
import shlex
from collections.abc import Callable, Sequence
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
_TEMPLATE = Path(__file__).with_name("git_template")
_COMMIT_PACK = "commit.pack"
_ATTEMPTS = 3
_MODES_OF_FILES = ("100644", "100755")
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
            return look_up(url, folder, source.tag)[0]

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
            _fetch_commit(url, folder, commit)
            _git(url, folder, "checkout", "--detach", commit, "--")
            if submodules is None or submodules:
                update = ("submodule", "update", "--init", "--recursive", "--depth=1", "--jobs=8")
                _git(url, folder, *update, "--", *(submodules or ()))
            _keep_commit(url, folder, commit)
        for metadata in list(folder.rglob(".git")):
            files.remove(metadata)

    return trees.stored(context, "git", _entry_name(commit, submodules), make)


def stored_commit(context: Context, commit: str, submodules: Sequence[str] | None) -> Path:
    """Return the pack that `checkout` has kept, which has the commit and its trees but no file."""
    return context.store.use("git", _entry_name(commit, submodules)) / _COMMIT_PACK


def resolve(url: str, folder: Path, revision: str) -> tuple[str, bool]:
    """Return the commit for any name that a project gives, and whether that name is a tag.

    This follows no redirect. `folder` is an empty one to work in.
    """
    is_hexadecimal = re.fullmatch("[0-9a-fA-F]{4,}", revision)
    if is_hexadecimal and len(revision) in _FULL_LENGTHS:
        return revision.lower(), False
    try:
        return look_up(url, folder, revision, _without_redirects(url))
    except UsageError:
        if not is_hexadecimal:
            raise
    return _complete_commit(url, folder, revision, _without_redirects(url)), False


def pack(url: str, folder: Path, commit: str) -> Path:
    """Fetch a commit into an empty folder, with no redirect, and return its pack of objects."""
    _fetch_commit(url, folder, commit, _without_redirects(url))
    return _pack_of(url, folder, commit)


def files_in_pack(
    pack: Path, commit: str, folder: Path, is_wanted: Callable[[str], bool]
) -> dict[str, bytes]:
    """Return the wanted files of a commit, by their paths. `folder` is an empty one to work in."""

    def run(*words: str, feed: bytes | None = None) -> str:
        variables = plain_environment(folder)
        return process.run(["git", *words], env=variables, cwd=folder, feed=feed).stdout

    run("init", f"--template={_TEMPLATE}")
    run("index-pack", "--stdin", feed=pack.read_bytes())
    run("read-tree", commit)
    names = []
    for entry in run("ls-files", "-z", "--stage").split("\0"):
        description, _, name = entry.partition("\t")
        if description.startswith(_MODES_OF_FILES) and is_wanted(name):
            names.append(name)
    run("checkout-index", "--", *names)
    return {name: (folder / name).read_bytes() for name in names}


def pack_folder(files_folder: Path, repository: Path) -> tuple[str, Path]:
    """Make a commit of a folder's files that is the same everywhere. Return it and its pack."""
    repository.mkdir()
    variables = plain_environment(repository)
    for person in ("AUTHOR", "COMMITTER"):
        variables[f"GIT_{person}_NAME"] = "buildctl"
        variables[f"GIT_{person}_EMAIL"] = ""
        variables[f"GIT_{person}_DATE"] = f"@{files.EPOCH} +0000"

    def run(*words: str) -> str:
        return process.run(["git", *words], env=variables, cwd=repository).stdout.strip()

    run("init", "--template=")
    run(f"--work-tree={files_folder}", "add", "--all", "--force")
    commit = run("commit-tree", "-m", "A source of the recipe", run("write-tree"))
    return commit, _pack_of(str(files_folder), repository, commit)


def plain_environment(folder: Path) -> dict[str, str]:
    """Return an environment in which git has none of the user's settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return inherited | {
        "GIT_ATTR_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": str(folder.parent),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "LC_ALL": "C",
        "XDG_CONFIG_HOME": os.devnull,
    }


def environment(folder: Path) -> dict[str, str]:
    """Return the user's environment, without what would lead git to another repository."""
    inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTIONS}
    return inherited | {
        "GIT_CEILING_DIRECTORIES": str(folder.parent),
        "GIT_TERMINAL_PROMPT": "0",
        "LC_ALL": "C",
    }


def _entry_name(commit: str, submodules: Sequence[str] | None) -> str:
    # An older entry, whose name lacks the last part, may have been through the user's filters.
    return digests.of_data([commit, submodules, "unfiltered"])[:32]


def _keep_commit(url: str, folder: Path, commit: str) -> None:
    objects = _git(url, folder, "rev-list", "--objects", "--filter=blob:none", "--no-walk", commit)
    names = "".join(f"{line.split()[0]}\n" for line in objects.split("\n") if line)
    command = ["git", "pack-objects", "--quiet", ".git/commit"]
    process.run(command, env=plain_environment(folder), cwd=folder, feed=names.encode())
    next(folder.glob(".git/commit-*.pack")).rename(folder.with_name(_COMMIT_PACK))


def _without_redirects(url: str) -> list[str]:
    # The second form outranks whatever the user has set for this server.
    settings = ["http.followRedirects=false"]
    if url.startswith(("http://", "https://")) and "=" not in url:
        settings.append(f"http.{url}.followRedirects=false")
    return settings


def _fetch_commit(url: str, folder: Path, commit: str, settings: Sequence[str] = ()) -> None:
    _init(url, folder)
    try:
        _git(url, folder, "fetch", "--depth=1", "origin", commit, settings=settings)
    except UsageError:
        # Some servers hand out only what a branch or a tag points at.
        _git(url, folder, "fetch", "--tags", "origin", settings=settings)


def _pack_of(url: str, folder: Path, commit: str) -> Path:
    """Put a repository's objects into one file, and return that."""
    _git(url, folder, "update-ref", "--no-deref", "HEAD", commit)
    _git(url, folder, "repack", "-a", "-d", settings=["pack.packSizeLimit=0"])
    return next(folder.glob(".git/objects/pack/*.pack"))


def _complete_commit(url: str, folder: Path, start: str, settings: Sequence[str] = ()) -> str:
    _init(url, folder)
    _git(url, folder, "fetch", "--tags", "origin", settings=settings)
    return _git(url, folder, "rev-parse", "--verify", f"{start}^{{commit}}").strip()


def look_up(url: str, folder: Path, name: str, settings: Sequence[str] = ()) -> tuple[str, bool]:
    """Return the commit of a tag, a branch or another reference, and whether it is a tag."""
    references = []
    for reference in (f"refs/tags/{name}", f"refs/heads/{name}", name):
        # The first of these is the commit behind an annotated tag.
        references += [f"{reference}^{{}}", reference]
    listing = _git(url, folder, "ls-remote", "--", url, *references, settings=settings)
    commits = {}
    for line in listing.splitlines():
        commit, reference = line.split()
        commits[reference] = commit
    for reference in references:
        if reference in commits:
            return commits[reference], reference.startswith("refs/tags/")
    raise UsageError(
        f"{url} has no tag or branch `{name}`", place=place_of(name), remedy="check its name"
    )


def _init(url: str, folder: Path) -> None:
    _git(url, folder, "init")
    _git(url, folder, "remote", "add", "--", "origin", url)


def _git(url: str, folder: Path, *words: str, settings: Sequence[str] = ()) -> str:
    """Run git for a source, again if the network may recover, and return what it prints."""
    command = ["git"]
    for name, value in _SETTINGS.items():
        command += ["-c", f"{name}={value}"]
    for setting in settings:
        command += ["-c", setting]
    # Only a repository on this machine may have submodules that lie on this machine.
    if url.startswith(("/", "file://")):
        command += ["-c", "protocol.file.allow=always"]
    variables = environment(folder) | _authorities(folder)
    # As a variable, the template also reaches the clones of submodules.
    variables |= {"GIT_TEMPLATE_DIR": str(_TEMPLATE), "GIT_ATTR_NOSYSTEM": "1"}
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
    if "Host key verification failed" in said or "Permission denied (" in said:
        return MissingError(
            f"cannot log in to {url}, and ssh has no terminal here at which to ask you",
            place=place_of(url),
            detail=said,
            remedy=f"make `git ls-remote {shlex.quote(url)}` work with no question: run it once to"
            " accept the host's key, and give a key with a passphrase to `ssh-add`",
        )
    if any(sign in said for sign in _UNREACHABLE):
        remedy = (
            "check the network and your git credentials, or give a copy with --source NAME=PATH"
        )
        return MissingError(f"cannot reach {url}", place=place_of(url), detail=said, remedy=remedy)
    remedy = "check the source's address, commit and submodules"
    return UsageError(
        f"`git {verb}` failed for {url}", place=place_of(url), detail=said, remedy=remedy
    )
