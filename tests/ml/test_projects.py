"""Real ML projects build for Arm from the recipe that `buildctl new` writes, and then work."""

import shutil
import tarfile
from pathlib import Path

import pytest
import yaml

from buildctl.inputs import pypi
from buildctl.recipe.step import PypiFile
from tests import manual, support
from tests.ml import models
from tests.ml.operations import OPERATIONS, Built

PROJECTS = yaml.load(Path(__file__).with_name("projects.yaml").read_text(), yaml.BaseLoader)
ARM = ("--arch", "aarch64")
MOST_LINES = 5
GUIDE = "docs/ml-projects.md"


@pytest.mark.slow
@pytest.mark.parametrize("name", OPERATIONS)
def test_it_builds_works_and_is_the_same_offline_in_a_second_store(name, project, tmp_path):
    # The first store is kept between runs, so that only the second has to compile everything.
    cli = support.Cli(project, support.SHARED_STORE)
    served = tmp_path / "mirror"
    with support.serving(served) as address:
        mirrors = {"BUILDCTL_DOWNLOAD_MIRRORS": f"https://={address}/"}
        start(cli, name, served, mirrors)
        cli("fetch", name, *ARM, env=mirrors)
    built = cli.build(name, *ARM)
    OPERATIONS[name](Built(cli, name, built["path"]))

    second_store = support.new_store(tmp_path / "second-store")
    (second_store / "git").symlink_to(support.SHARED_STORE / "git")
    again = support.Cli(project, second_store).build(
        name, *ARM, "--offline", "--out", "again", prefix=support.without_network()
    )
    assert again["sha256"] == built["sha256"]


@pytest.mark.slow
def test_the_guide_gives_ggml_its_arm_features(project):
    recipe, platform, features, *_ = manual.blocks(GUIDE, "yaml")
    unpack(PROJECTS["llama.cpp"], project / "llama.cpp")
    files = {
        "llama.cpp/recipe.yaml": recipe + features,
        "toolchains/neoverse-n1.yaml": platform,
        "model.gguf": models.llama_that_counts(),
    }
    cli = support.Cli(support.write(project, files), support.SHARED_STORE)
    plain, newer = [manual.shell(cli, script) for script in manual.blocks(GUIDE, "sh")]
    assert "abcdefghijk" in plain and "NEON = 1" in plain and "DOTPROD" not in plain
    assert "abcdefghijk" in newer and "DOTPROD = 1" in newer and "FP16_VA = 1" in newer
    assert "for a newer CPU" not in newer


@pytest.mark.parametrize(("name", "block"), [("llama.cpp", 0), ("onnx", 3), ("protobuf", 4)])
def test_the_guide_shows_the_lines_that_are_tried(name, block):
    text = manual.blocks(GUIDE, "yaml")[block]
    recipe = yaml.load(text, yaml.BaseLoader)
    merge(recipe, yaml.load(PROJECTS[name]["add"], yaml.BaseLoader))
    assert recipe == yaml.load(text, yaml.BaseLoader)


def start(cli, name, served, environment):
    """Unpack a project with those beside it, and give each the recipe of `new` with its lines."""
    project = PROJECTS[name]
    for other in project.get("beside", []):
        start(cli, other, served, environment)
    folder = unpack(project, cli.cwd / name)
    for address, origin in project.get("mirrors", {}).items():
        mirror = served / address.removeprefix("https://")
        make_repository(folder / origin["folder"], origin["tag"], mirror)
    for unwanted in project.get("remove", []):
        (folder / unwanted).rename(cli.cwd / f"removed-{Path(unwanted).name}")
    if "add" not in project:
        return

    trusted = [f"--download={address}" for address in project.get("mirrors", {})]
    print(cli("new", name, *trusted, env=environment).stdout)
    path = folder / "recipe.yaml"
    print(f"`new` wrote this for {name}:\n{path.read_text()}")
    recipe = yaml.load(path.read_text(), yaml.BaseLoader)
    shared_lines = merge(recipe, yaml.load(project["add"], yaml.BaseLoader) or {})
    assert len(project["add"].splitlines()) - shared_lines <= MOST_LINES
    path.write_text(yaml.safe_dump(recipe, sort_keys=False))


def merge(recipe, added):
    """Add to a recipe, and count the lines such as `cmake:` that it had already."""
    shared_lines = 0
    for key, value in added.items():
        if isinstance(recipe.get(key), dict):
            shared_lines += 1 + merge(recipe[key], value)
        else:
            recipe[key] = value
    return shared_lines


def unpack(project, folder):
    if "debian" in project:
        archive = support.debian_file(project["debian"], project["sha256"])
    else:
        pin = PypiFile(project["pypi"].rpartition("-")[0], project["pypi"], project["sha256"])
        archive = pypi.fetch(support.shared_context(), pin)
    scratch = folder.with_name("unpacked")
    with tarfile.open(archive) as files:
        files.extractall(scratch, filter="tar")
    (top,) = scratch.iterdir()
    (top / project.get("folder", "")).rename(folder)
    shutil.rmtree(scratch)
    return folder


def make_repository(files, tag, mirror):
    """Make a repository that a plain web server can serve."""
    mirror.mkdir(parents=True)
    support.git(mirror, "init", "--bare")
    support.git(mirror, f"--work-tree={files}", "add", "--all", "--force")
    support.git(mirror, f"--work-tree={files}", "commit", f"--message={tag}")
    support.git(mirror, "tag", tag)
    support.git(mirror, "repack", "-d")
    support.git(mirror, "update-server-info")
