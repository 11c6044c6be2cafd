"""These tests check that a project's lock holds its compiler, and what `--locked` refuses."""

import json
import shutil

import pytest

from buildctl import api
from buildctl.bundle import archive
from buildctl.core.errors import UsageError
from tests import support

ARM = ("--arch", "aarch64")
GCC = "gxx_impl_linux-aarch64 14.3.*, sysroot_linux-aarch64 2.28.* for linux-64"


def notes(name="notes", body=""):
    """Give a recipe that compiles nothing, and whose source holds the lock."""
    return support.recipe(name, f"bundle: {{share: $(sources.{name})}}\n{body}", "{path: .}")


def pins_in(folder):
    return json.loads((folder / "buildctl.lock").read_text())


@pytest.fixture
def upgraded(tmp_path):
    """Give the variables that run a later buildctl, whose compiler for Arm is gcc 15."""
    top = tmp_path / "upgraded"
    for name in ("buildctl", "recipes", "toolchains"):
        shutil.copytree(support.ROOT / name, top / name)
    platform = top / "toolchains/linux-aarch64.yaml"
    text = platform.read_text().replace("14.3", "15.1").replace("version: 14", "version: 15")
    platform.write_text(text)
    pins = pins_in(top / "toolchains")
    packages = json.dumps(pins["conda"].pop(GCC)).replace("14.3", "15.1")
    pins["conda"][GCC.replace("14.3", "15.1")] = json.loads(packages)
    for request, pinned in pins["conda"].items():
        if "patchelf" in request:
            pinned.reverse()
    (top / "toolchains/buildctl.lock").write_text(json.dumps(pins))
    return {"PYTHONPATH": str(top)}


def test_an_upgrade_changes_no_compiler_until_the_lock_is_updated(cli, project, upgraded):
    board = "schema: 1\nextends: linux-aarch64\ntoolchain: {conan: {compiler.cppstd: gnu20}}"
    support.write(project, {"recipe.yaml": notes(), "toolchains/board.yaml": board})
    first = cli.build("--platform=board")
    before = pins_in(project)
    assert GCC in before["conda"]

    later = cli.build("--platform=board", "--locked", env=upgraded)
    assert (later["sha256"], later["cached"]) == (first["sha256"], True)
    assert pins_in(project) == before

    cli("lock", "--platform=board", "--update", env=upgraded)
    step = archive.read_manifest(cli.build("--platform=board", env=upgraded)["path"]).build
    assert any("gxx_impl_linux-aarch64-15.1" in each.file for each in step.conda["toolchain"])
    assert step.platform.toolchain.conan["compiler.version"] == "15"
    assert step.platform.toolchain.conan["compiler.cppstd"] == "gnu20"


def test_a_recipe_from_elsewhere_gets_the_compiler_of_the_one_that_needs_it(
    cli, project, tmp_path, upgraded
):
    support.write(tmp_path / "base", {"recipe.yaml": notes("base"), "a": ""})
    support.write(project, {"recipe.yaml": notes(body="needs: ../base"), "b": ""})
    first = cli.build(*ARM)
    assert not (tmp_path / "base/buildctl.lock").exists()
    assert cli.build(*ARM, env=upgraded)["sha256"] == first["sha256"]


def test_clang_is_pinned_once_it_is_used(cli, project):
    support.write(project, {"recipe.yaml": notes()})
    cli("lock", *ARM)
    assert (
        "does not pin clang" in cli("build", *ARM, "--compiler=clang", "--locked", status=2).stderr
    )
    cli("lock", *ARM, "--compiler=clang")
    assert any(request.startswith("clang") for request in pins_in(project)["conda"])


def test_locked_refuses_every_change_and_writes_nothing(cli, project, context, tmp_path):
    support.write(project, {"recipe.yaml": notes(), "a": ""})
    assert "no such file yet" in cli("build", *ARM, "--locked", status=2).stderr
    cli("explain", *ARM)
    assert not (project / "buildctl.lock").exists()

    cli("lock", "--arch=x86_64")
    with pytest.raises(UsageError, match="--locked forbids") as refusal:
        api.build(".", arch="aarch64", locked=True, context=context)
    assert "does not pin the compiler for linux-aarch64" in refusal.value.detail

    cli("lock", *ARM)
    before = pins_in(project)
    repository = support.repository(tmp_path / "more", {"b": ""})
    tagged = notes().replace("sources:\n", f"sources:\n  more: {{git: {repository}, tag: v1}}\n")
    support.write(project, {"recipe.yaml": tagged})
    assert f"does not pin {repository} v1" in cli("build", *ARM, "--locked", status=2).stderr
    assert pins_in(project) == before


def test_locked_refuses_a_download_that_is_not_pinned(cli, project, tmp_path):
    with support.serving(support.write(tmp_path / "served", {"a": "a"})) as address:
        body = f"file(DOWNLOAD {address}/a ${{CMAKE_BINARY_DIR}}/a)"
        recipe = support.recipe("app", f"downloads: {address}/*\nbundle: {{a: $(build)/a}}")
        lists = support.cmake_lists(body, "NONE")
        support.write(project, {"recipe.yaml": recipe, "src/CMakeLists.txt": lists})
        cli("lock", *ARM)
        assert f"does not pin {address}/a" in cli("build", *ARM, "--locked", status=2).stderr
    assert "downloads" not in pins_in(project)


def test_another_cmake_is_refused_or_recorded_with_a_warning(cli, project):
    support.write(project, {"recipe.yaml": notes(), "a": ""})
    cli("lock", *ARM)
    pins = pins_in(project)
    older = pins | {"versions": pins["versions"] | {"cmake": "3.1"}}
    (project / "buildctl.lock").write_text(json.dumps(older))
    assert "in place of 3.1" in cli("build", *ARM, "--locked", status=2).stderr
    assert "in place of 3.1" in cli("build", *ARM).stderr
    assert pins_in(project) == pins


def test_a_built_in_recipe_starts_no_lock_unless_it_is_asked_to(project, executorch_bundle):
    cli = support.Cli(project, support.SHARED_STORE)
    cli.build("executorch", *ARM, "--locked")
    # A clone of buildctl has the built-in recipes as its own.
    shutil.copytree(support.ROOT / "recipes/executorch", project / "recipes/executorch")
    cli.build("executorch", *ARM)
    assert not (project / "buildctl.lock").exists()
    cli("lock", "executorch")
    assert GCC in pins_in(project)["conda"]
    assert cli.build("executorch", *ARM, "--locked")["cached"]


def test_a_read_only_checkout_builds_with_a_warning(cli, project, tmp_path):
    support.require_sandbox()
    support.require_programs("bwrap")
    support.write(project, {"recipe.yaml": notes(), "a": ""})
    read_only = ("bwrap", "--dev-bind", "/", "/", "--ro-bind", project, project)
    said = cli("build", *ARM, "--out", tmp_path / "out", prefix=read_only).stderr
    assert "cannot write buildctl.lock" in said
    assert "Read-only" in cli("lock", *ARM, prefix=read_only, status=1).stderr


def test_a_new_lock_goes_where_it_can_be_committed(cli, project):
    support.repository(project / "checkout", {"notes/recipe.yaml": notes()})
    cli("lock", "checkout/notes", *ARM)
    assert list(project.rglob("buildctl.lock")) == [project / "checkout/buildctl.lock"]
