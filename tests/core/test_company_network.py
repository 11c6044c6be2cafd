"""These tests use mirrors that want a password and stand behind a private authority."""

import io
import json
import os
import subprocess
import tarfile
from urllib.parse import quote

import pytest
import rattler

from buildctl.bundle import archive
from buildctl.core import certificates, digests, files, http
from buildctl.core.errors import MissingError, UsageError
from buildctl.core.events import Task
from buildctl.inputs import conda, downloads, pypi
from buildctl.recipe.step import PypiFile
from buildctl.store.context import Context
from buildctl.store.store import Store
from buildctl.workflows.published import published
from tests import support
from tests.core import company
from tests.core.company import PASSWORD, USER, with_login
from tests.remotes import services

CONDA_FORGE = rattler.Channel("conda-forge").base_url
SECRETS = (PASSWORD, quote(PASSWORD, safe=""), http.basic_authorization(USER, PASSWORD)[6:])


def small_channel():
    """Return the files of a conda channel that has one package, by path."""
    index = {"name": "tiny", "version": "1", "build": "0", "build_number": 0, "subdir": "noarch"}
    members = {"info/index.json": json.dumps(index), "info/files": "tiny.txt", "tiny.txt": "tiny"}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as tar:
        for name, text in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(text)
            tar.addfile(header, io.BytesIO(text.encode()))
    package = packed.getvalue()
    record = index | {"depends": [], "sha256": digests.of_bytes(package), "size": len(package)}
    repodata = {"packages": {"tiny-1-0.tar.bz2": record}}
    return {
        "/conda-forge/noarch/repodata.json": json.dumps(repodata).encode(),
        "/conda-forge/noarch/tiny-1-0.tar.bz2": package,
    }


@pytest.fixture
def keys(tmp_path):
    return company.make_authority(tmp_path / "keys")


@pytest.fixture
def mirror(keys, monkeypatch, tmp_path):
    """Run the mirror. Nothing trusts it yet, and nothing of the developer's is in reach."""
    for variable in (*certificates.VARIABLES, "AWS_CA_BUNDLE", "NETRC", "RATTLER_AUTH_FILE"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    with company.serving(keys, small_channel().get) as url:
        yield url


@pytest.fixture
def trusted(mirror, keys, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(keys / "authority/ca.pem"))
    return mirror


def write_mirrors(home, *urls):
    listed = json.dumps([f"{url}/conda-forge" for url in urls])
    support.write(home, {"buildctl/config.toml": f'[mirrors]\n"{CONDA_FORGE}" = {listed}\n'})


def install(tmp_path, *urls):
    """Solve and install from the mirrors into an empty store, and return the package's text."""
    write_mirrors(tmp_path / "home", *urls)
    context = Context(Store(tmp_path / "project/store"), project=tmp_path / "project")
    return (conda.environment(context, ["tiny"], "tiny") / "tiny.txt").read_text()


def assert_no_secret_in(folder):
    for path in files.walk(folder):
        if not path.is_symlink():
            content = path.read_bytes()
            assert not any(secret.encode() in content for secret in SECRETS), path


@pytest.mark.parametrize("variable", certificates.VARIABLES)
def test_each_usual_variable_serves_conda_and_downloads(
    mirror, keys, tmp_path, monkeypatch, variable
):
    place = "authority" if variable == "SSL_CERT_DIR" else "authority/ca.pem"
    monkeypatch.setenv(variable, str(keys / place))
    before = subprocess.check_output("env").splitlines()
    assert install(tmp_path, with_login(mirror)) == "tiny"
    url = f"{with_login(mirror)}/conda-forge/noarch/repodata.json"
    assert http.download(url, tmp_path / "project/file", Task())
    assert_no_secret_in(tmp_path / "project")
    assert set(subprocess.check_output("env").splitlines()) == set(before)


@pytest.mark.parametrize("place", ["netrc", "rattler"])
def test_the_mirrors_login_may_be_kept_apart(trusted, tmp_path, monkeypatch, place):
    stored = {"127.0.0.1": {"BasicHTTP": {"username": USER, "password": PASSWORD}}}
    if place == "netrc":
        netrc = f"machine 127.0.0.1 login {USER} password {PASSWORD}\n"
        support.write(tmp_path / "home", {".netrc": netrc})
    else:
        support.write(tmp_path / "home", {"auth.json": json.dumps(stored)})
        monkeypatch.setenv("RATTLER_AUTH_FILE", str(tmp_path / "home/auth.json"))
    assert install(tmp_path, trusted) == "tiny"
    assert_no_secret_in(tmp_path / "project")


def test_the_next_mirror_stands_in(trusted, tmp_path):
    assert install(tmp_path, with_login(trusted, "wrong"), with_login(trusted)) == "tiny"


@pytest.mark.parametrize("is_pinned", [False, True], ids=["solving", "installing"])
def test_errors_name_the_real_cause(trusted, tmp_path, monkeypatch, is_pinned):
    if is_pinned:
        install(tmp_path, with_login(trusted))
        files.remove(tmp_path / "project/store")

    def failure(url):
        with pytest.raises(MissingError) as error:
            install(tmp_path, url)
        assert not any(secret in str(error.value) for secret in SECRETS)
        return str(error.value)

    assert "401 Unauthorized" in failure(trusted)
    assert "401 Unauthorized" in failure(with_login(trusted, PASSWORD + "x"))
    assert "a whole mirror" in failure(with_login(trusted) + "/misspelt")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    said = failure(with_login(trusted))
    assert "certificate is not trusted" in said
    assert f"SSL_CERT_FILE names {tmp_path}/absent.pem" in said


def test_settings_that_are_not_valid_are_not_quoted(trusted, tmp_path):
    with pytest.raises(UsageError, match=r"config\.toml are not valid") as error:
        install(tmp_path, trusted.replace("://", f"://{USER}:{PASSWORD}@"))
    assert "c0mpany" not in str(error.value)


@pytest.mark.parametrize("kind", ["web", "oci", "s3"])
def test_remotes_trust_the_same_authorities(mirror, keys, monkeypatch, kind):
    pages = {
        "/buildctl-listing.json": b'{"format": 1, "paths": []}',
        "/v2/team/tags/list": b"{}",
        "/bucket": b"<ListBucketResult></ListBucketResult>",
    }
    with company.serving(keys, lambda path: pages.get(path.partition("?")[0]), False) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", services.USER)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", services.PASSWORD)
        url = {"web": server, "oci": f"oci+{server}/team", "s3": "s3://bucket"}[kind]
        with pytest.raises(MissingError, match=r"(?s)certificate is not trusted.*SSL_CERT_FILE"):
            published(url)
        monkeypatch.setenv("CURL_CA_BUNDLE", str(keys / "authority/ca.pem"))
        assert published(url) == []


def company_mirror(bundle, scratch):
    """Return the `content_of` for a mirror of conda-forge, Debian and the bundle's wheels."""
    step = archive.read_manifest(bundle).build
    pins = list(step.pypi)
    for source in step.recipe.sources.values():
        if source.pypi:
            pins.append(PypiFile(source.pypi, source.file, source.sha256))
    wheels = {}
    for pin in pins:
        link = f'<a href="/files/{pin.file}#sha256={pin.sha256}">{pin.file}</a>'
        wheels[f"/simple/{pin.project}/"] = link.encode()
        wheels[f"/files/{pin.file}"] = pypi.fetch(support.shared_context(), pin).read_bytes()
    origins = {"conda-forge": CONDA_FORGE, "debian": "mirror://debian/"}

    def content_of(path):
        _, top, rest = path.split("/", 2)
        if top not in origins:
            return wheels.get(path)
        copy = scratch / digests.of_bytes(path.encode())
        downloads.transfer(origins[top] + rest, copy, Task())
        return copy.read_bytes()

    return content_of


@pytest.mark.slow
def test_a_first_build_of_executorch_needs_only_the_mirror(executorch_bundle, keys, tmp_path):
    project = support.write(tmp_path / "project", {"tmp/empty": ""})
    cli = support.Cli(project, project / "store")
    with company.serving(keys, company_mirror(executorch_bundle, tmp_path)) as url:
        write_mirrors(tmp_path / "home", with_login(url))
        closed_port = f"http://127.0.0.1:{services.free_ports()[0]}"
        settings = dict.fromkeys(certificates.VARIABLES, "")
        settings |= dict.fromkeys(("https_proxy", "http_proxy"), closed_port)
        settings |= {
            "no_proxy": "127.0.0.1",
            "CURL_CA_BUNDLE": str(keys / "authority/ca.pem"),
            "XDG_CONFIG_HOME": str(tmp_path / "home"),
            "TMPDIR": str(project / "tmp"),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": f"{with_login(url)}/simple",
            "BUILDCTL_MIRROR_DEBIAN": f"{with_login(url)}/debian",
        }
        done = cli("build", "executorch", "--arch", "aarch64", env=settings)
    bundle = project / "dist" / executorch_bundle.name
    assert digests.of_file(bundle) == digests.of_file(executorch_bundle)
    archive.unpack(bundle, project / "unpacked")
    support.write(project, {"messages": done.stdout + done.stderr})
    assert_no_secret_in(project)
    files.remove(project)
