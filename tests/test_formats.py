"""What users have stored opens in every later release. The samples in data/format-1 are never edited."""

import json
import shutil

import pytest

from buildctl.bundle import archive
from buildctl.planning.plan import plan
from buildctl.planning.request import Request
from tests import support

SAMPLES = support.DATA / "format-1"
BUNDLE = SAMPLES / "sample-1.10-r2-linux-aarch64.tar.zst"


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(SAMPLES / "project", tmp_path / "project")


def test_a_stored_recipe_and_lock_give_the_same_key(context, project):
    """The key changes with the built-in toolchain's pins and files. Update it only for such a change."""
    before = (project / "buildctl.lock").read_bytes()
    (step,) = plan(context, Request(["."])).steps.values()
    assert (project / "buildctl.lock").read_bytes() == before
    assert step.pypi[0].file == "six-1.16.0-py2.py3-none-any.whl"
    assert step.id == "f1053b1b55c26ae3d97881d2cee6f33eaa2ae5d81788e6b769596ed3dca835f6"


def test_a_stored_bundle_opens_whole(cli):
    manifest = archive.verify(BUNDLE)
    assert manifest.build.id == "f1053b1b55c26ae3d97881d2cee6f33eaa2ae5d81788e6b769596ed3dca835f6"
    assert "share/notes.txt" in cli("inspect", BUNDLE).stdout


def test_a_newer_lock_is_refused_by_name(cli, project):
    (project / "buildctl.lock").write_text('{"format": 2, "pins": []}')
    assert (
        "buildctl.lock has format 2, and this buildctl reads up to 1"
        in cli("build", ".", status=2).stderr
    )


def test_a_newer_bundle_is_refused_by_name(cli, project):
    archive.unpack(BUNDLE, project / "newer")
    manifest = project / "newer/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 2}))
    assert (
        "has format 2, and this buildctl reads up to 1" in cli("verify", "newer", status=1).stderr
    )
