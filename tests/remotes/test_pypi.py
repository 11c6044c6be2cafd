"""These tests publish wheels to a real package index."""

import sys
import zipfile

import pytest

from buildctl.core import process
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.workflows.publish import publish
from tests import support
from tests.remotes import services
from tests.remotes.services import PASSWORD, USER


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, [port] = tmp_path_factory.mktemp("pypi"), services.free_ports()
    (folder / "packages").mkdir()
    support.require_programs("htpasswd")
    process.run(["htpasswd", "-mbc", folder / "users", USER, PASSWORD])
    command = [
        sys.executable,
        "-m",
        "pypiserver",
        "run",
        "-i",
        "127.0.0.1",
        "-p",
        str(port),
        "--disable-fallback",
    ]
    with services.running(
        [*command, "-P", "users", "-a", "update,download,list", "packages"], folder, port
    ) as host:
        yield host


@pytest.fixture
def url(server, monkeypatch):
    monkeypatch.setenv("TWINE_USERNAME", USER)
    monkeypatch.setenv("TWINE_PASSWORD", PASSWORD)
    return f"http://{server}"


def wheel(folder, version, text=""):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"my_kernels-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        metadata = (
            f"Metadata-Version: 2.1\nName: My.Kernels\nVersion: {version}\nAuthor: Zoë\n\nFäst.\n"
        )
        archive.writestr(f"my_kernels-{version}.dist-info/METADATA", metadata)
        archive.writestr(
            f"my_kernels-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n"
        )
        archive.writestr("my_kernels.py", text)
    return path


def test_pip_gets_what_was_published_and_it_never_changes(server, url, cli, tmp_path, out):
    path, with_login = wheel(tmp_path, "1.0+cpu"), f"http://{USER}:{PASSWORD}@{server}"
    done = cli("publish", path, "--to", with_login, env={"TWINE_PASSWORD": "overruled"})
    assert "published" in done.stdout and PASSWORD not in done.stdout + done.stderr
    assert not publish([path], to=url)[0].uploaded
    with pytest.raises(BuildctlError, match="other bytes"):
        publish([wheel(tmp_path / "other", "1.0+cpu", "changed")], to=url)
    pip = [
        sys.executable,
        "-m",
        "pip",
        "download",
        "--isolated",
        "--disable-pip-version-check",
        "--no-cache-dir",
    ]
    process.run(
        [*pip, "-i", f"{with_login}/simple", "-d", out, "my-kernels==1.0+cpu"],
        env={"PIP_CONFIG_FILE": "/dev/null", "PATH": "/bin"},
    )
    assert (out / path.name).read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("kind", "version"), [("drop", "2.1"), ("lose-answer", "2.2"), ("429", "2.3")]
)
def test_a_passing_fault_costs_only_time(server, url, tmp_path, kind, version):
    path = wheel(tmp_path, version)
    with services.proxying(server) as proxy:
        fault = proxy.fault(kind, "POST")
        publish([path], to=f"http://{proxy.host}")
    assert fault.struck.is_set() and not publish([path], to=url)[0].uploaded


def test_refusals(server, url, make, tmp_path):
    path = wheel(tmp_path / "tree/wheels", "4.0")
    with pytest.raises(MissingError, match="refused the credentials"):
        publish([path], to=f"http://{USER}:wrong@{server}")
    for file, to in ((make(), url), (path, tmp_path / "folder")):
        with pytest.raises(UsageError, match="wheels go to a package index"):
            publish([file], to=to)
    support.make_bundle(tmp_path / "tree", path.parent, restricted=[f"wheels/{path.name}"])
    with pytest.raises(BuildctlError, match="--allow-restricted"):
        publish([path], to=url)
    path.write_text("no zip")
    with pytest.raises(BuildctlError, match="not a sound wheel"):
        publish([path], to=url)
