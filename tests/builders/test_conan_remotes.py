"""These tests pin and fetch conan packages, against a real conan_server."""

import json
import shutil

import pytest
from msgspec.structs import replace

from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.inputs.conan import pinning
from buildctl.inputs.conan.call import ConanCall
from buildctl.inputs.lock import Lock
from buildctl.recipe import catalog
from buildctl.recipe.model import Conan
from tests import support
from tests.builders import conan_support
from tests.builders.conan_support import PASSWORD, package, program

LINUX = catalog.load_platform("linux-aarch64", support.ROOT)


class Team:
    """This is a server, with the conan home of someone who is logged in to it."""

    def __init__(self, folder, address):
        self.folder, self.address, self.home = folder, address, folder / "home"
        remotes = {"remotes": [{"name": "team", "url": address, "verify_ssl": True}]}
        support.write(self.home, {"remotes.json": json.dumps(remotes)})
        conan_support.conan(self.home, "remote", "login", "team", "alice", "--password", PASSWORD)

    def upload(self, name, returns):
        support.write(self.folder, package(name, returns))
        conan_support.conan(
            self.home, "export", self.folder / "index/recipes" / name / "all", "--version=1.0"
        )
        conan_support.conan(self.home, "upload", f"{name}/1.0", "--remote=team", "--confirm")


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    with conan_support.server(folder / "server") as address:
        team = Team(folder, address)
        team.upload("answer", 42)
        yield team


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    """Give a conan home with no remotes, so that nothing here turns to ConanCenter."""
    monkeypatch.setenv(
        "CONAN_HOME", str(support.write(tmp_path / "conan", {"remotes.json": '{"remotes": []}'}))
    )
    return tmp_path / "conan"


def pin(context, index=None, conanfile=None, **fields):
    lock = Lock(context)
    locked = pinning.pin(lock, Conan(**fields), LINUX, index, conanfile)
    lock.save()
    return locked


def test_a_locked_revision_outlives_a_newer_upload_and_builds_offline_without_secrets(
    team, cli, project, store
):
    team.upload("moving", 1)
    support.write(project, program("moving", "{requires: ['moving/[>=1]']}"))
    logged_in = {"CONAN_HOME": str(team.home)}
    cli("lock", "./app", "--arch", "aarch64", env=logged_in)
    team.upload("moving", 2)
    cli("fetch", "./app", "--arch", "aarch64", env=logged_in)

    bundle = cli.build("./app", "--arch", "aarch64", "--offline")["path"]

    assert cli("run", bundle, "--", "bin/app").stdout == "1"
    assert team.address not in (project / "buildctl.lock").read_text()
    for path in [*store.rglob("*"), project / "buildctl.lock"]:
        assert not path.is_file() or b"alice" not in path.read_bytes(), path


def test_a_lock_is_the_same_on_every_machine_and_is_then_read_without_conan(
    team, context, monkeypatch
):
    monkeypatch.setenv("CONAN_LOGIN_USERNAME", "alice")
    monkeypatch.setenv("CONAN_PASSWORD", PASSWORD)
    request = {"requires": ["answer/1.0"], "remotes": {"team": team.address}}
    locked = pin(context, **request)

    (reference,) = locked["requires"]
    assert reference.startswith("answer/1.0#") and "%" not in reference
    assert PASSWORD not in (context.project / "buildctl.lock").read_text()
    monkeypatch.delattr(ConanCall, "ask")
    assert pin(replace(context, offline=True), **request) == locked


def test_the_index_is_searched_first_and_an_edit_of_it_is_pinned_anew(
    team, context, project, monkeypatch
):
    monkeypatch.setenv("CONAN_HOME", str(team.home))
    support.write(project, package("top", 1, uses="answer"))
    from_server = pin(context, project / "index", requires=["top/1.0"])["requires"]
    support.write(project, package("answer", 7))
    from_index = pin(context, project / "index", requires=["top/1.0"])["requires"]

    assert [reference.partition("#")[0] for reference in from_server] == ["top/1.0", "answer/1.0"]
    assert from_index[0] == from_server[0] and from_index[1] != from_server[1]


def test_a_refused_login_is_something_missing_and_shows_no_password(team, context, monkeypatch):
    request = {"requires": ["answer/1.0"], "remotes": {"team": team.address}}
    with pytest.raises(MissingError, match="conan remote login"):
        pin(context, **request)
    monkeypatch.setenv("CONAN_LOGIN_USERNAME", "alice")
    monkeypatch.setenv("CONAN_PASSWORD", "not-the-password")
    with pytest.raises(MissingError, match="conan remote login") as refusal:
        pin(context, **request)
    assert "not-the-password" not in str(refusal.value)


def test_a_server_that_is_down_is_something_missing(context, tmp_path, user_home):
    with support.serving(tmp_path) as address:
        pass
    support.write(user_home, {"global.conf": "core.net.http:max_retries=0"})
    with pytest.raises(MissingError, match="cannot reach") as failure:
        pin(
            context,
            requires=["answer/1.0"],
            remotes={"team": address.replace("//", "//alice:hunter2@")},
        )
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"requires": ["absent/1.0"]}, "absent/1.0"),
        ({"requires": ["answer"]}, "answer"),
        ({"requires": ["answer/1.0"], "options": {"answer/*:shard": "true"}}, "shard"),
        ({}, "either `requires` or `conanfile`"),
    ],
)
def test_a_mistake_in_the_request_is_named(team, context, monkeypatch, fields, message):
    monkeypatch.setenv("CONAN_HOME", str(team.home))
    with pytest.raises(BuildctlError, match=message) as mistake:
        pin(context, **fields)
    assert isinstance(mistake.value, UsageError), mistake.value


def test_conancenter_is_the_remote_of_someone_who_has_never_used_conan(tmp_path, user_home):
    shutil.rmtree(user_home)
    ConanCall(tmp_path, tmp_path, tmp_path, Conan(), LINUX, None).connect(None)
    assert [
        remote["name"] for remote in json.loads((tmp_path / "remotes.json").read_text())["remotes"]
    ] == ["conancenter"]


def test_the_built_in_recipe_is_pinned_offline_once_and_without_a_lock(context, monkeypatch):
    offline = replace(context, offline=True)
    index = support.ROOT / "recipes/executorch/conan"
    locked = pin(offline, index, requires=["gflags/2.2.2"])
    assert locked["requires"][0].startswith("gflags/2.2.2#")
    assert not (context.project / "buildctl.lock").exists()
    monkeypatch.delattr(ConanCall, "ask")
    assert pin(offline, index, requires=["gflags/2.2.2"]) == locked
