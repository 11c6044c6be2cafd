"""Writes the manifests, indexes and tags that make bundles OCI artifacts. It needs no network."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Annotated

import msgspec
from msgspec import Meta

from buildctl.core import digests, documents
from buildctl.core.documents import Record
from buildctl.remotes.index import (
    AttachmentKind,
    Blob,
    CacheRecord,
    IndexRecord,
    Size,
    WithdrawalRecord,
)

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
INDEX_TYPE = "application/vnd.oci.image.index.v1+json"
BUNDLE_TYPE = "application/vnd.buildctl.bundle.v1"
ATTACHMENT_TYPES: Mapping[AttachmentKind, str] = {
    "provenance": "application/vnd.in-toto+json",
    "sbom": "application/vnd.cyclonedx+json",
    "signature": "application/vnd.dev.sigstore.bundle.v0.3+json",
    "debug": "application/vnd.buildctl.debug.v1.tar+zstd",
}
EMPTY_CONFIG = b"{}"
CONFIG_BLOB = Blob.of(EMPTY_CONFIG, "the empty config")

_CACHED_TYPE = "application/vnd.buildctl.cached.v1"
_WITHDRAWAL_TYPE = "application/vnd.buildctl.withdrawal.v1"
_ARCHIVE_TYPE = "application/vnd.buildctl.bundle.v1.tar+zstd"
_PACK_TYPE = "application/vnd.buildctl.objects.v1+zstd"
_EMPTY_TYPE = "application/vnd.oci.empty.v1+json"
_RECORD_ANNOTATION = "buildctl.record"
_CREATED_ANNOTATION = "org.opencontainers.image.created"
_ARCHITECTURES = {"aarch64": "arm64", "x86_64": "amd64"}


class Descriptor(msgspec.Struct, rename="camel", omit_defaults=True):
    """A descriptor points from a manifest or an index to a blob or another manifest."""

    media_type: str
    digest: Annotated[str, Meta(pattern=r"^[a-z0-9]+:[0-9a-f]+\Z")]
    size: Size
    artifact_type: str = ""
    annotations: dict[str, str] | None = None
    platform: dict[str, object] | None = None


class OciManifest(msgspec.Struct, rename="camel"):
    """This is what buildctl reads of an OCI manifest or index."""

    artifact_type: str = ""
    layers: list[Descriptor] | None = None
    manifests: list[Descriptor] | None = None
    annotations: dict[str, str] | None = None

    @property
    def record(self) -> bytes:
        """Return the buildctl record in the annotations, which is empty if there is none."""
        return (self.annotations or {}).get(_RECORD_ANNOTATION, "").encode()

    @property
    def created_at(self) -> float:
        """Return the time in the annotations, or 0 if there is none."""
        text = (self.annotations or {}).get(_CREATED_ANNOTATION, "")
        try:
            return datetime.fromisoformat(text).timestamp()
        except ValueError:
            return 0

    @property
    def blobs(self) -> list[Blob]:
        """Return the layers as blobs, each with its digest for a path."""
        return [
            Blob(layer.digest, layer.digest.removeprefix("sha256:"), layer.size)
            for layer in self.layers or []
        ]


def describe(
    content: bytes, media_type: str = MANIFEST_TYPE, artifact_type: str = ""
) -> Descriptor:
    """Return the descriptor of the content."""
    digest = f"sha256:{digests.of_bytes(content)}"
    return Descriptor(media_type, digest, len(content), artifact_type)


def bundle_manifest(record: IndexRecord) -> bytes:
    """Return a bundle's manifest. It holds no time, so it is the same whoever publishes it."""
    layer = _layer(record.blob, _ARCHIVE_TYPE)
    return _manifest(BUNDLE_TYPE, [layer], annotations=_annotations(record))


def attachment_manifest(kind: AttachmentKind, blob: Blob, subject: Descriptor) -> bytes:
    """Return the manifest of a file that refers to a bundle."""
    media_type = ATTACHMENT_TYPES[kind]
    return _manifest(media_type, [_layer(blob, media_type)], subject=subject)


def withdrawal_manifest(withdrawal: WithdrawalRecord) -> bytes:
    """Return the manifest that marks a bundle as withdrawn. Some registries insist on a layer."""
    layer = describe(EMPTY_CONFIG, _EMPTY_TYPE)
    return _manifest(_WITHDRAWAL_TYPE, [layer], annotations=_annotations(withdrawal))


def cache_manifest(record: CacheRecord) -> bytes:
    """Return the manifest of a cached result. It holds the time, since a registry tells none."""
    layers = [_layer(record.blob, _ARCHIVE_TYPE)]
    if record.is_pack:
        layers = [_layer(blob, _PACK_TYPE) for blob in record.blobs]
    if record.debug_blob:
        layers.append(_layer(record.debug_blob, ATTACHMENT_TYPES["debug"]))
    annotations = _annotations(record)
    annotations[_CREATED_ANNOTATION] = datetime.now(UTC).isoformat()
    return _manifest(_CACHED_TYPE, layers, annotations=annotations)


def index_of(manifests: Iterable[Descriptor], **fields: str) -> bytes:
    """Return an OCI index of the manifests."""
    return documents.compact(
        {"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": list(manifests), **fields}
    )


def platform_index(bundles: Iterable[tuple[IndexRecord, Descriptor]]) -> bytes:
    """Return the index from which a client picks one release's bundle for its platform."""

    # Clients take the first match, so default options and built-in platforms go first.
    def rank(bundle: tuple[IndexRecord, Descriptor]) -> tuple[bool, bool, str]:
        record, _ = bundle
        return bool(record.variant), not record.has_built_in_platform, record.title

    listed = []
    for record, descriptor in sorted(bundles, key=rank):
        architecture = _ARCHITECTURES.get(record.arch, record.arch)
        with_platform = msgspec.structs.replace(
            descriptor,
            artifact_type=BUNDLE_TYPE,
            platform={"os": record.os, "architecture": architecture},
            annotations={"org.opencontainers.image.description": record.title},
        )
        listed.append(with_platform)
    return index_of(listed, artifactType=BUNDLE_TYPE)


def tag_of(title: str) -> str:
    """Return a title's tag. One that no tag can spell gets its digest added, to keep it unique."""
    if re.fullmatch(r"[\w.-]{1,128}", title, re.ASCII):
        return title
    return f"{tag_prefix(title)}-{digests.of_bytes(title.encode())[:16]}"


def tag_prefix(text: str) -> str:
    """Return how the tag starts of every title that starts with this text."""
    return re.sub(r"[^\w.-]", "_", text, flags=re.ASCII)[:110]


def referrers_tag(subject: Descriptor) -> str:
    """Return the tag that lists a manifest's referrers on a registry with no referrers API."""
    return subject.digest.replace(":", "-")


def _layer(blob: Blob, media_type: str) -> Descriptor:
    annotations = {"org.opencontainers.image.title": blob.name}
    return Descriptor(media_type, f"sha256:{blob.sha256}", blob.size or 0, annotations=annotations)


def _annotations(record: Record) -> dict[str, str]:
    return {_RECORD_ANNOTATION: documents.compact(record).decode()}


def _manifest(artifact_type: str, layers: list[Descriptor], **fields: object) -> bytes:
    return documents.compact(
        {
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "artifactType": artifact_type,
            "config": describe(EMPTY_CONFIG, _EMPTY_TYPE),
            "layers": layers,
            **fields,
        }
    )
