"""These tests build buildctl's own wheel, as pip does for a user, and run what it installs."""

import shutil
import subprocess
import sys

import pytest

from buildctl.core import files
from tests import support

pytestmark = pytest.mark.slow

FOLDERS = ("buildctl", "docker", "recipes", "toolchains")


@pytest.fixture
def clone(tmp_path):
    """Give a repository that has this checkout's files as its one commit."""
    clone = tmp_path / "clone"
    for name in FOLDERS:
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(support.ROOT / name, clone / name, ignore=ignored)
    for name in ("pyproject.toml", "hatch_build.py", "README.md", ".gitattributes", ".gitignore"):
        shutil.copy(support.ROOT / name, clone)
    return support.repository(clone, {"buildctl/commit.txt": "$Format:%H$\n"})


def install(origin, site):
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*command, f"--target={site}", origin], check=True)
    return {"PYTHONPATH": str(site)}


def test_the_wheel_has_every_file_and_builds_the_same_bytes(
    clone, cli, executorch_bundle, tmp_path
):
    installed = install(clone, tmp_path / "site")
    expected = files.names(clone / "buildctl")
    for name in FOLDERS[1:]:
        expected += [f"data/{name}/{file}" for file in files.names(clone / name)]
    assert files.names(tmp_path / "site/buildctl") == sorted(expected)

    commit = support.git(clone, "rev-parse", "HEAD")
    assert f"(commit {commit[:12]}, code " in cli("--version", env=installed).stdout
    bundle = cli.build("executorch", "--arch=aarch64", env=installed)["path"]
    assert bundle.read_bytes() == executorch_bundle.read_bytes()
    assert "3 passed" in cli("test", bundle, env=installed).stdout


def test_an_archive_knows_its_commit_and_an_edited_clone_says_so(clone, cli, tmp_path):
    commit = support.git(clone, "rev-parse", "HEAD")[:12]
    support.git(clone, "archive", "--prefix=buildctl/", f"--output={tmp_path / 'a.tar'}", "HEAD")
    from_archive = install(tmp_path / "a.tar", tmp_path / "one")
    assert f"(commit {commit}, code " in cli("--version", env=from_archive).stdout
    support.write(clone, {"toolchains/more.yaml": ""})
    edited = install(clone, tmp_path / "two")
    assert f"(commit {commit} with changes, code " in cli("--version", env=edited).stdout
