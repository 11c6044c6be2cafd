"""Makes and reads the ECDSA P-256 keys that sign bundles, and reads those of cosign."""

import base64
import os
import re
from pathlib import Path
from typing import Annotated

import msgspec
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from buildctl.core import digests
from buildctl.core.errors import MissingError, UsageError
from buildctl.core.files import expand_home

PrivateKey = ec.EllipticCurvePrivateKey
PublicKey = ec.EllipticCurvePublicKey

PASSWORD_VARIABLE = "BUILDCTL_KEY_PASSWORD"
_MAX_KEY_BYTES = 1 << 16
_MAKE_A_PAIR = "`buildctl keygen` makes a pair: NAME.key signs, NAME.pub checks"
_COSIGN_PEM = re.compile(rb"-----BEGIN ENCRYPTED (?:SIGSTORE|COSIGN) PRIVATE KEY-----([^-]*)-----")


class _ScryptCosts(msgspec.Struct):
    """These are scrypt's costs. The limits are a few times the highest that cosign chooses."""

    n: Annotated[int, msgspec.Meta(ge=2, le=1 << 19)] = msgspec.field(name="N")
    r: Annotated[int, msgspec.Meta(ge=1, le=16)]
    p: Annotated[int, msgspec.Meta(ge=1, le=16)]


class _KeyDerivation(msgspec.Struct):
    """This says how the password becomes the secret that opens a key."""

    params: _ScryptCosts
    salt: bytes


class _Cipher(msgspec.Struct):
    """This holds the nonce of NaCl's secretbox."""

    nonce: bytes


class _CosignKey(msgspec.Struct):
    """This is the JSON inside the PEM file of a private key that cosign made."""

    kdf: _KeyDerivation
    cipher: _Cipher
    ciphertext: bytes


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
    cosign_pem = _COSIGN_PEM.search(content)
    if cosign_pem:
        return _load_cosign_key(base64.b64decode(cosign_pem[1]), path)
    is_encrypted = b"ENCRYPTED PRIVATE KEY" in content or b"4,ENCRYPTED" in content
    if not is_encrypted:
        return serialization.load_pem_private_key(content, None)
    if not _password():
        raise _locked(path)
    try:
        return serialization.load_pem_private_key(content, _password())
    except ValueError:
        raise _locked(path) from None


def _load_cosign_key(content: bytes, path: Path | str) -> object:
    """Open a key of cosign's, which is encrypted even if its password is empty."""
    from nacl.exceptions import CryptoError
    from nacl.secret import SecretBox

    stored = msgspec.json.decode(content, type=_CosignKey)
    costs = stored.kdf.params
    variable = PASSWORD_VARIABLE
    if not _password() and _password("COSIGN_PASSWORD"):
        variable = "COSIGN_PASSWORD"
    scrypt = Scrypt(stored.kdf.salt, SecretBox.KEY_SIZE, costs.n, costs.r, costs.p)
    box = SecretBox(scrypt.derive(_password(variable)))
    try:
        der = box.decrypt(stored.ciphertext, stored.cipher.nonce)
    except CryptoError:
        raise _locked(path, variable) from None
    return serialization.load_der_private_key(der, None)


def _locked(path: Path | str, variable: str = PASSWORD_VARIABLE) -> MissingError:
    if _password(variable):
        return MissingError(f"{variable} does not open {path}", remedy="check the password")
    return MissingError(f"{path} is encrypted", remedy=f"put its password in {variable}")


def _password(variable: str = PASSWORD_VARIABLE) -> bytes:
    return os.fsencode(os.environ.get(variable, ""))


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
