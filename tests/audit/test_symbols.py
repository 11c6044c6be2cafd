"""Symbols are bound as glibc's loader binds them, and each verdict is compared with its own."""

import random

import pytest
from msgspec.structs import replace

from buildctl.recipe.device import Device
from buildctl.recipe.model import Recipe
from buildctl.workflows.audit import audit
from tests import support
from tests.audit import real_loader, samples
from tests.audit.samples import LINUX, audited, brief, host, library, module, program, runpath

CALLS_F = "int f(void); int %s(void) { return f() - 1; }"
CALLS_COS = "double cos(double); double g(double x) { return cos(x); }"
BESIDE = runpath("$ORIGIN")


def verdict(tree, **device):
    """Return the findings in brief, after checking that the real loader agrees with them."""
    recipe = Recipe(schema=1, name="sample", version="1", device=Device(**device))
    findings = audited(tree, device=recipe.device)
    failures = real_loader.failures(tree, recipe=recipe)
    assert bool(findings) == bool(failures), (tree, findings, failures)
    return brief(findings)


@pytest.mark.parametrize("flag", ["-Df=renamed", "-fvisibility=hidden"])
def test_a_library_other_than_the_one_that_was_linked(tree, flag):
    program(tree / "main", library(tree / "libf.so"), BESIDE, source=CALLS_F % "main")
    assert verdict(tree) == []
    library(tree / "libf.so", flag)
    assert verdict(tree) == [("error", "undefined-symbol", "main")]
    assert audited(tree)[0].cause.startswith("needs f, which neither")


def test_a_variable_that_the_program_copies(tree):
    needed = library(tree / "libf.so", source="int count = 1;")
    source = "extern int count; int main(void) { return count; }"
    program(tree / "main", "-fno-pic", "-no-pie", needed, BESIDE, source=source)
    assert verdict(tree) == []
    library(tree / "libf.so")
    assert verdict(tree) == [("error", "undefined-symbol", "main")]


def test_a_version_that_is_there_without_its_symbol(tree):
    needed = samples.versioned_library(tree / "libf.so", "F_1")
    program(tree / "main", needed, BESIDE, source=CALLS_F % "main")
    assert verdict(tree) == []
    samples.versioned_library(tree / "libf.so", "F_1", symbol="other")
    assert verdict(tree) == [("error", "undefined-symbol", "main")]


def test_weak_and_unused_symbols_need_no_definition(tree):
    source = "void *weak() __attribute__((weak)); void *address = weak;"
    library(tree / "libg.so", "-Wl,--undefined=unused", source=source)
    assert verdict(tree) == []


@pytest.mark.parametrize("symbol", ["_private", "pthread_made_up", "_ZNSt7made_upEv", "exp11"])
def test_a_name_that_only_looks_like_the_systems(tree, symbol):
    source = f"void {symbol}(void); void *address = {symbol};"
    library(tree / "libg.so", "-lm", "-lpthread", "-lstdc++", source=source)
    assert verdict(tree) == [("error", "undefined-symbol", "libg.so")]


def test_a_symbol_that_only_the_toolchains_libstdcxx_has(tree):
    source = "void _ZSt21ios_base_library_initv(void); void *all = _ZSt21ios_base_library_initv;"
    program(tree / "main", library(tree / "libg.so", source=source), "-lstdc++", BESIDE)
    assert brief(audited(tree)) == [("error", "undefined-symbol", "libg.so")]
    assert audited(tree, replace(LINUX, glibcxx="3.4.32")) == []


def test_a_sibling_that_is_not_linked(tree):
    host(tree / "main", "libg.so")
    sibling = library(tree / "libf.so")
    library(tree / "libg.so", source=CALLS_F % "g")
    assert verdict(tree) == [("error", "undefined-symbol", "libg.so")]
    [finding] = audited(tree)
    assert finding.cause == "needs f from libf.so, which is not loaded with it"
    assert finding.remedy.startswith("link it with -lf,")
    library(tree / "libg.so", sibling, BESIDE, source=CALLS_F % "g")
    assert verdict(tree) == []


def test_a_system_library_that_is_not_linked(tree):
    module(tree / "plugin.so", source=CALLS_COS)
    assert verdict(tree) == [("error", "undefined-symbol", "plugin.so")]
    assert audited(tree)[0].remedy.startswith("link it with -lm,")
    module(tree / "plugin.so", "-lm", source=CALLS_COS)
    assert verdict(tree) == []


def test_a_plugin_has_what_its_host_has_loaded(tree):
    module(tree / "plugin.so", source=CALLS_COS)
    host(tree / "with-libm", "", "-lstdc++")
    assert verdict(tree) == []
    host(tree / "without-libm", "plugin.so")
    assert verdict(tree) == [("error", "undefined-symbol", "plugin.so")]


def test_a_host_must_export_what_its_plugin_calls(tree):
    module(tree / "plugin.so", source=CALLS_F % "g")
    host(tree / "main", "", source=samples.FUNCTION)
    assert verdict(tree) == [("error", "undefined-symbol", "plugin.so")]
    host(tree / "main", "", "-rdynamic", source=samples.FUNCTION)
    assert verdict(tree) == []


def test_each_program_is_judged_by_itself(tree):
    loose = library(tree / "libg.so", source=CALLS_COS)
    program(tree / "good", loose, "-lm", BESIDE)
    assert verdict(tree) == []
    program(tree / "bad", loose, BESIDE)
    assert verdict(tree) == [("error", "undefined-symbol", "libg.so")]


def test_a_preloaded_library_is_part_of_each_program(tree):
    library(tree / "libf.so")
    program(tree / "main", library(tree / "libg.so", source=CALLS_F % "g"), BESIDE)
    assert verdict(tree) == [("error", "undefined-symbol", "libg.so")]
    assert verdict(tree, environment={"LD_PRELOAD": "$(bundle)/libf.so"}) == []


def test_a_program_that_never_opens_a_library_is_no_host(tree):
    library(tree / "libg.so", source=CALLS_COS)
    program(tree / "main", "-lm")
    assert verdict(tree) == [("warning", "no-host", "libg.so")]


def test_a_host_that_is_not_among_the_files(tree):
    library(tree / "libg.so", source=CALLS_F % "g")
    module(tree / "plugin.so", source=CALLS_F % "g")
    assert {finding.severity for finding in audited(tree)} == {"warning"}
    assert brief(audited(tree, device=Device())) == [
        ("error", "undefined-symbol", "libg.so"),
        ("warning", "undefined-symbol", "plugin.so"),
    ]
    assert audited(tree, device=Device(symbols=["f*"])) == []


def test_modules_may_use_their_interpreter(tree):
    source = "void {0}(), cos(); void *all[] = {{{0}, cos}};"
    module(tree / "core.so", "-w", source=source.format("PyList_New"))
    module(tree / "addon.node", "-w", source=source.format("uv_run"))
    assert audited(tree, device=Device()) == []
    program(tree / "main", tree / "core.so", "-lm")
    assert "missing-library" in [finding.code for finding in audited(tree)]


def test_a_library_of_the_device_hides_symbols_only_in_its_own_process(tree, tmp_path):
    library(tree / "libdriven.so", library(tmp_path / "libdriver.so"), source=CALLS_F % "g")
    program(tree / "driven", tmp_path / "libdriver.so")
    library(tree / "libloose.so", source=CALLS_F % "g")
    findings = audited(tree, device=Device(libraries=["libdriver.so"]))
    assert brief(findings) == [("error", "undefined-symbol", "libloose.so")]


def test_a_device_with_a_newer_glibc_than_the_sysroot(tree, tmp_path):
    samples.needing_version(tree / "libnew.so", "libc.so.6", "GLIBC_2.34", "late", tmp_path)
    library(tree / "libthreads.so", source="int sem_post(); void *address = sem_post;")
    assert audited(tree, replace(LINUX, glibc="2.36")) == []
    assert [finding.code for finding in audited(tree)] == ["symbol-version", "undefined-symbol"]


def test_x86_64_is_bound_against_its_own_sysroot(tree, context):
    compiler = support.toolchain("linux-x86_64") / "bin/x86_64-conda-linux-gnu-gcc"
    command = [compiler, "-shared", "-fPIC"]
    samples.compile_with(command, tree / "loose.so", CALLS_COS, [])
    samples.compile_with(command, tree / "sound.so", CALLS_COS, ["-lm"])
    samples.compile_with(command, tree / "tls.so", samples.static_tls(8192), [])
    assert brief(audit(tree, context=context).findings) == [
        ("error", "static-tls", "tls.so"),
        ("warning", "undefined-symbol", "loose.so"),
    ]


@pytest.mark.parametrize("count", [20, pytest.param(300, marks=pytest.mark.slow)])
def test_random_programs_and_plugins(tree, count):
    outcomes = set()
    for seed in range(count):
        write_random_files(tree / str(seed), random.Random(seed))
        outcomes.add(bool(verdict(tree / str(seed))))
    assert outcomes == {True, False}


def write_random_files(tree, chance):
    """Write three libraries and a host, which use each other and the system, and link some."""
    providers = {"cos": "-lm", "sem_post": "-lpthread", "shm_open": "-lrt", "in_host": "-lc"}
    for number in range(3):
        used = [symbol for symbol in providers if chance.random() < 0.25]
        linked = [providers[symbol] for symbol in used if chance.random() < 0.6]
        source = "".join(f"void {symbol}(); void *{symbol}_{number} = {symbol};" for symbol in used)
        source += f"void f{number}(void) {{}}"
        made = library(tree / f"lib{number}.so", "-w", *linked, BESIDE, source=source)
        providers[f"f{number}"] = made
    linked = [provider for provider in providers.values() if chance.random() < 0.3]
    exports = chance.choice([[], ["-rdynamic"]])
    opened = chance.choice(["", "lib1.so", "lib2.so"])
    host(tree / "main", opened, *linked, *exports, BESIDE, source="void in_host(void) {}")
