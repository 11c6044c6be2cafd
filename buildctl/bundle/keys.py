"""Makes and reads the ECDSA P-256 keys that sign bundles."""

import os
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from buildctl.core import digests
from buildctl.core.errors import MissingError, UsageError
from buildctl.core.files import expand_home

PrivateKey = ec.EllipticCurvePrivateKey
PublicKey = ec.EllipticCurvePublicKey

PASSWORD_VARIABLE = "BUILDCTL_KEY_PASSWORD"
_MAX_KEY_BYTES = 1 << 16
_MAKE_A_PAIR = "`buildctl keygen` makes a pair: NAME.key signs, NAME.pub checks"


def generate() -> tuple[bytes, bytes]:
    """Return a new private and public key as PEM. A password in the environment is applied."""
    key = ec.generate_private_key(ec.SECP256R1())
    encryption: serialization.KeySerializationEncryption = serialization.NoEncryption()
    if _password():
        encryption = serialization.BestAvailableEncryption(_password())
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption)
    public = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    return private, public


def read_private(path: Path | str) -> PrivateKey:
    """Read a private key, with the password from the environment if it is encrypted."""
    content = _read(path)
    try:
        key = _load_private(content, path)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not (isinstance(key, PrivateKey) and isinstance(key.curve, ec.SECP256R1)):
        raise UsageError(
            f"{path} is not an ECDSA P-256 private key in PEM form", remedy=_MAKE_A_PAIR
        )
    return key


def read_public(path: Path | str) -> PublicKey:
    """Read a public key."""
    try:
        key = serialization.load_pem_public_key(_read(path))
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not (isinstance(key, PublicKey) and isinstance(key.curve, ec.SECP256R1)):
        raise UsageError(
            f"{path} is not an ECDSA P-256 public key in PEM form", remedy=_MAKE_A_PAIR
        )
    return key


def fingerprint(key: PublicKey) -> str:
    """Return the sha256 of a public key in DER form."""
    return digests.of_bytes(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))


def _load_private(content: bytes, path: Path | str) -> object:
    is_encrypted = b"ENCRYPTED PRIVATE KEY" in content or b"4,ENCRYPTED" in content
    if not is_encrypted:
        return serialization.load_pem_private_key(content, None)
    if not _password():
        raise _locked(path)
    try:
        return serialization.load_pem_private_key(content, _password())
    except ValueError:
        raise _locked(path) from None


def _locked(path: Path | str) -> MissingError:
    if _password():
        return MissingError(
            f"{PASSWORD_VARIABLE} does not open {path}", remedy="check the password"
        )
    return MissingError(f"{path} is encrypted", remedy=f"put its password in {PASSWORD_VARIABLE}")


def _password() -> bytes:
    return os.fsencode(os.environ.get(PASSWORD_VARIABLE, ""))


def _read(path: Path | str) -> bytes:
    try:
        with expand_home(path).open("rb") as file:
            return file.read(_MAX_KEY_BYTES)
    except OSError as cause:
        name = str(path)
        # A key that was pasted in place of its path must not end up in a CI log.
        if "-----" in name:
            name = "the text given as a key, which must be a file's path"
        raise UsageError(f"cannot read {name}: {cause.strerror}", remedy=_MAKE_A_PAIR) from None
