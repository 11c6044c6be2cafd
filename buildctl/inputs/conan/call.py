"""This module calls conan.

Each call has a home of its own, which holds only settings. What lasts is in a `ConanCache`.
"""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from buildctl.core import certificates, documents, files, process
from buildctl.core.errors import BuildctlError, MissingError, UsageError, suggest
from buildctl.inputs.conan import user_settings
from buildctl.recipe.model import Conan, Recipe
from buildctl.recipe.platform import Platform
from buildctl.recipe.text import place_of

Node = dict[str, Any]
"""This is one package in the graph that conan prints."""

ARCHITECTURES = {"aarch64": "armv8", "x86_64": "x86_64"}
_BUILD_COMPILER = {
    "compiler": "gcc",
    "compiler.version": "14",
    "compiler.libcxx": "libstdc++11",
    "compiler.cppstd": "gnu17",
}
# Without the network, a download in a recipe's source() must fail at once.
_NO_NETWORK = {
    **dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), "http://there is no network"),
    "no_proxy": "",
    "NO_PROXY": "",
    "GIT_ALLOW_PROTOCOL": "file",
}
# Whatever version a recipe asks for, it is built with buildctl's own CMake and Ninja.
_PROFILE = """\
[replace_tool_requires]
cmake/*: cmake/4
ninja/*: ninja/1
[platform_tool_requires]
cmake/4
ninja/1
[conf]
tools.build:skip_test=True
tools.graph:skip_test=True
# Or the list of packages would depend on which of them this call had to build.
tools.graph:skip_binaries=False
tools.cmake.cmaketoolchain:generator=Ninja
# No -j, so that ninja and make take their jobs from the shared pool.
tools.build:jobs=0
"""
_UNREACHABLE = (
    "Unable to connect to remote",
    "Max retries exceeded",
    "Error downloading file",
    "Read timed out",
)
_REFUSED = (
    "interactive mode disabled",
    "Wrong user or password",
    "Permission denied for user",
    "Authentication",
)
_MISTAKEN = (
    "not resolved",
    "doesn't exist",
    "is not a valid",
    "Version conflict",
    "Error loading conanfile",
    "parse",
)


@dataclass(frozen=True)
class ConanCall:
    """This holds all that conan must be told about one request."""

    home: Path
    seen_home: Path
    """conan sees its home here, and the other paths as they are given."""
    cache: Path
    conan: Conan
    platform: Platform
    conanfile: Path | None
    build_type: str = "Release"
    lock: dict[str, Any] = field(default_factory=dict)
    offline: bool = False

    @property
    def environment(self) -> dict[str, str]:
        """Return the variables that lead conan to its home."""
        return {"CONAN_HOME": str(self.seen_home), "NO_COLOR": "1"}

    def arguments(self, *words: str) -> list[str]:
        """Write the home's files, and return the whole command line.

        The user's text goes into the command line, because conan reads a profile as a template.
        """
        files.write(self.home / "profiles" / "default", _PROFILE.encode())
        files.write(self.home / "conan.lock", documents.compact(self.lock))
        core = {
            "core:non_interactive": "True",
            "core.cache:storage_path": self.cache / "p",
            "core.sources:download_cache": self.cache / "sources",
            # By default, a package built against another revision of a dependency would do.
            "core.package_id:default_unknown_mode": "full_mode",
            "core.package_id:default_non_embed_mode": "full_mode",
            "core.package_id:default_build_mode": "full_mode",
            "core.package_id:default_python_mode": "revision_mode",
        }
        machine = {
            "os": "Linux",
            "arch": ARCHITECTURES[os.uname().machine],
            "build_type": "Release",
        }
        options = {name: _python_spelling(value) for name, value in self.conan.options.items()}
        request = [f"--requires={name}" for name in self.conan.requires]
        if self.conanfile:
            request = [str(self.conanfile)]
        return [
            *words,
            *request,
            f"--lockfile={self.seen_home / 'conan.lock' if self.lock else ''}",
            *pairs("--core-conf", core),
            *pairs("--settings:host", settings(self.platform) | {"build_type": self.build_type}),
            *pairs("--settings:build", machine | _BUILD_COMPILER),
            *pairs("--options:host", options),
        ]

    def set_remotes(self, index: Path | None, servers: Sequence[dict[str, Any]] = ()) -> None:
        """Make conan search the index, and then the servers."""
        remotes = list(servers)
        if index:
            remote = _remote("buildctl-index", str(index))
            remotes.insert(0, remote | {"remote_type": "local-recipes-index"})
        files.write(self.home / "remotes.json", documents.compact({"remotes": remotes}))

    def connect(self, index: Path | None) -> None:
        """Give the home the servers, logins and network settings, which no build gets to see."""
        servers = [_remote(name, url) for name, url in self.conan.remotes.items()]
        self.set_remotes(index, servers or user_settings.remotes())
        user_settings.copy_to(self.home)

    def ask(self, *words: str) -> str:
        """Run conan outside the sandbox, and return its standard output."""
        # Every package is built here, so conan need not look for any on a server.
        command = [sys.executable, "-P", "-m", "conans.conan", *self.arguments(*words, "--build=*")]
        environment = os.environ | self.environment | certificates.environment()
        if self.offline:
            environment |= _NO_NETWORK
            (self.home / "global.conf").write_text(
                "core.download:retry=0\ntools.files.download:retry=0"
            )
        finished = process.run(command, env=environment, cwd=self.home, check=False)
        if finished.status:
            raise self._explain(finished.stderr)
        return finished.stdout

    def nodes(self, graph: str | bytes) -> list[Node]:
        """Return the project and then its packages, or refuse an option that none of them has."""
        nodes: list[Node] = list(json.loads(graph)["graph"]["nodes"].values())
        for option in self.conan.options:
            _check_option(option, nodes)
        return nodes

    def _explain(self, output: str) -> BuildctlError:
        detail = output[max(output.find("ERROR: "), 0) :].removeprefix("ERROR: ").strip()[-3000:]
        mentioned = (name for name in self.conan.requires if name in detail)
        place = place_of(next(mentioned, self.conan.conanfile))
        if any(sign in detail for sign in _REFUSED):
            remedy = "run `conan remote login`, or set CONAN_LOGIN_USERNAME and CONAN_PASSWORD"
            return MissingError(
                "a conan remote wants a login", place=place, detail=detail, remedy=remedy
            )
        if any(sign in detail for sign in _UNREACHABLE):
            remedy = "check the network and your proxy settings, then run again"
            return MissingError(
                "conan cannot reach a server", place=place, detail=detail, remedy=remedy
            )
        kind = UsageError if any(sign in detail for sign in _MISTAKEN) else BuildctlError
        remedy = "check the references, options and remotes under `conan`"
        return kind("conan cannot get the dependencies", place=place, detail=detail, remedy=remedy)


def subject(conan: Conan) -> str:
    """Return a few words for what a recipe asks of conan."""
    return ", ".join(conan.requires) or Path(conan.conanfile).name


def settings(platform: Platform) -> dict[str, str]:
    """Return conan's settings for a platform."""
    if "compiler" not in platform.toolchain.conan:
        raise UsageError(
            f"the platform {platform.name} does not tell conan which compiler it has",
            remedy="set `toolchain.conan`, as in"
            " {compiler: gcc, compiler.version: 13, compiler.libcxx: libstdc++11}",
        )
    system = {"os": "Linux"}
    if platform.os == "android":
        system = {"os": "Android", "os.api_level": str(platform.api)}
    return system | {"arch": ARCHITECTURES[platform.arch]} | platform.toolchain.conan


def build_type(recipe: Recipe) -> str:
    """Return the recipe's build type. It can have only one, as conan's CMake files serve one."""
    stages = recipe.cmake.stages.values() or [recipe.cmake]
    chosen = {stage.build_type for stage in stages}
    if len(chosen) > 1:
        raise UsageError(
            f"the stages differ in `build-type` ({', '.join(sorted(chosen))}),"
            " and conan's packages can have only one",
            place=place_of(recipe.name),
            remedy="give every stage the same build type",
        )
    return chosen.pop()


def pairs(option: str, values: dict[str, Any]) -> list[str]:
    """Return an option of conan's, once for each name and value."""
    return [f"{option}={name}={value}" for name, value in values.items()]


def _remote(name: str, url: str) -> dict[str, Any]:
    return {"name": name, "url": url, "verify_ssl": True}


def _check_option(option: str, nodes: list[Node]) -> None:
    """Refuse an option that no package has, which conan would pass over in silence."""
    pattern, _, name = option.rpartition(":")
    may_match_any = pattern[:1] in ("", "&", "!", "~")
    known: set[str] = set()
    for node in nodes:
        if may_match_any or fnmatchcase(node["label"], f"{pattern}*"):
            known.update(node["options_definitions"], node["default_options"] or ())
    if name in known:
        return
    remedy = "check the pattern before the colon, as in `zlib/*:shared`"
    if known:
        remedy = suggest(name, known)
    raise UsageError(
        f"no conan package has the option `{option}`", place=place_of(option), remedy=remedy
    )


def _python_spelling(value: str) -> str:
    return value.capitalize() if value.lower() in ("true", "false") else value
