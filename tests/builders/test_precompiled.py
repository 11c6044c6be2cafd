"""These tests check that precompiled headers are used where they pay, and change no meaning."""

import re

import pytest

from tests import support
from tests.builders.rebuilding import HEAD, RECIPE, build, clean, compiled, log, prints

COMPILERS = pytest.mark.parametrize("compiler", ["gcc", "clang"])
ONCE = "#pragma once\n"
# Large enough to pay, and quick to compile.
LARGE = ONCE + f"int {'unused' * 200}(void);\n" * 1000
USERS = "abcd"


def guarded(name, text):
    return f"#ifndef {name}\n#define {name}\n{text}\n#endif\n"


def default(value):
    return ONCE + f"#ifndef VALUE\n#define VALUE {value}\n#endif\n"


def including(*names):
    return "".join(f'#include "{name}.h"\n' for name in names)


def case(opening, value, files, expected, **own_openings):
    """Give a library's files. Each source has an opening, and a function that returns the value."""
    openings = dict.fromkeys(USERS, opening) | own_openings
    sources = {
        f"{name}.c": f"{text}\nint FUNCTION_{name[-1]}(void) {{ return {value}; }}\n"
        for name, text in openings.items()
    }
    return sources | files, expected


LARGE_FIRST = "#include <large.h>\n"
# Each of these begins with a header that pays, and goes on with a trap.
CASES = {
    "order": case(
        LARGE_FIRST + including("small", "big"),
        "VALUE",
        {"small.h": default(4), "big.h": default(64)},
        "4 4 4 4 64",
        e=LARGE_FIRST + including("big", "small"),
    ),
    "same_name_in_another_folder": case(
        LARGE_FIRST + including("x"),
        "VALUE",
        {"x.h": default(1), "inner/x.h": default(2)},
        "1 1 1 1 2",
        **{"inner/e": LARGE_FIRST + including("x")},
    ),
    "macro_before_the_header": case(
        LARGE_FIRST + including("x"),
        "VALUE",
        {"x.h": default(1)},
        "1 1 1 1 2",
        e=LARGE_FIRST + "#define VALUE 2\n" + including("x"),
    ),
    "no_guard": case(
        LARGE_FIRST + including("x"),
        "VALUE",
        {"x.h": "#ifdef VALUE\n#undef VALUE\n#define VALUE 2\n#else\n#define VALUE 1\n#endif\n"},
        "1 1 1 1",
    ),
    "guard_undefined_later": case(
        LARGE_FIRST + including("x", "y"),
        "VALUE",
        {
            "x.h": guarded("X_H", "#undef VALUE\n#define VALUE 1"),
            "y.h": ONCE + "#undef X_H\n#undef VALUE\n#define VALUE 2\n",
        },
        "2 2 2 2",
    ),
    "assert_replaced_later": case(
        LARGE_FIRST + "#include <assert.h>\n" + including("x"),
        "(assert(0), own)",
        {"x.h": ONCE + "static int own;\n#undef assert\n#define assert(x) (own = 7)\n"},
        "7 7 7 7",
    ),
    "own_guard_is_tested": case(
        LARGE_FIRST + including("x"),
        "VALUE",
        {
            "x.h": ONCE + "#ifdef E_H\n#define VALUE 2\n#else\n#define VALUE 1\n#endif\n",
            "e.h": guarded("E_H", LARGE_FIRST + including("x")),
        },
        "1 1 1 1 2",
        e=including("e"),
    ),
    "cycle": case(
        LARGE_FIRST + including("x"),
        "VALUE",
        {
            "x.h": ONCE + "extern int code;\n" + including("e") + default(2),
            "e.h": ONCE + LARGE_FIRST + including("x") + default(1),
        },
        "1 1 1 1 2",
        e=including("e"),
    ),
    "include_level": case(
        LARGE_FIRST + including("x"),
        "LEVEL",
        {"x.h": ONCE + "enum { LEVEL = __INCLUDE_LEVEL__ };", "e.h": ONCE + including("x")},
        "1 1 1 1 2",
        e=LARGE_FIRST + including("e"),
    ),
    "base_file": case(
        LARGE_FIRST + including("x"),
        "base[sizeof base - 4] - 'a'",
        {"x.h": ONCE + "static const char base[] = __BASE_FILE__;"},
        "0 1 2 3",
    ),
    "counter": case(
        LARGE_FIRST + including("x"),
        "10 * SECOND + __COUNTER__",
        {"x.h": ONCE + "enum { FIRST = __COUNTER__, SECOND = __COUNTER__ };"},
        "12 12 12 12",
    ),
    "lasting_pragma": case(
        LARGE_FIRST + including("x"),
        "sizeof(struct { char c; int i; })",
        {"x.h": ONCE + "#pragma pack(1)\n"},
        "5 5 5 5",
    ),
    "pushed_macro": case(
        LARGE_FIRST + including("x") + '#pragma pop_macro("VALUE")\n',
        "VALUE",
        {"x.h": default(1) + '#pragma push_macro("VALUE")\n#undef VALUE\n#define VALUE 2\n'},
        "1 1 1 1",
    ),
    "silenced_warning": case(
        LARGE_FIRST + including("x") + "static int never_used;",
        "1",
        {"x.h": ONCE + '#pragma GCC diagnostic ignored "-Wunused-variable"\n'},
        "1 1 1 1",
    ),
    "header_that_cannot_stand_alone": case(
        LARGE_FIRST + including("x") + "1};",
        "VALUE",
        {"x.h": ONCE + "enum { VALUE =\n"},
        "1 1 1 1",
    ),
}


def lay_out(project, cases, cmake="", settings=""):
    """Write a project with a library for each case, and a program that prints a line for each."""
    lists = HEAD + "include_directories(include)\n"
    lists += "add_compile_options(-Wall -Werror -Wno-pragma-pack)\n"
    lists += "add_executable(app main.c)\ninstall(TARGETS app)\n"
    main = "#include <stdio.h>\nint main(void) {\n"
    for name, (files, _) in cases.items():
        support.write(
            project / "src" / name,
            {path: text.replace("FUNCTION", name) for path, text in files.items()},
        )
        sources = [path for path in files if path.endswith(".c")]
        lists += f"add_library({name} {' '.join(f'{name}/{path}' for path in sources)})\n"
        lists += f"target_compile_definitions({name} PRIVATE CASE_{name})\n"
        lists += f"target_link_libraries(app {name})\n"
        main += f'printf("{name}");\n'
        for function in (f"{name}_{path[-3]}" for path in sources):
            main += f'int {function}(void); printf(" %d", {function}());\n'
        main += 'puts("");\n'
    files = {"CMakeLists.txt": lists + cmake, "main.c": main + "}\n", "include/large.h": LARGE}
    support.write(project / "src", files)
    support.write(project, {"recipe.yaml": f"{RECIPE}cmake: {{{settings}}}\n"})


def expected(cases):
    return "\n".join(f"{name} {values}" for name, (_, values) in cases.items())


def users(cli):
    """Give the sources that the last build has compiled with a precompiled header."""
    (file,) = cli.store.glob("work/*/root/build/buildctl.ninja")
    return set(re.findall(r"FAST = -include \S+ \S+/src/app/(\S+)", file.read_text()))


@COMPILERS
def test_a_precompiled_header_changes_no_meaning(cli, project, compiler):
    lay_out(project, CASES)
    assert prints(cli, build(cli, "--compiler", compiler)) == expected(CASES)
    assert users(cli) >= {f"{name}/{user}.c" for name in CASES for user in USERS}
    assert log(cli).count("do not compile by themselves") == 1


@pytest.mark.slow
@COMPILERS
def test_the_cases_expect_what_a_plain_build_gives(cli, project, compiler):
    lay_out(project, CASES, settings="precompile: false")
    assert prints(cli, build(cli, "--compiler", compiler)) == expected(CASES)
    assert users(cli) == set()


OWN_HEADERS = {
    "lib": case(
        "",
        "VALUE",
        {f"{name}.h": guarded(f"{name}_H", LARGE_FIRST + including("x")) for name in "abcde"}
        | {"x.h": default(1)},
        "1 1 1 1 1",
        **{name: "/* A licence. */\n" + including(name) for name in "abcde"},
    )
}


@COMPILERS
def test_edits_compile_only_what_they_touch_and_give_the_bytes_of_a_clean_build(
    cli, project, compiler
):
    choice = ("--compiler", compiler)
    lay_out(project, OWN_HEADERS, settings="build-type: RelWithDebInfo")
    assert prints(cli, build(cli, *choice)) == "lib 1 1 1 1 1"
    assert len(users(cli)) == 5

    support.write(project, {"src/lib/a.c": including("a") + "int lib_a(void) { return 2; }"})
    assert prints(cli, build(cli, *choice)) == "lib 2 1 1 1 1"
    assert compiled(cli) == ["a.c"]
    assert "Looking at the headers" not in log(cli)

    support.write(project, {"src/lib/x.h": default(3)})
    assert prints(cli, build(cli, *choice)) == "lib 2 3 3 3 3"

    support.write(project, {"src/lib/b.h": default(4)})
    bundle = build(cli, *choice)
    assert prints(cli, bundle) == "lib 2 4 3 3 3"
    assert compiled(cli) == ["b.c"]
    assert len(users(cli)) == 4
    other = clean(cli, *choice, "--jobs", "1", env={"BUILDCTL_SANDBOX": "off"})
    assert other["sha256"] == bundle["sha256"]


def test_headers_are_looked_at_again_after_an_edit_or_damage_to_the_store(cli, project):
    files, _ = CASES["no_guard"]
    lay_out(project, {"lib": (files | {"x.h": default(5)}, "")})
    assert prints(cli, build(cli)) == "lib 5 5 5 5"
    support.write(project, {"src/lib/x.h": files["x.h"]})
    assert prints(cli, build(cli)) == "lib 1 1 1 1"

    (kept,) = cli.store.glob("scans/*.answers")
    kept.write_bytes(kept.read_bytes()[:-1] + b"?")
    support.write(project, {"src/lib/a.c": files["a.c"].replace("FUNCTION", "lib") + "\n"})
    assert prints(cli, build(cli)) == "lib 1 1 1 1"
    assert "Looking at the headers" in log(cli)


def test_an_error_is_reported_as_a_plain_build_reports_it(cli, project):
    lay_out(project, {"lib": case(LARGE_FIRST + including("x"), "1", {"x.h": ONCE + "wrong;"}, "")})
    error = cli("build", ".", "--arch", "aarch64", status=1).stderr
    assert "src/lib/x.h:2:1: error" in error
    assert ".buildctl/" not in error


def test_sources_are_left_alone_where_nothing_is_known_or_gained(cli, project):
    plain = case(LARGE_FIRST + including("x"), "VALUE", {"x.h": default(1)}, "1 1 1 1")
    cases = dict.fromkeys(("forced", "own_precompiled", "quoted_folder"), plain)
    cases["small"] = case("#include <stdio.h>\n", "1", {}, "1 1 1 1")
    # The generator names no output, and its header hides the one that is there at first.
    files, _ = case("#include <hidden.h>\n", "VALUE", {"new.h": default(2)}, "")
    cases["generated"] = (files | {"old/hidden.h": ONCE + LARGE_FIRST + default(1)}, "2 2 2 2")
    cmake = """
        target_compile_options(forced PRIVATE -include stdio.h)
        target_precompile_headers(own_precompiled PRIVATE <stdio.h>)
        target_compile_options(quoted_folder PRIVATE -iquote ${CMAKE_SOURCE_DIR})
        target_include_directories(generated PRIVATE ${CMAKE_BINARY_DIR} generated/old)
        add_custom_target(generator cp ${CMAKE_SOURCE_DIR}/generated/new.h hidden.h)
        add_dependencies(generated generator)
    """
    lay_out(project, cases, cmake)
    assert prints(cli, build(cli)) == expected(cases)
    assert users(cli) == set()


@COMPILERS
def test_ordinary_cpp_gets_a_precompiled_header(cli, project, compiler):
    files = {
        "CMakeLists.txt": HEAD.replace("app C", "app CXX")
        + "add_executable(app a.cc b.cc c.cc d.cc main.cc)\ninstall(TARGETS app)\n",
        "main.cc": "#include <iostream>\nint a(), d();\nint main() { std::cout << a() << d(); }",
    }
    for name in USERS:
        files[f"{name}.h"] = guarded(f"{name}_H", f"#include <iostream>\nint {name}();")
        files[f"{name}.cc"] = including(name) + f"int {name}() {{ return std::cout.good(); }}"
    support.write(project / "src", files)
    support.write(project, {"recipe.yaml": RECIPE})
    assert prints(cli, build(cli, "--compiler", compiler)) == "11"
    assert len(users(cli)) == 5
    assert "plain way" not in log(cli)
