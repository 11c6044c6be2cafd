"""Writes and checks SLSA provenance, which says when, where and from what a bundle was built.

It differs from run to run, so it stands beside the bundle and not in it.
"""

import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from buildctl.bundle.manifest import Manifest
from buildctl.core import documents
from buildctl.core.errors import BuildctlError, redact
from buildctl.recipe import roles
from buildctl.recipe.step import Step

SUFFIX = ".provenance.json"
SLSA = "https://slsa.dev/provenance/v1"
MAX_DOCUMENT_BYTES = 64 << 20
_PLAIN_WORD = re.compile(r"[\w.+!-]{0,100}", re.ASCII)


class Builder(msgspec.Struct, frozen=True):
    """This is one state of buildctl. The provenance of 0.1.0 gives only the version."""

    version: str
    code: str = ""
    """This is the digest of the code that makes a bundle's bytes."""
    commit: str = ""
    is_modified: bool = False
    """This is set if it had changes that the commit lacks."""

    def __str__(self) -> str:
        details = []
        if self.commit:
            details.append(f"commit {self.commit[:12]}{' with changes' * self.is_modified}")
        if self.code:
            details.append(f"code {self.code[:12]}")
        if not details:
            return f"buildctl {self.version}"
        return f"buildctl {self.version} ({', '.join(details)})"

    def builds_like(self, other: "Builder") -> bool:
        """Tell whether the two make the same bytes of the same inputs, as far as is known."""
        if self.code and other.code:
            return self.code == other.code
        return self.version == other.version


class SourceCommit(msgspec.Struct, frozen=True):
    """This is the place in git from which a local source was read."""

    repository: str
    commit: str
    path: str
    is_modified: bool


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
    builder: Builder,
    commits: Mapping[str, SourceCommit],
    ci_run: str,
) -> bytes:
    """Return the provenance of the bundle whose file has this digest and name.

    `started` is 0 if the time of the build is not known. `commits` stand by the digest of their
    local source.
    """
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
        "resolvedDependencies": _dependencies(manifest, commits),
    }
    run: dict[str, object] = {
        "builder": {
            "id": "urn:buildctl",
            "version": {**step.versions, "buildctl": builder.version},
            "builderDependencies": [_describe_builder(builder)],
        }
    }
    metadata = {}
    if started:
        metadata = {"startedOn": _timestamp(started), "finishedOn": _timestamp(finished)}
    if ci_run:
        metadata["invocationId"] = ci_run
    if metadata:
        run["metadata"] = metadata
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


def builder_in(content: bytes) -> Builder | None:
    """Return the buildctl that a provenance names, if it names one in a sound form."""
    try:
        builder = msgspec.json.decode(content)["predicate"]["runDetails"]["builder"]
        own, *_ = builder.get("builderDependencies", [{}])
        digest = own.get("digest", {})
        words = [
            builder["version"]["buildctl"],
            digest.get("buildctlCode", ""),
            digest.get("gitCommit", ""),
        ]
        if not (words[0] and all(map(_PLAIN_WORD.fullmatch, words))):
            return None
        version, code, commit = words
        return Builder(version, code, commit, bool(own.get("annotations", {}).get("modified")))
    except (AttributeError, LookupError, TypeError, ValueError):
        return None


def commits_in(content: bytes) -> dict[str, SourceCommit]:
    """Return the commits of local sources that a provenance names, by the source's digest."""
    found = {}
    try:
        definition = msgspec.json.decode(content)["predicate"]["buildDefinition"]
        for resource in definition["resolvedDependencies"]:
            digest = resource.get("digest", {})
            if "buildctlContent" in digest and "gitCommit" in digest:
                notes = resource["annotations"]
                repository = resource.get("uri", "").removeprefix("git+")
                commit = SourceCommit(
                    repository, digest["gitCommit"], notes["path"], notes["modified"]
                )
                found[digest["buildctlContent"]] = commit
    except (AttributeError, LookupError, TypeError, ValueError):
        return {}
    return found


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


def _describe_builder(builder: Builder) -> object:
    resource = _resource("buildctl", builder.code, algorithm="buildctlCode")
    if builder.commit:
        resource["digest"]["gitCommit"] = builder.commit
        resource["annotations"] = {"modified": builder.is_modified}
    return resource


def _dependencies(manifest: Manifest, commits: Mapping[str, SourceCommit]) -> list[object]:
    """List every input of the bundle and of what it needs, each once."""
    resources: list[object] = []
    for step in (manifest.build, *manifest.dependencies.values()):
        resources += _inputs_of(step, commits)
    for component in manifest.components:
        if component.origin == "conan":
            resources.append(_resource(component.name, component.sha256, uri=component.purl))
    unique = {documents.compact(resource): resource for resource in resources}
    return list(unique.values())


def _inputs_of(step: Step, commits: Mapping[str, SourceCommit]) -> Iterator[object]:
    owner = step.recipe.name
    for name, source in step.remote_sources.items():
        role = roles.source(name)
        if source.git:
            uri = f"git+{source.git}"
            yield _resource(f"{owner}/{role}", source.commit, uri=uri, algorithm="gitCommit")
        else:
            yield _resource(f"{owner}/{role}", source.sha256, uri=source.url)
    for role, local in step.local.items():
        yield _local_resource(f"{owner}/{role}", local.digest, commits.get(local.digest))
    for name, sdk in step.sdks.items():
        yield _resource(f"sdks.{name} {sdk.version}", sdk.digest, algorithm="buildctlContent")
    for packages in step.conda.values():
        for package in packages:
            yield _resource(f"conda/{package.file}", package.sha256)
    for file in step.pypi:
        yield _resource(f"pypi/{file.file}", file.sha256)


def _local_resource(name: str, digest: str, origin: SourceCommit | None) -> object:
    resource = _resource(name, digest, algorithm="buildctlContent")
    if origin:
        resource["digest"]["gitCommit"] = origin.commit
        resource["annotations"] = {"path": origin.path, "modified": origin.is_modified}
        if origin.repository:
            resource["uri"] = f"git+{origin.repository}"
    return resource


def _resource(
    name: str, digest: str, *, uri: str = "", algorithm: str = "sha256"
) -> dict[str, Any]:
    """Return an in-toto resource descriptor, without the fields that are not known."""
    resource: dict[str, Any] = {"name": name}
    if digest:
        resource["digest"] = {algorithm: digest.lower()}
    if uri:
        resource["uri"] = redact(uri)
    return resource


def _timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
