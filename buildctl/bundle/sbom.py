"""Writes a bundle's CycloneDX bill of materials.

It holds no time and nothing random, so that a rebuild gives the same bytes.
"""

import re
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from buildctl.bundle import purls
from buildctl.bundle.manifest import Component, File
from buildctl.core import digests, documents
from buildctl.recipe.step import Step

_TYPES_BY_ORIGIN = {"toolchain": "application", "sdk": "framework"}
# An expression is known by its form alone. A library's list of SPDX names would grow with its
# version, and the bundle's bytes would change with it.
_SPDX_TERM = r"\(*[\w.+:-]+\)*"
_SPDX_EXPRESSION = re.compile(rf"{_SPDX_TERM}(?: (?:AND|OR|WITH) {_SPDX_TERM})*")


def document(step: Step, components: Sequence[Component], files: Mapping[str, File]) -> bytes:
    """Return the SBOM of a step's bundle, which has these components and these payload files."""
    ordered = sorted(set(components), key=documents.compact)
    software = [_describe_component(component) for component in ordered]
    payload = [_describe_file(name, files[name]) for name in sorted(files)]
    references = [component["bom-ref"] for component in software]
    bom = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "component": _describe_bundle(step),
            "tools": {"components": [{"type": "application", "name": "buildctl"}]},
        },
        "components": software + payload,
        "dependencies": [{"ref": step.title, "dependsOn": references}],
    }
    bom["serialNumber"] = uuid.uuid5(uuid.NAMESPACE_OID, digests.of_data(bom)).urn
    return documents.pretty(bom)


def _describe_bundle(step: Step) -> dict[str, Any]:
    options = {f"option:{name}": value for name, value in step.options.items()}
    fields = {
        "type": "application",
        "bom-ref": step.title,
        "name": step.recipe.name,
        "version": step.recipe.version,
        "purl": purls.make("generic", step.recipe.name, step.recipe.version),
        "description": step.recipe.description,
        "licenses": _licenses(step.recipe.license),
        "properties": _properties({"platform": step.platform.name, **options}),
    }
    return _without_empty(fields)


def _describe_component(component: Component) -> dict[str, Any]:
    properties: dict[str, str] = {"origin": component.origin}
    if not component.version:
        properties["version"] = "unknown"
    fields = {
        "type": _TYPES_BY_ORIGIN.get(component.origin, "library"),
        "bom-ref": f"{component.origin}:{component.name}:{digests.of_data(component)[:12]}",
        "name": component.name,
        "version": component.version,
        "purl": component.purl or purls.make("generic", component.name, component.version),
        "licenses": _licenses(component.license),
        "hashes": _hashes(component.sha256),
        "properties": _properties(properties),
    }
    return _without_empty(fields)


def _describe_file(name: str, file: File) -> dict[str, Any]:
    fields = {
        "type": "file",
        "bom-ref": f"file:{name}",
        "name": name,
        "hashes": _hashes(file.sha256),
        "properties": _properties({"link": file.link}),
    }
    return _without_empty(fields)


def _licenses(text: str) -> list[object]:
    if not text:
        return []
    if _SPDX_EXPRESSION.fullmatch(text):
        return [{"expression": text}]
    return [{"license": {"name": text}}]


def _hashes(sha256: str) -> list[object]:
    if not sha256:
        return []
    return [{"alg": "SHA-256", "content": sha256.lower()}]


def _properties(values: Mapping[str, str]) -> list[object]:
    given = sorted(_without_empty(values).items())
    return [{"name": f"buildctl:{name}", "value": value} for name, value in given]


def _without_empty(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
