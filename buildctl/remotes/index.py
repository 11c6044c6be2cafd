"""What a remote records of each bundle. A record is written last and never changed, so publishers need no lock."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from buildctl.bundle.archive import SUFFIX
from buildctl.bundle.manifest import Manifest
from buildctl.core import archives, documents
from buildctl.core.documents import Record
from buildctl.core.errors import BuildctlError

FORMAT = 1
MAX_RECORD = 4 << 20

# These come from a remote, and end up in file names and on the terminal.
Word = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+~-]{0,63}\Z")]
Variant = Annotated[str, Meta(pattern=r"^[^/\\\x00-\x1f\x7f-\x9f]{0,200}\Z")]
Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
Size = Annotated[int, Meta(ge=0, le=archives.MAX_BYTES)]
Kind = Literal["provenance", "sbom", "signature"]


class Blob(Record, frozen=True):
    """Bytes on a remote. A registry finds them by digest, a folder or bucket by path."""

    path: str
    sha256: Digest
    size: Size


class Entry(Record, frozen=True, kw_only=True):
    format: int
    name: Word
    version: Word
    revision: int = 0
    platform: Word
    os: Word
    arch: Word
    options: dict[Word, str] = {}
    chosen: list[Word] = []
    """The options that do not have a default value."""
    variant: Variant = ""
    sha256: Digest
    size: Size

    @property
    def release(self) -> str:
        return f"{self.version}-r{self.revision}" if self.revision else self.version

    @property
    def title(self) -> str:
        return "-".join(filter(None, [self.name, self.release, self.platform, self.variant]))

    @property
    def blob(self) -> Blob:
        return Blob(f"bundles/{self.sha256}/{self.title}{SUFFIX}", self.sha256, self.size)


class Pointer(Record, frozen=True):
    """What a cache keeps under a key."""

    format: int
    sha256: Digest
    size: Size
    warnings: list[str] = []
    """The audit's. They can name folders of the build machine, so the bundle itself must not hold them."""

    @property
    def blob(self) -> Blob:
        return Blob(f"cache/results/{self.sha256}{SUFFIX}", self.sha256, self.size)


class Damaged(BuildctlError):
    """The remote answered, but with something other than what was stored."""


def describe(manifest: Manifest, sha256: str, size: int) -> Entry:
    step = manifest.build
    defaults = {name: option.default for name, option in step.recipe.options.items()}
    entry = Entry(
        format=FORMAT,
        name=step.recipe.name,
        version=step.recipe.version,
        revision=step.recipe.revision,
        platform=step.platform.name,
        os=step.platform.os,
        arch=step.platform.arch,
        options=step.options,
        chosen=sorted(name for name, value in step.options.items() if value != defaults.get(name)),
        variant=step.variant,
        sha256=sha256,
        size=size,
    )
    try:
        return msgspec.convert(documents.plain(entry), Entry)
    except msgspec.ValidationError as cause:
        raise BuildctlError(
            f"{step.title!r} cannot be a bundle's name: {cause}", remedy="build it again"
        ) from cause


def decode(content: bytes | str, place: str) -> Entry:
    content = content.encode() if isinstance(content, str) else content
    return documents.decode(
        content, Entry, newest=FORMAT, name=f"the index record {place}", error=Damaged
    )
