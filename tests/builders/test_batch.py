"""These tests check which sources share a run."""

from pathlib import Path

import pytest

from buildctl.builders.batching import batches, outline
from buildctl.builders.batching.includes import CompiledSource, SearchPath
from buildctl.builders.batching.seen_files import SeenFiles
from buildctl.builders.batching.survey import Survey
from buildctl.isolation import NO_ISOLATION
from buildctl.isolation.world import World
from tests import support

GUARD = "#pragma once\n"


def survey_of(folder):
    files = SeenFiles(World(folder, folder, {}, [], NO_ISOLATION))
    return Survey(files, [folder / "system"], {"generated.h"})


def sources(folder, files):
    support.write(folder, files)
    search = SearchPath(survey_of(folder), folder, f"-I{folder}/include")
    return [CompiledSource(str(folder / name), search) for name in files if name.endswith(".c")]


def grouped(folder, files, most=batches.MOST_BYTES_IN_FOLDER):
    chosen = []
    for neighbours in batches.neighbourhoods(sources(folder, files)):
        chosen += batches.choose(neighbours, most)
    return sorted("".join(Path(each.path).stem for each in batch) for batch in chosen)


def including(*names):
    return "".join(f'#include "{name}.h"\n' for name in names)


def default(value):
    return f"{GUARD}#ifndef SIZE\n#define SIZE {value}\n#endif\n"


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("static int a, b[3] = {1, 2}; int shared;", "a b"),
        ("static int a[] = {1}, b, CAPITAL(void);", "a b CAPITAL"),
        ("static inline int f(int x) { static int inner; } int g(void) { return 1; }", "f"),
        ("static void (*handler)(int); typedef int (*Call)(void);", "handler Call"),
        ("struct point { int x; }; struct later;", "point"),
        ("static struct { int x; } state; typedef struct { int y; } Name;", "state Name"),
        ('extern "C" { static int wrapped; } extern const float table[4];', "wrapped table"),
        ('// static int a;\n/* static int b; */ char* s = "static int c;"; static int d;', "d"),
        ("\ufeffstatic \\\r\nint saved;\r\n", "saved"),
    ],
)
def test_private_names(code, names):
    assert outline.of(code.encode()).private == set(names.split())


@pytest.mark.parametrize(
    ("code", "has_variable"),
    [
        ("static int count;", True),
        ("static int next(void) { static int n; return ++n; }", True),
        ('static const char *name = "a";', True),
        ("static void (*handler)(int);", True),
        ("static ALIGNED(16) int count;", True),
        ("static int count __attribute__((unused));", True),
        ("static const int table[2] = {1, 2};", False),
        ("static inline int f(int x[static 1]) { return *x; } static int g(void);", False),
    ],
)
def test_static_variables(code, has_variable):
    assert outline.of(code.encode()).has_static_variable == has_variable


CLASHES = {
    "same static": ("static int count;", "static int count;", {}),
    "static function": ("static int f(int x) { return x; }", "int g() { return f(1L); }", {}),
    "header's macro": (including("h"), "#ifdef FAST\n#endif", {"h.h": "#define FAST"}),
    "macro before a header": ("#define WIDE\n" + including("h"), including("h"), {"h.h": GUARD}),
    "lasting pragma": ("#pragma pack(1)", "", {}),
    "system's switch": (including("h"), "", {"h.h": "#define _FILE_OFFSET_BITS 64"}),
    "too large": ("int a;" * 20_000, "", {}),
    "header's state": (including("h"), including("h"), {"h.h": GUARD + "static int n;"}),
    "static by a chain of macros": (
        including("h") + "OUTER\nint a(void) { return 1; }",
        including("h") + "OUTER\nint b(void) { return 1; }",
        {"h.h": GUARD + "#define OUTER INNER\n#define INNER static int n;"},
    ),
    "header's state by a macro": (
        including("h"),
        including("h"),
        {"h.h": GUARD + "#define STATE static int\nSTATE n;"},
    ),
    "shared header after another": (
        including("wide", "h"),
        including("h"),
        {"wide.h": "#define SIZE 8", "h.h": default(4)},
    ),
    "order of headers": (
        including("g", "h"),
        including("h", "g"),
        {"g.h": default(8), "h.h": default(4)},
    ),
    "system's macro": (
        "#include <limits.h>",
        "#ifndef PATH_MAX\n#define PATH_MAX 9\n#endif",
        {"system/limits.h": "#include <inner.h>", "system/inner.h": "#define PATH_MAX 4096"},
    ),
    "generated header": (including("generated"), including("generated"), {}),
    "counter": ("int a = __COUNTER__;", "int b = __COUNTER__;", {}),
}


@pytest.mark.parametrize("clash", CLASHES)
def test_files_that_could_change_each_other_stay_apart(tmp_path, clash):
    a, b, headers = CLASHES[clash]
    assert grouped(tmp_path, {"a.c": a, "b.c": b, **headers}) == ["a", "b"]


def test_a_shared_header_and_a_source_s_own_macro_are_no_clash(tmp_path):
    text = '#include "h.h"\n#define OWN 1\nint %s(void) { return OWN + SHARED + helper(); }'
    header = GUARD + "#define SHARED 1\nstatic int helper(void) { return 1; }"
    assert grouped(tmp_path, {"a.c": text % "a", "b.c": text % "b", "h.h": header}) == ["ab"]


@pytest.mark.parametrize("change", [{"0_.c": "int x;" * 9000}, {"new_.c": "int x;" * 1000}])
def test_an_edit_or_a_new_source_regroups_only_its_neighbours(tmp_path, change):
    files = {f"{number}_.c": "int x;" * 1000 for number in range(4 * batches.MOST_NEIGHBOURS)}
    before = grouped(tmp_path / "before", files)
    after = grouped(tmp_path / "after", change | files | change)
    regrouped = "".join(set(after) - set(before))
    assert 0 < regrouped.count("_") <= batches.MOST_NEIGHBOURS


def test_a_header_is_found_through_a_link_to_a_folder(tmp_path):
    (tmp_path / "include").symlink_to("elsewhere")
    files = {"a.c": including("h"), "b.c": including("h"), "elsewhere/h.h": "static int n;"}
    assert grouped(tmp_path, files) == ["a", "b"]
