"""A build sees the same world everywhere, and nothing of the machine reaches its bundle."""

import subprocess

import pytest

from buildctl.bundle import archive
from tests import support
from tests.builders.rebuilding import PROGRAM, build, clean, lay_out, printing, prints

ARM = ("--arch", "aarch64")
NO_SANDBOX = {"BUILDCTL_SANDBOX": "off"}
TEXT = {"main.c": printing("TEXT", conversion="%s")}
SOURCE_FOLDER = 'add_compile_definitions(TEXT="${CMAKE_SOURCE_DIR}")\n'
WITHOUT_NAMESPACES = (
    *("unshare", "-Ur", "sh", "-c"),
    "echo 0 > /proc/sys/user/max_user_namespaces"
    ' && exec setpriv --bounding-set=-all --inh-caps=-all "$@"',
    "sh",
)


@pytest.fixture(autouse=True)
def sandbox():
    support.require_sandbox()


def names_in(bundle):
    files = archive.read_manifest(bundle["path"]).files
    return [name for name in files if name.startswith(("bin", "etc", "lib/", "share", "system"))]


def test_paths_user_host_umask_and_compressed_files_are_the_same_in_another_store(cli, project):
    cmake = """
        site_name(HOST)
        execute_process(COMMAND sh -c "id -un; umask" OUTPUT_VARIABLE WHO)
        string(REPLACE "\\n" " " WHO "${WHO}")
        add_compile_definitions(TEXT="${CMAKE_SOURCE_DIR} ${WHO}${HOST}")
        configure_file(main.c app.1)
        add_custom_target(manual ALL COMMAND gzip app.1)
        install(FILES ${CMAKE_BINARY_DIR}/app.1.gz TYPE MAN)
    """
    lay_out(project, cmake + PROGRAM, TEXT)
    bundle = build(cli)
    assert prints(cli, bundle) == "/buildctl/src/app builder 0022 buildctl"
    other = clean(cli, prefix=("sh", "-c", 'umask 077; sleep 1; exec "$@"', "sh"))
    assert other["sha256"] == bundle["sha256"]


def test_a_static_library_of_intermediate_code_is_the_same_in_another_store(cli, project):
    cmake = "set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)\nadd_library(a a.c)\ninstall(TARGETS a)\n"
    lay_out(project, cmake + PROGRAM, {"a.c": "static int s; int a(void) { return s++; }"})
    assert build(cli)["sha256"] == clean(cli)["sha256"]


def test_a_file_name_cut_by_the_length_of_the_source_folder_is_right_with_no_sandbox(cli, project):
    cmake = 'string(LENGTH "${CMAKE_SOURCE_DIR}/" N)\nadd_compile_definitions(N=${N})\n'
    main = printing("__FILE__ + N", conversion="%s")
    lay_out(project, cmake + PROGRAM, {"main.c": main}, "cmake: {build-type: RelWithDebInfo}")
    bundle = build(cli)
    assert prints(cli, bundle) == "main.c"
    assert clean(cli, env=NO_SANDBOX)["sha256"] == bundle["sha256"]


def test_with_no_sandbox_an_embedded_path_fails(cli, project):
    lay_out(project, SOURCE_FOLDER + PROGRAM, TEXT)
    said = cli("build", *ARM, env=NO_SANDBOX, status=1).stderr
    assert "bin/app holds the path /tmp/" in said and "sandbox" in said


def test_where_no_sandbox_can_start_the_user_is_told_and_nothing_is_shared(cli, project, tmp_path):
    support.require(subprocess.call([*WITHOUT_NAMESPACES, "true"]) == 0, "needs user namespaces")
    outside = support.write(tmp_path, {"outside.h": '#define TEXT "undeclared"'}) / "outside.h"
    lay_out(project, f"add_compile_options(-include {outside})\n{PROGRAM}", TEXT)
    arguments = ("build", "--platform=linux-aarch64", "--platform=linux-x86_64")
    for _ in range(2):
        said = cli(*arguments, "--cache", tmp_path / "cache", prefix=WITHOUT_NAMESPACES).stderr
        assert said.count("built with no sandbox") == 1 and "--docker" in said
    assert not list(tmp_path.glob("cache/**/*.zst"))
    assert "none, since it cannot start" in cli("doctor", prefix=WITHOUT_NAMESPACES).stdout

    required = {"BUILDCTL_SANDBOX": "require"}
    said = cli("build", *ARM, prefix=WITHOUT_NAMESPACES, env=required, status=3).stderr
    assert "requires a sandbox" in said
    assert "the sandbox hides" in cli(*arguments, status=1).stderr


def test_the_systems_bubblewrap_is_tried_when_ours_cannot_start(tmp_path, monkeypatch):
    from buildctl.isolation import sandbox

    support.require_programs("bwrap")
    support.write(tmp_path, {"bwrap": "#!/bin/sh\necho denied >&2; exit 1"})
    assert str(sandbox.probe(tmp_path / "bwrap").program).endswith("/bin/bwrap")


def test_errors_name_the_users_own_files(cli, project):
    lay_out(project, PROGRAM, {"main.c": "int main(void) { oops }"})
    said = cli("build", *ARM, status=1).stderr
    assert "\n  src/main.c:1:" in said and "/buildctl/src" not in said


def test_a_script_for_the_builds_python_finds_the_devices(cli, project, tmp_path):
    cmake = """
        find_package(Python3 REQUIRED)
        configure_file(tool.in tool @ONLY)
        install(PROGRAMS ${CMAKE_BINARY_DIR}/tool TYPE BIN)
    """
    lay_out(project, cmake, {"tool.in": "#!@Python3_EXECUTABLE@\nprint(1)\n"})
    archive.unpack(build(cli)["path"], tmp_path / "bundle")
    assert (tmp_path / "bundle/bin/tool").read_text() == "#!/usr/bin/env python3\nprint(1)\n"
    support.write(project, {"src/tool.in": "#!@CMAKE_BINARY_DIR@/interpreter\n"})
    assert "which the device will not have" in cli("build", *ARM, status=1).stderr


def test_files_installed_into_the_work_folder_are_named_and_left_out(cli, project):
    stray = "install(FILES main.c DESTINATION ${CMAKE_BINARY_DIR}/out)\n"
    said = cli("build", *ARM, cwd=lay_out(project, stray), status=1).stderr
    assert "it installs only /buildctl/build/out/main.c" in said
    lay_out(project, stray + PROGRAM)
    assert "are left out: /buildctl/build/out/main.c" in cli("build", *ARM).stderr
    assert all("buildctl" not in name for name in archive.read_manifest(build(cli)["path"]).files)


def test_a_later_stage_finds_what_an_earlier_one_installed_into_its_build_folder(cli, project):
    first = """
        add_library(part part.c)
        install(TARGETS part EXPORT all DESTINATION ${CMAKE_BINARY_DIR}/lib)
        install(EXPORT all FILE first-config.cmake DESTINATION lib/cmake/first)
    """
    second = support.cmake_lists(f"find_package(first REQUIRED)\nlink_libraries(part)\n{PROGRAM}")
    files = {"part.c": "int n = 5;", "user/CMakeLists.txt": second}
    files["user/main.c"] = printing("n", "extern int n;")
    lay_out(project, first, files, "cmake: {stages: {first: {}, second: {source: user}}}")
    assert prints(cli, build(cli)) == "5"


def test_nothing_that_is_installed_is_lost_without_a_word(cli, project):
    cmake = """
        install(FILES real/a.conf DESTINATION /etc)
        install(FILES sample/a.conf DESTINATION etc)
        install(FILES main.c DESTINATION share PERMISSIONS OWNER_READ)
        install(DIRECTORY DESTINATION var/log/app)
    """
    files = {"real/a.conf": "real", "sample/a.conf": "sample"}
    said = cli("build", *ARM, cwd=lay_out(project, cmake, files), status=1).stderr
    remedy = "{./: $(install), system/etc/a.conf: $(destdir)/etc/a.conf}"
    assert "installs both /etc/a.conf" in said and remedy in said

    lay_out(project, cmake, files, "bundle: {./: $(install)}")
    said = cli("build", *ARM).stderr
    assert all(each in said for each in ("$(destdir)/etc/a.conf", "var/log/app", "main.c (0400)"))

    lay_out(project, cmake, files, f"bundle: {remedy}")
    assert names_in(build(cli)) == ["etc/a.conf", "share/main.c", "system/etc/a.conf"]


@pytest.mark.parametrize("value", ["'q'", " q ", ""])
def test_an_options_value_reaches_cmake_as_given(cli, project, tmp_path, value):
    cmake = (
        'file(WRITE ${CMAKE_BINARY_DIR}/v "${V}")\ninstall(FILES ${CMAKE_BINARY_DIR}/v TYPE DATA)'
    )
    lay_out(project, cmake, recipe="options: {v: {}}\ncmake: {defines: {V: $(options.v)}}")
    archive.unpack(build(cli, "-o", f"v={value}")["path"], tmp_path / "bundle")
    assert (tmp_path / "bundle/share/v").read_text() == value
