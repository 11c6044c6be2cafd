"""CMake's file API tells what a configured project has: its variables, compilers and targets."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from buildctl.core import files

_API = ".cmake/api/v1"


def ask(build: Path, *, about_targets: bool = False) -> None:
    """Make the next run of CMake in a build folder describe the project."""
    questions = ["cache-v2", "toolchains-v1"]
    if about_targets:
        questions.append("codemodel-v2")
    for question in questions:
        files.write(build / _API / "query" / question, b"")


@dataclass(frozen=True)
class Answers:
    """These are CMake's answers in one build folder, which is given by its real path."""

    build: Path

    @cached_property
    def variables(self) -> dict[str, Any]:
        """Return the entries of CMake's cache, by name."""
        return {entry["name"]: entry for entry in self._read("cache-v2").get("entries", [])}

    def value(self, variable: str) -> str:
        """Return the value of a cache variable, or nothing if there is none."""
        return str(self.variables.get(variable, {}).get("value", ""))

    @cached_property
    def compilers(self) -> list[dict[str, Any]]:
        """Return the description of the compilers for C and C++."""
        toolchains = self._read("toolchains-v1").get("toolchains", [])
        return [each["compiler"] for each in toolchains if each["language"] in ("C", "CXX")]

    def compiler(self, language: str) -> dict[str, Any]:
        """Return the description of the compiler for a language that the project has."""
        toolchains = self._read("toolchains-v1").get("toolchains", [])
        return next((each["compiler"] for each in toolchains if each["language"] == language), {})

    def implicit(self, kind: str) -> list[Path]:
        """Return the `includeDirectories` or `linkDirectories` that the compilers use unasked."""
        folders: list[str] = []
        for compiler in self.compilers:
            folders += compiler.get("implicit", {}).get(kind, [])
        return [Path(folder) for folder in dict.fromkeys(folders)]

    @cached_property
    def targets(self) -> list[dict[str, Any]]:
        """Return the description of each target. `ask` must have asked about them."""
        (model,) = self._read("codemodel-v2")["configurations"]
        return [self._load(target["jsonFile"]) for target in model["targets"]]

    @property
    def has_install_rules(self) -> bool:
        """Tell whether the project installs anything. `ask` must have asked about targets."""
        (model,) = self._read("codemodel-v2")["configurations"]
        return any(directory.get("hasInstallRule") for directory in model["directories"])

    def installed_but_not_built(self, targets: list[str], components: list[str]) -> list[str]:
        """Return the targets that installing needs, and that building the given ones leaves out."""
        (model,) = self._read("codemodel-v2")["configurations"]
        by_id = {target["id"]: target for target in model["targets"]}
        pending = [each["id"] for each in by_id.values() if each["name"] in targets]
        if len(pending) < len(set(targets)):
            # One of them is Ninja's own, such as `all`, and CMake does not say what it builds.
            return []
        built = set()
        while pending:
            target = pending.pop()
            if target in by_id and target not in built:
                built.add(target)
                details = self._load(by_id[target]["jsonFile"])
                pending += [each["id"] for each in details.get("dependencies", [])]
        missing = set()
        for directory in model["directories"]:
            for rule in self._load(directory["jsonFile"])["installers"]:
                is_chosen = not rule.get("isExcludeFromAll")
                if components:
                    is_chosen = rule["component"] in components
                is_needed = is_chosen and rule["type"] == "target" and not rule.get("isOptional")
                if is_needed and rule["targetId"] in by_id.keys() - built:
                    missing.add(by_id[rule["targetId"]]["name"])
        return sorted(missing)

    def _read(self, question: str) -> Any:
        replies = sorted((self.build / _API / "reply").glob(f"{question}-*.json"))
        return self._load(replies[-1].name) if replies else {}

    def _load(self, name: str) -> Any:
        return json.loads((self.build / _API / "reply" / name).read_text(errors="replace"))
