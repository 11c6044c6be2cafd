"""What can be read from conan's recipes without conan: an index's layout, and the downloads in conandata.yml."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

_PLAIN_REFERENCE = re.compile(r"(\w[\w+.-]*)/(\w[\w+.-]*)")
_REACHES_OUT = re.compile(rb"requires|requirements|://|\bGit\b")


def self_contained(index: Path | None, references: Sequence[str]) -> list[tuple[object, str]]:
    """Each reference's sources and version, if all are in the index and need no more than that. In doubt, nothing."""
    found: list[tuple[object, str]] = []
    for reference in references:
        if index is None or not (plain := _PLAIN_REFERENCE.fullmatch(reference)):
            return []
        name, version = plain.groups()
        try:
            folder = index / "recipes" / name
            folder /= _read(folder / "config.yml")["versions"][version]["folder"]
            recipe = (folder / "conanfile.py").read_bytes()
            sources = _read(folder / "conandata.yml").get("sources")
        except (OSError, LookupError, TypeError, AttributeError, yaml.YAMLError):
            return []
        if _REACHES_OUT.search(recipe) or (
            b"def source" in recipe and not any(downloads(sources, [version]))
        ):
            return []
        found.append((sources, version))
    return found


def downloads(node: object, wanted: Collection[str]) -> Iterator[tuple[list[str], str]]:
    """Addresses and sha256. Where the data branches by version, system or architecture, only what is `wanted`."""
    if isinstance(node, dict):
        if "url" in node and "sha256" in node:
            yield (
                [node["url"]] if isinstance(node["url"], str) else node["url"],
                node["sha256"].lower(),
            )
            return
        node = [value for key, value in node.items() if str(key) in wanted] or list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from downloads(child, wanted)


def _read(path: Path) -> Any:
    return yaml.load(path.read_bytes(), yaml.BaseLoader) if path.is_file() else {}
