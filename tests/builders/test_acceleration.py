"""These tests build projects with `batch` and `precompile`, and run what comes out."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from buildctl.builders import batching
from tests import support
from tests.builders.rebuilding import HEAD, RECIPE, build, clean, compiled, log, prints
from tests.standins import ndk

BATCH = "batch: ['*'], build-type: RelWithDebInfo, defines: {CMAKE_COLOR_DIAGNOSTICS: ON}"
LIBRARY = """
    add_library(parts STATIC a.c b.c c.c d.c)
    add_executable(app main.c)
    target_link_libraries(app parts)
    install(TARGETS app parts)
"""
MAIN = """
#include <stdio.h>
int a(), b(), c(), d();
int main(void) {
    int first = a();
    printf("%d %d %d %d\\n", first, b(), c(), d());
}
"""
GUARD = "#pragma once\n"
LARGE = GUARD + "int unused(void);\n" * 50_000


def recipe(settings):
    return {"recipe.yaml": f"{RECIPE}cmake: {{{settings}}}\n"}


def library(settings=BATCH, **parts):
    files = {"src/CMakeLists.txt": HEAD + LIBRARY, "src/main.c": MAIN}
    for name in "abcd":
        files[f"src/{name}.c"] = parts.get(name, f"int {name}(void) {{ return 0; }}") + "\n"
    return files | recipe(settings)


def runs(cli):
    """Give the first source of each object that Ninja asked for, in the order of their ends."""
    return re.findall(r"(?m)^\[\d+/\d+\] Building .*/(.+)\.o$", log(cli))


def as_archive(project):
    return f"--source=app={shutil.make_archive(project / 'app', 'tar', project / 'src')}"


def rebuild(cli, project, *arguments):
    """Build after an edit that changes no command and no source."""
    with (project / "src/CMakeLists.txt").open("a") as lists:
        lists.write("\n# edited\n")
    return build(cli, *arguments)


def test_batches_keep_statics_and_macros_apart_and_follow_edits(cli, project):
    files = library(
        a="static int count;\nint a(void) { return ++count; }",
        b="static int count;\nint b(void) { return ++count; }",
        c="#define OWN 3\nint c(void) { return OWN; }",
        d="#ifndef OWN\n#define OWN 4\n#endif\nint d(void) { return OWN; }",
    )
    support.write(project, files)
    first = build(cli, "--jobs", "2")
    assert prints(cli, first) == "1 1 3 4"
    assert sorted(runs(cli)) == ["a.c", "b.c", "main.c"]
    assert clean(cli, "--jobs", "1")["sha256"] == first["sha256"]

    support.write(project, {"src/d.c": "int d(void) { return 5; }"})
    assert prints(cli, build(cli)) == "1 1 3 5"
    assert len(compiled(cli)) == 1

    support.write(project, {"src/d.c": "static int count;\nint d(void) { return ++count; }"})
    regrouped = build(cli)
    assert prints(cli, regrouped) == "1 1 3 1"
    assert "main.c" not in compiled(cli)
    assert clean(cli)["sha256"] == regrouped["sha256"]


def test_an_archive_gets_larger_batches_than_a_folder_that_may_be_edited(cli, project):
    long = "int b(void) { return 0; }" + "int unused(void);" * 5000
    support.write(project, library("batch: ['*.c']", b=long))
    assert prints(cli, build(cli)) == "0 0 0 0"
    assert sorted(runs(cli)) == ["a.c", "b.c", "main.c"]
    assert prints(cli, build(cli, as_archive(project))) == "0 0 0 0"
    assert sorted(runs(cli)) == ["a.c", "main.c"]


def test_the_retired_keys_are_accepted_and_change_nothing(cli, project):
    support.write(project, library("batch: ['*.c'], batch-folders: false, seconds: {b.c: 30}"))
    assert prints(cli, build(cli)) == "0 0 0 0"
    assert sorted(runs(cli)) == ["a.c", "main.c"]


def test_a_batch_that_the_compiler_rejects_is_taken_apart_and_not_tried_again(cli, project):
    files = library(
        a="enum { VALUE = 1 };\nint a(void) { return VALUE; }",
        b="enum { VALUE = 2 };\nint b(void) { return VALUE; }",
    )
    support.write(project, files)
    assert prints(cli, build(cli)) == "1 2 0 0"
    assert "took the plain way" in log(cli)

    bundle = rebuild(cli, project)
    assert compiled(cli) == []
    assert clean(cli)["sha256"] == bundle["sha256"]

    support.write(project, {"src/c.c": "int c(void) { return missing; }"})
    error = cli("build", ".", "--arch", "aarch64", status=1).stderr
    assert "src/c.c:1:22:" in error
    assert "VALUE" not in error

    support.write(project, library())
    assert prints(cli, build(cli)) == "0 0 0 0"
    assert "took the plain way" not in log(cli)


@pytest.mark.parametrize(
    "said",
    [
        "gcc: fatal error: Killed signal terminated program cc1",
        "a.c:9:1: fatal error: No space left on device",
    ],
)
def test_trouble_with_the_machine_fails_rather_than_changing_the_object(tmp_path, said):
    support.write(tmp_path, {"a.o.messages": said})
    script = Path(batching.__file__).with_name("recover.sh")
    command = ["bash", script, "1", "a.o", "-", "a.c", "b.c", "--", "true"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip(), done.stderr) == (1, said, "")
    assert not (tmp_path / "a.o").exists()


def test_an_object_that_is_asked_for_by_name_stays(cli, project):
    rules = "add_library(parts OBJECT a.c b.c)\ninstall(TARGETS parts OBJECTS DESTINATION lib)"
    support.write(project, library() | {"src/CMakeLists.txt": HEAD + rules})
    build(cli)
    assert compiled(cli) == ["a.c", "b.c"]


@pytest.mark.parametrize(
    "files",
    [
        pytest.param(
            {
                "u.h": GUARD + "static int next(void) { static int n; return ++n; }",
                "a.c": '#include "u.h"\nint a(void) { return next(); }',
                "b.c": '#include "u.h"\nint b(void) { return next(); }',
            },
            id="a header's static variable",
        ),
        pytest.param(
            {
                "u.h": GUARD + "#define STATE static int",
                "a.c": '#include "u.h"\nSTATE count;\nint a(void) { return ++count; }',
                "b.c": '#include "u.h"\nSTATE count;\nint b(void) { return ++count; }',
            },
            id="a static that a macro makes",
        ),
        pytest.param(
            {
                "a.c": "#include <limits.h>\nint a(void) { return 1; }",
                "b.c": "#ifndef PATH_MAX\n#define PATH_MAX 1\n#endif\nint b() { return PATH_MAX; }",
            },
            id="a macro of the system's",
        ),
    ],
)
def test_a_batch_does_not_change_what_c_means(cli, project, files):
    support.write(project, library())
    support.write(project / "src", files)
    assert prints(cli, build(cli)) == "1 1 0 0"


def test_cpp_is_not_batched_since_overloads_would_change(cli, project):
    files = {
        "CMakeLists.txt": HEAD.replace("app C", "app CXX") + LIBRARY.replace(".c", ".cc"),
        "main.cc": MAIN,
        "u.h": GUARD + "inline int f(double) { return 1; }",
        "a.cc": "int f(int) { return 2; }\nint a() { return 0; }",
        "b.cc": '#include "u.h"\nint b() { return f(1); }',
        "c.cc": "#include <math.h>\nint c() { return 0; }",
        "d.cc": "#include <cstdlib>\nint d() { return abs(-1.5) * 10; }",
    }
    support.write(project / "src", files)
    support.write(project, recipe(BATCH))
    assert prints(cli, build(cli)) == "0 1 0 10"
    assert len(runs(cli)) == 5


def test_precompiling_does_not_reorder_headers_that_depend_on_their_order(cli, project):
    code = '#include <arm_neon.h>\n#include "%s.h"\n#include "%s.h"\nint %s() { return SIZE; }'
    parts = {name: code % ("small", "big", name) for name in "acd"}
    support.write(project, library("precompile: true", b=code % ("big", "small", "b"), **parts))
    header = GUARD + "#ifndef SIZE\n#define SIZE %d\n#endif\n"
    support.write(project, {"src/small.h": header % 4, "src/big.h": header % 64})
    assert prints(cli, build(cli)) == "4 64 4 4"
    assert "precompiled header" in log(cli)


def test_a_precompiled_header_follows_edits_and_gives_way_if_it_cannot_stand_alone(cli, project):
    code = '#include "{0}.h"\n#include "large.h"\nint {0}(void) {{ return N; }}'
    parts = {name: code.format(name) for name in "abcd"}
    support.write(project, library("precompile: true, build-type: RelWithDebInfo", **parts))
    support.write(project, {f"src/{name}.h": "typedef int number;" for name in "abcd"})
    support.write(project, {"src/large.h": LARGE + "#define N 1\n"})
    assert prints(cli, build(cli)) == "1 1 1 1"
    assert "precompiled header" in log(cli)
    assert "plain way" not in log(cli)

    support.write(project, {"src/large.h": LARGE + "#define N 2\nnumber needs_another(void);\n"})
    assert prints(cli, build(cli)) == "2 2 2 2"
    assert "do not compile by themselves" in log(cli)
    rebuild(cli, project)
    assert compiled(cli) == []

    support.write(project, {"src/large.h": LARGE + "#define N 3\n"})
    assert prints(cli, build(cli)) == "3 3 3 3"
    assert "main.c" not in compiled(cli)
    bundle = rebuild(cli, project)
    assert compiled(cli) == []
    assert clean(cli)["sha256"] == bundle["sha256"]


def test_the_bytes_are_the_same_without_a_sandbox(cli, project):
    code = '#include "large.h"\nstatic int apart;\nconst char *%s(void) { return __FILE__; }'
    parts = {name: code % name for name in "abcd"}
    files = library(f"precompile: true, {BATCH}", **parts)
    files["src/CMakeLists.txt"] = HEAD + LIBRARY.replace("d.c", "d.c e.c")
    files |= {"src/large.h": LARGE, "src/e.c": '#include "large.h"\nchar *e = __FILE__;'}
    support.write(project, files)
    bundle = build(cli)
    assert "2 files as" in log(cli)
    assert "precompiled header" in log(cli)
    assert clean(cli, env={"BUILDCTL_SANDBOX": "off"})["sha256"] == bundle["sha256"]


def test_by_default_nothing_is_batched_and_the_longest_file_starts_first(cli, project):
    support.write(project, library("", c="int c(void) { return 0; }" + "\n" * 5000))
    build(cli, "--jobs", "1")
    assert runs(cli)[0] == "c.c"
    assert len(runs(cli)) == 5


@pytest.mark.parametrize(
    ("settings", "error"),
    [("batch: [scr/*.c]", "no file matches"), ("precompile: true, generator: make", "need Ninja")],
)
def test_a_setting_that_would_do_nothing_is_refused(cli, project, settings, error):
    support.write(project, library(settings))
    said = cli("build", ".", "--arch", "aarch64", status=2).stderr
    assert error in said
    assert "recipe.yaml:" in said


def test_with_clang_too_a_rebuild_compiles_only_the_edit(cli, project, tmp_path):
    android = ("--os", "android", "--sdk", f"ndk={ndk.make(tmp_path / 'ndk', 28)}")
    code = '#include "large.h"\n%s\nint %s(void) { return 1; }'
    parts = {name: code % ("static int apart;", name) for name in "abcd"}
    files = library(f"precompile: true, {BATCH}", **parts)
    files |= {f"src/{name}.c": code % ("enum { SAME };", name) for name in "ef"}
    files["src/large.h"] = LARGE
    files["src/CMakeLists.txt"] = HEAD + LIBRARY.replace("d.c", "d.c e.c f.c")
    support.write(project, files)
    build(cli, *android)
    assert "precompiled header" in log(cli)
    assert log(cli).count("took the plain way") == 1

    support.write(project, {"src/b.c": code % ("static int apart = 2;", "b")})
    bundle = rebuild(cli, project, *android)
    assert compiled(cli) == ["b.c"]
    assert clean(cli, *android)["sha256"] == bundle["sha256"]
