from pathlib import Path

import pytest

from buildctl.builders.batching import batches, includes, outline, precompiled
from tests import support

GUARD = "#pragma once\n"
LARGE = GUARD + "int function(void);\n" * 40_000


def sources(folder, files):
    support.write(folder, files)
    search = includes.SearchPath(
        includes.survey(folder, folder / "none"), folder, f"-I{folder}/include"
    )
    return [
        includes.Source(str(folder / name), search) for name in files if not name.endswith(".h")
    ]


def grouped(folder, files, seconds=None, most=batches.EDITED):
    chosen = batches.choose(sources(folder, files), seconds or {}, most)
    return ["".join(Path(each.path).stem for each in batch) for batch in chosen]


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("static int a, b[3] = {1, 2}; int shared;", "a b"),
        (
            "static inline int f(int x) { static int inner; return x; } int g(void) { return 1; }",
            "f",
        ),
        ("static void (*handler)(int); typedef int (*Call)(void);", "handler Call"),
        ("struct point { int x; }; struct later; enum class Kind : int { one };", "point Kind"),
        ("class API Leaf final : public Base<int> { }; template <> struct hash<Leaf> { };", "Leaf"),
        (
            "namespace n { namespace { int hidden(int); std::map<int, int> table; } int open(); }",
            "hidden table",
        ),
        ('extern "C" { static int wrapped; } extern const float table[4];', "wrapped table"),
        (
            '// static int a;\n/* static int b; */ char* s = "static int c;"; char q = \'"\'; static int d;',
            "d",
        ),
        ("class Outer::Inner { }; struct Own : Outer::Inner { };", "Own"),
        ("\ufeffstatic \\\r\nint saved;\r\n", "saved"),
    ],
)
def test_private_names(code, names):
    assert outline.of(code.encode()).private == set(names.split())


def test_only_includes_that_are_certain_and_first_are_leading():
    found = outline.of(
        b'#ifndef G\n#define G\n#include <a>\n#if X\n#include <b>\n#endif\nint x;\n#include "c"\n#endif'
    )
    assert (found.includes, found.leading, found.is_guarded) == (
        ["<a>", "<b>", '"c"'],
        ["<a>"],
        True,
    )


@pytest.mark.parametrize(
    "clash",
    [
        {"a.c": "static int count;", "b.c": "static int count;"},
        {"a.c": "static int f(int x) { return x; }", "b.c": "int g() { return f(1L); }"},
        {"a.c": '#include "h.h"', "b.c": "#ifdef FAST\n#endif", "h.h": "#define FAST"},
        {"a.c": '#define WIDE\n#include "h.h"', "b.c": '#include "h.h"', "h.h": GUARD},
        {"a.c": "#pragma pack(1)", "b.c": ""},
        {
            "a.c": "#include <h.h>",
            "b.c": "#include <stdio.h>",
            "include/h.h": "#define _FILE_OFFSET_BITS 64",
        },
        {"a.c": "using namespace n;", "b.c": ""},
        {"a.c": "int a;" * 20_000, "b.c": ""},
    ],
)
def test_files_that_could_change_each_other_stay_apart(tmp_path, clash):
    assert grouped(tmp_path, clash) == ["a", "b"]


def test_a_shared_header_and_a_source_s_own_macro_are_no_clash(tmp_path):
    text = '#include "h.h"\n#define OWN 1\nint %s(void) { return OWN + SHARED + helper(); }'
    header = GUARD + "#define SHARED 1\nstatic int helper(void) { return 1; }"
    assert grouped(tmp_path, {"a.c": text % "a", "b.c": text % "b", "h.h": header}) == ["ab"]


def test_measured_times_bound_a_batch(tmp_path):
    files = {"a.cc": "", "b.cc": "", "slow/a.cc": "", "c.cc": "", "d.cc": ""}
    seconds = {"a.cc": 1, "slow/a.cc": 5, "d.cc": 5}
    assert grouped(tmp_path, files, seconds) == ["abc", "a", "d"]
    assert grouped(tmp_path, files, seconds, batches.PINNED) == ["abac", "d"]


def test_an_edit_regroups_only_its_neighbours(tmp_path):
    files = {f"{number}_.c": "int x;" * 1000 for number in range(3 * batches.NEIGHBOURS)}
    before, after = (
        grouped(tmp_path / "a", files),
        grouped(tmp_path / "b", files | {"0_.c": "int x;" * 9000}),
    )
    assert before != after
    assert before[-6:] == after[-6:]


def test_a_header_is_precompiled_only_for_those_that_surely_read_it_first(tmp_path):
    files = {f"{number}.c": "#include <large.h>" for number in range(6)} | {
        "never.c": "",
        "maybe.c": "#if X\n#include <large.h>\n#endif",
        "prepares.c": "#define X\n#include <large.h>",
        "configured.c": '#include "config.h"\n#include <large.h>',
        "config.h": GUARD + "#define function other",
        "include/large.h": LARGE,
    }
    (chosen,) = precompiled.choose([[source] for source in sources(tmp_path, files)])
    assert (chosen.text, chosen.users) == ("#include <large.h>\n", list(range(6)))


def test_small_headers_are_not_worth_it(tmp_path):
    files = {f"{number}.c": "#include <stdio.h>" for number in range(20)}
    assert precompiled.choose([[source] for source in sources(tmp_path, files)]) == []
