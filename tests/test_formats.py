"""What users have stored opens in every later release. The stored samples are never edited."""

import json
import shutil

import pytest

from buildctl.bundle import archive
from buildctl.planning import validation
from buildctl.planning.plan import plan
from buildctl.planning.request import Request
from tests import support

SAMPLES = support.DATA / "format-1"
BUNDLE = SAMPLES / "sample-1.10-r2-linux-aarch64.tar.zst"
RELEASED = support.DATA / "release-0.1"


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(SAMPLES / "project", tmp_path / "project")


def test_a_stored_recipe_and_lock_give_the_same_inputs(context, project):
    before = (project / "buildctl.lock").read_bytes()
    (step,) = plan(context, Request(["."])).steps.values()
    assert (project / "buildctl.lock").read_bytes() == before
    stored = archive.read_manifest(BUNDLE).build
    assert (step.recipe, step.pypi, step.conda) == (stored.recipe, stored.pypi, stored.conda)
    for role in ("sources.notes", "patches.notes.0"):
        assert step.local[role].digest == stored.local[role].digest


def test_a_stored_bundle_opens_whole(cli):
    manifest = archive.verify(BUNDLE)
    assert manifest.build.id == "f1053b1b55c26ae3d97881d2cee6f33eaa2ae5d81788e6b769596ed3dca835f6"
    assert "share/notes.txt" in cli("inspect", BUNDLE).stdout


def test_a_project_of_the_first_release_builds_and_its_lock_keeps_every_pin(cli, tmp_path):
    project = shutil.copytree(RELEASED / "project", tmp_path / "released")
    bundle = cli.build("--platform=board", "-o", "tone=loud", cwd=project)["path"]
    assert cli("run", bundle, "--", "speak").stdout == "HELLO loud\n"
    before = json.loads((RELEASED / "project/buildctl.lock").read_text())
    after = json.loads((project / "buildctl.lock").read_text())
    assert {section: after[section] for section in before} == before
    assert "linux-x86_64" in after["toolchains"]


def test_what_the_first_release_published_is_pulled_verified_inspected_and_tested(cli):
    (pulled,) = cli.json("pull", "stored", "--from", RELEASED / "published")["bundles"]
    bundle = pulled["path"]
    assert cli.json("verify", bundle)["provenance"]
    assert "1 passed" in cli("test", bundle).stdout
    shown = cli("inspect", bundle).stdout
    assert "environment.GREETING, patches.stored.0, sources.stored" in shown
    assert "sources.hidden" not in shown
    # This fails unless each dependency still has the id under which it was stored.
    assert len(validation.steps_of(archive.verify(cli.cwd / bundle), bundle)) == 3


def test_a_newer_lock_is_refused_by_name(cli, project):
    (project / "buildctl.lock").write_text('{"format": 2, "pins": []}')
    said = cli("build", ".", status=2).stderr
    assert "buildctl.lock has format 2, and this buildctl reads up to 1" in said


def test_a_newer_bundle_is_refused_by_name(cli, project):
    archive.unpack(BUNDLE, project / "newer")
    manifest = project / "newer/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 2}))
    said = cli("verify", "newer", status=1).stderr
    assert "has format 2, and this buildctl reads up to 1" in said
