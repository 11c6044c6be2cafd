"""This module lists what a configured project would build, so that two compilers can be compared.

A project drops a feature without a word when a probe fails, or when it knows only one compiler.
That shows in its targets, their sources, libraries, macros and flags, or in a generated header.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from buildctl.builders.file_api import Answers
from buildctl.core import files

# Flags for warnings and tuning differ between compilers. These decide what a program can do.
_FEATURE_FLAG = re.compile(r"-m(arch|cpu)=.*|-f(openmp|lto|sanitize|stack-protector|cf-prot).*")
_MACRO = re.compile(r"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]*(\S*)")
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".inc")
_SWITCHED_OFF = ("0", "false")


def of_project(answers: Answers) -> list[str]:
    """Return a phrase for each thing that the build has, the weightiest first."""
    found = [f"the target {target['name']}" for target in answers.targets]
    for target in answers.targets:
        found += [f"{feature} in {target['name']}" for feature in _of_target(target)]
    found += _of_generated_headers(answers.build)
    return list(dict.fromkeys(found))


def _of_target(target: dict[str, Any]) -> Iterator[str]:
    for source in target.get("sources", []):
        if "compileGroupIndex" in source:
            yield f"the source {source['path']}"
    fragments = list(target.get("link", {}).get("commandFragments", []))
    for group in target.get("compileGroups", []):
        fragments += group.get("compileCommandFragments", [])
        for define in group.get("defines", []):
            name, _, value = define["define"].partition("=")
            if value not in _SWITCHED_OFF:
                yield f"the macro {name}"
    for fragment in fragments:
        for word in fragment["fragment"].split():
            if _FEATURE_FLAG.fullmatch(word):
                yield f"the flag {word}"
            elif word.startswith("-D") and word.partition("=")[2] not in _SWITCHED_OFF:
                yield f"the macro {word[2:].partition('=')[0]}"
            elif fragment.get("role") == "libraries" and not word.startswith("-W"):
                yield f"the library {Path(word).name}"


def _of_generated_headers(build: Path) -> Iterator[str]:
    for name in files.names(build):
        path = build / name
        is_cmakes_own = "CMakeFiles" in Path(name).parts
        if path.suffix in _HEADERS and not (is_cmakes_own or path.is_symlink()) and path.is_file():
            for macro, value in _MACRO.findall(path.read_text(errors="replace")):
                if value not in _SWITCHED_OFF:
                    yield f"the macro {macro} in {name}"
