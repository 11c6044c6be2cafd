"""Nothing of the user's enters a bundle unless the recipe marks it."""

import shutil

import pytest

from buildctl.bundle import archive
from tests import support

ARM = ("--arch", "aarch64")
SECRET = "made-up-secret"
PATCH = f"--- a/v.txt\n+++ b/v.txt\n@@ -1 +1 @@\n-one\n+{SECRET}\n"
INSTALLS = support.cmake_lists("install(FILES note TYPE DATA)", "NONE")
SOURCE = {"src/CMakeLists.txt": INSTALLS, "src/note": "public", "src/v.txt": "one\n"}
SECRET_FILES = (
    ".aws/credentials",
    "prod.env",
    "license.key",
    "license.dat",
    "license.hpp",
    "license_key.txt",
    "licenses/keygen.cpp",
    "licenses/customer-a.lic",
    "licenses/customer-b.txt",
)


def secret_project(folder, name="app", more=""):
    body = f"environment: {{TOKEN: {SECRET}-token}}\n{more}"
    recipe = support.recipe(name, body, "{path: src, patches: secret.patch}")
    secrets = {f"src/{file}": SECRET for file in SECRET_FILES}
    return support.write(folder, SOURCE | secrets | {"recipe.yaml": recipe, "secret.patch": PATCH})


def files_with(text, bundle, folder):
    archive.unpack(bundle, folder)
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return [path.name for path in paths if text.encode() in path.read_bytes()]


def test_a_new_recipe_carries_only_what_is_installed_and_licences(cli, project, tmp_path):
    source = secret_project(project) / "src"
    support.write(source, {"LICENSE": "Terms", "vendor/x/COPYING.LESSER": "Terms"})
    cli("new", ".", cwd=source)
    bundle = cli.build(".", *ARM, cwd=source)["path"]
    assert files_with(SECRET, bundle, tmp_path / "bundle") == []
    assert files_with("Terms", bundle, tmp_path / "again") in (
        ["LICENSE", "COPYING.LESSER"],
        ["COPYING.LESSER", "LICENSE"],
    )


def test_dependencies_tools_and_toolchain_files_stay_private_and_are_found_again(
    cli, project, tmp_path
):
    secret_project(project / "below", "below")
    secret_project(project, more="needs: [below]\ntools: {t: below}\n")
    board = "schema: 1\nextends: linux-aarch64\ntoolchain: {file: board.cmake}"
    toolchain = f"set(CMAKE_SYSTEM_NAME Linux) # {SECRET}"
    support.write(project / "toolchains", {"board.yaml": board, "board.cmake": toolchain})
    bundle = cli.build(".", "--platform=board")["path"]
    assert files_with(SECRET, bundle, tmp_path / "bundle") == []
    assert "sources.app" not in cli("inspect", bundle).stdout
    assert cli.json("reproduce", bundle)["reproduced"]

    said = cli("reproduce", bundle, cwd=tmp_path / "bundle", status=3).stderr
    for missing in ("--source app=", "--source patches.below.0=", "--source toolchain=", "TOKEN"):
        assert missing in said


def test_a_marked_recipe_reproduces_from_the_bundle_alone(cli, project, tmp_path):
    secret_project(project, more="private: false\n")
    bundle = cli.build(".", *ARM)["path"]
    shown = cli("inspect", bundle).stdout
    assert "app: environment.TOKEN, patches.app.0, sources.app, toolchain" in shown
    assert cli.json("reproduce", bundle, cwd=bundle.parent)["reproduced"]


def test_a_source_that_replaces_a_marked_one_is_not_carried(cli, project, tmp_path):
    recipe = support.recipe("app", "", "{path: public, private: false}")
    support.write(secret_project(project), {"recipe.yaml": recipe})
    bundle = cli.build(".", *ARM, "--source", "app=src")["path"]
    assert files_with(SECRET, bundle, tmp_path / "bundle") == []


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_copy_of_a_built_in_recipe_is_public_until_it_is_edited(context, project, is_edited):
    from buildctl.planning.plan import plan
    from buildctl.planning.request import Request

    copy = shutil.copytree(support.ROOT / "recipes/xnnpack", project / "recipes/xnnpack")
    if is_edited:
        (copy / "project/own.c").write_text(SECRET)
    (step,) = plan(context, Request(["xnnpack"], arch="aarch64")).steps.values()
    assert step.local["sources.project"].carried != is_edited


def test_a_source_can_have_terms_restricted_files_and_a_licence_of_its_own(cli, project, tmp_path):
    source = "{path: src, terms: Acme.pdf, restricted: [no*], license-files: [Acme.pdf]}"
    vendor = {"src/Acme.pdf": "Terms", "src/LICENSE": "The wrapper's terms"}
    support.write(project, SOURCE | vendor | {"recipe.yaml": support.recipe("acme", "", source)})
    assert "--accept-license acme" in cli("build", *ARM, status=3).stderr
    bundle = cli.build(*ARM, "--accept-license", "acme")["path"]
    manifest = archive.read_manifest(bundle)
    assert manifest.restricted == ["share/note"]
    assert [name for name in manifest.files if "/acme/" in name] == ["licenses/acme/Acme.pdf"]
    assert "--allow-restricted" in cli("publish", bundle, "--to", tmp_path, status=1).stderr


def test_a_chain_of_recipes_has_one_notice_for_each(cli, project):
    for number in range(6):
        body = f"bundle: {{share/r{number}/: $(sources.r{number})/f}}\n"
        if number:
            body += f"needs: [r{number - 1}]\n"
        files = {"recipe.yaml": support.recipe(f"r{number}", body), "src/f": "", "src/LICENSE": ""}
        support.write(project / f"recipes/r{number}", files)
    names = archive.read_manifest(cli.build("r5", *ARM)["path"]).files
    assert sum(name.endswith("/NOTICE.txt") for name in names) == 6
    assert sum(name.endswith("/LICENSE") for name in names) == 6


def test_what_git_ignores_is_named_and_can_be_included(cli, project, tmp_path):
    cmake = support.cmake_lists("install(DIRECTORY data DESTINATION share)", "NONE")
    source = {"CMakeLists.txt": cmake, ".gitignore": "*.onnx", "data/a.txt": "", "data/m.onnx": ""}
    support.git(support.write(project / "src", source), "init")
    support.write(tmp_path, {"config/git/ignore": "*.txt"})
    env = {"XDG_CONFIG_HOME": str(tmp_path / "config")}
    support.write(project, {"recipe.yaml": support.recipe("app", "")})
    said = cli("build", *ARM, env=env).stderr
    assert "data/m.onnx" in said and "`include`" in said

    recipe = support.recipe("app", "", "{path: src, include: ['*.onnx']}")
    support.write(project, {"recipe.yaml": recipe})
    names = archive.read_manifest(cli.build(*ARM, env=env)["path"]).files
    assert {"share/data/a.txt", "share/data/m.onnx"} < names.keys()
