"""It links, but a symbol is missing when it is loaded."""

import pytest

from buildctl.audit import elf_reader, symbols, unresolved
from buildctl.recipe.device import Device
from tests import support
from tests.audit.samples import audited, brief, library, program, runpath, starts

CALLS = "int f(void); int %s(void) { return f() - 1; }"


@pytest.fixture
def tree(tmp_path):
    return tmp_path / "tree"


@pytest.mark.parametrize(
    "flags", [["-Df=renamed"], ["-fvisibility=hidden"]], ids=["gone", "hidden"]
)
def test_a_library_other_than_the_one_that_was_linked(tree, flags):
    main = program(
        tree / "bin/main",
        library(tree / "lib/libf.so"),
        runpath("$ORIGIN/../lib"),
        source=CALLS % "main",
    )
    assert audited(tree) == [] and starts(main)
    library(tree / "lib/libf.so", *flags)
    [finding] = audited(tree)
    assert brief([finding]) == [("error", "undefined-symbol", "bin/main")] and not starts(main)
    assert finding.cause.startswith("needs f, ")


def test_a_library_alone_fails_only_where_a_recipe_could_have_declared_its_host(tree):
    library(tree / "lib/libg.so", source=CALLS % "g")
    assert brief(audited(tree)) == [("warning", "undefined-symbol", "lib/libg.so")]
    assert brief(audited(tree, device=Device())) == [("error", "undefined-symbol", "lib/libg.so")]
    assert audited(tree, device=Device(symbols=["f*"])) == []


def test_what_may_well_load_is_let_be(tree):
    loose = "double cos(double); void *dlopen(), *PyList_New(), *weak() __attribute__((weak));"
    library(
        tree / "lib/libloose.so", source=loose + "void *all[] = {cos, dlopen, PyList_New, weak};"
    )
    library(
        tree / "lib/libbare.so",
        "-nostdlib",
        source='int puts(const char *); void say(void) { puts(""); }',
    )
    program(tree / "lib/libmodule.so", "-shared", "-fPIC", source=CALLS % "g")
    library(tree / "lib/addon.node", source=CALLS % "g")
    assert audited(tree, device=Device()) == []


def test_the_program_or_a_library_of_the_device_may_define_it(tree, tmp_path):
    library(tree / "hosted/libg.so", source=CALLS % "g")
    program(
        tree / "hosted/main",
        "-rdynamic",
        source="int f(void) { return 1; } int main(void) { return 0; }",
    )
    assert audited(tree / "hosted", device=Device()) == []
    library(tree / "driven/libg.so", library(tmp_path / "libdriver.so"), source=CALLS % "g")
    assert audited(tree / "driven", device=Device(libraries=["libdriver.so"])) == []


@pytest.mark.parametrize("arch", ["aarch64", "x86_64"])
def test_every_symbol_of_the_real_system_libraries_is_known(arch):
    top = support.toolchain(f"linux-{arch}")
    system = top / f"{arch}-conda-linux-gnu/sysroot/lib64"
    names = ("anl.so.1", "dl.so.2", "m.so.6", "pthread.so.0", "resolv.so.2", "rt.so.1", "util.so.1")
    paths = [
        *(system / f"lib{name}" for name in names),
        *top.glob(f"lib/gcc/{arch}-*/*/libstdc++.so"),
    ]
    files = [elf_reader.read(path) for path in paths]
    offered = {name for file in files for name in symbols.exported(file) - file.versions}
    offered -= symbols.exported(elf_reader.read(system / "libc.so.6"))
    assert len(offered) > 5000
    assert {name for name in offered if not unresolved.SYSTEM_SYMBOL.fullmatch(name)} == set()


def test_a_build_with_a_source_left_out_fails(cli, project):
    lists = support.cmake_lists("add_library(g SHARED g.c)\ninstall(TARGETS g)")
    support.write(
        project,
        {
            "recipe.yaml": support.recipe("g", ""),
            "src/CMakeLists.txt": lists,
            "src/g.c": CALLS % "g",
        },
    )
    assert "lib/libg.so needs f, which neither" in cli("build", "--arch=aarch64", status=1).stderr
    support.write(project, {"recipe.yaml": support.recipe("g", "device: {symbols: f}")})
    cli("audit", cli.build("--arch=aarch64")["path"])
