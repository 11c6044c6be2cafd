"""Makes and checks signatures in the form that cosign reads.

A signature is an in-toto statement in a DSSE envelope, inside a Sigstore bundle.
"""

from pathlib import Path

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from buildctl.bundle import provenance
from buildctl.bundle.keys import PrivateKey, PublicKey, fingerprint
from buildctl.core import documents
from buildctl.core.errors import BuildctlError

SUFFIX = ".sigstore.json"
_MEDIA_TYPE = "application/vnd.dev.sigstore.bundle.v0.3+json"
_IN_TOTO = "application/vnd.in-toto+json"
_DIGEST_ONLY = "https://sigstore.dev/cosign/sign/v1"
_ALGORITHM = ec.ECDSA(hashes.SHA256())


class _Signature(msgspec.Struct):
    """This is one signature of an envelope's payload."""

    sig: bytes


class _Envelope(msgspec.Struct, rename="camel"):
    """This is a DSSE envelope, whose payload is the statement."""

    payload: bytes
    payload_type: str
    signatures: list[_Signature]


class _KeyHint(msgspec.Struct):
    """This names the public key by its fingerprint."""

    hint: bytes = b""


class _VerificationMaterial(msgspec.Struct, rename="camel"):
    """This tells a verifier which key to use."""

    public_key: _KeyHint = msgspec.field(default_factory=_KeyHint)


class _SigstoreBundle(msgspec.Struct, rename="camel"):
    """This is the whole of a signature's file."""

    media_type: str
    verification_material: _VerificationMaterial
    dsse_envelope: _Envelope


def path_of(bundle: Path) -> Path:
    """Return the place of a bundle's signature, whether or not there is one."""
    return bundle.with_name(bundle.name + SUFFIX)


def sign(bundle: Path, sha256: str, key: PrivateKey) -> bytes:
    """Return a signature of the bundle's provenance, or only of its digest if it has none."""
    statement = provenance.beside(bundle, sha256)
    if statement is None:
        statement = provenance.about(sha256, bundle.name, _DIGEST_ONLY, {})
    signature = _Signature(key.sign(_signed_bytes(statement), _ALGORITHM))
    envelope = _Envelope(statement, _IN_TOTO, [signature])
    hint = _KeyHint(bytes.fromhex(fingerprint(key.public_key())))
    return documents.pretty(_SigstoreBundle(_MEDIA_TYPE, _VerificationMaterial(hint), envelope))


def check(signature: bytes, sha256: str, key: PublicKey, name: str) -> bytes:
    """Return a signature's statement, which this key must have made about this digest."""
    envelope = _envelope_of(signature, name)
    if not _is_signed_by(envelope, key):
        raise BuildctlError(
            f"{name} was not made with the key given, or was changed since",
            remedy="check that the key is the publisher's; if it is, do not use this bundle",
        )
    provenance.check(envelope.payload, sha256, name)
    return envelope.payload


def is_by(signature: bytes, sha256: str, key: PublicKey) -> bool:
    """Tell whether this key made the signature, about the file with this digest."""
    try:
        check(signature, sha256, key, "the signature")
    except BuildctlError:
        return False
    return True


def beside(bundle: Path, sha256: str) -> bytes | None:
    """Return the bundle's signature if it has one. Only `check` tells who made it."""
    path = path_of(bundle)
    signature = provenance.read_document(path)
    if signature is not None:
        statement = _envelope_of(signature, str(path)).payload
        provenance.check(statement, sha256, str(path))
    return signature


def provenance_in(signature: bytes, sha256: str) -> bytes | None:
    """Return the provenance that a signature covers, unless it covers only the digest."""
    statement = _envelope_of(signature, "the signature").payload
    if provenance.is_provenance(statement, sha256):
        return statement
    return None


def _is_signed_by(envelope: _Envelope, key: PublicKey) -> bool:
    if envelope.payload_type != _IN_TOTO:
        return False
    for signature in envelope.signatures:
        try:
            key.verify(signature.sig, _signed_bytes(envelope.payload), _ALGORITHM)
        except InvalidSignature:
            continue
        return True
    return False


def _envelope_of(signature: bytes, name: str) -> _Envelope:
    try:
        return msgspec.json.decode(signature, type=_SigstoreBundle).dsse_envelope
    except (ValueError, RecursionError) as cause:
        raise BuildctlError(
            f"{name} is damaged: {cause}", remedy="sign or pull the bundle again"
        ) from cause


def _signed_bytes(statement: bytes) -> bytes:
    """Return what DSSE signs, which is the statement after its type and length."""
    return f"DSSEv1 {len(_IN_TOTO)} {_IN_TOTO} {len(statement)} ".encode() + statement
