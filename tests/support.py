"""The tests share these: the command line, small projects, and real programs by pin."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from buildctl.bundle import archive
from buildctl.bundle.manifest import FORMAT, Manifest
from buildctl.core.errors import MissingError
from buildctl.inputs import conda, downloads
from buildctl.inputs.lock import Lock
from buildctl.isolation import sandbox
from buildctl.recipe import catalog
from buildctl.recipe.model import Recipe
from buildctl.recipe.step import Step
from buildctl.store.context import Context
from buildctl.store.store import Store

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "tests" / "data"
SHARED_STORE = Path(
    os.environ.get("BUILDCTL_TEST_HOME") or ROOT / ".pytest_cache" / "store"
).resolve()
"""This is kept between runs, so that toolchains and downloads are fetched once."""

HELLO = {
    "recipe.yaml": """
        schema: 1
        name: hello
        version: 1.10
        sources:
          hello: {path: src}
    """,
    "src/CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        project(hello C)
        add_executable(hello main.c)
        install(TARGETS hello)
    """,
    "src/main.c": """
        #include <stdio.h>
        int main(void) { puts("hello"); }
    """,
}


def shared_context():
    return Context(Store(SHARED_STORE), project=ROOT)


def require(condition, reason):
    """Skip a test that needs what a newcomer may not have. In CI it fails instead."""
    if not condition:
        (pytest.fail if os.environ.get("BUILDCTL_TESTS_STRICT") else pytest.skip)(reason)


def require_programs(*names):
    for name in names:
        require(shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin"), f"needs {name}")


def require_sandbox():
    """Skip a test on a machine where builds cannot be sandboxed."""
    own = conda.environment(shared_context(), conda.TOOLS, "tools") / "bin/bwrap"
    require(sandbox.probe(own).program, "needs user namespaces")


def conda_programs(test_file, *specs):
    """Give a folder of programs from conda-forge, pinned by the buildctl.lock beside the test."""
    context = shared_context()
    lock = Lock(context, Path(test_file).parent / "buildctl.lock")
    packages = conda.pin(lock, specs)
    lock.save()
    return conda.install(context, packages, ", ".join(specs)) / "bin"


def toolchain(platform="linux-aarch64"):
    """Give the folder with the platform's real compiler."""
    return conda.environment(
        shared_context(), catalog.load_platform(platform, ROOT).toolchain.conda, platform
    )


def debian_file(pool_path, sha256):
    """Give a file from Debian's pool, such as `main/g/gflags/gflags_2.2.2.orig.tar.gz`."""
    try:
        return downloads.fetch(shared_context(), [f"mirror://debian/pool/{pool_path}"], sha256)
    except MissingError as error:
        require(
            "no debian mirror" not in error.brief,
            "needs Debian, or a mirror of it in BUILDCTL_MIRROR_DEBIAN",
        )
        raise


def write(folder, files):
    """Write {relative path: text or bytes}. Text is dedented, and a script is made executable."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = (
            content
            if isinstance(content, bytes)
            else textwrap.dedent(content).lstrip("\n").encode()
        )
        path.write_bytes(data)
        if data.startswith(b"#!"):
            path.chmod(0o755)
    return folder


def make_bundle(
    tree,
    out,
    *,
    name="sample",
    version="1.0",
    platform="linux-aarch64",
    options=None,
    restricted=(),
    **recipe,
):
    """Pack a folder as a bundle without building anything. Other keywords are fields of Recipe."""
    step = Step(
        recipe=Recipe(schema=1, name=name, version=version, **recipe),
        platform=catalog.load_platform(platform, ROOT),
        options=options or {},
        variant="-".join(f"{key}_{value}" for key, value in sorted((options or {}).items())),
        host=conda.HOST,
    )
    manifest = Manifest(
        format=FORMAT,
        name=name,
        version=version,
        platform=platform,
        build=step,
        restricted=list(restricted),
        files=archive.describe(tree),
    )
    out.mkdir(parents=True, exist_ok=True)
    archive.pack(tree, manifest, out / f"{step.title}{archive.SUFFIX}")
    return out / f"{step.title}{archive.SUFFIX}"


@dataclass
class Cli:
    """This runs `buildctl` as a user does, in a folder and with a store of its own."""

    cwd: Path
    store: Path

    def __call__(self, *arguments, status=0, env=None, cwd=None, prefix=()):
        done = subprocess.run(
            [*prefix, *self.command(*arguments)],
            cwd=cwd or self.cwd,
            env=self.environment | (env or {}),
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def build(self, *arguments, **options):
        """Build one bundle, and give its entry in the JSON, with `path` as a Path."""
        (bundle,) = self.json("build", *arguments, **options)["bundles"]
        return bundle | {"path": Path(bundle["path"])}

    def command(self, *arguments):
        return [sys.executable, "-m", "buildctl", *map(str, arguments)]

    @property
    def environment(self):
        return os.environ | {"BUILDCTL_HOME": str(self.store)}


def new_store(path):
    """Make a store that is empty but for the toolchains and downloads, which all tests share."""
    path.mkdir(parents=True)
    (SHARED_STORE / "locks").parent.mkdir(parents=True, exist_ok=True)
    (SHARED_STORE / "locks").touch()
    (path / "locks").symlink_to(SHARED_STORE / "locks")
    for kind in ("conda", "debugging", "downloads", "index", "sources"):
        (SHARED_STORE / kind).mkdir(exist_ok=True)
        (path / kind).symlink_to(SHARED_STORE / kind)
    return path


@contextmanager
def serving(handler):
    """Serve a handler class or a folder on loopback, and yield the address."""
    if isinstance(handler, Path):
        handler = partial(_QuietFiles, directory=handler)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class _QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def without_network():
    """Give the words that run a command with no network, not even loopback."""
    prefix = ("unshare", "--user", "--map-current-user", "--net")
    require(
        shutil.which("unshare") and subprocess.call([*prefix, "true"]) == 0, "needs user namespaces"
    )
    return prefix


def recipe(name, body, source="{path: src}"):
    """Give a recipe with the usual head, one source of the same name, and the body."""
    head = f"schema: 1\nname: {name}\nversion: 1\nsources:\n  {name}: {source}\n"
    return head + textwrap.dedent(body)


def cmake_lists(body, languages="C"):
    """Give a CMakeLists.txt with the usual head, and the body."""
    head = f"cmake_minimum_required(VERSION 3.20)\nproject(sample {languages})\n"
    return head + textwrap.dedent(body)


def git(folder, *words):
    settings = [
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "protocol.file.allow=always",
    ]
    done = subprocess.run(
        ["git", *settings, *map(str, words)], cwd=folder, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


def repository(folder, files, submodules=None):
    """Make a repository with one commit, tagged v1."""
    git(write(folder, files), "init", "--initial-branch=main")
    for path, origin in (submodules or {}).items():
        git(folder, "submodule", "add", origin, path)
    git(folder, "add", "--all")
    git(folder, "commit", "--message=Start")
    git(folder, "tag", "--annotate", "--message=v1", "v1")
    return folder
