"""Make a pair of signing keys."""

import os
from pathlib import Path

from buildctl.bundle import signing
from buildctl.core.documents import Record
from buildctl.core.errors import UsageError
from buildctl.core.files import expand_home
from buildctl.store.context import Context


class KeyPair(Record, frozen=True):
    private: Path
    public: Path
    fingerprint: str


def keygen(name: Path | str = "buildctl", *, context: Context | None = None) -> KeyPair:
    """Write NAME.key, which only its owner can read, and NAME.pub. An existing key is never replaced."""
    stem = str(expand_home(name)).removesuffix(".key")
    private, public = Path(f"{stem}.key"), Path(f"{stem}.pub")
    for path in (private, public):
        if os.path.lexists(path):
            raise UsageError(
                f"{path} exists already", remedy="choose another name, or move the old pair away"
            )
    private.parent.mkdir(parents=True, exist_ok=True)
    for path, content, mode in zip(
        (private, public), signing.generate(), (0o600, 0o644), strict=True
    ):
        path.touch(mode, exist_ok=False)
        path.write_bytes(content)
    return KeyPair(private, public, signing.fingerprint(signing.public_key(public)))
