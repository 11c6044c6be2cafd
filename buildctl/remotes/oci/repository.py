"""Lays out a remote as the artifacts of one OCI repository.

Each bundle is an artifact tagged with its title, and its attachments refer to it. The tag
`NAME-VERSION` is an index of that release's platforms.

A registry cannot compare and swap. So whatever publishers may race for is written, and is read
again once any write that was under way has had time to land.
"""

import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from buildctl.core.errors import BuildctlError
from buildctl.core.events import Task
from buildctl.remotes import index, transfer
from buildctl.remotes.address import Address
from buildctl.remotes.index import (
    AttachmentKind,
    Blob,
    CacheEntry,
    CacheRecord,
    DamagedRemoteError,
    IndexRecord,
    WithdrawalRecord,
)
from buildctl.remotes.oci import artifacts
from buildctl.remotes.oci.artifacts import INDEX_TYPE, Descriptor, OciManifest
from buildctl.remotes.oci.client import RegistryClient
from buildctl.remotes.remote import Remote
from buildctl.remotes.transfer import Consumer, Content, RetryPolicy, T

MIN_RACE_SECONDS = 1.0
_MAX_RACE_SECONDS = 30.0
_MAX_ROUNDS = 20
_CACHE_TAG = "_cache-"
_WITHDRAWAL_TAG = "_withdrawn-"
_INTERNAL_TAG = re.compile(r"_.*|sha256-.{64}")


class OciRemote(Remote):
    """An OCI remote is a remote in one repository of a registry."""

    def __init__(self, address: Address, policy: RetryPolicy, *, for_writing: bool) -> None:
        super().__init__(address.url)
        self.repository = f"{address.host}/{address.path}"
        self.client = RegistryClient(address, policy, for_writing=for_writing)
        # `finish` sees to the indexes of these releases, and to these lists of referrers.
        self._releases: set[tuple[str, str]] = set()
        self._referrers_by_tag: dict[str, list[Descriptor]] = {}
        self._races_end_at = 0.0

    def read_blob(self, blob: Blob, consume: Consumer[T]) -> T | None:
        """Stream the blob that has this digest."""
        return self.client.get_blob(blob, consume)

    def write_blob(self, blob: Blob, content: Content, task: Task) -> None:
        """Upload the blob under its digest."""
        self.client.put_blob(blob, content, task)

    def upload_bundle(self, record: IndexRecord, bundle: Path, task: Task) -> bool:
        """Upload the bundle's artifact, which nobody finds before it has a tag."""
        return self._upload_artifact(artifacts.bundle_manifest(record), {record.blob: bundle}, task)

    def list_records(self, name: str, version: str) -> list[IndexRecord]:
        """Read the records of the artifacts whose tags start with the name and version."""
        prefix = f"{name}-{version}" if name else ""
        return [record for record, _ in self._bundles(prefix)]

    def find_record(self, record: IndexRecord) -> IndexRecord | None:
        """Read the record under the title's tag, which must not hold anything else."""
        tag = artifacts.tag_of(record.title)
        manifest = self.client.get_manifest(tag)
        if manifest is None:
            return None
        found = self._record_in(manifest, tag)
        if found is None:
            raise self._foreign_tag(tag)
        return found

    def add_record(self, record: IndexRecord) -> None:
        """Tag the bundle's manifest with its title, unless that tag is in use."""
        # This refuses a release whose tag is somebody else's, before anything becomes visible.
        self._platform_index(artifacts.tag_of(f"{record.name}-{record.release}"))
        self._releases.add((record.name, record.release))
        started = time.monotonic()
        if self.find_record(record) is None:
            tag = artifacts.tag_of(record.title)
            self.client.put_manifest(tag, artifacts.bundle_manifest(record))
        self._allow_for_rivals(started)

    def list_attachments(self, record: IndexRecord, kind: AttachmentKind) -> list[Blob]:
        """List the layers of the bundle's referrers of this kind."""
        artifact_type = artifacts.ATTACHMENT_TYPES[kind]
        referrers = self._referrers(self._subject(record))
        wanted = [item.digest for item in referrers if item.artifact_type == artifact_type]
        blobs = []
        for manifest in transfer.read_all(self.client.get_manifest, sorted(wanted)).values():
            blobs += self._parse(manifest).blobs
        return blobs

    def attach(self, record: IndexRecord, kind: AttachmentKind, content: Content) -> None:
        """Upload a file as an artifact that refers to the bundle."""
        blob = Blob.of(content, record.title + index.attachment_suffix(kind))
        subject = self._subject(record)
        manifest = artifacts.attachment_manifest(kind, blob, subject)
        referrer = artifacts.describe(manifest, artifact_type=artifacts.ATTACHMENT_TYPES[kind])
        self._upload_artifact(manifest, {blob: content}, Task())
        headers = self.client.put_manifest(referrer.digest, manifest)
        has_referrers_api = "OCI-Subject" in headers
        if not has_referrers_api:
            tag = artifacts.referrers_tag(subject)
            self._referrers_by_tag.setdefault(tag, []).append(referrer)
            self._update_referrers(tag)

    def list_withdrawals(self) -> list[WithdrawalRecord]:
        """Read the records under the tags of withdrawals."""
        withdrawals = []
        for tag, manifest in self._manifests(_WITHDRAWAL_TAG).items():
            content = self._parse(manifest).record
            withdrawals.append(index.decode(content, WithdrawalRecord, f"{self.url}:{tag}"))
        return withdrawals

    def add_withdrawal(self, withdrawal: WithdrawalRecord) -> None:
        """Add a tag for the withdrawal, which even a registry with immutable tags allows."""
        manifest = artifacts.withdrawal_manifest(withdrawal)
        self._upload_artifact(manifest, {}, Task())
        self.client.put_manifest(_WITHDRAWAL_TAG + withdrawal.sha256, manifest)

    def finish(self) -> None:
        """Write the indexes until they are found complete, so the last writer omits nothing."""
        for _ in range(_MAX_ROUNDS):
            time.sleep(max(0, self._races_end_at - time.monotonic()))
            has_written = False
            for tag in self._referrers_by_tag:
                has_written |= self._update_referrers(tag)
            for name, release in sorted(self._releases):
                has_written |= self._update_platform_index(name, release)
            if not has_written:
                return
        raise BuildctlError(
            f"the indexes in {self.url} keep changing", remedy="publish the same bundles again"
        )

    def location(self, record: IndexRecord) -> str:
        """Return the bundle's reference, as oras takes it."""
        return f"{self.repository}:{artifacts.tag_of(record.title)}"

    def find_cached(self, key: str) -> CacheRecord | None:
        """Read the record under the key's tag."""
        tag = _CACHE_TAG + key
        manifest = self.client.get_manifest(tag)
        if manifest is None:
            return None
        return index.decode(self._parse(manifest).record, CacheRecord, f"{self.url}:{tag}")

    def add_cached(
        self, key: str, record: CacheRecord, contents: Mapping[Blob, Content], task: Task
    ) -> None:
        """Upload the result's artifact, and tag it with the key."""
        manifest = artifacts.cache_manifest(record)
        was_sent = self._upload_artifact(manifest, contents, task)
        # A manifest that loses its tag to a newer one would keep its blobs from ever being freed.
        earlier = None
        with suppress(DamagedRemoteError):
            if record.is_pack:
                earlier = self.client.get_manifest(_CACHE_TAG + key)
            elif not was_sent and self.find_cached(key) == record:
                return
        self.client.put_manifest(_CACHE_TAG + key, manifest)
        if earlier and earlier != manifest:
            # Not every registry lets those who write delete too.
            with suppress(BuildctlError):
                self.client.delete_manifest(artifacts.describe(earlier).digest)

    def list_cached(self) -> list[CacheEntry]:
        """List the manifests under the tags of keys, by the times that they hold."""
        entries = []
        for content in self._manifests(_CACHE_TAG).values():
            manifest = self._parse(content)
            digest = artifacts.describe(content).digest
            entries.append(CacheEntry(digest, manifest.created_at, manifest.blobs))
        return entries

    def remove_cached(self, references: Iterable[str], blobs: Iterable[Blob]) -> None:
        """Delete the manifests. The registry frees the blobs, since it knows who else has them."""
        for digest in references:
            self.client.delete_manifest(digest)

    def _upload_artifact(self, manifest: bytes, layers: Mapping[Blob, Content], task: Task) -> bool:
        """Upload a manifest's blobs, and tell whether any had to be sent.

        ECR gives a blob back only once a manifest names it. So the manifest is stored, without a
        tag, before the blobs are read back.
        """
        contents = {artifacts.CONFIG_BLOB: artifacts.EMPTY_CONFIG, **layers}
        digest = artifacts.describe(manifest).digest
        return self._upload(contents, task, lambda: self.client.put_manifest(digest, manifest))

    def _referrers(self, subject: Descriptor) -> list[Descriptor]:
        pages = list(self.client.pages(f"referrers/{subject.digest}"))
        if not pages:
            return self._listed_in(self.client.get_manifest(artifacts.referrers_tag(subject)))
        referrers = []
        for page in pages:
            referrers += self._listed_in(page)
        return referrers

    def _update_referrers(self, tag: str) -> bool:
        """Add our attachments to a list of referrers, and tell whether it lacked any."""
        started = time.monotonic()
        listed = self._listed_in(self.client.get_manifest(tag))
        listed_digests = {item.digest for item in listed}
        ours = self._referrers_by_tag[tag]
        missing = [item for item in ours if item.digest not in listed_digests]
        if not missing:
            return False
        self.client.put_manifest(tag, artifacts.index_of(listed + missing), INDEX_TYPE)
        self._allow_for_rivals(started)
        return True

    def _update_platform_index(self, name: str, release: str) -> bool:
        """Make a release's index list all its bundles, and tell whether it had to change."""
        bundles = []
        for record, descriptor in self._bundles(f"{name}-{release}-"):
            if record.name == name and record.release == release:
                bundles.append((record, descriptor))
        wanted = artifacts.platform_index(bundles)
        tag = artifacts.tag_of(f"{name}-{release}")
        if self._platform_index(tag) == wanted:
            return False
        self.client.put_manifest(tag, wanted, INDEX_TYPE)
        return True

    def _platform_index(self, tag: str) -> bytes | None:
        """Return the index under a release's tag, which must not hold anything else."""
        content = self.client.get_manifest(tag)
        if not content:
            return None
        found = self._parse(content)
        if found.artifact_type != artifacts.BUNDLE_TYPE or not found.manifests:
            raise self._foreign_tag(tag)
        return content

    def _bundles(self, title_prefix: str) -> list[tuple[IndexRecord, Descriptor]]:
        """Return the record and the descriptor of each bundle whose title starts so."""
        tags = self._tags(artifacts.tag_prefix(title_prefix))
        public_tags = [tag for tag in tags if not _INTERNAL_TAG.fullmatch(tag)]
        bundles = []
        for tag, manifest in transfer.read_all(self.client.get_manifest, public_tags).items():
            record = self._record_in(manifest, tag)
            if record:
                bundles.append((record, artifacts.describe(manifest)))
        return bundles

    def _manifests(self, tag_prefix: str) -> dict[str, bytes]:
        return transfer.read_all(self.client.get_manifest, self._tags(tag_prefix))

    def _tags(self, prefix: str) -> list[str]:
        return [tag for tag in self.client.tags() if tag.startswith(prefix)]

    def _record_in(self, manifest: bytes, tag: str) -> IndexRecord | None:
        """Return a bundle's record, but only under its own title, since people add other tags."""
        content = self._parse(manifest).record
        if not content:
            return None
        record = index.decode(content, IndexRecord, f"{self.url}:{tag}")
        if artifacts.tag_of(record.title) != tag:
            return None
        return record

    def _subject(self, record: IndexRecord) -> Descriptor:
        """Describe the bundle's manifest as it is published, or else as it is going to be."""
        tag = artifacts.tag_of(record.title)
        manifest = self.client.get_manifest(tag)
        if manifest:
            published = self._record_in(manifest, tag)
            if published and published.sha256 == record.sha256:
                return artifacts.describe(manifest)
        return artifacts.describe(artifacts.bundle_manifest(record))

    def _listed_in(self, oci_index: bytes | None) -> list[Descriptor]:
        return self._parse(oci_index).manifests or []

    def _parse(self, content: bytes | None) -> OciManifest:
        if not content:
            return OciManifest()
        return self.client.decode(content, OciManifest, "a manifest")

    def _allow_for_rivals(self, started: float) -> None:
        """Give another publisher's read and write three times as long as ours took."""
        now = time.monotonic()
        seconds = max(MIN_RACE_SECONDS, 3 * (now - started))
        self._races_end_at = max(self._races_end_at, now + min(seconds, _MAX_RACE_SECONDS))

    def _foreign_tag(self, tag: str) -> BuildctlError:
        return BuildctlError(
            f"{self.repository}:{tag} holds something that is not buildctl's",
            remedy="publish to another repository",
        )
