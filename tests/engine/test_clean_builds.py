"""Every build starts afresh, and a change to what is only packed builds nothing."""

import shutil

import pytest

from buildctl.bundle import archive
from buildctl.inputs import conda
from tests import support
from tests.builders.rebuilding import (
    PROGRAM,
    build,
    clean,
    compiled,
    lay_out,
    log,
    printing,
    prints,
)

EXTERNAL = "include(ExternalProject)\nExternalProject_Add(v SOURCE_DIR ${CMAKE_SOURCE_DIR}/vendor"
EDIT_OF_MAIN = {"main.c": printing("1")}
PROJECTS = {
    "a makefile that omits a header": (
        EXTERNAL
        + """ BUILD_IN_SOURCE ON CONFIGURE_COMMAND "" INSTALL_COMMAND ""
          BUILD_COMMAND make CC=${CMAKE_C_COMPILER} v.o
          BUILD_BYPRODUCTS ${CMAKE_SOURCE_DIR}/vendor/v.o)
        link_libraries(${CMAKE_SOURCE_DIR}/vendor/v.o)
        """,
        {"vendor/v.c": '#include "v.h"\nint n = N;', "vendor/v.h": "#define N 4"},
        {"vendor/v.h": "#define N 8"},
    ),
    "a command that appends": (
        "add_custom_target(l ALL COMMAND echo app >> list)\n"
        "install(FILES ${CMAKE_BINARY_DIR}/list TYPE DATA)",
        {},
        EDIT_OF_MAIN,
    ),
    "the size of a file": (
        "file(SIZE ${CMAKE_SOURCE_DIR}/model N)\nadd_compile_definitions(N=${N})",
        {"main.c": printing("N"), "model": "abc"},
        {"model": "abcdefg"},
    ),
    "an embedded file named like a header": (
        "add_compile_options(-Wa,-I${CMAKE_SOURCE_DIR})",
        {
            "main.c": printing(
                "1", '#include "k.cl.h"\nasm(".data\\n.incbin \\"k.cl\\"\\n.text");'
            ),
            "k.cl": "old",
            "k.cl.h": "",
        },
        {"k.cl": "new"},
    ),
    "files that CMake copies": (
        "configure_file(n.h inc/n.h COPYONLY)\ninclude_directories(${CMAKE_BINARY_DIR})",
        {"main.c": printing("N", '#include "inc/n.h"'), "n.h": "#define N 1"},
        {"n.h": "#define N 2"},
    ),
    "a patch that the build applies": (
        EXTERNAL
        + """ PATCH_COMMAND patch -p1 -i ${CMAKE_SOURCE_DIR}/fix.patch
          CONFIGURE_COMMAND "" BUILD_COMMAND "" INSTALL_COMMAND "")
        """,
        {"vendor/v": "one\n", "fix.patch": "--- a/v\n+++ b/v\n@@ -1 +1 @@\n-one\n+two\n"},
        EDIT_OF_MAIN,
    ),
    "a build that rearranges its sources": (
        """
        file(GLOB_RECURSE all LIST_DIRECTORIES ON *)
        file(WRITE ${CMAKE_BINARY_DIR}/all "${all}")
        install(FILES ${CMAKE_BINARY_DIR}/all a/b TYPE DATA)
        execute_process(COMMAND sh -c "mkdir new; rm gone; chmod +x a/b; echo >> a/b; chmod 500 a"
          WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
        """,
        {"a/b": "", "gone": ""},
        EDIT_OF_MAIN,
    ),
}


@pytest.mark.parametrize(("cmake", "files", "edit"), PROJECTS.values(), ids=PROJECTS)
def test_after_an_edit_the_bundle_is_that_of_a_clean_build(cli, project, cmake, files, edit):
    lay_out(project, f"{cmake}\n{PROGRAM}", files)
    before = archive.read_manifest(build(cli)["path"]).files["bin/app"]
    support.write(project / "src", edit)
    bundle = build(cli)
    assert archive.read_manifest(bundle["path"]).files["bin/app"] != before
    assert bundle["sha256"] == clean(cli)["sha256"]


def test_edits_of_what_is_only_packed_run_no_cmake(cli, project):
    source = lay_out(project, PROGRAM) / "src"
    head = "schema: 1\nname: app\nversion: 1\nsources: {app: {path: .}}\n"
    support.write(source, {"recipe.yaml": head + "bundle: {bin/app: $(build)/app}"})
    build(cli, cwd=source)
    first_log = log(cli)
    for more in (
        "description: An app\nlicense: MIT\n",
        "tests: {starts: {run: [bin/app]}}\nchecks: {files: [bin/app]}\n",
        "bundle: {./: $(install), share/main.c: $(sources.app)/main.c}\n",
        "profile: {kind: etdump, run: [bin/app]}\n",
    ):
        support.write(source, {"recipe.yaml": head + more})
        bundle = build(cli, cwd=source)
        assert bundle["cached"] and log(cli) == first_log
    assert bundle["sha256"] == clean(cli, cwd=source)["sha256"]


def test_a_work_folder_that_was_touched_is_not_packed(cli, project):
    lay_out(project, PROGRAM, {"main.c": printing("1")})
    build(cli)
    (program,) = cli.store.glob("work/*/root/install/usr/local/bin/app")
    program.write_bytes(program.read_bytes() + b"\0")
    lay_out(project, PROGRAM, {"main.c": printing("1")}, "description: An app")
    bundle = build(cli)
    assert not bundle["cached"] and bundle["sha256"] == clean(cli)["sha256"]


def test_targets_that_cannot_be_installed_get_their_remedy_before_compiling(cli, project):
    cmake = "add_executable(app main.c)\nadd_executable(b main.c)\ninstall(TARGETS app b)"
    lay_out(project, cmake, {"main.c": printing("1")}, "cmake: {targets: [app]}")
    said = cli("build", "--arch", "aarch64", status=2).stderr
    assert "also installs b" in said and compiled(cli) == []
    remedy = "bundle: {bin/app: $(build)/app}"
    assert remedy in said
    lay_out(project, cmake, {"main.c": printing("1")}, f"cmake: {{targets: [app]}}\n{remedy}")
    assert prints(cli, build(cli)) == "1"


def test_a_build_that_first_needs_qemu_waits_for_it_and_goes_on(cli, project):
    context = support.shared_context()
    (cli.store / "conda").unlink()
    (cli.store / "conda").mkdir()
    for prefix in (support.toolchain(), conda.environment(context, conda.TOOLS, "tools")):
        (cli.store / "conda" / prefix.name).symlink_to(prefix)
    cmake = "add_custom_target(ran ALL COMMAND app > out)\n"
    cmake += "install(FILES ${CMAKE_BINARY_DIR}/out TYPE DATA)"
    lay_out(project, PROGRAM + cmake, {"main.c": printing("7")})
    assert "qemu is not in the store" in cli("build", "--arch=arm64", "--offline", status=3).stderr
    done = cli("build", "--arch", "aarch64")
    assert "install qemu" in done.stderr and "the build machine's compiler" not in done.stderr
    assert log(cli).count("$ cmake -S") == 1 and compiled(cli) == []


def test_a_recipe_may_bundle_only_files_that_lie_beside_it(cli, project):
    recipe = "schema: 1\nname: notes\nversion: 1\nbundle: {share/notes.txt: files/notes.txt}"
    support.write(project, {"recipe.yaml": recipe, "files/notes.txt": "text"})
    assert "share/notes.txt" in archive.read_manifest(build(cli)["path"]).files


def test_only_the_named_part_of_an_archive_is_unpacked_once_for_the_store(cli, project):
    support.write(project, {"big/wanted/a": "1", "big/rest/b": "2"})
    shutil.make_archive(project / "big", "gztar", project, "big")
    source = "{path: big.tar.gz, only: [wanted/*]}"
    recipe = support.recipe("app", "bundle: {share/: $(sources.app)}", source)
    names = archive.read_manifest(
        build(cli, cwd=support.write(project, {"recipe.yaml": recipe}))["path"]
    ).files
    assert [name for name in names if name.startswith("share/")] == ["share/wanted/a"]
    assert not list(cli.store.glob("*/**/rest"))
