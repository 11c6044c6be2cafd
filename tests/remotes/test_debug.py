"""These tests take a bundle's debug file through every kind of remote, and the shared cache."""

import shutil

import pytest

from buildctl.bundle import debug
from buildctl.core import digests
from buildctl.core.errors import BuildctlError
from buildctl.remotes.cache import CacheSettings, SharedCache
from buildctl.workflows.publish import publish
from buildctl.workflows.pull import pull
from buildctl.workflows.trim import trim
from buildctl.workflows.verify import verify
from tests import support
from tests.remotes.services import flipped

KEY = "ab" * 32


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """Build a program with debug information, once."""
    project = support.write(tmp_path_factory.mktemp("debug"), support.HELLO)
    with (project / "recipe.yaml").open("a") as recipe:
        recipe.write("cmake: {build-type: RelWithDebInfo}\n")
    cli = support.Cli(project, support.new_store(project / "store"))
    return cli.build(".", "--arch", "aarch64")["path"].parent


@pytest.fixture
def bundle(dist, tmp_path):
    return next(shutil.copytree(dist, tmp_path / "dist").glob("*.tar.zst"))


def test_it_travels_only_when_asked_for(direct, bundle, cli, out):
    everything = sorted(bundle.parent.iterdir())
    assert debug.path_of(bundle) in everything
    [result] = cli.json("publish", *everything, "--to", direct.url)["bundles"]
    assert not result["debug"]
    with pytest.raises(BuildctlError, match="publish --debug"):
        pull("hello", remote=direct.url, debug=True, out=out)

    assert "debug file" in cli("publish", *everything, "--to", direct.url, "--debug").stdout
    [pulled] = pull("hello", remote=direct.url, out=out)
    assert not debug.path_of(pulled.path).exists()
    cli("pull", "hello", "--from", direct.url, "--debug", "--out", out)
    assert debug.path_of(pulled.path).read_bytes() == debug.path_of(bundle).read_bytes()
    assert verify(pulled.path).debug


def test_it_is_pulled_from_a_web_server(bundle, tmp_path, out):
    publish([bundle], to=tmp_path / "shelf", debug=True)
    with support.serving(tmp_path / "shelf") as url:
        assert verify(pull("hello", remote=url, debug=True, out=out)[0].path).debug


def test_a_wrong_one_is_neither_verified_nor_published_and_pull_replaces_it(bundle, tmp_path):
    path = debug.path_of(bundle)
    publish([bundle], to=tmp_path / "shelf", debug=True)
    path.write_bytes(flipped(path.read_bytes()))
    with pytest.raises(BuildctlError, match="is not the debug file"):
        verify(bundle)
    with pytest.raises(BuildctlError, match="not this bundle's debug file"):
        publish([bundle], to=tmp_path / "other", debug=True)
    assert not (tmp_path / "other").exists()
    pull("hello", remote=tmp_path / "shelf", debug=True, out=bundle.parent)
    assert verify(bundle).debug


def test_a_bundle_that_has_none_is_no_error(make, cli):
    assert "no debug information" in cli("publish", make(), "--to", "shelf", "--debug").stderr
    assert "no debug information" in cli("pull", "sample", "--from", "shelf", "--debug").stderr


def test_the_cache_keeps_it_with_its_bundle(direct, bundle, context, out):
    cache = SharedCache(context, CacheSettings(direct.url))
    sha256, original = digests.of_file(bundle), debug.path_of(bundle)
    assert cache.put(KEY, bundle, sha256)
    assert not cache.get(KEY, out / "bundle", debug=out / "debug")
    assert cache.put(KEY, bundle, sha256, debug=original)
    assert cache.get(KEY, out / "bundle", debug=out / "debug")
    assert (out / "debug").read_bytes() == original.read_bytes()
    assert trim(direct.url, max_size=0).freed == bundle.stat().st_size + original.stat().st_size
