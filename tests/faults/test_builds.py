"""Known ways in which cross builds go wrong, each brought about on a real compiler."""

import os
import subprocess
import time

import pytest

from buildctl.bundle import archive
from tests import support
from tests.support import HELLO, cmake_lists, recipe, write

BUILD = ("build", ".", "--arch", "aarch64")
PROGRAM = "add_executable(app main.c)\ninstall(TARGETS app)\n"


def lay_out(project, cmake, body="", **files):
    sources = {"CMakeLists.txt": cmake_lists(cmake), "main.c": "int main(void) { return 0; }\n"}
    sources |= {
        name.replace("__", "/").replace("_", "."): content for name, content in files.items()
    }
    return write(
        project,
        {"recipe.yaml": recipe("app", body)}
        | {f"src/{name}": text for name, text in sources.items()},
    )


def status_of(cli, **options):
    return cli("run", cli.build(*BUILD[1:], **options)["path"], "--", "app", status=None).returncode


@pytest.fixture
def sandboxed():
    support.require_sandbox()


def test_a_flag_that_the_compiler_lacks_is_named_before_compiling(cli, project):
    lay_out(project, PROGRAM, "cmake: {accepts: [-march=armv8.2-a+i8mm, -march=armv8-a+future]}")
    said = " ".join(cli(*BUILD, status=1).stderr.split())
    assert (
        "configuring failed" in said
        and "accept -march=armv8-a+future" in said
        and "GNU 14.3.0" in said
    )


def test_an_old_nested_host_project_builds_a_generator_whatever_cc_is_exported(cli, project):
    cmake = """
        include(ExternalProject)
        ExternalProject_Add(host SOURCE_DIR ${CMAKE_SOURCE_DIR}/host BINARY_DIR host
          INSTALL_COMMAND ""
          BUILD_BYPRODUCTS host/generate)
        add_custom_command(OUTPUT n.c COMMAND host/generate > n.c DEPENDS host)
        add_executable(app n.c)
        install(TARGETS app)
    """
    host = (
        "cmake_minimum_required(VERSION 3.0)\nproject(host CXX)\nadd_executable(generate g.cpp)\n"
    )
    code = (
        "#include <filesystem>\n#include <iostream>\n"
        'int main() { std::cout << "int main(){return "'
        ' << 8 + std::filesystem::exists("/") << ";}"; }'
    )
    lay_out(project, cmake, host__CMakeLists_txt=host, host__g_cpp=code)
    cross = str(support.toolchain() / "bin/aarch64-conda-linux-gnu-g++")
    assert status_of(cli, env={"CC": cross, "CXX": cross, "CMAKE_TOOLCHAIN_FILE": "/none"}) == 9


def test_a_project_may_run_what_it_has_built_for_the_target(cli, project):
    cmake = """
        try_run(RAN BUILT SOURCE_FROM_CONTENT probe.c "int main(void) { return sizeof(long); }")
        add_executable(generate generate.c)
        add_custom_command(OUTPUT n.c COMMAND generate ${RAN} > n.c DEPENDS generate)
        add_executable(app n.c)
        install(TARGETS app)
    """
    lay_out(
        project,
        cmake,
        generate_c="#include <stdio.h>\n"
        'int main(int c, char **v) { printf("int main(){return %s;}", v[1]); }',
    )
    assert status_of(cli) == 8


def test_builds_that_write_into_their_source_each_have_a_copy(cli, project):
    cmake = 'file(APPEND ${CMAKE_SOURCE_DIR}/mark "${CMAKE_SYSTEM_PROCESSOR}")\n'
    cmake += "install(FILES mark DESTINATION share)"
    lay_out(project, cmake, mark="")
    (project / "src/mark").chmod(0o444)
    for built in cli.json(
        "build", ".", "--platform", "linux-aarch64", "--platform", "linux-x86_64"
    )["bundles"]:
        archive.unpack(project / built["path"], project / built["platform"])
        assert (
            "linux-" + (project / built["platform"] / "share/mark").read_text() == built["platform"]
        )
    assert (project / "src/mark").read_text() == ""


def test_a_host_object_in_an_archive_is_refused(cli, project):
    cmake = """
        add_custom_command(OUTPUT host.o COMMAND cc -c ${CMAKE_SOURCE_DIR}/main.c -o host.o)
        add_library(mixed STATIC main.c host.o)
        install(TARGETS mixed)
    """
    said = cli(*BUILD, cwd=lay_out(project, cmake), status=1).stderr
    assert "libmixed.a" in said and "host.o" in said and "x86" in said
    assert not list((cli.store / "results").iterdir())


@pytest.mark.parametrize("switch", ["on", "off"])
def test_a_header_that_only_this_machine_has_is_not_found(cli, project, switch):
    support.require(os.path.exists("/usr/include/zlib.h"), "needs zlib's headers")  # noqa: PTH110
    lay_out(
        project,
        f"find_path(Z zlib.h)\nif(Z)\nmessage(FATAL_ERROR found)\nendif()\n{PROGRAM}",
        main_c="#include <zlib.h>\n",
    )
    said = cli(*BUILD, status=1, env={"BUILDCTL_SANDBOX": switch, "CPATH": "/usr/include"}).stderr
    assert "zlib.h: No such file" in said and "zlib.h belongs to ZLIB" in said


def test_a_prebuilt_file_that_needs_a_newer_glibc_is_refused_with_its_origin(cli, project):
    support.require_programs("gcc")
    write(
        project,
        {
            "recipe.yaml": recipe("app", "bundle:\n  bin/runner: $(sources.app)/runner"),
            "src/m.c": "int main(){}",
        },
    )
    subprocess.run(["gcc", "m.c", "-o", "runner"], cwd=project / "src", check=True)
    support.require(
        b"GLIBC_2.34" in (project / "src/runner").read_bytes(),
        "needs a system with glibc 2.34 or later",
    )
    said = cli("build", ".", "--arch", "x86_64", status=1).stderr
    assert "GLIBC_2.34" in said and "__libc_start_main" in said
    assert "copied from $(sources.app)/runner by recipe.yaml:7" in said


def test_a_library_loaded_by_dlopen_must_not_be_left_out(cli, project):
    cmake = f"add_library(plugin MODULE main.c)\n{PROGRAM}"
    assert (
        "lib/libplugin.so"
        in cli(
            *BUILD, cwd=lay_out(project, cmake, "checks: {files: lib/libplugin.so}"), status=1
        ).stderr
    )


def test_a_misspelt_define_is_an_error_unless_it_is_optional(cli, project):
    cmake = f'option(WITH_TRACER "" OFF)\n{PROGRAM}'
    said = cli(
        *BUILD, cwd=lay_out(project, cmake, "cmake:\n  defines:\n    WITH_TRACR: ON"), status=2
    ).stderr
    assert (
        "recipe.yaml:8: CMake did not use WITH_TRACR" in said
        and "did you mean `WITH_TRACER`?" in said
    )
    cli(
        *BUILD,
        cwd=lay_out(project, cmake, "cmake: {defines: {WITH_TRACR: {value: ON, optional: true}}}"),
    )


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("", "installs nothing"),
        ("bundle: {bin/app: $(build)/bin/app}", "did you mean $(build)/app?"),
    ],
)
def test_a_step_that_succeeds_and_makes_nothing_is_not_cached(cli, project, body, says):
    lay_out(project, "add_executable(app main.c)", body)
    for _ in range(2):
        assert says in cli(*BUILD, status=1).stderr


def test_an_edit_during_the_build_does_not_reach_the_bundle(cli, project):
    wait = "touch waiting; until test -e go; do sleep 0.05; done"
    cmake = f'execute_process(COMMAND sh -c "{wait}")\n{PROGRAM}'
    lay_out(project, cmake, main_c="int main(void) { return 1; }\n")
    with subprocess.Popen(cli.command(*BUILD), cwd=project, env=cli.environment) as building:
        while not (waiting := list(cli.store.glob("work/*/root/waiting"))):
            assert building.poll() is None
            time.sleep(0.05)
        write(project, {"src/main.c": "int main(void) { return 2; }\n"})
        waiting[0].with_name("go").touch()
    write(project, {"src/main.c": "int main(void) { return 1; }\n"})
    assert cli.build(*BUILD[1:])["cached"] and status_of(cli) == 1


def test_explain_names_each_kind_of_change(cli, project):
    lay_out(project, f'option(FAST "")\n{PROGRAM}', "cmake: {defines: {FAST: ON}}")

    def reasons():
        (explained,) = cli.json("explain", *BUILD[1:])["bundles"]
        return explained["reasons"]

    assert reasons() == ["it had not been built here"]
    cli(*BUILD)
    lay_out(project, f'option(FAST "")\n{PROGRAM}', "cmake: {defines: {FAST: OFF}}", new_h="")
    expected = ["sources.app: new.h was added", 'recipe.cmake.defines.FAST: "ON" -> "OFF"']
    assert reasons() == expected
    cli(*BUILD)
    assert (
        reasons() == expected
        and "is up to date; it was last built because" in cli("explain", *BUILD[1:]).stdout
    )


def test_a_project_that_needs_its_folders_name(cli, project):
    cmake = f"cmake_path(GET CMAKE_SOURCE_DIR FILENAME name)\ninclude_directories(..)\n{PROGRAM}"
    lay_out(
        project,
        cmake,
        main_c="#include <exact/n.h>\nint main(void) { return N; }",
        n_h="#define N 3",
    )
    write(project, {"recipe.yaml": recipe("app", "", "{path: src, folder: exact}")})
    assert status_of(cli) == 3


def test_text_stays_text_in_cmake_and_in_the_compiler(cli, project):
    text = """a "b" 'c' $HOME ${X} $<Y> `id` \\n #é"""
    cmake = f'file(WRITE ${{CMAKE_BINARY_DIR}}/said "${{SAID}}")\n{PROGRAM}'
    body = """
        options: {said: {}}
        cmake:
          defines: {SAID: $(options.said)}
          flags: ['-DTEXT="a b>c $HOME, `d`"']
        bundle: {said: $(build)/said, bin/app: $(build)/app}
    """
    lay_out(project, cmake, body, main_c="#include <stdio.h>\nint main(void) { puts(TEXT); }")
    bundle = cli.build(*BUILD[1:], "-o", f"said={text};x")["path"]
    archive.unpack(bundle, project / "out")
    assert (project / "out/said").read_text() == f"{text};x"
    assert cli("run", bundle, "--", "app").stdout == "a b>c $HOME, `d`\n"


def test_a_store_that_cmake_cannot_use_is_refused_by_name(project, tmp_path):
    cli = support.Cli(write(project, HELLO), support.new_store(tmp_path / "a;b"))
    assert "';'" in cli(*BUILD, status=2).stderr


def test_a_download_while_configuring_fails_and_says_why(cli, project, tmp_path, sandboxed):
    with support.serving(write(tmp_path / "served", {"a.tgz": ""})) as address:
        lay_out(
            project,
            f"include(FetchContent)\nFetchContent_Declare(a URL {address}/a.tgz)\n"
            "FetchContent_MakeAvailable(a)",
        )
        assert f"downloads: ['{address}/a.tgz']" in cli(*BUILD, status=1).stderr


def test_a_file_in_the_users_home_is_hidden_and_the_error_says_so(
    cli, project, tmp_path, sandboxed
):
    home = write(tmp_path / "home", {"config.h": ""})
    lay_out(project, PROGRAM, main_c=f'#include "{home}/config.h"\nint main(void) {{}}')
    assert (
        f"the sandbox hides {home}/config.h"
        in cli(*BUILD, status=1, env={"HOME": str(home)}).stderr
    )
    lay_out(project, f"file(READ $ENV{{HOME}}/config.h text)\n{PROGRAM}")
    assert (
        "an empty home folder"
        in cli(*BUILD, status=1, env={"HOME": str(home), "BUILDCTL_SANDBOX": "off"}).stderr
    )


def test_nothing_outside_the_build_can_be_written(cli, project, sandboxed):
    compiler = support.toolchain()
    lay_out(
        project,
        f'execute_process(COMMAND touch "{project}/escaped" "{compiler}/escaped"'
        f' "{cli.store}/escaped")\n{PROGRAM}',
    )
    bundle = cli.build(*BUILD[1:])["path"]
    assert not any((folder / "escaped").exists() for folder in (project, compiler, cli.store))
    assert "bubblewrap" in bundle.with_name(f"{bundle.name}.provenance.json").read_text()


def test_packages_that_the_users_environment_names_are_not_found(cli, project, tmp_path):
    write(tmp_path / "sdk", {"lib/cmake/stray/stray-config.cmake": ""})
    lay_out(project, f"find_package(stray REQUIRED)\n{PROGRAM}")
    named = dict.fromkeys(("CMAKE_PREFIX_PATH", "stray_ROOT"), str(tmp_path / "sdk"))
    assert (
        "Could not find a package"
        in cli(*BUILD, status=1, env=named | {"BUILDCTL_SANDBOX": "off"}).stderr
    )


def test_a_compiler_killed_by_signal_9_is_explained_and_nothing_is_cached(cli, project):
    cmake = f"add_compile_options(-wrapper ${{CMAKE_SOURCE_DIR}}/die)\n{PROGRAM}"
    said = cli(*BUILD, cwd=lay_out(project, cmake, die="#!/bin/sh\nkill -9 $$\n"), status=1).stderr
    assert "lack of memory" in said and not list((cli.store / "results").iterdir())


def test_a_link_out_of_the_build_does_not_bring_this_machines_file_along(cli, project):
    cmake = "file(CREATE_LINK /etc/passwd ${CMAKE_SOURCE_DIR}/out SYMBOLIC)\n"
    cmake += "install(FILES out TYPE DATA)"
    assert "not a file of the build" in cli(*BUILD, cwd=lay_out(project, cmake), status=1).stderr
