"""SLSA provenance: when, where and from what a bundle was built. It differs by run, so it stands beside the bundle."""

import time
from collections.abc import Mapping
from pathlib import Path

import msgspec

from buildctl.bundle.manifest import Manifest
from buildctl.core import documents
from buildctl.core.errors import BuildctlError, redact
from buildctl.recipe.step import Step

SUFFIX = ".provenance.json"
SLSA = "https://slsa.dev/provenance/v1"
MAX_BYTES = 64 << 20


class _Subject(msgspec.Struct):
    digest: dict[str, str]


class Claim(msgspec.Struct, rename="camel"):
    """What an in-toto statement is about."""

    subject: list[_Subject]
    predicate_type: str


def path_of(bundle: Path) -> Path:
    return bundle.with_name(bundle.name + SUFFIX)


def statement(
    manifest: Manifest,
    sha256: str,
    name: str,
    *,
    started: float,
    finished: float,
    isolation: str,
    paths: Mapping[str, str],
) -> bytes:
    """The provenance of the bundle whose file has this digest and name. `started` is 0 if it is not known."""
    from importlib.metadata import version

    step = manifest.build
    definition = {
        "buildType": "urn:buildctl:build:1",
        "externalParameters": {
            "recipe": manifest.name,
            "version": manifest.version,
            "platform": manifest.platform,
            "options": {option: redact(value) for option, value in step.options.items()},
            "paths": {role: redact(path) for role, path in paths.items()},
        },
        "internalParameters": {"step": step.id, "host": step.host, "isolation": isolation},
        "resolvedDependencies": _inputs(manifest),
    }
    run = {
        "builder": {
            "id": "urn:buildctl",
            "version": {**step.versions, "buildctl": version("buildctl")},
        },
        **(
            {"metadata": {"startedOn": _moment(started), "finishedOn": _moment(finished)}}
            if started
            else {}
        ),
    }
    return about(sha256, name, SLSA, {"buildDefinition": definition, "runDetails": run})


def about(sha256: str, name: str, kind: str, predicate: object) -> bytes:
    """An in-toto statement about one file."""
    subject = {"name": name, "digest": {"sha256": sha256}}
    return documents.pretty(
        {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [subject],
            "predicateType": kind,
            "predicate": predicate,
        }
    )


def check(content: bytes, sha256: str, name: str) -> Claim:
    """Refuse a statement that is not about the file with this digest."""
    try:
        claim = msgspec.json.decode(content, type=Claim)
    except (ValueError, RecursionError) as cause:
        raise BuildctlError(
            f"{name} is damaged: {cause}", remedy="build or pull the bundle again"
        ) from cause
    if not any(subject.digest.get("sha256") == sha256 for subject in claim.subject):
        raise BuildctlError(
            f"{name} is for other bytes than the bundle has (sha256 {sha256})",
            remedy="build or pull the bundle again; if that file is left from an earlier build, remove it",
        )
    return claim


def is_provenance(content: bytes, sha256: str) -> bool:
    try:
        return check(content, sha256, "the statement").predicate_type == SLSA
    except BuildctlError:
        return False


def beside(bundle: Path, sha256: str) -> bytes | None:
    """The bundle's provenance, checked, if it has one."""
    path = path_of(bundle)
    content = read(path)
    if content is not None:
        check(content, sha256, str(path))
    return content


def read(path: Path) -> bytes | None:
    """One of the documents beside a bundle."""
    if not path.exists():
        return None
    if path.stat().st_size > MAX_BYTES:
        raise BuildctlError(
            f"{path} is larger than {MAX_BYTES >> 20} MiB", remedy="build or pull the bundle again"
        )
    return path.read_bytes()


def _inputs(manifest: Manifest) -> list[object]:
    found = [
        item
        for step in (manifest.build, *manifest.dependencies.values())
        for item in _inputs_of(step)
    ]
    found += [
        _input(part.name, part.sha256, part.purl)
        for part in manifest.components
        if part.origin == "conan"
    ]
    return list({documents.compact(item): item for item in found}.values())


def _inputs_of(step: Step) -> list[object]:
    owner = step.recipe.name
    remote = {
        name: source
        for name, source in step.recipe.sources.items()
        if f"sources.{name}" not in step.local
    }
    return [
        *(
            _input(f"{owner}/sources.{name}", source.commit, f"git+{source.git}", "gitCommit")
            if source.git
            else _input(f"{owner}/sources.{name}", source.sha256, source.url)
            for name, source in remote.items()
        ),
        *(
            _input(f"{owner}/{role}", local.digest, kind="buildctlContent")
            for role, local in step.local.items()
        ),
        *(
            _input(f"sdks.{name} {sdk.version}", sdk.digest, kind="buildctlContent")
            for name, sdk in step.sdks.items()
        ),
        *(
            _input(f"conda/{package.file}", package.sha256)
            for group in step.conda.values()
            for package in group
        ),
        *(_input(f"pypi/{file.file}", file.sha256) for file in step.pypi),
    ]


def _input(name: str, digest: str, uri: str = "", kind: str = "sha256") -> object:
    return (
        {"name": name}
        | ({"digest": {kind: digest.lower()}} if digest else {})
        | ({"uri": redact(uri)} if uri else {})
    )


def _moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
