"""These tests check what is particular to registries: other clients, and the ways to sign in."""

import base64
import datetime
import json
import os
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from buildctl.core import process
from buildctl.core.errors import BuildctlError, MissingError
from buildctl.remotes import address, transfer
from buildctl.remotes.connect import connect
from buildctl.remotes.oci import auth, credentials
from buildctl.workflows.publish import publish
from buildctl.workflows.published import published
from buildctl.workflows.pull import pull
from buildctl.workflows.trim import trim
from buildctl.workflows.withdraw import withdraw
from tests import support
from tests.remotes import services
from tests.remotes.services import PASSWORD, USER

oci_only = pytest.mark.parametrize("direct", ["oci"], indirect=True)
BASIC = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()


def oras(*arguments, cwd=None):
    command = [services.program("oras"), *arguments, "--plain-http", "-u", USER, "-p", PASSWORD]
    return process.run(command, cwd=cwd, timeout=120).stdout


def docker_config(tmp_path, **settings):
    support.write(tmp_path, {"docker/config.json": json.dumps(settings)})


@oci_only
def test_oras_pulls_by_platform_and_finds_the_attestations(direct, make, keys, out):
    arm, x86 = make(), make(platform="linux-x86_64")
    publish([make(options={"logging": "true"}), x86], to=direct.url)
    [result] = publish([arm], to=direct.url, key=keys.private)
    repository = direct.url.removeprefix("oci://")
    for platform, bundle in (("linux/arm64", arm), ("linux/amd64", x86)):
        oras("pull", "--platform", platform, f"{repository}:sample-1.0", "-o", out / platform)
        assert [path.read_bytes() for path in (out / platform).iterdir()] == [bundle.read_bytes()]
    referrers = json.loads(oras("discover", result.location, "--format", "json"))
    assert {
        item["artifactType"] for item in referrers.get("referrers") or referrers["manifests"]
    } == {
        "application/vnd.in-toto+json",
        "application/vnd.cyclonedx+json",
        "application/vnd.dev.sigstore.bundle.v0.3+json",
    }


@oci_only
def test_what_oras_copied_to_another_repository_is_pulled_with_its_signature(
    direct, make, keys, out, tmp_path
):
    [result] = publish([make()], to=direct.url, key=keys.private)
    docker_config(tmp_path, auths={result.location.partition("/")[0]: {"auth": BASIC}})
    copy = result.location.replace("/team/", "/mirror/")
    process.run(
        [
            services.program("oras"),
            "cp",
            "-r",
            "--from-plain-http",
            "--to-plain-http",
            result.location,
            copy,
        ]
    )
    [pulled] = pull(
        "sample", remote=direct.url.replace("/team/", "/mirror/"), key=keys.public, out=out
    )
    assert pulled.sha256 == result.sha256


@oci_only
@pytest.mark.parametrize("tag", ["sample-1.0", "sample-1.0-linux-aarch64"])
def test_a_tag_that_is_not_ours_is_left_alone(direct, make, tmp_path, tag):
    support.write(tmp_path, {"notes.txt": "mine"})
    oras("push", f"{direct.url.removeprefix('oci://')}:{tag}", "notes.txt", cwd=tmp_path)
    with pytest.raises(BuildctlError, match="not buildctl's"):
        publish([make()], to=direct.url)
    assert published(direct.url) == []


@oci_only
def test_a_registry_with_the_referrers_api_gets_no_fallback_tag(place, make, keys, out):
    place.proxy.referrers = {}
    publish([make()], to=place.url, key=keys.private)
    assert pull("sample", remote=place.url, key=keys.public, out=out)
    assert not any("sha256-" in path for _, path in place.proxy.requests)


def test_stored_credentials_and_helpers(registry, tmp_path, monkeypatch):
    url = f"oci://{registry.host}/empty"
    with pytest.raises(MissingError, match=rf"(?s)wants credentials.*docker login {registry.host}"):
        published(url)
    docker_config(tmp_path, auths={f"https://{registry.host}/v1/": {"auth": BASIC}})
    assert published(url) == []
    helper = f"""
        #!/bin/sh
        if [ "$1 $(cat)" != "get {registry.host}" ]; then
          echo credentials not found in native keychain
          exit 1
        fi
        echo '{{"Username": "{USER}", "Secret": "{PASSWORD}"}}'
    """
    broken = f"#!/bin/sh\necho {PASSWORD}; exit 1"
    support.write(
        tmp_path, {"bin/docker-credential-vault": helper, "bin/docker-credential-broken": broken}
    )
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    for settings in (
        {"credsStore": "vault"},
        {"credsStore": "broken", "credHelpers": {registry.host: "vault"}},
    ):
        docker_config(tmp_path, **settings)
        assert published(url) == []
    with pytest.raises(MissingError, match="docker-credential-broken gave no credentials") as error:
        credentials.docker_login("elsewhere")
    assert PASSWORD not in str(error.value)
    docker_config(tmp_path, credsStore="vault")
    assert credentials.docker_login("elsewhere") is None


def token_service(folder, existing=None):
    """Grant anyone `pull`, and what they ask to those with the password or the refresh token.

    With a set of `existing` repositories, a new one can be read only after a token to push to it
    was granted, as on Quay.
    """
    key, name = rsa.generate_private_key(65537, 2048), x509.Name.from_rfc4514_string("CN=tests")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now - day, now + day
    ).sign(key, hashes.SHA256())
    (folder / "root.pem").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    chain = [base64.b64encode(certificate.public_bytes(serialization.Encoding.DER)).decode()]

    def encoded(content):
        return base64.urlsafe_b64encode(content).rstrip(b"=")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            given = self.headers.get("Authorization")
            self.grant(parse_qs(urlsplit(self.path).query), given and given == f"Basic {BASIC}")

        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.grant(form, form["refresh_token"] == ["refresh"])

        def grant(self, query, known):
            kind, repository, actions = query["scope"][0].split(":")
            granted = actions.split(",") if known else ["pull"]
            if existing is not None and "push" in granted:
                existing.add(repository)
            if existing is not None and repository not in existing:
                granted = []
            access = [{"type": kind, "name": repository, "actions": granted}]
            claims = {
                "iss": "tests",
                "aud": query["service"][0],
                "exp": int(time.time()) + 300,
                "access": access,
            }
            signed = b".".join(
                encoded(json.dumps(part).encode())
                for part in ({"alg": "RS256", "x5c": chain}, claims)
            )
            token = signed + b"." + encoded(key.sign(signed, padding.PKCS1v15(), hashes.SHA256()))
            self.send_response_only(401 if known is False else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": token.decode()}).encode())

    return support.serving(Handler)


@contextmanager
def token_registry(folder, existing=None):
    with token_service(folder, existing) as realm:
        settings = {
            "realm": realm,
            "service": "bundles",
            "issuer": "tests",
            "rootcertbundle": str(folder / "root.pem"),
        }
        with services.registry(folder, {"token": settings}) as host:
            yield host


def test_bearer_tokens_on_a_real_registry(make, tmp_path, out):
    with token_registry(tmp_path) as host:
        with pytest.raises(MissingError, match="wants credentials"):
            publish([make()], to=f"oci://{host}/team")
        with pytest.raises(MissingError, match="refused the credentials"):
            publish([make()], to=f"oci://{USER}:wrong@{host}/team")
        publish([make()], to=f"oci://{USER}:{PASSWORD}@{host}/team")
        assert pull("sample", remote=f"oci://{host}/team", out=out)
        docker_config(tmp_path, auths={host: {"identitytoken": "refresh"}})
        assert publish([make(version="2.0")], to=f"oci://{host}/team")[0].uploaded


def check_first_use(url, make, cli, keys, out):
    """Publish to a new repository and withdraw from it, and fill a cache in another."""
    bundle = make()
    publish([bundle], to=url, key=keys.private)
    [pulled] = pull("sample", remote=url, key=keys.public, out=out)
    assert pulled.path.read_bytes() == bundle.read_bytes()
    withdraw("sample", remote=url, version="1.0")
    assert published(url)[0].withdrawn
    built = cli("build", bundle.parent.parent, "--arch", "x86_64", "--cache", f"{url}-cache")
    assert "warning" not in built.stderr
    assert trim(f"{url}-cache", dry_run=True).kept


def test_a_first_publish_by_the_rules_of_quay(make, cli, keys, tmp_path, out):
    with token_registry(tmp_path, existing=set()) as host:
        check_first_use(f"oci://{USER}:{PASSWORD}@{host}/team", make, cli, keys, out)


@oci_only
def test_a_first_publish_by_the_rules_of_ecr(place, make, cli, keys, out):
    place.proxy.named_blobs = set()
    check_first_use(place.url, make, cli, keys, out)


def test_a_registry_may_spell_out_its_default_port():
    registry = address.parse("oci://registry.example.com/team")
    for origin in ("https://registry.example.com", "https://registry.example.com:443"):
        signer = auth.RegistryAuth(registry, origin, transfer.DEFAULT_POLICY)
        assert signer.is_registry("https://registry.example.com:443/v2/upload")
        assert signer.is_registry("https://Registry.example.com/v2/upload")
        assert not signer.is_registry("https://registry.example.com:8443/v2/upload")
        assert not signer.is_registry("http://registry.example.com:443/v2/upload")


def test_pages_are_followed_and_credentials_stay_with_the_registry():
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            first = self.path.endswith("tags/list")
            seen.append((first, self.headers.get("Authorization")))
            self.send_response_only(401 if seen[-1] == (True, None) else 200)
            self.send_header("WWW-Authenticate", 'Basic realm="x"')
            if first:
                self.send_header("Link", f'<{other}/more>; rel="next"')
            self.end_headers()
            self.wfile.write(json.dumps({"tags": ["one" if first else "two", "../three"]}).encode())

    with support.serving(Handler) as url, support.serving(Handler) as other:
        remote = connect(url.replace("http://", f"oci://{USER}:{PASSWORD}@") + "/team")
        assert remote.client.tags() == ["one", "two"]
    assert seen == [(True, None), (True, f"Basic {BASIC}"), (False, None)]


def test_an_https_registry_cannot_have_the_password_sent_in_the_clear():
    sign_in = auth.RegistryAuth(
        address.parse("oci+https://me:secret@127.0.0.1/team"),
        "https://127.0.0.1",
        transfer.DEFAULT_POLICY,
    )
    with pytest.raises(BuildctlError, match="unencrypted"):
        sign_in.answer(f'Bearer realm="http://127.0.0.1:{services.free_ports()[0]}/token"')
