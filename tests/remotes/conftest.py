"""Gives the tests an empty remote of each kind, and bundles to put there."""

import os
import random
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

from buildctl.core import http
from buildctl.remotes.oci import repository
from buildctl.workflows.keygen import keygen
from tests.remotes import samples, services
from tests.remotes.services import PASSWORD, USER


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    """Hide the developer's own credentials, and shorten the waits."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "TWINE_", "BUILDCTL_REGISTRY", "BUILDCTL_KEY", "COSIGN_")):
            monkeypatch.delenv(name)
    # With keys given, no client asks a metadata service for some.
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", USER)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", PASSWORD)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{services.free_ports()[0]}")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))
    monkeypatch.setenv("BUILDCTL_HOME", str(tmp_path / "store"))
    monkeypatch.setattr(repository, "MIN_RACE_SECONDS", 0)
    monkeypatch.setattr(
        http, "time", SimpleNamespace(sleep=lambda seconds: time.sleep(seconds / 100))
    )


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    with services.registry(folder) as host:
        yield SimpleNamespace(host=host, folder=folder)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with services.seaweed(tmp_path_factory.mktemp("s3")) as host:
        yield host


@dataclass
class Place:
    """A place is a remote under test, with the means to disturb it."""

    kind: str
    url: str
    proxy: services.Proxy | None = None
    storage: Path | None = None

    def damage(self, blob_path, sha256):
        """Flip a bit of a stored file, behind buildctl's back."""
        if self.kind == "s3":
            from obstore.store import S3Store

            store = S3Store.from_url(self.url, client_options={"allow_http": True})
            store.put(blob_path, services.flipped(bytes(store.get(blob_path).bytes())))
            return
        if self.kind == "folder":
            path = Path(self.url, blob_path)
        else:
            path = next(self.storage.rglob(f"{sha256}/data"))
        path.write_bytes(services.flipped(path.read_bytes()))


@pytest.fixture(params=["folder", "s3", "oci"])
def direct(request, tmp_path, monkeypatch):
    """Return an empty remote of each kind, with the credentials for it in the environment."""
    name = f"team/t{os.urandom(4).hex()}"
    if request.param == "folder":
        return Place("folder", str(tmp_path / "shared földer"))
    if request.param == "s3":
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{request.getfixturevalue('s3')}")
        return Place("s3", f"s3://bundles/{name}")
    registry = request.getfixturevalue("registry")
    monkeypatch.setenv("BUILDCTL_REGISTRY_USERNAME", USER)
    monkeypatch.setenv("BUILDCTL_REGISTRY_PASSWORD", PASSWORD)
    return Place(
        "oci",
        f"oci://{registry.host}/{name}",
        storage=registry.folder / "data/docker/registry/v2/blobs",
    )


@pytest.fixture
def place(direct, request, monkeypatch):
    """Return the same remote, with its server behind a proxy that can be told to fail."""
    if direct.kind == "folder":
        yield direct
        return
    if direct.kind == "s3":
        upstream = request.getfixturevalue("s3")
    else:
        upstream = request.getfixturevalue("registry").host
    with services.proxying(upstream) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{proxy.host}")
        yield Place(direct.kind, direct.url.replace(upstream, proxy.host), proxy, direct.storage)


@pytest.fixture
def make(tmp_path, request, context):
    """Build a bundle whose bytes are this test's alone, since a registry shares equal blobs."""

    def bundle(text="", size=20_000, **fields):
        folder = tmp_path / "made" / os.urandom(4).hex()
        content = random.Random(request.node.nodeid + text).randbytes(size)
        return samples.build_sample(context, folder, content, **fields)

    return bundle


@pytest.fixture
def keys(tmp_path):
    return keygen(tmp_path / "release")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "pulled" / "out"
