"""Writes and checks SLSA provenance, which says when, where and from what a bundle was built.

It differs from run to run, so it stands beside the bundle and not in it.
"""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from buildctl.bundle.manifest import Manifest
from buildctl.core import documents
from buildctl.core.errors import BuildctlError, redact
from buildctl.recipe import roles
from buildctl.recipe.step import Step

SUFFIX = ".provenance.json"
SLSA = "https://slsa.dev/provenance/v1"
MAX_DOCUMENT_BYTES = 64 << 20


class _Subject(msgspec.Struct):
    """This is a file that a statement is about."""

    digest: dict[str, str]


class Statement(msgspec.Struct, rename="camel"):
    """This is the head of an in-toto statement, which says what the statement is about."""

    subject: list[_Subject]
    predicate_type: str


def path_of(bundle: Path) -> Path:
    """Return the place of a bundle's provenance, whether or not there is one."""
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
    """Return the provenance of the bundle whose file has this digest and name.

    `started` is 0 if the time of the build is not known.
    """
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
        "resolvedDependencies": _dependencies(manifest),
    }
    versions = {**step.versions, "buildctl": version("buildctl")}
    run: dict[str, object] = {"builder": {"id": "urn:buildctl", "version": versions}}
    if started:
        run["metadata"] = {"startedOn": _timestamp(started), "finishedOn": _timestamp(finished)}
    return about(sha256, name, SLSA, {"buildDefinition": definition, "runDetails": run})


def about(sha256: str, name: str, predicate_type: str, predicate: object) -> bytes:
    """Return an in-toto statement about one file."""
    return documents.pretty(
        {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"name": name, "digest": {"sha256": sha256}}],
            "predicateType": predicate_type,
            "predicate": predicate,
        }
    )


def check(content: bytes, sha256: str, name: str) -> Statement:
    """Read a statement, and refuse it unless it is about the file with this digest."""
    try:
        found = msgspec.json.decode(content, type=Statement)
    except (ValueError, RecursionError) as cause:
        raise BuildctlError(
            f"{name} is damaged: {cause}", remedy="build or pull the bundle again"
        ) from cause
    if not any(subject.digest.get("sha256") == sha256 for subject in found.subject):
        raise BuildctlError(
            f"{name} is for other bytes than the bundle has (sha256 {sha256})",
            remedy="build or pull the bundle again; "
            "if that file is left from an earlier build, remove it",
        )
    return found


def is_provenance(content: bytes, sha256: str) -> bool:
    """Tell whether the content is SLSA provenance of the file with this digest."""
    try:
        return check(content, sha256, "the statement").predicate_type == SLSA
    except BuildctlError:
        return False


def beside(bundle: Path, sha256: str) -> bytes | None:
    """Return the bundle's provenance, checked, if it has one."""
    path = path_of(bundle)
    content = read_document(path)
    if content is not None:
        check(content, sha256, str(path))
    return content


def read_document(path: Path) -> bytes | None:
    """Return one of the documents that stand beside a bundle, if it is there."""
    if not path.exists():
        return None
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise BuildctlError(
            f"{path} is larger than {MAX_DOCUMENT_BYTES >> 20} MiB",
            remedy="build or pull the bundle again",
        )
    return path.read_bytes()


def _dependencies(manifest: Manifest) -> list[object]:
    """List every input of the bundle and of what it needs, each once."""
    resources: list[object] = []
    for step in (manifest.build, *manifest.dependencies.values()):
        resources += _inputs_of(step)
    for component in manifest.components:
        if component.origin == "conan":
            resources.append(_resource(component.name, component.sha256, uri=component.purl))
    unique = {documents.compact(resource): resource for resource in resources}
    return list(unique.values())


def _inputs_of(step: Step) -> Iterator[object]:
    owner = step.recipe.name
    for name, source in step.remote_sources.items():
        role = roles.source(name)
        if source.git:
            uri = f"git+{source.git}"
            yield _resource(f"{owner}/{role}", source.commit, uri=uri, algorithm="gitCommit")
        else:
            yield _resource(f"{owner}/{role}", source.sha256, uri=source.url)
    for role, local in step.local.items():
        yield _resource(f"{owner}/{role}", local.digest, algorithm="buildctlContent")
    for name, sdk in step.sdks.items():
        yield _resource(f"sdks.{name} {sdk.version}", sdk.digest, algorithm="buildctlContent")
    for packages in step.conda.values():
        for package in packages:
            yield _resource(f"conda/{package.file}", package.sha256)
    for file in step.pypi:
        yield _resource(f"pypi/{file.file}", file.sha256)


def _resource(name: str, digest: str, *, uri: str = "", algorithm: str = "sha256") -> object:
    """Return an in-toto resource descriptor, without the fields that are not known."""
    resource: dict[str, object] = {"name": name}
    if digest:
        resource["digest"] = {algorithm: digest.lower()}
    if uri:
        resource["uri"] = redact(uri)
    return resource


def _timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
