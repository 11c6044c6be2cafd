"""These tests pull from a plain web server that serves a published folder."""

from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from buildctl.core import http
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.workflows.publish import publish
from buildctl.workflows.published import published
from buildctl.workflows.pull import pull
from buildctl.workflows.trim import trim
from buildctl.workflows.withdraw import withdraw
from tests import support
from tests.remotes.services import PASSWORD, USER, flipped


class FilesOnly(SimpleHTTPRequestHandler):
    """This server wants a password, and lists no folders."""

    def do_GET(self):
        if self.headers["Authorization"] == http.basic_authorization(USER, PASSWORD):
            super().do_GET()
        else:
            self.send_error(401)

    def list_directory(self, path):
        self.send_error(403)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def shelf(tmp_path):
    return tmp_path / "shelf"


@pytest.fixture
def url(tmp_path):
    with support.serving(partial(FilesOnly, directory=tmp_path)) as server:
        yield server.replace("://", f"://{USER}:{PASSWORD}@") + "/shelf"


def test_a_server_that_lists_no_folders_is_enough(make, shelf, url, keys, cli, out):
    good = make(version="1.0+cpu")
    publish([good, make(version="2.0")], to=shelf, key=keys.private)
    withdraw("sample", remote=shelf, version="2.0")
    assert [each.withdrawn for each in published(url)] == [False, True]
    done = cli("pull", "sample", "--from", url, "--key", keys.public, "--out", out)
    assert (out / good.name).read_bytes() == good.read_bytes()
    assert PASSWORD not in done.stdout + done.stderr + cli("published", url, "--json").stdout
    assert "401" in cli("published", url.replace(PASSWORD, "wrong"), status=3).stderr


def test_a_folder_without_the_listing_needs_the_servers_own_pages(make, shelf, url, keys, out):
    bundle = make(version="1.0+cpu")
    publish([bundle], to=shelf, key=keys.private)
    (shelf / "buildctl-listing.json").unlink()
    with support.serving(shelf) as listing_server:
        assert pull("sample", remote=listing_server, key=keys.public, out=out)
    with pytest.raises(MissingError, match=r"has no buildctl-listing\.json"):
        published(url)
    publish([bundle], to=shelf)
    assert len(published(url)) == 1


def test_a_damaged_bundle_is_refused_and_nothing_can_be_changed(make, shelf, url, out):
    publish([make()], to=shelf)
    [stored] = shelf.glob("bundles/*/*.tar.zst")
    stored.write_bytes(flipped(stored.read_bytes()))
    with pytest.raises(BuildctlError, match="lost or damaged"):
        pull("sample", remote=url, out=out)
    with pytest.raises(UsageError, match="can only be read"):
        withdraw("sample", remote=url, version="1.0")
    with pytest.raises(UsageError, match="can only be read"):
        trim(url)


def test_a_shared_cache_can_be_read_from_it(make, shelf, url, cli, project, tmp_path):
    recipe = make().parent.parent
    cli.build(recipe, "--arch", "aarch64", "--cache", shelf)
    other = support.Cli(project, tmp_path / "other")
    assert other.build(recipe, "--arch", "aarch64", "--cache", url, "--cache-read-only")["cached"]
