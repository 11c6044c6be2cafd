from tests import support
from tests.builders.rebuilding import HEAD, RECIPE, build, clean, compiled, log, prints

MAIN = '#include <stdio.h>\n#include "made.h"\nint other(void);\nint main(void) { printf("%d %d\\n", MADE, other()); }'
APP = """
    add_executable(app main.c other.c made.h)
    target_include_directories(app PRIVATE ${CMAKE_BINARY_DIR})
    install(TARGETS app)
"""
FILES = {"recipe.yaml": RECIPE, "src/main.c": MAIN, "src/other.c": "int other(void) { return 1; }"}


def test_a_custom_command_runs_again_but_the_same_output_compiles_nothing(cli, project):
    # It reads other.c without saying so.
    generate = "add_custom_command(OUTPUT made.h COMMAND sh ${CMAKE_SOURCE_DIR}/make.sh ${CMAKE_SOURCE_DIR}/other.c)"
    script = 'echo "#define MADE $(grep -c int "$1")" > made.h'
    support.write(
        project, FILES | {"src/CMakeLists.txt": HEAD + generate + APP, "src/make.sh": script}
    )
    assert prints(cli, build(cli)) == "1 1"

    support.write(project, {"src/other.c": "int other(void) { return 2; }"})
    assert prints(cli, build(cli)) == "1 2"
    assert "Generating made.h" in log(cli)
    assert compiled(cli) == ["other.c"]

    support.write(project, {"src/other.c": "int two = 2;\nint other(void) { return two; }"})
    bundle = build(cli)
    assert prints(cli, bundle) == "2 2"
    assert clean(cli)["sha256"] == bundle["sha256"]


def configured(value, more=""):
    return f"{HEAD}set(VALUE {value})\nconfigure_file(made.h.in made.h)\n{APP}{more}"


def test_after_an_edit_that_cmake_must_see_only_what_it_affects_is_compiled(cli, project):
    support.write(
        project,
        FILES | {"src/CMakeLists.txt": configured(1), "src/made.h.in": "#define MADE @VALUE@"},
    )
    build(cli)

    support.write(project, {"src/CMakeLists.txt": "if("})
    cli("build", ".", "--arch", "aarch64", status=1)
    support.write(project, {"src/CMakeLists.txt": configured(2)})
    assert prints(cli, build(cli)) == "2 1"
    assert compiled(cli) == ["main.c"]

    more = "target_sources(app PRIVATE new.c)\nset_property(SOURCE other.c PROPERTY COMPILE_OPTIONS -O0)"
    support.write(project, {"src/CMakeLists.txt": configured(2, more), "src/new.c": "int new;"})
    bundle = build(cli)
    assert sorted(compiled(cli)) == ["new.c", "other.c"]
    assert clean(cli)["sha256"] == bundle["sha256"]

    # Beside main.c, it hides the one in the build folder.
    support.write(project, {"src/made.h": "#define MADE 3"})
    assert prints(cli, build(cli)) == "3 1"


def test_a_file_that_only_the_assembler_reads_is_never_stale(cli, project):
    other = 'asm("blob: .incbin \\"" BLOB "\\"\\n.balign 4");\nextern char blob[];\nint other(void) { return blob[0]; }'
    more = 'target_compile_definitions(app PRIVATE BLOB="${CMAKE_SOURCE_DIR}/blob")'
    files = {"src/other.c": other, "src/blob": b"\1", "src/made.h.in": "#define MADE @VALUE@"}
    support.write(project, FILES | files | {"src/CMakeLists.txt": configured(1, more)})
    build(cli)
    support.write(project, {"src/CMakeLists.txt": configured(2, more)})
    build(cli)
    assert compiled(cli) == ["main.c"]
    support.write(project, {"src/blob": b"\7"})
    assert prints(cli, build(cli)) == "2 7"
