"""These tests sign and verify bundles, with cosign as the other party."""

import base64
import json
import os

import pytest

from buildctl.bundle import provenance, signing
from buildctl.core import digests, process
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.workflows.keygen import keygen
from buildctl.workflows.sign import sign
from buildctl.workflows.verify import verify
from tests.remotes import samples, services


@pytest.fixture
def bundle(context, tmp_path):
    return samples.build_sample(context, tmp_path / "sample")


@pytest.fixture
def keys(tmp_path):
    return keygen(tmp_path / "release")


def cosign(folder, *arguments):
    """Run cosign in a folder, with a closed port on loopback for its proxy."""
    nowhere = {"HTTPS_PROXY": f"http://127.0.0.1:{services.free_ports()[0]}", "HOME": str(folder)}
    command = [services.program("cosign"), *arguments]
    return process.run(command, cwd=folder, env=os.environ | nowhere, check=False, timeout=120)


def cosign_accepts(bundle, key, kind="slsaprovenance1"):
    # With a trusted root given, cosign does not go to fetch Sigstore's.
    root = bundle.with_name("root.json")
    root.write_text('{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}')
    flags = ["--key", key, "--type", kind, "--insecure-ignore-tlog", "--trusted-root", root]
    flags += ["--bundle", signing.path_of(bundle)]
    return "Verified OK" in cosign(bundle.parent, "verify-blob-attestation", *flags, bundle).stderr


def test_keygen_sign_and_verify_on_the_command_line(bundle, cli, project):
    cli("keygen")
    assert (project / "buildctl.key").stat().st_mode & 0o777 == 0o600
    assert "is not signed" in cli("verify", bundle, "--key", "buildctl.pub", status=1).stderr
    cli("sign", bundle, "--key", "buildctl.key")
    result = cli.json("verify", bundle, "--key", "buildctl.pub")
    assert result["sha256"] == digests.of_file(bundle) and result["provenance"] and result["signer"]


def test_cosign_verifies_our_signature_and_no_other(bundle, keys, tmp_path):
    sign([bundle], key=keys.private)
    assert cosign_accepts(bundle, keys.public)
    assert not cosign_accepts(bundle, keygen(tmp_path / "other").public)
    provenance.path_of(bundle).unlink()
    sign([bundle], key=keys.private)
    assert cosign_accepts(bundle, keys.public, "https://sigstore.dev/cosign/sign/v1")
    bundle.write_bytes(services.flipped(bundle.read_bytes()))
    assert not cosign_accepts(bundle, keys.public, "https://sigstore.dev/cosign/sign/v1")


def test_a_wrong_key_a_changed_statement_and_another_bundle_fail(bundle, keys, context, tmp_path):
    [signed] = sign([bundle], key=keys.private)
    with pytest.raises(BuildctlError, match="not made with the key"):
        verify(bundle, key=keygen(tmp_path / "other").public)
    other = samples.build_sample(context, tmp_path / "other", version="2")
    signing.path_of(other).write_bytes(signed.signature.read_bytes())
    with pytest.raises(BuildctlError, match="for other bytes"):
        verify(other, key=keys.public)
    forged = json.loads(signed.signature.read_text())
    statement = base64.b64decode(forged["dsseEnvelope"]["payload"]).decode()
    forged["dsseEnvelope"]["payload"] = base64.b64encode(
        statement.replace(signed.sha256, digests.of_file(other)).encode()
    ).decode()
    signing.path_of(other).write_text(json.dumps(forged))
    with pytest.raises(BuildctlError, match="not made with the key"):
        verify(other, key=keys.public)


def test_the_provenance_beside_a_signed_bundle_must_be_the_signed_one(bundle, keys):
    sign([bundle], key=keys.private)
    path = provenance.path_of(bundle)
    path.write_text(path.read_text().replace('"linux-aarch64"', '"linux-x86_64"'))
    with pytest.raises(BuildctlError, match="not the one that was signed"):
        verify(bundle, key=keys.public)


def test_no_flipped_bit_in_the_archive_passes(bundle, keys):
    sign([bundle], key=keys.private)
    content = bundle.read_bytes()
    for place in range(0, len(content), 37):
        bundle.write_bytes(
            content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :]
        )
        with pytest.raises(BuildctlError):
            verify(bundle, key=keys.public)


def test_an_encrypted_key(bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("BUILDCTL_KEY_PASSWORD", "sésame")
    keys = keygen(tmp_path / "locked")
    sign([bundle], key=keys.private)
    verify(bundle, key=keys.public)
    for password, message in (("", "is encrypted"), ("wrong", "does not open")):
        monkeypatch.setenv("BUILDCTL_KEY_PASSWORD", password)
        with pytest.raises(MissingError, match=message):
            sign([bundle], key=keys.private)


@pytest.mark.parametrize("password", ["sésame", ""])
def test_a_key_that_cosign_made_signs(bundle, tmp_path, monkeypatch, password):
    monkeypatch.setenv("COSIGN_PASSWORD", password)
    cosign(tmp_path, "generate-key-pair")
    private, public = tmp_path / "cosign.key", tmp_path / "cosign.pub"
    sign([bundle], key=private)
    assert verify(bundle, key=public).signer
    assert cosign_accepts(bundle, public)

    monkeypatch.setenv("COSIGN_PASSWORD", "wrong")
    with pytest.raises(MissingError, match="COSIGN_PASSWORD does not open"):
        sign([bundle], key=private)
    lines = private.read_text().splitlines()
    private.write_text("\n".join(lines[:2] + lines[-1:]))
    with pytest.raises(UsageError, match="not an ECDSA P-256 private key"):
        sign([bundle], key=private)


def test_mistakes_with_keys(bundle, keys, tmp_path):
    secret = keys.private.read_text()
    for call, message in [
        (lambda: keygen(tmp_path / "release"), "exists already"),
        (lambda: sign([bundle], key=keys.public), "not an ECDSA P-256 private key"),
        (lambda: verify(bundle, key=keys.private), "not an ECDSA P-256 public key"),
        (lambda: sign([bundle], key=secret), "must be a file's path"),
    ]:
        with pytest.raises(UsageError, match=message) as error:
            call()
        assert secret.splitlines()[1][40:] not in str(error.value)
    assert keys.private.read_text() == secret


def test_a_key_saved_on_windows_works(bundle, keys):
    for path in (keys.private, keys.public):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    sign([bundle], key=keys.private)
    assert verify(bundle, key=keys.public).signer == keys.fingerprint
