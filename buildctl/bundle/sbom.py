"""The CycloneDX bill of materials in each bundle. It holds no time and nothing random, so it rebuilds the same."""

import re
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from buildctl.bundle.manifest import Component, File
from buildctl.core import digests, documents
from buildctl.recipe.step import Step

_TYPES = {"toolchain": "application", "sdk": "framework"}
_TERM = r"\(*[\w.+:-]+\)*"
# By form alone: a library's list of SPDX names grows with its version, and the bundle's bytes would follow it.
_EXPRESSION = re.compile(rf"{_TERM}(?: (?:AND|OR|WITH) {_TERM})*")


def document(step: Step, components: Sequence[Component], files: Mapping[str, File]) -> bytes:
    """`files` is the bundle's payload."""
    recipe = step.recipe
    parts = [_part(component) for component in sorted(set(components), key=documents.compact)]
    options = {f"option:{name}": value for name, value in step.options.items()}
    subject = _filled(
        {
            "type": "application",
            "bom-ref": step.title,
            "name": recipe.name,
            "version": recipe.version,
            "description": recipe.description,
            "licenses": _licenses(recipe.license),
            "properties": _properties({"platform": step.platform.name, **options}),
        }
    )
    bom = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "component": subject,
            "tools": {"components": [{"type": "application", "name": "buildctl"}]},
        },
        "components": [*parts, *(_file(name, files[name]) for name in sorted(files))],
        "dependencies": [{"ref": step.title, "dependsOn": [part["bom-ref"] for part in parts]}],
    }
    return documents.pretty(
        bom | {"serialNumber": uuid.uuid5(uuid.NAMESPACE_OID, digests.of_data(bom)).urn}
    )


def _part(component: Component) -> dict[str, Any]:
    return _filled(
        {
            "type": _TYPES.get(component.origin, "library"),
            "bom-ref": f"{component.origin}:{component.name}:{digests.of_data(component)[:12]}",
            "name": component.name,
            "version": component.version,
            "purl": component.purl,
            "licenses": _licenses(component.license),
            "hashes": _hashes(component.sha256),
            "properties": _properties({"origin": component.origin}),
        }
    )


def _file(name: str, file: File) -> dict[str, Any]:
    return _filled(
        {
            "type": "file",
            "bom-ref": f"file:{name}",
            "name": name,
            "hashes": _hashes(file.sha256),
            "properties": _properties({"link": file.link}),
        }
    )


def _licenses(text: str) -> list[object]:
    if not text:
        return []
    return [{"expression": text} if _EXPRESSION.fullmatch(text) else {"license": {"name": text}}]


def _hashes(sha256: str) -> list[object]:
    return [{"alg": "SHA-256", "content": sha256.lower()}] if sha256 else []


def _properties(values: Mapping[str, str]) -> list[object]:
    return [
        {"name": f"buildctl:{name}", "value": value}
        for name, value in sorted(values.items())
        if value
    ]


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
