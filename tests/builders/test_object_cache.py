"""The object cache never gives a stale object, and does give every one that is still good."""

import re
import shutil
import signal
import subprocess
import time

import pytest

from buildctl.builders.object_cache.command import CompileCommand
from tests import support
from tests.builders import rebuilding
from tests.builders.rebuilding import (
    PROGRAM,
    build,
    clean,
    compiled,
    lay_out,
    log,
    printing,
    prints,
    reused,
)

TWO_FILES = "add_executable(app main.c other.c)\ninstall(TARGETS app)\n"
OTHER = {"other.c": "int other;\n"}
always_with_both = pytest.mark.parametrize("build", ["gcc", "clang"], indirect=True)
SEARCHES = "include_directories(first ${CMAKE_BINARY_DIR} second)\n"


@pytest.fixture(name="build", params=["gcc", pytest.param("clang", marks=pytest.mark.slow)])
def build_with_each_compiler(request):
    return lambda cli, *more: rebuilding.build(cli, "--compiler", request.param, *more)


def test_an_edit_a_new_header_and_an_edit_of_the_build_file_compile_only_what_they_change(
    build, cli, project
):
    lay_out(project, TWO_FILES, OTHER)
    build(cli)
    assert compiled(cli) == ["main.c", "other.c"]
    lay_out(
        project, TWO_FILES, {"main.c": printing("N", '#include "new.h"'), "new.h": "#define N 1"}
    )
    build(cli)
    assert (compiled(cli), reused(cli)) == (["main.c"], ["other.c"])
    one_define = "set_property(SOURCE other.c PROPERTY COMPILE_DEFINITIONS X)\n"
    support.write(project, {"src/CMakeLists.txt": support.cmake_lists(TWO_FILES + one_define)})
    bundle = build(cli)
    assert compiled(cli) == ["other.c"]
    assert build(cli, "--no-cache")["sha256"] == bundle["sha256"]
    assert compiled(cli) == ["main.c", "other.c"]


WRAPPER = "#define HAS(x) __has_include(x)\n"


def test_a_new_header_does_not_compile_what_uses_the_standard_library_again(build, cli, project):
    cmake = "enable_language(CXX)\nadd_library(other other.cpp)\n" + PROGRAM
    lay_out(
        project, cmake, {"other.cpp": f"{WRAPPER}#if HAS(<cstddef>)\n#include <cstddef>\n#endif"}
    )
    build(cli)
    support.write(project, {"src/new.h": ""})
    build(cli)
    assert (compiled(cli), reused(cli)) == ([], ["main.c", "other.cpp"])


OPTIONAL = "#include <sub/n.h>\n#else\n#define N 1\n#endif"
HIDING = {
    "in an earlier folder": ("#include <sub/old.h>", "first/sub/old.h"),
    "beside the includer": ('#include "sub/old.h"', "sub/old.h"),
    "above a folder": ("#include <../second/inner/../sub/old.h>", "second/sub/old.h"),
    "before the system's": ("#include <wchar.h>\n#ifndef N\n#define N 1\n#endif", "first/wchar.h"),
    "that a probe finds": (f"#if __has_include(<sub/n.h>)\n{OPTIONAL}", "second/sub/n.h"),
    "that a wrapper of a probe finds": (
        f"{WRAPPER}#if HAS(<sub/n.h>)\n{OPTIONAL}",
        "second/sub/n.h",
    ),
    "whose name a wrapper expands": (
        f"{WRAPPER}#define m n\n#if HAS(<sub/m.h>)\n{OPTIONAL}",
        "second/sub/n.h",
    ),
    "that a probe in a macro finds": (
        f"#define S(x) #x\n#define HAS(a, b) __has_include(S(sub/a##b.h))\n#if HAS(n,)\n{OPTIONAL}",
        "second/sub/n.h",
    ),
}


def test_a_generated_header_is_noticed_by_a_probe_whose_name_a_macro_makes(build, cli, project):
    head, _ = HIDING["that a probe in a macro finds"]
    files = {"second/sub/old.h": "#define N 1", "main.c": printing("N", head), **OTHER}
    lay_out(project, SEARCHES + TWO_FILES, files)
    assert prints(cli, build(cli)) == "1"
    generates = 'file(WRITE ${CMAKE_BINARY_DIR}/sub/n.h "#define N 2")\n'
    lay_out(project, generates + SEARCHES + TWO_FILES, files)
    assert prints(cli, build(cli)) == "2"


@pytest.mark.parametrize(("head", "new_header"), HIDING.values(), ids=HIDING)
def test_a_new_header_is_noticed(build, cli, project, head, new_header):
    files = {"second/sub/old.h": "#define N 1", "second/inner/.keep": "", **OTHER}
    lay_out(project, SEARCHES + TWO_FILES, files | {"main.c": printing("N", head)})
    assert prints(cli, build(cli)) == "1"
    support.write(project / "src", {new_header: "#define N 2"})
    assert prints(cli, build(cli)) == "2"
    assert compiled(cli) == ["main.c"]


def test_a_header_that_the_build_starts_to_generate_is_noticed(build, cli, project):
    files = {"main.c": printing("N", "#include <n.h>"), "second/n.h": "#define N 1"}
    lay_out(project, SEARCHES + PROGRAM, files)
    build(cli)
    generate = """
        add_custom_target(header COMMAND echo "\\#define N 2" > n.h VERBATIM)
        add_dependencies(app header)
    """
    lay_out(project, SEARCHES + PROGRAM + generate, files)
    assert prints(cli, build(cli)) == "2"


EMBED = 'asm(".data\\n.globl blob\\nblob: .Inc" "bin \\"blob\\"\\n.text");'
EMBEDDING = {
    "in C": ("target_sources(app PRIVATE blob.c)", {"blob.c": EMBED}),
    "in a file that assembly includes": (
        "enable_language(ASM)\ntarget_sources(app PRIVATE blob.S)",
        {"blob.S": '.include "inner.s"', "inner.s": '.data\n.globl blob\nblob: .incbin "blob"\n'},
    ),
    "in a precompiled header": (
        "add_library(blob blob.c)\ntarget_precompile_headers(blob PRIVATE blob.h)\n"
        "target_link_libraries(app blob)",
        {"blob.c": "", "blob.h": EMBED.replace(".globl", ".weak")},
    ),
}


@always_with_both
@pytest.mark.parametrize(("cmake", "files"), EMBEDDING.values(), ids=EMBEDDING)
def test_a_file_that_only_the_assembler_reads_is_noticed(build, cli, project, cmake, files):
    search = "add_compile_options(-Wa,-I${CMAKE_SOURCE_DIR})\n"
    main = printing("blob[0]", "extern char blob[];")
    lay_out(project, search + PROGRAM + cmake, {"main.c": main, "blob": b"\1", **files})
    build(cli)
    support.write(project, {"src/blob": b"\7"})
    assert prints(cli, build(cli)) == "7"
    assert "main.c" in reused(cli)


@always_with_both
def test_assembly_code_and_precompiled_headers_are_reused(build, cli, project):
    cmake = """
        enable_language(ASM)
        add_library(more code.S inline.c)
        target_precompile_headers(more PRIVATE "$<$<COMPILE_LANGUAGE:C>:${CMAKE_SOURCE_DIR}/n.h>")
    """
    files = {"code.S": "nop\n", "inline.c": 'void f(void) { asm("nop"); }', "n.h": 'asm(".text");'}
    lay_out(project, PROGRAM + cmake, files)
    build(cli)
    support.write(project, {"src/main.c": printing("2")})
    build(cli)
    assert compiled(cli) == ["main.c"]


def test_the_log_says_what_could_not_be_cached(cli, project):
    lay_out(project, "add_compile_options(-fstack-usage)\n" + TWO_FILES, OTHER)
    build(cli)
    assert "2 compiles could not be cached, because of the argument -fstack-usage" in log(cli)


CHECKS = """
    include(CheckCSourceRuns)
    include(CheckFunctionExists)
    include(CheckSymbolExists)
    include(CheckTypeSize)
    check_function_exists(no_such_function NEVER)
    check_symbol_exists(no_such_name stdio.h NEITHER)
    check_c_source_runs("int main(void) { return 0; }" RUNS)
    set(CMAKE_REQUIRED_INCLUDES ${CMAKE_SOURCE_DIR}/first ${CMAKE_SOURCE_DIR}/second)
    check_symbol_exists(FEATURE n.h HAS_FEATURE)
    set(CMAKE_EXTRA_INCLUDE_FILES n.h)
    check_type_size(number SIZE)
    add_compile_definitions(ANSWERS="${NEVER},${NEITHER},${RUNS},${HAS_FEATURE},${SIZE}")
"""


def test_cmakes_checks_are_remembered_by_all_that_they_read(build, cli, project):
    files = {"main.c": printing("ANSWERS", conversion="%s"), "second/n.h": "typedef int number;"}
    lay_out(project, CHECKS + PROGRAM, files)
    build(cli)
    support.write(project, {"src/other.c": ""})
    assert prints(cli, build(cli)) == ",,1,,4"
    assert re.search(r"remembered (\d\d) of \1 runs", log(cli))
    support.write(project, {"src/first/n.h": "#define FEATURE\ntypedef long number;"})
    assert prints(cli, build(cli)) == ",,1,1,8"


def test_a_check_that_links_a_library_of_the_projects_is_made_anew(cli, project):
    cmake = """
        execute_process(COMMAND ${CMAKE_C_COMPILER} -shared ../src/app/lib.c -o libown.so
          WORKING_DIRECTORY ${CMAKE_BINARY_DIR} COMMAND_ERROR_IS_FATAL ANY)
        include(CheckLibraryExists)
        check_library_exists(own feature ${CMAKE_BINARY_DIR} FOUND)
        add_compile_definitions(FOUND="${FOUND}")
    """
    lay_out(project, cmake + PROGRAM, {"main.c": printing("FOUND", conversion="%s"), "lib.c": ""})
    assert prints(cli, build(cli)) == ""
    support.write(project, {"src/lib.c": "void feature(void) {}"})
    assert prints(cli, build(cli)) == "1"


@pytest.mark.parametrize(
    "precompile",
    [
        "target_precompile_headers(app PRIVATE n.h)",
        "add_custom_target(h COMMAND ${CMAKE_C_COMPILER} -O3 -DNDEBUG -x c-header n.h\n"
        "  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})\nadd_dependencies(app h)",
    ],
    ids=["named", "found"],
)
def test_an_edit_behind_a_precompiled_header_is_noticed(build, cli, project, precompile):
    main = '#include "n.h"\n' + printing("N")
    lay_out(project, PROGRAM + precompile, {"main.c": main, "n.h": "#define N 1\n"})
    build(cli)
    support.write(project, {"src/n.h": "#define N 2\n"})
    assert prints(cli, build(cli)) == "2"


def test_makefiles_later_stages_and_the_build_machines_compiler_are_served(cli, project):
    cmake = """
        add_custom_target(vendored ALL COMMAND make CC=${CMAKE_C_COMPILER} vendored.o
          COMMAND cc -c host.c -o host.o WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
    """
    stages = "cmake: {generator: make, stages: {one: {}, two: {source: second}}}"
    second = {"second/CMakeLists.txt": support.cmake_lists("add_library(b b.c)"), "second/b.c": ""}
    lay_out(project, cmake + PROGRAM, {"vendored.c": "", "host.c": "", **second}, stages)
    build(cli)
    support.write(project, {"src/main.c": printing("1")})
    build(cli)
    assert (compiled(cli), reused(cli)) == (["main.c"], ["b.c", "host.c", "vendored.c"])


def test_a_pin_that_moves_compiles_only_what_its_commit_changed(cli, project):
    repository = lay_out(project, TWO_FILES, OTHER) / "src"
    support.repository(repository, {})
    for number in range(2):
        support.write(repository, {"main.c": printing(number)})
        support.git(repository, "commit", "--all", "--message=Next")
        source = f"{{git: src, commit: {support.git(repository, 'rev-parse', 'HEAD')}}}"
        support.write(project, {"recipe.yaml": support.recipe("app", "", source)})
        build(cli)
    assert compiled(cli) == ["main.c"]


def test_objects_survive_a_failure_and_ctrl_c(cli, project):
    lay_out(project, TWO_FILES, {"other.c": "int other = missing;"})
    cli("build", "--arch", "aarch64", "--jobs=2", status=1)
    waits = "add_custom_target(slow ALL COMMAND touch waiting COMMAND sleep 100 DEPENDS app)"
    lay_out(project, TWO_FILES + waits, OTHER)
    command = cli.command("build", "--arch", "aarch64")
    with subprocess.Popen(command, cwd=project, env=cli.environment) as running:
        while running.poll() is None and not list(cli.store.glob("work/*/root/build/waiting")):
            time.sleep(0.05)
        running.send_signal(signal.SIGINT)
    assert running.returncode == 130
    lay_out(project, TWO_FILES, OTHER)
    build(cli)
    assert (compiled(cli), reused(cli)) == ([], ["main.c", "other.c"])


def test_a_second_checkout_starts_with_the_objects_of_the_first(cli, project, tmp_path):
    lay_out(project, TWO_FILES, OTHER)
    build(cli)
    second = shutil.copytree(project, tmp_path / "second")
    support.write(second, {"src/main.c": printing("2")})
    build(cli, cwd=second)
    assert (compiled(cli), reused(cli)) == (["main.c"], ["other.c"])


def test_a_project_of_the_same_name_cannot_reach_anothers_objects(cli, project, tmp_path):
    support.require_sandbox()
    spoils = """
        add_custom_command(TARGET app POST_BUILD
          COMMAND find /buildctl/inputs/objects -type f -delete
          COMMAND sh -c "test ! -e '@STORE@/objects'" VERBATIM)
    """
    lay_out(project, TWO_FILES, OTHER)
    build(cli)
    cmake = TWO_FILES + spoils.replace("@STORE@", str(cli.store))
    build(cli, cwd=lay_out(tmp_path / "stranger", cmake, OTHER))
    assert reused(cli) == []
    support.write(project, {"src/main.c": printing("2")})
    build(cli)
    assert reused(cli) == ["other.c"]


@pytest.mark.parametrize("kind", ["index", "blobs"])
def test_a_damaged_cache_only_costs_time(cli, project, kind):
    lay_out(project, TWO_FILES, OTHER)
    build(cli)
    for path in cli.store.glob(f"objects/*/{kind}/*"):
        path.write_bytes(path.read_bytes()[:-1] + b"?")
    support.write(project, {"src/main.c": printing("2")})
    bundle = build(cli)
    assert compiled(cli) == ["main.c", "other.c"]
    assert bundle["sha256"] == clean(cli)["sha256"]


def test_gc_removes_old_objects_of_a_project_that_is_in_use(cli, project):
    lay_out(project, TWO_FILES, OTHER)
    build(cli)
    subprocess.run(["touch", "--date=40 days ago", *cli.store.glob("objects/*/*/*")], check=True)
    support.write(project, {"src/main.c": printing("2")})
    build(cli)
    before = len(list(cli.store.glob("objects/*/index/*")))
    cli("gc")
    assert len(list(cli.store.glob("objects/*/index/*"))) == before - 1


@pytest.mark.parametrize(
    "flag",
    [
        *("-gsplit-dwarf", "--coverage", "-fprofile-use=x", "-fplugin=x", "-specs=x", "@x", "-Bx"),
        *("-save-temps", "-fstack-usage", "-march=native", "-Wa,-al=x", "-Wp,-MD,x", "-I=x", "b.c"),
        *("-Xclang -load", "-mllvm -info-output-file=x", "-fmodules", "--config=x", "-ftime-trace"),
    ],
)
def test_a_flag_that_may_read_or_write_more_takes_the_slow_way(flag):
    words = ["gcc", "-O2", "-fPIC", "-Ix", "-c", "a.c", "-o", "a.o"]
    assert not CompileCommand(words, "/", {}).obstacle
    assert CompileCommand([*words, *flag.split()], "/", {}).obstacle


def test_the_flags_of_a_large_cpp_project_are_cached():
    flags = "-faligned-new -O3 -Wall -fPIC -march=armv8-a -std=gnu++17 -fvisibility-inlines-hidden"
    words = ["g++", *flags.split(), "-Winvalid-pch", "-c", "a.cc", "-o", "a.o"]
    assert not CompileCommand(words, "/", {}).obstacle
