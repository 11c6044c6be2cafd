"""These tests read what buildctl 0.1.0 published. The samples in release-0.1 are never edited.

`files` is what it wrote to a folder, and to a bucket, byte for byte. `manifests.json` has what it
wrote to a registry, by tag or digest, and the blobs that they name are among the same files.
"""

import json

import pytest

from buildctl.core import files
from buildctl.core.errors import BuildctlError
from buildctl.core.events import Task
from buildctl.remotes.connect import connect
from buildctl.remotes.index import Blob
from buildctl.workflows.publish import publish
from buildctl.workflows.published import published
from buildctl.workflows.pull import pull
from buildctl.workflows.verify import verify
from buildctl.workflows.withdraw import withdraw
from tests import support

SAMPLES = support.ROOT / "tests/remotes/release-0.1"
KEY = SAMPLES / "release.pub"


@pytest.fixture
def url(direct):
    """Copy the samples to a real remote, as they are."""
    remote = connect(direct.url)
    for name in files.names(SAMPLES / "files"):
        path = SAMPLES / "files" / name
        remote.write_blob(Blob.of(path, name), path, Task())
    if direct.kind == "oci":
        remote.write_blob(Blob.of(b"{}"), b"{}", Task())
        manifests = json.loads((SAMPLES / "manifests.json").read_text())
        # An index can be stored only after the manifests that it lists.
        for reference, text in sorted(manifests.items(), key=lambda item: "manifests" in item[1]):
            remote.client.put_manifest(reference, text.encode(), json.loads(text)["mediaType"])
    return direct.url


def check_listed_pulled_and_verified(url, out):
    default, loud = published(url)
    for options, expected in (({}, default), ({"loud": "no"}, default), ({"loud": "on"}, loud)):
        [pulled] = pull("notes", remote=url, options=options, key=KEY, out=out)
        verified = verify(pulled.path, key=KEY)
        assert verified.provenance
        assert verified.sha256 == expected.sha256
    assert (default.variant, loud.variant) == ("", "loud")


def test_it_is_listed_pulled_and_verified(url, out):
    check_listed_pulled_and_verified(url, out)


def test_it_is_read_through_a_web_server(out):
    with support.serving(SAMPLES / "files") as server:
        check_listed_pulled_and_verified(server, out)


def test_its_names_stay_taken_and_it_can_be_withdrawn(url, make, out):
    [pulled] = pull("notes", remote=url, out=out)
    assert not publish([pulled.path], to=url)[0].uploaded
    with pytest.raises(BuildctlError, match="other bytes"):
        publish([make(name="notes", version="1")], to=url)
    withdraw("notes", remote=url, version="1")
    assert [bundle.withdrawn for bundle in published(url)] == [True, True]
