"""Calling conan. Each call has a home of its own, which holds settings only; what lasts is in a `Cache`."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from buildctl.core import documents, files, process
from buildctl.core.errors import BuildctlError, MissingError, UsageError, suggest
from buildctl.recipe.model import Conan, Recipe
from buildctl.recipe.platform import Platform
from buildctl.recipe.text import place_of

Node = dict[str, Any]

CENTER = {"name": "conancenter", "url": "https://center2.conan.io", "verify_ssl": True}
ARCHITECTURES = {"aarch64": "armv8", "x86_64": "x86_64"}
_BUILD_COMPILER = {
    "compiler": "gcc",
    "compiler.version": "14",
    "compiler.libcxx": "libstdc++11",
    "compiler.cppstd": "gnu17",
}
_LOGINS = (
    ".conan.db",
    "credentials.json",
    "source_credentials.json",
    "extensions/plugins/auth_remote.py",
    "extensions/plugins/auth_source.py",
)
_NETWORK_SETTINGS = ("core.net.", "core.download:retry", "core.sources:download_urls")
# Whatever version a recipe asks for, it is built with buildctl's own CMake and Ninja, which are on PATH.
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
    home: Path
    seen_home: Path
    """conan sees its home here, and the other paths as they are given."""
    cache: Path
    conan: Conan
    platform: Platform
    conanfile: Path | None
    build_type: str = "Release"
    lock: dict[str, Any] = field(default_factory=dict)

    @property
    def environment(self) -> dict[str, str]:
        return {"CONAN_HOME": str(self.seen_home), "NO_COLOR": "1"}

    def arguments(self, *words: str) -> list[str]:
        """Write the home's files, and give the command line. Users' text goes there: a profile is a template."""
        files.write(self.home / "profiles" / "default", _PROFILE.encode())
        files.write(self.home / "conan.lock", documents.compact(self.lock))
        core = {
            "core:non_interactive": "True",
            "core.cache:storage_path": self.cache / "p",
            "core.sources:download_cache": self.cache / "sources",
            # By default, a package that was built against another revision of a dependency is good enough.
            **{
                f"core.package_id:default_{use}_mode": "full_mode"
                for use in ("unknown", "non_embed", "build")
            },
            "core.package_id:default_python_mode": "revision_mode",
        }
        machine = {
            "os": "Linux",
            "arch": ARCHITECTURES[os.uname().machine],
            "build_type": "Release",
        }
        options = {name: _python_spelling(value) for name, value in self.conan.options.items()}
        return [
            *words,
            *(
                [str(self.conanfile)]
                if self.conanfile
                else [f"--requires={name}" for name in self.conan.requires]
            ),
            f"--lockfile={self.seen_home / 'conan.lock' if self.lock else ''}",
            *pairs("--core-conf", core),
            *pairs("--settings:host", settings(self.platform) | {"build_type": self.build_type}),
            *pairs("--settings:build", machine | _BUILD_COMPILER),
            *pairs("--options:host", options),
        ]

    def set_remotes(self, index: Path | None, servers: Sequence[dict[str, Any]] = ()) -> None:
        local = {
            "name": "buildctl-index",
            "url": index,
            "verify_ssl": True,
            "remote_type": "local-recipes-index",
        }
        files.write(
            self.home / "remotes.json",
            documents.compact({"remotes": [*([local] if index else []), *servers]}),
        )

    def connect(self, index: Path | None) -> None:
        """Give the home the user's remotes, logins and network settings, which no build gets to see."""
        user = files.expand_home(os.environ.get("CONAN_HOME") or "~/.conan2")
        self.set_remotes(index, self._servers(user))
        self.home.chmod(0o700)
        for name in _LOGINS:
            if (user / name).is_file():
                (self.home / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(user / name, self.home / name)
        if (user / "global.conf").is_file():
            lines = (user / "global.conf").read_text().splitlines()
            network = [line for line in lines if line.strip().startswith(_NETWORK_SETTINGS)]
            prelude = f"{{% set conan_home_folder = {json.dumps(str(user))} %}}"
            (self.home / "global.conf").write_text("\n".join([prelude, *network]))

    def ask(self, *words: str) -> str:
        """Run conan with the network, and return its standard output. Every package is built, so none is looked up."""
        command = [sys.executable, "-P", "-m", "conans.conan", *self.arguments(*words, "--build=*")]
        finished = process.run(
            command, env=os.environ | self.environment, cwd=self.home, check=False
        )
        if finished.status:
            raise self._explain(finished.stderr)
        return finished.stdout

    def nodes(self, graph: str | bytes) -> list[Node]:
        """The project and then its packages. conan passes over an option that none of them has; this does not."""
        nodes: list[Node] = list(json.loads(graph)["graph"]["nodes"].values())
        for option in self.conan.options:
            pattern, _, name = option.rpartition(":")
            known = {
                name
                for node in nodes
                if pattern[:1] in ("", "&", "!", "~") or fnmatchcase(node["label"], f"{pattern}*")
                for name in [*node["options_definitions"], *(node["default_options"] or ())]
            }
            if name not in known:
                remedy = (
                    suggest(name, known)
                    if known
                    else "check the pattern before the colon, as in `zlib/*:shared`"
                )
                raise UsageError(
                    f"no conan package has the option `{option}`",
                    place=place_of(option),
                    remedy=remedy,
                )
        return nodes

    def _servers(self, user: Path) -> list[dict[str, Any]]:
        if self.conan.remotes:
            return [
                {"name": name, "url": url, "verify_ssl": True}
                for name, url in self.conan.remotes.items()
            ]
        if not (path := user / "remotes.json").is_file():
            return [CENTER]
        try:
            return list(json.loads(path.read_bytes())["remotes"])
        except (ValueError, KeyError, TypeError) as cause:
            raise UsageError(
                f"{path} is damaged: {cause}", remedy="mend it, or name `conan.remotes`"
            ) from cause

    def _explain(self, output: str) -> BuildctlError:
        detail = output[max(output.find("ERROR: "), 0) :].removeprefix("ERROR: ").strip()[-3000:]
        place = place_of(
            next((name for name in self.conan.requires if name in detail), self.conan.conanfile)
        )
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


def settings(platform: Platform) -> dict[str, str]:
    if "compiler" not in platform.toolchain.conan:
        raise UsageError(
            f"the platform {platform.name} does not tell conan which compiler it has",
            remedy="set `toolchain.conan`, as in {compiler: gcc, compiler.version: 13, compiler.libcxx: libstdc++11}",
        )
    system = (
        {"os": "Android", "os.api_level": str(platform.api)}
        if platform.os == "android"
        else {"os": "Linux"}
    )
    return system | {"arch": ARCHITECTURES[platform.arch]} | platform.toolchain.conan


def build_type(recipe: Recipe) -> str:
    """conan's CMake files serve one build type only."""
    chosen = {stage.build_type for stage in recipe.cmake.stages.values()} or {
        recipe.cmake.build_type
    }
    if len(chosen) > 1:
        raise UsageError(
            f"the stages differ in `build-type` ({', '.join(sorted(chosen))}), and conan's packages can have only one",
            place=place_of(recipe.name),
            remedy="give every stage the same build type",
        )
    return chosen.pop()


def pairs(option: str, values: dict[str, Any]) -> list[str]:
    return [f"{option}={name}={value}" for name, value in values.items()]


def _python_spelling(value: str) -> str:
    return value.capitalize() if value.lower() in ("true", "false") else value
