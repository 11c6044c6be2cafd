"""Bundles and their attestations as OCI artifacts: the documents and tags, with no network."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated

import msgspec
from msgspec import Meta

from buildctl.core import digests, documents
from buildctl.remotes.index import Blob, Entry, Kind, Size
from buildctl.remotes.registry import INDEX, MANIFEST

BUNDLE = "application/vnd.buildctl.bundle.v1"
CACHED = "application/vnd.buildctl.cached.v1"
ARCHIVE = "application/vnd.buildctl.bundle.v1.tar+zstd"
RECORD = "buildctl.record"
"""The annotation with the index record."""
ATTESTATIONS: Mapping[Kind, str] = {
    "provenance": "application/vnd.in-toto+json",
    "sbom": "application/vnd.cyclonedx+json",
    "signature": "application/vnd.dev.sigstore.bundle.v0.3+json",
}
EMPTY = b"{}"
_ARCHITECTURES = {"aarch64": "arm64", "x86_64": "amd64"}


class Descriptor(msgspec.Struct, rename="camel", omit_defaults=True):
    media_type: str
    digest: Annotated[str, Meta(pattern=r"^[a-z0-9]+:[0-9a-f]+\Z")]
    size: Size
    artifact_type: str = ""
    annotations: dict[str, str] | None = None
    platform: dict[str, object] | None = None


class Document(msgspec.Struct, rename="camel"):
    """What buildctl reads of a manifest or an index."""

    artifact_type: str = ""
    layers: list[Descriptor] | None = None
    manifests: list[Descriptor] | None = None
    annotations: dict[str, str] | None = None


def describe(content: bytes, media_type: str = MANIFEST, artifact_type: str = "") -> Descriptor:
    return Descriptor(
        media_type, f"sha256:{digests.of_bytes(content)}", len(content), artifact_type
    )


def manifest(
    artifact_type: str, blob: Blob, *, record: object = None, subject: Descriptor | None = None
) -> bytes:
    """It has no time in it, so the same bundle has the same manifest whoever publishes it."""
    name = {"org.opencontainers.image.title": blob.path.rpartition("/")[2]}
    layer = Descriptor(
        artifact_type if subject else ARCHIVE, f"sha256:{blob.sha256}", blob.size, annotations=name
    )
    return documents.compact(
        {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "artifactType": artifact_type,
            "config": describe(EMPTY, "application/vnd.oci.empty.v1+json"),
            "layers": [layer],
            **(
                {"subject": subject}
                if subject
                else {"annotations": {RECORD: documents.compact(record).decode()}}
            ),
        }
    )


def index(manifests: Iterable[Descriptor], artifact_type: str = "") -> bytes:
    typed = {"artifactType": artifact_type} if artifact_type else {}
    return documents.compact(
        {"schemaVersion": 2, "mediaType": INDEX, "manifests": list(manifests), **typed}
    )


def platform_index(bundles: Iterable[tuple[Entry, Descriptor]]) -> bytes:
    """Clients take the first match for their platform, so default options and built-in platforms go first."""
    ordered = sorted(
        bundles,
        key=lambda pair: (
            bool(pair[0].variant),
            pair[0].platform != f"{pair[0].os}-{pair[0].arch}",
            pair[0].title,
        ),
    )
    return index(
        (
            msgspec.structs.replace(
                descriptor,
                artifact_type=BUNDLE,
                platform={
                    "os": entry.os,
                    "architecture": _ARCHITECTURES.get(entry.arch, entry.arch),
                },
                annotations={"org.opencontainers.image.description": entry.title},
            )
            for entry, descriptor in ordered
        ),
        BUNDLE,
    )


def tag(title: str) -> str:
    """A title that no tag can spell gets its digest added, so that two titles never share a tag."""
    if re.fullmatch(r"[\w.-]{1,128}", title, re.ASCII):
        return title
    return f"{tag_start(title)}-{digests.of_bytes(title.encode())[:16]}"


def tag_start(text: str) -> str:
    """How the tag starts of every title that starts with this text."""
    return re.sub(r"[^\w.-]", "_", text, flags=re.ASCII)[:110]
