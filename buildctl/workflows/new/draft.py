"""A draft is the recipe that `new` is writing."""

import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from buildctl.core.errors import UsageError

_STAND_IN_VERSION = "0.1.0"


@dataclass
class Draft:
    """This is all that is known so far. An empty field is left out of the recipe."""

    path: Path
    name: str
    source: dict[str, str]
    version: str = ""
    compiler: str = ""
    downloads: list[str] = field(default_factory=list)
    conanfile: str = ""
    cmake_source: str = ""
    build_type: str = ""
    defines: dict[str, str | dict[str, str]] = field(default_factory=dict)
    is_wheel: bool = False
    pypi: list[str] = field(default_factory=list)
    installs: bool = True
    bundle: dict[str, str] = field(default_factory=dict)
    """These are the files to bundle if the project installs nothing."""
    notes: list[str] = field(default_factory=list)

    def define_optionally(self, name: str, value: str) -> None:
        """Add a define that CMake may leave unused, as an option that depends on another."""
        self.defines[name] = {"value": value, "optional": "true"}

    def save(self) -> None:
        """Write the recipe as it stands, with the notes as comments."""
        comments = ""
        for note in self.notes:
            printable = "".join(filter(str.isprintable, note))
            lines = textwrap.wrap(printable, 96, break_long_words=False, break_on_hyphens=False)
            comments += "# " + "\n#   ".join(lines) + "\n"
        text = yaml.dump(
            self._data(), None, _Dumper, sort_keys=False, allow_unicode=True, width=120
        )
        self.path.write_text(comments + text, encoding="utf-8")

    def finish(self) -> None:
        """Say what has remained unknown, and write the recipe for the last time."""
        if not self.version:
            self.version = _STAND_IN_VERSION
            self.notes.insert(0, f"the project states no version: {self.version} stands in for it")
        if not self.installs:
            if not self.bundle:
                raise UsageError(
                    f"{self.name} has no install() rule, and no program or library was found in it",
                    detail="\n".join(self.notes),
                    remedy="add `install(TARGETS ...)` to its CMakeLists.txt, then run again",
                )
            self.notes.append("the project installs nothing, so `bundle` lists what it builds")
        self.save()

    def _data(self) -> dict[str, Any]:
        cmake = {
            "source": self.cmake_source,
            "build-type": self.build_type,
            "defines": self.defines,
        }
        data = {
            "schema": "1",
            "name": self.name,
            "version": self.version or _STAND_IN_VERSION,
            "compiler": self.compiler,
            "sources": {self.name: self.source},
            "downloads": self.downloads,
            "conan": _without_empty({"conanfile": self.conanfile}),
            "packages": _without_empty({"pypi": self.pypi}),
            "cmake": _without_empty(cmake),
        }
        if self.is_wheel:
            data["wheel"] = {"python": "3.11"}
        if not self.installs:
            data["bundle"] = self.bundle
        return _without_empty(data)


def _without_empty(data: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if value}


class _Dumper(yaml.SafeDumper):
    """Recipes are read as text, so `1.10` and `OFF` need no quotes."""

    yaml_implicit_resolvers = {}

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> Any:
        """Keep the long form of a define on one line."""
        return super().represent_mapping(tag, mapping, flow_style="optional" in mapping)
