"""These tests build projects with `batch`, and run what comes out."""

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
LARGE = GUARD + f"int {'unused' * 200}(void);\n" * 1000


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


# These folders are targets of one project. Each has two sources, whose functions both return 1.
CHANGED_BY_A_NAIVE_BATCH = {
    "header_static": {
        "u.h": GUARD + "static int next(void) { static int n; return ++n; }",
        "a.c": '#include "u.h"\nint a(void) { return next(); }',
        "b.c": '#include "u.h"\nint b(void) { return next(); }',
    },
    "header_static_in_cpp": {
        "u.h": GUARD + "static int next() { static int n; return ++n; }",
        "a.cc": '#include "u.h"\nint a() { return next(); }',
        "b.cc": '#include "u.h"\nint b() { return next(); }',
    },
    "macro_static": {
        "u.h": GUARD + "#define STATE static int",
        "a.c": '#include "u.h"\nSTATE count;\nint a(void) { return ++count; }',
        "b.c": '#include "u.h"\nSTATE count;\nint b(void) { return ++count; }',
    },
    "system_macro": {
        "a.c": "#include <limits.h>\nint a(void) { return 1; }",
        "b.c": "#ifndef PATH_MAX\n#define PATH_MAX 1\n#endif\nint b() { return PATH_MAX; }",
    },
    "overload": {
        "u.h": GUARD + "inline int f(double) { return 1; }",
        "a.cc": "int f(int) { return 2; }\nint a() { return 1; }",
        "b.cc": '#include "u.h"\nint b() { return f(1); }',
    },
    "system_overload": {
        "a.cc": "#include <math.h>\nint a() { return 1; }",
        "b.cc": "#include <cstdlib>\nint b() { double x = -1.5; return abs(x) * 2 - 1; }",
    },
}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_batching_does_not_change_what_a_program_means(cli, project, compiler):
    cmake = HEAD.replace("app C", "app C CXX")
    main = "#include <stdio.h>\nint a(), b();\n"
    main += 'int main() { int first = a(); printf("%d %d\\n", first, b()); }'
    for name, files in CHANGED_BY_A_NAIVE_BATCH.items():
        suffix = "c" if "a.c" in files else "cc"
        support.write(project / "src" / name, files | {f"main.{suffix}": main})
        sources = " ".join(f"{name}/{stem}.{suffix}" for stem in ("a", "b", "main"))
        cmake += f"add_executable({name} {sources})\ninstall(TARGETS {name})\n"
    support.write(project, recipe(BATCH) | {"src/CMakeLists.txt": cmake})
    bundle = build(cli, "--compiler", compiler)["path"]
    for name in CHANGED_BY_A_NAIVE_BATCH:
        assert (name, cli("run", bundle, "--", name).stdout) == (name, "1 1\n")


def test_the_bytes_are_the_same_without_a_sandbox(cli, project):
    code = '#include "large.h"\nstatic int apart;\nconst char *%s(void) { return __FILE__; }'
    parts = {name: code % name for name in "abcd"}
    files = library(**parts)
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
    files = library(**parts)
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
