import shutil
import subprocess

import pytest

from buildctl.builders import compiler_cache
from buildctl.builders.toolchain import SCRIPTS
from buildctl.core import files
from tests import support
from tests.builders.rebuilding import HEAD, RECIPE, build, clean, compiled, log, prints
from tests.standins import ndk

BATCH = (
    RECIPE
    + "cmake: {batch: ['*.c'], build-type: RelWithDebInfo, defines: {CMAKE_COLOR_DIAGNOSTICS: ON}}\n"
)
LIBRARY = """
    add_library(parts STATIC a.c b.c c.c d.c)
    add_executable(app main.c)
    target_link_libraries(app parts)
    install(TARGETS app parts)
"""
MAIN = '#include <stdio.h>\nint a(), b(), c(), d();\nint main(void) { printf("%d %d %d %d\\n", a(), b(), c(), d()); }'


def library(**parts):
    sources = {
        f"src/{name}.c": parts.get(name, f"int {name}(void) {{ return 0; }}") + "\n"
        for name in "abcd"
    }
    return {
        "recipe.yaml": BATCH,
        "src/CMakeLists.txt": HEAD + LIBRARY,
        "src/main.c": MAIN,
    } | sources


def test_batches_keep_statics_and_macros_apart_and_follow_edits(cli, project):
    support.write(
        project,
        library(
            a="static int count;\nint a(void) { return ++count; }",
            b="static int count;\nint b(void) { return ++count; }",
            c="#define OWN 3\nint c(void) { return OWN; }",
            d="#ifndef OWN\n#define OWN 4\n#endif\nint d(void) { return OWN; }",
        ),
    )
    first = build(cli, "--jobs", "2")
    assert prints(cli, first) == "1 1 3 4"
    assert sorted(compiled(cli)) == ["a.c", "b.c", "main.c"]
    assert clean(cli, "--jobs", "1")["sha256"] == first["sha256"]

    support.write(project, {"src/d.c": "int d(void) { return 5; }"})
    assert prints(cli, build(cli)) == "1 1 3 5"
    assert compiled(cli) == ["a.c"]

    support.write(project, {"src/d.c": "static int count;\nint d(void) { return ++count; }"})
    regrouped = build(cli)
    assert prints(cli, regrouped) == "1 1 3 1"
    assert "main.c" not in compiled(cli)
    assert clean(cli)["sha256"] == regrouped["sha256"]


def test_an_archive_gets_larger_batches_than_a_folder_that_may_be_edited(cli, project):
    support.write(
        project,
        library() | {"recipe.yaml": RECIPE + "cmake: {batch: ['*.c'], seconds: {b.c: 3}}\n"},
    )
    assert prints(cli, build(cli)) == "0 0 0 0"
    assert sorted(compiled(cli)) == ["a.c", "b.c", "main.c"]
    assert (
        prints(
            cli,
            build(
                cli, f"--source=app={shutil.make_archive(project / 'app', 'tar', project / 'src')}"
            ),
        )
        == "0 0 0 0"
    )
    assert sorted(compiled(cli)) == ["a.c", "main.c"]


def test_a_recipe_may_leave_the_files_of_a_folder_apart(cli, project):
    support.write(
        project,
        library() | {"recipe.yaml": RECIPE + "cmake: {batch: ['*.c'], batch-folders: false}\n"},
    )
    build(cli)
    assert len(compiled(cli)) == 5
    build(cli, f"--source=app={shutil.make_archive(project / 'app', 'tar', project / 'src')}")
    assert len(compiled(cli)) == 2


def test_a_clash_that_only_the_compiler_sees_is_recovered_from(cli, project):
    clashing = {
        name: f"enum {{ VALUE = {value} }};\nint {name}(void) {{ return VALUE; }}"
        for name, value in ["a1", "b2"]
    }
    support.write(project, library(**clashing))
    bundle = build(cli)
    assert prints(cli, bundle) == "1 2 0 0"
    assert "compiled the plain way" in log(cli)
    assert clean(cli)["sha256"] == bundle["sha256"]

    support.write(project, {"src/c.c": "int c(void) { return missing; }"})
    error = cli("build", ".", "--arch", "aarch64", status=1).stderr
    assert "src/c.c:1:22:" in error
    assert "VALUE" not in error


@pytest.mark.parametrize(
    "said",
    [
        "gcc: fatal error: Killed signal terminated program cc1",
        "a.c:9:1: fatal error: No space left on device",
    ],
)
def test_trouble_with_the_machine_fails_rather_than_changing_the_object(tmp_path, said):
    support.write(tmp_path, {"cc": f"#!/bin/sh\necho >> calls; echo '{said}'; exit 1"})
    command = ["bash", SCRIPTS / "compile", "a.o", "-", "unit.c", "a.c", "b.c", "--", "./cc"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip(), (tmp_path / "calls").read_text()) == (
        1,
        said,
        "\n",
    )


def test_an_object_that_is_asked_for_by_name_stays(cli, project):
    rules = "add_library(parts OBJECT a.c b.c)\ninstall(TARGETS parts OBJECTS DESTINATION lib)"
    support.write(project, library() | {"src/CMakeLists.txt": HEAD + rules})
    build(cli)
    assert sorted(compiled(cli)) == ["a.c", "b.c"]


def test_a_precompiled_header_follows_edits_and_gives_way_if_it_cannot_stand_alone(cli, project):
    large = "#pragma once\n" + "int unused(void);\n" * 50_000
    parts = {
        name: f'#include "{name}.h"\n#include "large.h"\nint {name}(void) {{ return N; }}'
        for name in "abcd"
    }
    given = library(**parts) | {f"src/{name}.h": "typedef int number;" for name in "abcd"}
    given["recipe.yaml"] = RECIPE + "cmake: {precompile: true, build-type: RelWithDebInfo}"
    support.write(project, given | {"src/large.h": large + "#define N 1\n"})
    assert prints(cli, build(cli)) == "1 1 1 1"
    assert "precompiled header" in log(cli)
    assert "buildctl:" not in log(cli)

    support.write(
        project, {"src/large.h": large + "#define N 2\nnumber needs_another_header(void);\n"}
    )
    assert prints(cli, build(cli)) == "2 2 2 2"
    assert "do not compile by themselves" in log(cli)

    support.write(project, {"src/large.h": large + "#define N 3\n"})
    bundle = build(cli)
    assert prints(cli, bundle) == "3 3 3 3"
    assert "main.c" not in compiled(cli)
    assert clean(cli)["sha256"] == bundle["sha256"]


def test_by_default_nothing_is_batched_and_the_longest_file_starts_first(cli, project):
    support.write(
        project, library(c="int c(void) { return 0; }" + "\n" * 5000) | {"recipe.yaml": RECIPE}
    )
    build(cli, "--jobs", "1")
    assert compiled(cli)[0] == "c.c"
    assert len(compiled(cli)) == 5


@pytest.mark.parametrize(
    ("cmake", "error"),
    [
        ("{batch: [scr/*.c]}", "no file matches"),
        ("{precompile: true, generator: make}", "need Ninja"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(cli, project, cmake, error):
    support.write(project, library() | {"recipe.yaml": f"{RECIPE}cmake: {cmake}"})
    said = cli("build", ".", "--arch", "aarch64", status=2).stderr
    assert error in said
    assert "recipe.yaml:" in said


def test_ccache_is_used_when_given_a_storage_and_changes_no_byte(cli, project, tmp_path):
    support.write(project, library())
    shutil.copy(support.ROOT / "benchmarks/buildctl.lock", project)
    setting = {"BUILDCTL_CCACHE": str(tmp_path / "shared objects")}
    plain = clean(cli)
    assert build(cli, env=setting)["sha256"] == plain["sha256"]
    files.remove(cli.store)
    support.new_store(cli.store)
    assert build(cli, env=setting)["sha256"] == plain["sha256"]
    (counters,) = cli.store.glob("work/*/tmp/ccache")
    ccache = (
        support.conda_programs(support.ROOT / "benchmarks/peers.py", *compiler_cache.SPECS)
        / "ccache"
    )
    assert "remote_storage_hit\t2" in subprocess.check_output(
        [ccache, "-d", counters, "--print-stats"], text=True
    )


def test_with_clang_too_the_bytes_are_those_of_a_clean_build(cli, project, tmp_path):
    android = ("--os", "android", "--sdk", f"ndk={ndk.make(tmp_path / 'ndk', 28)}")
    code = '#include "large.h"\n%s\nint %s(void) { return 1; }'
    given = library(**{name: code % ("static int apart;", name) for name in "abcd"})
    given |= {"src/e.c": code % ("enum { SAME };", "e"), "src/f.c": code % ("enum { SAME };", "f")}
    given |= {"src/large.h": "#pragma once\n" + "int unused(void);\n" * 50_000}
    lists = HEAD + LIBRARY.replace("d.c", "d.c e.c f.c")
    support.write(
        project,
        given
        | {
            "recipe.yaml": BATCH.replace("batch:", "precompile: true, batch:"),
            "src/CMakeLists.txt": lists,
        },
    )
    build(cli, *android)
    assert "precompiled header" in log(cli)
    assert log(cli).count("compiled the plain way") == 1

    support.write(
        project,
        {
            "src/CMakeLists.txt": lists + "# edited",
            "src/b.c": code % ("static int apart = 2;", "b"),
        },
    )
    bundle = build(cli, *android)
    assert compiled(cli) == ["b.c"]
    assert clean(cli, *android)["sha256"] == bundle["sha256"]
