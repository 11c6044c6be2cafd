"""Signatures as cosign reads them: an in-toto statement in a DSSE envelope, in a Sigstore bundle, by a P-256 key."""

import os
from pathlib import Path

import msgspec
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from buildctl.bundle import provenance
from buildctl.core import digests, documents
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.core.files import expand_home

SUFFIX = ".sigstore.json"
MEDIA_TYPE = "application/vnd.dev.sigstore.bundle.v0.3+json"
PASSWORD = "BUILDCTL_KEY_PASSWORD"
PrivateKey = ec.EllipticCurvePrivateKey
PublicKey = ec.EllipticCurvePublicKey
_IN_TOTO = "application/vnd.in-toto+json"
_PLAIN_SIGNATURE = "https://sigstore.dev/cosign/sign/v1"
_ALGORITHM = ec.ECDSA(hashes.SHA256())
_MAKE_ONE = "`buildctl keygen` makes a pair: NAME.key signs, NAME.pub checks"


class _Signature(msgspec.Struct):
    sig: bytes


class _Envelope(msgspec.Struct, rename="camel"):
    payload: bytes
    payload_type: str
    signatures: list[_Signature]


class _Hint(msgspec.Struct):
    hint: bytes = b""


class _Material(msgspec.Struct, rename="camel"):
    public_key: _Hint = msgspec.field(default_factory=_Hint)


class _Bundle(msgspec.Struct, rename="camel"):
    media_type: str
    verification_material: _Material
    dsse_envelope: _Envelope


def path_of(bundle: Path) -> Path:
    return bundle.with_name(bundle.name + SUFFIX)


def generate() -> tuple[bytes, bytes]:
    """A new private and public key as PEM. The private one is encrypted if the environment has a password."""
    key = ec.generate_private_key(ec.SECP256R1())
    password = _password()
    encryption = (
        serialization.BestAvailableEncryption(password)
        if password
        else serialization.NoEncryption()
    )
    return (
        key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption
        ),
        key.public_key().public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        ),
    )


def private_key(path: Path) -> PrivateKey:
    content = _read_key(path)
    encrypted = b"ENCRYPTED PRIVATE KEY" in content or b"4,ENCRYPTED" in content
    if encrypted and not _password():
        raise MissingError(f"{path} is encrypted", remedy=f"put its password in {PASSWORD}")
    try:
        key = serialization.load_pem_private_key(content, _password() if encrypted else None)
    except (ValueError, UnsupportedAlgorithm):
        if encrypted:
            raise MissingError(
                f"{PASSWORD} does not open {path}", remedy="check the password"
            ) from None
        key = None
    if not (isinstance(key, PrivateKey) and isinstance(key.curve, ec.SECP256R1)):
        raise UsageError(
            f"{path} is not an ECDSA P-256 private key in PKCS #8 PEM form", remedy=_MAKE_ONE
        )
    return key


def public_key(path: Path) -> PublicKey:
    try:
        key = serialization.load_pem_public_key(_read_key(path))
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not (isinstance(key, PublicKey) and isinstance(key.curve, ec.SECP256R1)):
        raise UsageError(f"{path} is not an ECDSA P-256 public key in PEM form", remedy=_MAKE_ONE)
    return key


def fingerprint(key: PublicKey) -> str:
    return digests.of_bytes(
        key.public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
    )


def sign(bundle: Path, sha256: str, key: PrivateKey) -> bytes:
    """Sign the bundle's provenance, or only its digest if it has none."""
    statement = provenance.beside(bundle, sha256) or provenance.about(
        sha256, bundle.name, _PLAIN_SIGNATURE, {}
    )
    envelope = _Envelope(
        statement, _IN_TOTO, [_Signature(key.sign(_signed_bytes(statement), _ALGORITHM))]
    )
    material = _Material(_Hint(bytes.fromhex(fingerprint(key.public_key()))))
    return documents.pretty(_Bundle(MEDIA_TYPE, material, envelope))


def check(signature: bytes, sha256: str, key: PublicKey, name: str) -> bytes:
    """The statement in a signature, if this key made it about the file with this digest."""
    envelope = _decode(signature, name).dsse_envelope
    for made in envelope.signatures if envelope.payload_type == _IN_TOTO else []:
        try:
            key.verify(made.sig, _signed_bytes(envelope.payload), _ALGORITHM)
        except InvalidSignature:
            continue
        provenance.check(envelope.payload, sha256, name)
        return envelope.payload
    raise BuildctlError(
        f"{name} was not made with the key given, or was changed since",
        remedy="check that the key is the publisher's; if it is, do not use this bundle",
    )


def beside(bundle: Path, sha256: str) -> bytes | None:
    """The bundle's signature, if it has one. It is about these bytes, but only `check` tells who made it."""
    path = path_of(bundle)
    signature = provenance.read(path)
    if signature is not None:
        provenance.check(_decode(signature, str(path)).dsse_envelope.payload, sha256, str(path))
    return signature


def provenance_in(signature: bytes, sha256: str) -> bytes | None:
    statement = _decode(signature, "the signature").dsse_envelope.payload
    return statement if provenance.is_provenance(statement, sha256) else None


def is_by(signature: bytes, sha256: str, key: PublicKey) -> bool:
    try:
        return bool(check(signature, sha256, key, "the signature"))
    except BuildctlError:
        return False


def _decode(signature: bytes, name: str) -> _Bundle:
    try:
        return msgspec.json.decode(signature, type=_Bundle)
    except (ValueError, RecursionError) as cause:
        raise BuildctlError(
            f"{name} is damaged: {cause}", remedy="sign or pull the bundle again"
        ) from cause


def _signed_bytes(statement: bytes) -> bytes:
    return f"DSSEv1 {len(_IN_TOTO)} {_IN_TOTO} {len(statement)} ".encode() + statement


def _read_key(path: Path) -> bytes:
    try:
        with expand_home(path).open("rb") as file:
            return file.read(1 << 16)
    except OSError as cause:
        # A key pasted in place of its path must not end up in a CI log.
        name = (
            "the text given as a key, which must be a file's path" if "-----" in str(path) else path
        )
        raise UsageError(f"cannot read {name}: {cause.strerror}", remedy=_MAKE_ONE) from None


def _password() -> bytes | None:
    return os.fsencode(os.environ.get(PASSWORD, "")) or None
