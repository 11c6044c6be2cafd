"""Projects use git in many ways, and one that stops is told a remedy that works."""

import tarfile

import pytest

from buildctl.bundle import archive
from tests.builders.test_downloads import bundled
from tests.support import cmake_lists, git, recipe, repository, write

ARM = ("--arch", "aarch64")
APP = "add_executable(app main.c)\ninstall(TARGETS app)\n"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'ab' * 32}\nsize 52428800\n"
GENERATED = "target_sources(app PRIVATE n.h)\ninclude_directories(${CMAKE_BINARY_DIR})\n"
USES_N = '#include "n.h"\nint main(void) { return N; }'


def lay_out(project, body, files, more="", source="{path: src}"):
    write(project / "src", {"CMakeLists.txt": cmake_lists(APP + body)} | files)
    write(project, {"recipe.yaml": recipe("app", more, source)})


def installing(folder, tmp_path, files, body="", submodules=None):
    """Return a repository whose project installs all its files."""
    lists = cmake_lists(f"{body}\ninstall(DIRECTORY ./ DESTINATION share)", "NONE")
    return repository(folder, {"CMakeLists.txt": f"{lists}\n# {tmp_path}"} | files, submodules)


def test_git_describes_a_git_source_by_its_tag(cli, project, tmp_path):
    body = """
        function(ask name)
          execute_process(COMMAND git ${ARGN} WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
            OUTPUT_FILE ${CMAKE_BINARY_DIR}/${name})
          install(FILES ${CMAKE_BINARY_DIR}/${name} DESTINATION answers)
        endfunction()
        ask(tag describe --dirty)
        ask(commit log -1 --format=%H)
        ask(inner -C inner describe --tags --always)
    """
    inner = repository(tmp_path / "inner", {"a": "a"})
    upstream = installing(tmp_path / "upstream", tmp_path, {}, body, {"inner": inner})
    git(upstream, "tag", "v2.5.0")
    for tag in ("v1", "v2.5.0"):
        write(project, {"recipe.yaml": recipe("app", "", f"{{git: {upstream}, tag: {tag}}}")})
        bundle = cli.build(".")
        assert bundled(bundle, "answers/tag") == f"{tag}\n"
    assert bundled(bundle, "answers/commit").strip() == git(upstream, "rev-parse", "HEAD")
    assert bundled(bundle, "answers/inner") == ""


def test_a_project_that_first_looks_for_a_git_folder_gets_the_tag_too(cli, project, tmp_path):
    body = """
        set(top ${CMAKE_SOURCE_DIR})
        if(IS_DIRECTORY ${top}/.git)
          execute_process(COMMAND git submodule update --init --recursive
            WORKING_DIRECTORY ${top} COMMAND_ERROR_IS_FATAL ANY)
          configure_file(.git/HEAD commit COPYONLY)
          add_custom_command(OUTPUT tag DEPENDS ${top}/.git/index
            COMMAND git --git-dir=${top}/.git describe --tags --dirty > tag)
          add_custom_target(describe ALL DEPENDS tag)
          install(FILES ${CMAKE_BINARY_DIR}/tag ${CMAKE_BINARY_DIR}/commit DESTINATION answers)
        endif()
    """
    inner = repository(tmp_path / "inner", {"a": "a"})
    upstream = installing(tmp_path / "upstream", tmp_path, {}, body, {"inner": inner})
    write(project, {"recipe.yaml": recipe("app", "", f"{{git: {upstream}, tag: v1}}")})
    bundle = cli.build(".")
    assert bundled(bundle, "answers/tag") == "v1\n"
    assert bundled(bundle, "answers/commit").strip() == git(upstream, "rev-parse", "HEAD")
    assert not [name for name in archive.read_manifest(bundle["path"]).files if ".git/" in name]


def test_the_users_filters_change_no_checkout(cli, project, tmp_path):
    files = {".gitattributes": "note filter=shout", "note": "quiet"}
    inner = repository(tmp_path / "inner", files)
    upstream = installing(tmp_path / "upstream", tmp_path, files, submodules={"inner": inner})
    write(tmp_path, {"gitconfig": '[filter "shout"]\nsmudge = tr a-z A-Z\nrequired = true'})
    write(project, {"recipe.yaml": recipe("app", "", f"{{git: {upstream}, tag: v1}}")})
    bundle = cli.build(".", env={"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")})
    assert bundled(bundle, "share/note") == bundled(bundle, "share/inner/note") == "quiet"


@pytest.mark.parametrize("kind", ["path", "git"])
def test_an_lfs_pointer_is_never_bundled(cli, project, tmp_path, kind):
    upstream = installing(tmp_path / "upstream", tmp_path, {"model.onnx": POINTER})
    source = f"{{git: {upstream}, tag: v1}}" if kind == "git" else f"{{path: {upstream}}}"
    write(project, {"recipe.yaml": recipe("app", "", source)})
    assert "LFS pointer in place of share/model.onnx" in cli("build", ".", status=1).stderr
    write(upstream, {"model.onnx": "weights"})
    assert bundled(cli.build(".", "--source", f"app={upstream}"), "share/model.onnx") == "weights"


def test_a_patch_applies_beside_a_stray_git_file(cli, project, tmp_path):
    files = {
        ".git": "gitdir: ../../.git/modules/top\n",
        "note": "old\n",
        "CMakeLists.txt": cmake_lists("install(FILES note DESTINATION share)", "NONE"),
    }
    with tarfile.open(project / "top.tar.gz", "w:gz") as made:
        made.add(write(tmp_path / "top", files), "top")
    patch = "--- a/note\n+++ b/note\n@@ -1 +1 @@\n-old\n+new\n"
    source = "{path: top.tar.gz, patches: [fix.patch]}"
    write(project, {"fix.patch": patch, "recipe.yaml": recipe("app", "", source)})
    assert bundled(cli.build("."), "share/note") == "new\n"


def test_a_question_that_ssh_cannot_ask_is_named_as_the_cause(cli, project):
    # This stand-in connects to nothing.
    ssh = "#!/bin/sh\necho 'Host key verification failed.' >&2; exit 255\n"
    source = "{git: 'git@host.invalid:team/x.git', tag: v1}"
    write(project, {"ssh": ssh, "recipe.yaml": recipe("app", "", source)})
    said = cli("build", ".", status=3, env={"GIT_SSH_COMMAND": str(project / "ssh")}).stderr
    assert "no terminal" in said and "git ls-remote git@host.invalid:team/x.git" in said


def test_a_nested_submodule_that_is_not_checked_out_is_named(cli, project, tmp_path):
    inner = repository(tmp_path / "inner", {"note": "here"})
    middle = repository(tmp_path / "middle", {"README": ""}, {"inner": inner})
    body = "file(READ middle/inner/note text)"
    top = installing(tmp_path / "top", tmp_path, {}, body, {"middle": middle})
    write(project, {"recipe.yaml": recipe("app", "", f"{{path: {top}}}")})
    remedy = "middle/inner: run `git submodule update --init --recursive`"
    assert remedy in cli("build", ".", status=1).stderr
    git(top, "submodule", "update", "--init", "--recursive")
    cli.build(".")


def test_a_missing_header_gets_the_advice_that_fits_where_it_is(cli, project):
    def advice(header):
        files = {"main.c": f"#include <{header}>\nint main(void) {{}}", "x.h": "", "a/y.h": ""}
        lay_out(project, "include_directories(..)", files | {"config.h.in": ""})
        return cli("build", ".", *ARM, status=1).stderr

    assert "`needs` or `conan`" in advice("absent/z.h")
    assert "libcurl/[*]" in advice("curl/curl.h")
    assert "only for x86_64" in advice("immintrin.h")
    assert "made from config.h.in" in advice("config.h")
    assert "has a/y.h, but" in advice("y.h")
    assert "`folder: proj`" in advice("proj/x.h")
    lay_out(project, "include_directories(..)", {}, source="{path: src, folder: proj}")
    cli.build(".")


def test_a_missing_package_is_named_with_the_line_that_gets_it(cli, project):
    lay_out(project, "find_package(ZLIB REQUIRED)", {"main.c": ""})
    assert "conan: {requires: ['zlib/[*]']}" in cli("build", ".", status=1).stderr


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_warning_that_the_project_makes_an_error_can_be_let_through(cli, project, compiler):
    body = "target_compile_options(app PRIVATE -Wall -Werror)"
    files = {"main.c": "int main(void) { int unused; }"}
    remedy = "cmake: {flags: [-Wno-error=unused-variable]}"
    lay_out(project, body, files, f"compiler: {compiler}")
    assert remedy in cli("build", ".", status=1).stderr
    lay_out(project, body, files, f"compiler: {compiler}\n{remedy}")
    cli.build(".")


def test_a_forgotten_header_for_integers_can_be_included_by_a_flag(cli, project):
    files = {"main.c": "int main(void) { uint64_t zero = 0; return zero; }"}
    remedy = "cmake: {flags: [-include, stdint.h]}"
    lay_out(project, "", files)
    assert remedy in cli("build", ".", status=1).stderr
    lay_out(project, "", files, remedy)
    cli.build(".")


def test_the_build_machines_compiler_links_a_program_that_uses_time_zones(cli, project):
    body = """
        foreach(command "g++;-v" "g++;-std=c++20;${CMAKE_SOURCE_DIR}/zones.cc" ./a.out)
          execute_process(COMMAND ${command} COMMAND_ERROR_IS_FATAL ANY)
        endforeach()
    """
    zones = "#include <chrono>\nint main(int n, char **) { if (n > 1) std::chrono::get_tzdb(); }"
    lay_out(project, body, {"main.c": "int main(void) {}", "zones.cc": zones})
    cli.build(".")


def test_code_that_only_gcc_takes_leads_to_gcc(cli, project):
    files = {"main.c": "int main(void) { int nested(void) { return 0; } return nested(); }"}
    lay_out(project, "", files, "compiler: clang")
    assert "--compiler gcc shows whether" in cli("build", ".", status=1).stderr
    cli.build(".", "--compiler", "gcc")


def test_a_missing_python_module_is_added_under_packages(cli, project):
    body = GENERATED + "add_custom_command(OUTPUT n.h COMMAND python3 ${CMAKE_SOURCE_DIR}/gen.py)"
    # The tests take any traceback for one of buildctl's.
    script = "import sys\nsys.tracebacklimit = 0\nimport six\nopen('n.h', 'w').write('#define N 5')"
    files = {"main.c": USES_N, "gen.py": script}
    lay_out(project, body, files)
    assert "packages: {pypi: [...]}" in cli("build", ".", status=1).stderr
    lay_out(project, body, files, "packages: {pypi: [six==1.16.0]}")
    cli.build(".")


def test_a_generator_that_was_built_for_the_platform_becomes_a_tool(cli, project):
    files = {
        "main.c": USES_N,
        "g/gen.c": '#include <stdio.h>\nint main(void) { puts("#define N 5"); }',
        "g/CMakeLists.txt": cmake_lists("add_executable(gen gen.c)\ninstall(TARGETS gen)"),
    }
    command = "add_custom_command(OUTPUT n.h COMMAND {} > n.h {})"
    lay_out(
        project, GENERATED + "add_subdirectory(g)\n" + command.format("g/gen", "DEPENDS gen"), files
    )
    assert "under `tools`" in cli("build", ".", *ARM, status=1).stderr
    write(project, {"recipes/gen/recipe.yaml": recipe("gen", "", "{path: ../../src/g}")})
    lay_out(project, GENERATED + command.format("gen", ""), files, "tools: {gen: gen}")
    cli.build(".", *ARM)


def test_a_nested_project_that_built_for_this_machine_is_handed_the_toolchain(cli, project):
    files = {
        "main.c": "int tiny(void);\nint main(void) { return tiny(); }",
        "t/t.c": "int tiny(void) { return 7; }",
        "t/CMakeLists.txt": cmake_lists("add_library(t t.c)"),
    }
    body = """
        include(ExternalProject)
        ExternalProject_Add(t SOURCE_DIR ${CMAKE_SOURCE_DIR}/t BINARY_DIR t
          INSTALL_COMMAND "" BUILD_BYPRODUCTS t/libt.a CMAKE_ARGS ARGUMENT)
        add_dependencies(app t)
        target_link_libraries(app ${CMAKE_BINARY_DIR}/t/libt.a)
    """
    remedy = "-DCMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE}"
    lay_out(project, body.replace("ARGUMENT", "-DA=1"), files)
    assert remedy in cli("build", ".", *ARM, status=1).stderr
    lay_out(project, body.replace("ARGUMENT", remedy), files)
    cli("run", cli.build(".", *ARM)["path"], "--", "app", status=7)


def test_an_sdk_whose_path_has_a_space_can_stand_in_flags(cli, project):
    description = "schema: 1\ntitle: Acme\nfiles: [include/n.h]"
    write(project, {"toolchains/sdks/acme.yaml": description, "my sdk/include/n.h": "#define N 5"})
    body = 'set(CMAKE_C_FLAGS "${CMAKE_C_FLAGS} -I${ROOT}/include")'
    more = "sdks: {acme: '*'}\ncmake: {defines: {ROOT: $(sdks.acme)}}"
    lay_out(project, body, {"main.c": USES_N}, more)
    cli("run", cli.build(".", "--sdk", "acme=my sdk")["path"], "--", "app", status=5)
