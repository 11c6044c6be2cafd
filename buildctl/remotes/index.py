"""Defines the records that a remote keeps of its bundles.

A record is written last and is never changed, so publishers need no lock.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta

from buildctl.bundle import debug
from buildctl.bundle.archive import SUFFIX
from buildctl.bundle.manifest import Manifest
from buildctl.core import archives, digests, documents
from buildctl.core.documents import Record
from buildctl.core.errors import BuildctlError

FORMAT = 1
MAX_RECORD_BYTES = 4 << 20

# These values come from a remote, and end up in file names and on the terminal.
Word = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+~-]{0,63}\Z")]
Variant = Annotated[str, Meta(pattern=r"^[^/\\\x00-\x1f\x7f-\x9f]{0,200}\Z")]
Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
Size = Annotated[int, Meta(ge=0, le=archives.MAX_BYTES)]

AttachmentKind = Literal["provenance", "sbom", "signature", "debug"]
R = TypeVar("R", bound=Record)


class DamagedRemoteError(BuildctlError):
    """The remote answered with something other than what was stored."""


@dataclass(frozen=True)
class Blob:
    """A blob is a file on a remote. A registry finds it by digest, and other remotes by path."""

    path: str
    sha256: str
    size: int | None
    """A web server's listing gives no sizes."""

    @classmethod
    def of(cls, content: Path | bytes, path: str = "") -> "Blob":
        """Describe the content as a blob with this path."""
        if isinstance(content, Path):
            return cls(path, digests.of_file(content), content.stat().st_size)
        return cls(path, digests.of_bytes(content), len(content))

    @property
    def name(self) -> str:
        """Return the last part of the path."""
        return self.path.rpartition("/")[2]


class IndexRecord(Record, frozen=True, kw_only=True):
    """An index record describes one published bundle."""

    format: int
    name: Word
    version: Word
    revision: int = 0
    platform: Word
    os: Word
    arch: Word
    options: dict[Word, str] = {}
    chosen: list[Word] = []
    """This repeats the options' names for buildctl 0.1, which refuses a record without them."""
    variant: Variant = ""
    sha256: Digest
    size: Size

    @property
    def release(self) -> str:
        """Return the version with its revision, such as `1.2-r1`."""
        if self.revision:
            return f"{self.version}-r{self.revision}"
        return self.version

    @property
    def title(self) -> str:
        """Return the bundle's file name without its suffix."""
        parts = [self.name, self.release, self.platform, self.variant]
        return "-".join(filter(None, parts))

    @property
    def blob(self) -> Blob:
        """Return the blob that holds the bundle."""
        return Blob(f"bundles/{self.sha256}/{self.title}{SUFFIX}", self.sha256, self.size)

    @property
    def has_built_in_platform(self) -> bool:
        """Tell whether the bundle is for a plain `OS-ARCH`, and not for somebody's board."""
        return self.platform == f"{self.os}-{self.arch}"


class WithdrawalRecord(Record, frozen=True):
    """A withdrawal record marks a bundle that `pull` is to skip. The index record stays."""

    format: int
    sha256: Digest
    reason: str = ""


class CacheRecord(Record, frozen=True):
    """A cache record describes the bundle or the objects that a shared cache has under a key."""

    format: int
    sha256: Digest
    size: Size
    warnings: list[str] = []
    """The audit's warnings can name folders of the build machine, so no bundle holds them."""
    debug: Digest | None = None
    """This is the sha256 of the bundle's debug file, if the cache keeps one."""
    debug_size: Size = 0
    is_pack: bool = False
    base: Digest | None = None
    """This is the sha256 of the pack that has the earlier objects, if there is one."""
    base_size: Size = 0

    @property
    def blob(self) -> Blob:
        """Return the blob that holds the bundle or the pack."""
        if self.is_pack:
            return pack_blob(self.sha256, self.size)
        return Blob(f"cache/results/{self.sha256}{SUFFIX}", self.sha256, self.size)

    @property
    def debug_blob(self) -> Blob | None:
        """Return the blob that holds the debug file, if there is one."""
        if self.debug is None:
            return None
        return Blob(f"cache/results/{self.debug}{debug.SUFFIX}", self.debug, self.debug_size)

    @property
    def blobs(self) -> list[Blob]:
        """Return every blob that belongs to the record, of which any base is the first."""
        base = pack_blob(self.base, self.base_size) if self.base else None
        return [blob for blob in (base, self.blob, self.debug_blob) if blob]


def pack_blob(sha256: str, size: int) -> Blob:
    """Return the blob that holds a pack of compiled objects."""
    return Blob(f"cache/results/{sha256}.objects.zst", sha256, size)


@dataclass(frozen=True)
class CacheEntry:
    """A cache entry is one item in the listing of a shared cache."""

    reference: str
    """The remote removes the entry's key by this. It is empty for blobs that no key names."""
    stored_at: float
    blobs: list[Blob]


def attachment_suffix(kind: AttachmentKind) -> str:
    """Return how the name of an attached file ends."""
    if kind == "debug":
        return debug.SUFFIX
    return f".{kind}.json"


def describe(manifest: Manifest, sha256: str, size: int) -> IndexRecord:
    """Return the index record of the bundle that has this manifest, digest and size."""
    step = manifest.build
    record = IndexRecord(
        format=FORMAT,
        name=step.recipe.name,
        version=step.recipe.version,
        revision=step.recipe.revision,
        platform=step.platform.name,
        os=step.platform.os,
        arch=step.platform.arch,
        options=step.options,
        chosen=sorted(step.options),
        variant=step.variant,
        sha256=sha256,
        size=size,
    )
    try:
        # msgspec checks the patterns only when it converts.
        return msgspec.convert(documents.plain(record), IndexRecord)
    except msgspec.ValidationError as cause:
        raise BuildctlError(
            f"{step.title!r} cannot be a bundle's name: {cause}", remedy="build it again"
        ) from cause


def decode(content: bytes, kind: type[R], place: str) -> R:
    """Read a record that was found at this place on a remote."""
    name = f"the index record {place}"
    return documents.decode(content, kind, newest=FORMAT, name=name, error=DamagedRemoteError)
