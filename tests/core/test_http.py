"""These tests download from servers that cut off, stall, throttle or want a password."""

import os
import threading
from http.server import BaseHTTPRequestHandler

import msgspec
import pytest
import rattler

from buildctl.core import digests, http
from buildctl.core.errors import BuildctlError, MissingError
from buildctl.inputs import conda, downloads
from buildctl.inputs.lock import Lock
from buildctl.store.context import Context
from buildctl.store.store import Store
from tests import support


def server(content, behaviours):
    """Serve the content, answering each request in the next way. The last way stays."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            behaviour = behaviours.pop(0) if behaviours[1:] else behaviours[0]
            if behaviour == "password":
                is_known = self.headers["Authorization"] == http.basic_authorization("me", "right")
                behaviour = "whole" if is_known else 401
            self.send_response(behaviour if isinstance(behaviour, int) else 200)
            self.send_header("Content-Length", len(content))
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(content[:10] if behaviour in ("cut", "stall") else content)
            if behaviour == "stall":
                threading.Event().wait(1)

        def log_message(self, *arguments):
            pass

    return support.serving(Handler)


@pytest.fixture
def content(monkeypatch):
    monkeypatch.setattr(http, "TIMEOUT", (5, 0.5))
    monkeypatch.setattr(http.time, "sleep", lambda seconds: None)
    return os.urandom(1000)


def test_passing_faults_are_ridden_out(context, content):
    with server(content, ["cut", 429, "stall", "whole"]) as address:
        assert (
            downloads.fetch(context, [f"{address}/a"], digests.of_bytes(content)).read_bytes()
            == content
        )


@pytest.mark.parametrize("behaviour", ["cut", 429, "stall"])
def test_lasting_faults_end_in_a_clear_error_and_leave_nothing(context, content, behaviour):
    with (
        server(content, [behaviour]) as address,
        pytest.raises(MissingError, match="cannot download"),
    ):
        downloads.fetch(context, [f"{address}/a"], digests.of_bytes(content))
    assert not context.store.use("downloads", digests.of_bytes(content)).exists()


@pytest.mark.parametrize("behaviour", ["stall", "cut", 429, "whole"])
def test_a_conda_mirror_that_misbehaves_gets_a_clear_error(
    tmp_path, monkeypatch, content, behaviour
):
    context = Context(Store(tmp_path / "store"), project=tmp_path)
    with server(content, [behaviour]) as address:
        settings = f'[mirrors]\n"{rattler.Channel("conda-forge").base_url}" = ["{address}/"]\n'
        monkeypatch.setenv(
            "XDG_CONFIG_HOME", str(support.write(tmp_path, {"buildctl/config.toml": settings}))
        )
        with pytest.raises(MissingError, match="the tools"):
            conda.environment(context, conda.TOOLS, "the tools")
    assert not conda.is_installed(context, conda.pin(Lock(context), conda.TOOLS))


def test_a_conda_package_with_another_hash_is_refused(tmp_path):
    context = Context(Store(tmp_path / "store"), project=tmp_path)
    smallest = min(conda.pin(Lock(context), conda.TOOLS), key=lambda package: package.size)
    with pytest.raises(BuildctlError, match="does not have its pinned sha256"):
        conda.install(context, [msgspec.structs.replace(smallest, sha256="1" * 64)], "the tools")
    assert conda.is_installed(context, [smallest]) is False
    assert conda.install(context, [smallest], "the tools").is_dir()


def test_a_mirror_stands_in_and_a_damaged_download_is_fetched_again(context, content):
    with (
        server(b"other", ["whole"]) as wrong,
        server(content, [404]) as empty,
        server(content, ["whole"]) as right,
    ):
        urls = [f"{address}/a" for address in (wrong, empty, right)]
        downloads.fetch(context, urls, digests.of_bytes(content)).write_bytes(b"rot")
        assert downloads.fetch(context, urls, digests.of_bytes(content)).read_bytes() == content


def test_a_password_in_an_address_works_and_is_never_shown(cli, project, content):
    with server(content, ["password"]) as address:
        for password, status in (("mistaken", 3), ("right", 0)):
            url = f"{address.replace('//', f'//me:{password}@')}/model.bin?token=t0ps3cret"
            source = f"{{url: '{url}', sha256: {digests.of_bytes(content)}}}"
            support.write(
                project,
                {"recipe.yaml": support.recipe("m", "bundle: {share/: $(sources.m)/*}", source)},
            )
            done = cli("build", ".", "--arch", "aarch64", status=status)
            assert f":{password}" not in done.stderr and "t0ps3cret" not in done.stderr
    (bundle,) = project.glob("dist/*.zst")
    kept = [
        cli("inspect", bundle, "--json").stdout,
        cli("show", ".").stdout,
        *map(type(bundle).read_text, project.glob("dist/*.json")),
    ]
    assert "share/model.bin" in kept[0]
    assert not any(":right" in text or "t0ps3cret" in text for text in kept)
