"""Makes a pair of signing keys."""

import os
from pathlib import Path

from buildctl.bundle import keys
from buildctl.core.documents import Record
from buildctl.core.errors import UsageError
from buildctl.core.files import expand_home
from buildctl.store.context import Context


class KeyPair(Record, frozen=True):
    """A key pair is the two files that `keygen` wrote, with the public key's fingerprint."""

    private: Path
    public: Path
    fingerprint: str


def keygen(name: Path | str = "buildctl", *, context: Context | None = None) -> KeyPair:
    """Write NAME.key, which only its owner can read, and NAME.pub. No key is ever replaced."""
    stem = str(expand_home(name)).removesuffix(".key")
    private = Path(f"{stem}.key")
    public = Path(f"{stem}.pub")
    for path in (private, public):
        if os.path.lexists(path):
            raise UsageError(
                f"{path} exists already", remedy="choose another name, or move the old pair away"
            )
    private.parent.mkdir(parents=True, exist_ok=True)
    private_pem, public_pem = keys.generate()
    _create(private, private_pem, 0o600)
    _create(public, public_pem, 0o644)
    return KeyPair(private, public, keys.fingerprint(keys.read_public(public)))


def _create(path: Path, content: bytes, mode: int) -> None:
    path.touch(mode, exist_ok=False)
    path.write_bytes(content)
