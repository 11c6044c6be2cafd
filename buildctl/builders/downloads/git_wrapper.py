"""This script stands in front of a build's git, and gets from the proxy what git would fetch.

A clone starts empty, because CMake names the revision only when it checks it out. Each revision
then arrives as one commit with no history. A git source holds no repository, which could end up in
a bundle, so commands such as `git describe` are pointed at one that lies elsewhere.

The script runs in the sandbox, as `SETTINGS GIT ARGUMENT...`.
"""

import argparse
import base64
import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from urllib.parse import SplitResult, quote, urlsplit

METHOD = "CHECKOUT"
REVISION = "Git-Revision"
COMMIT = "Git-Commit"
IS_TAG = "Git-Is-Tag"

_REMOTE = "buildctl.remote"
"""In the repositories that were cloned here, this setting holds the remote's name."""
_IS_REMOTE = re.compile(r"(?!file://)[^/]+:")


class Repository:
    """This runs the real git with the options that choose one repository."""

    def __init__(self, *command: str) -> None:
        self.command = command

    def below(self, folder: str) -> "Repository":
        """Return the repository in a folder."""
        return Repository(*self.command, "-C", folder)

    def run(self, *words: str, feed: bytes = b"") -> str:
        """Run git, and return what it prints."""
        command = [*self.command, *words]
        finished = subprocess.run(command, input=feed, stdout=subprocess.PIPE, check=True)
        return os.fsdecode(finished.stdout).rstrip("\n")

    def ask(self, *words: str) -> str:
        """Return what git prints, which is nothing if it fails."""
        finished = subprocess.run([*self.command, *words], capture_output=True, check=False)
        return "" if finished.returncode else os.fsdecode(finished.stdout).rstrip("\n")

    def start(self, url: str, remote: str = "origin") -> None:
        """Make this an empty clone."""
        self.run("init", "--quiet", "--template=", "--initial-branch=buildctl")
        self.run("remote", "add", "--", remote, url)
        self.run("config", _REMOTE, remote)

    def add_commit(self, commit: str, pack: bytes) -> None:
        """Take in the objects of a commit that has no history."""
        self.run("index-pack", "--stdin", feed=pack)
        with Path(self.run("rev-parse", "--absolute-git-dir"), "shallow").open("a") as shallow:
            shallow.write(f"{commit}\n")

    def add_tag(self, name: str, commit: str) -> None:
        """Make an annotated tag, since `git describe` overlooks any other."""
        text = f"object {commit}\ntype commit\ntag {name}\ntagger - <-> 0 +0000\n\n"
        self.run("update-ref", f"refs/tags/{name}", self.run("mktag", feed=text.encode()))

    def provide(self, revision: str) -> str:
        """Fetch a revision unless it is here, and return the name under which git knows it."""
        if self.ask("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}"):
            return revision
        remote = self.ask("config", _REMOTE)
        name = revision.removeprefix(f"{remote}/")
        response = _request(self.run("config", f"remote.{remote}.url"), name)
        commit = response.headers[COMMIT]
        self.add_commit(commit, response.read())
        if name == "HEAD" or re.fullmatch(r"[0-9a-fA-F]{40}", name) or commit.startswith(name):
            return commit
        if response.headers[IS_TAG] == "True":
            self.add_tag(name.removeprefix("refs/tags/"), commit)
            return commit
        self.run("update-ref", f"refs/remotes/{remote}/{name}", commit)
        return revision

    def submodules(self, paths: list[str]) -> dict[str, str]:
        """Return the commit of each submodule at or below the paths, or of all, by its path."""
        found = {}
        for entry in self.run("ls-files", "-z", "--full-name", "--stage", "--", *paths).split("\0"):
            description, _, path = entry.partition("\t")
            if description.startswith("160000 "):
                found[path] = description.split()[1]
        return found

    def update_submodules(self, paths: list[str], *, is_recursive: bool) -> None:
        """Check out submodules, each of which is a download of its own."""
        self.run("submodule", "--quiet", "init", "--", *paths)
        names = {}
        top = self.run("rev-parse", "--show-toplevel")
        listing = self.ask("config", "-z", "-f", f"{top}/.gitmodules", "--get-regexp", r"\.path$")
        for entry in filter(None, listing.split("\0")):
            key, _, path = entry.partition("\n")
            names[path] = key.removesuffix(".path")
        for path, commit in self.submodules(paths).items():
            if self.ask("config", f"{names[path]}.update") == "none":
                continue
            inner = Repository(self.command[0]).below(f"{top}/{path}")
            if not Path(top, path, ".git").exists():
                inner.start(self.run("config", f"{names[path]}.url"))
            inner.run("checkout", "--quiet", "--detach", inner.provide(commit))
            if is_recursive:
                inner.update_submodules([], is_recursive=True)


def main() -> None:
    """Do what needs the network, and leave the rest to the real git."""
    settings_file, git, *words = sys.argv[1:]
    settings = json.loads(Path(settings_file).read_bytes())
    position = 0
    while position < len(words) - 1 and words[position].startswith("-"):
        position += 2 if words[position] in ("-c", "-C", "--git-dir", "--work-tree") else 1
    repository = Repository(git, *words[:position])
    verb, *arguments = words[position:] or [""]
    if verb in settings["verbs"] and not repository.ask("rev-parse", "--git-dir"):
        here, others = _place_named_by(words[:position])
        if any(_enter_source(git, source, here) for source in settings["sources"]):
            if verb == "submodule" and _operands(arguments)[:1] in (["init"], ["sync"], ["update"]):
                # A source has its submodules already.
                return
            os.execv(git, [git, *others, verb, *arguments])
    if verb == "clone" and _clone(repository, arguments):
        return
    if repository.ask("config", _REMOTE):
        if verb in ("fetch", "pull"):
            return
        if verb == "submodule" and "update" in arguments:
            paths = _operands(arguments[arguments.index("update") + 1 :])
            repository.update_submodules(paths, is_recursive="--recursive" in arguments)
            return
        if verb in ("checkout", "reset"):
            arguments = _with_revision_provided(repository, arguments)
            words = [*words[:position], verb, *arguments]
    os.execv(git, [git, *words])


def _place_named_by(options: list[str]) -> tuple[Path, list[str]]:
    """Return the folder whose repository git's options choose, and those other than --git-dir."""
    here = Path.cwd()
    git_folder = ""
    others = []
    for before, word in pairwise(["", *options]):
        if before == "--git-dir" or word.startswith("--git-dir="):
            git_folder = word.removeprefix("--git-dir=")
        elif word != "--git-dir":
            others.append(word)
        if before == "-C":
            here /= word
    if git_folder:
        here = (here / git_folder).parent
    return here.resolve(), others


def _enter_source(git: str, source: dict[str, str], here: Path) -> bool:
    """Point git at a source's repository if `here` lies in it and in no submodule, and tell so."""
    top = Path(source["folder"]).resolve()
    if not here.is_relative_to(top):
        return False
    pack = Path(source["pack"])
    folder = pack.with_suffix(".git")
    if not folder.exists():
        # Another command of the build may be making it too.
        new = Path(tempfile.mkdtemp(dir=pack.parent))
        made = Repository(git, "-C", str(top), f"--git-dir={new}", f"--work-tree={top}")
        made.run("init", "--quiet", "--template=", "--initial-branch=buildctl")
        made.add_commit(source["commit"], pack.read_bytes())
        made.run("update-ref", "--no-deref", "HEAD", source["commit"])
        made.run("read-tree", "HEAD")
        made.ask("update-index", "-q", "--refresh")
        if source["tag"]:
            made.add_tag(source["tag"].removeprefix("refs/tags/"), source["commit"])
        with suppress(OSError):
            new.rename(folder)
    repository = Repository(git, "-C", str(top), f"--git-dir={folder}")
    if any(here.is_relative_to(top / path) for path in repository.submodules([])):
        return False
    os.environ.update(GIT_DIR=str(folder), GIT_WORK_TREE=str(top))
    return True


def _clone(outer: Repository, arguments: list[str]) -> bool:
    """Clone a remote repository. Return False for one that lies in the sandbox."""
    parser = argparse.ArgumentParser("git clone", add_help=False, allow_abbrev=False)
    parser.add_argument("-b", "--branch", "--revision", default="HEAD")
    parser.add_argument("-o", "--origin", default="origin")
    parser.add_argument("-c", "--config", action="append", default=[])
    parser.add_argument("-n", "--no-checkout", action="store_true")
    parser.add_argument("--recursive", "--recurse-submodules", action="store_true")
    options, others = parser.parse_known_args(arguments)
    operands = _operands(others)
    if not (operands and _IS_REMOTE.match(operands[0]) and _proxy().port):
        return False
    url = operands[0]
    folder = operands[-1]
    if len(operands) == 1:
        folder = re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git")
    outer.run("init", "--quiet", "--template=", "--initial-branch=buildctl", "--", folder)
    repository = outer.below(folder)
    repository.start(url, options.origin)
    for setting in options.config:
        repository.run("config", *setting.split("=", 1))
    if not options.no_checkout:
        repository.run("checkout", "--quiet", repository.provide(options.branch), "--")
        if options.recursive:
            repository.update_submodules([], is_recursive=True)
    return True


def _with_revision_provided(repository: Repository, arguments: list[str]) -> list[str]:
    """Fetch the revision that `checkout` or `reset` names, if it names one."""
    for number, word in enumerate(arguments):
        is_new_branch = number > 0 and arguments[number - 1] in ("-b", "-B")
        if word == "--":
            break
        if word.startswith("-") or is_new_branch:
            continue
        if repository.ask("ls-files", "--", word):
            break
        return [*arguments[:number], repository.provide(word), *arguments[number + 1 :]]
    return arguments


def _operands(arguments: list[str]) -> list[str]:
    """Return the words that are neither an option nor an option's value."""
    with_value = ("--depth", "--filter", "--jobs", "-j", "--reference", "--shallow-since")
    operands = []
    for before, word in pairwise(["", *arguments]):
        if not word.startswith("-") and before not in with_value:
            operands.append(word)
    return operands


def _proxy() -> SplitResult:
    return urlsplit(os.environ.get("http_proxy", ""))


def _request(url: str, revision: str) -> http.client.HTTPResponse:
    proxy = _proxy()
    if not proxy.port:
        sys.exit(f"git: {url} has no {revision} here, and only a build can fetch it")
    login = base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
    headers = {REVISION: quote(revision), "Proxy-Authorization": f"Basic {login}"}
    connection = http.client.HTTPConnection("127.0.0.1", proxy.port)
    connection.request(METHOD, quote(url, safe=""), headers=headers)
    return connection.getresponse()


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError, http.client.HTTPException) as failure:
        sys.exit(f"git: {failure}")
