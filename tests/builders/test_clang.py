"""A recipe or a flag chooses clang, which then keeps every promise that gcc keeps."""

import pytest

from buildctl.bundle import archive
from tests import support
from tests.builders import conan_support, test_current_code, test_platform_cpu
from tests.builders.toolchain_support import build, output_of, refusal, write_project

CLANG = "compiler: clang\n"
APP = "add_executable(app main.c)\ninstall(TARGETS app)\n"
TELLS_COMPILER = {
    "main.c": """
        #include <stdio.h>
        int main(void) {
        #ifdef __clang__
          puts("clang");
        #else
          puts("gcc");
        #endif
        }
    """
}


def test_the_flag_overrides_the_recipe_and_shows_in_the_name(cli, project, tmp_path):
    write_project(project, APP, TELLS_COMPILER, recipe=CLANG)
    own = build(cli)
    other = build(cli, "--compiler", "GCC")
    assert (own.name, output_of(cli, own, "app")) == ("project-1-linux-aarch64.tar.zst", "clang")
    assert other.name == "project-1-linux-aarch64-gcc.tar.zst"
    assert output_of(cli, other, "app") == "gcc"
    assert "clang" not in archive.read_manifest(other).build.conda
    cli("reproduce", other)

    cli("publish", own, other, "--to", tmp_path / "remote")
    (pulled,) = cli.json("pull", "project", "--from", tmp_path / "remote")["bundles"]
    assert pulled["path"].endswith(own.name)
    assert "did you mean `clang`" in refusal(cli, "--compiler", "clnag", status=2)


def test_a_platform_with_one_compiler_uses_it_but_refuses_the_flag(cli, project):
    board = "schema: 1\nextends: linux-aarch64\ntoolchain: {clang: {conda: []}}\n"
    write_project(project, APP, TELLS_COMPILER, recipe=CLANG)
    support.write(project, {"toolchains/board.yaml": board})
    assert output_of(cli, build(cli, "--platform", "board"), "app") == "gcc"
    error = refusal(cli, "--platform", "board", "--compiler", "clang", status=2)
    assert "has only its own compiler" in error


@pytest.mark.parametrize("arch", ["aarch64", "x86_64"])
def test_current_code_runs_and_has_the_same_bytes_with_no_sandbox(cli, project, tmp_path, arch):
    rules = test_current_code.RULES.replace("add_compile_options(-flto)", "")
    recipe = CLANG + "cmake: {build-type: RelWithDebInfo}"
    write_project(project, rules, test_current_code.SOURCES, recipe=recipe, languages="C CXX")
    bundle = build(cli, arch=arch)
    for program in ("calls_once", "opens", "static"):
        assert output_of(cli, bundle, program) == "7", program

    if arch == "aarch64":
        elsewhere = support.Cli(project, support.new_store(tmp_path / "another store"))
        again = build(elsewhere, "--out", "other", env={"BUILDCTL_SANDBOX": "off"})
        assert again.read_bytes() == bundle.read_bytes()


@pytest.mark.parametrize(
    ("rules", "feature"),
    [
        ("find_package(OpenMP)", "OpenMP"),
        ("add_compile_options(-flto)", "link-time optimisation"),
        ("add_compile_options(--coverage)\nadd_link_options(--coverage)", "coverage counters"),
    ],
)
def test_a_feature_that_clang_lacks_is_never_lost_silently(cli, project, rules, feature):
    write_project(project, f"{rules}\n{APP}", TELLS_COMPILER, recipe=CLANG)
    error = refusal(cli)
    assert feature in error and "--compiler gcc" in error
    assert build(cli, "--compiler", "gcc").is_file()


def test_going_without_link_time_optimisation_is_said_and_keeps_new_on_gcc(cli, project):
    rules = "include(CheckIPOSupported)\n"
    rules += "check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)\n"
    write_project(project, rules + APP, TELLS_COMPILER, recipe=CLANG)
    assert "is built without link-time optimisation" in cli("build").stderr
    cli("new", "src")
    assert "clang" not in (project / "src/recipe.yaml").read_text().replace("with clang", "")


@pytest.mark.parametrize("arch", ["aarch64", "x86_64"])
def test_sanitizers_work(cli, project, arch):
    source = """
        #include <stdlib.h>
        int main(int words, char **unused) {
          volatile char *four = malloc(4);
          volatile int shifted = 1 << (words * 20);
          four[words + 2] = 1;
          free((void *)four);
        }
    """
    flags = "cmake: {build-type: Debug, flags: ['-fsanitize=address,undefined']}"
    write_project(project, APP, {"main.c": source}, recipe=CLANG + flags)
    bundle = build(cli, arch=arch)
    cli("run", bundle, "app")
    report = cli("run", bundle, "app", "overflow", status=1).stderr
    assert "shift exponent 40" in report
    assert "heap-buffer-overflow" in report and "main.c:5" in report


def test_the_platforms_cpu_is_respected(cli, project):
    probe = test_platform_cpu.probe
    rules = probe("SSE2", 'asm volatile("paddd %xmm0, %xmm1");')
    rules += probe("AVX2", 'asm volatile("vpaddd %ymm0, %ymm1, %ymm2");', "-mavx2")
    rules += probe("BUILTIN_SSE4", 'return !__builtin_cpu_supports("sse4.2");')
    rules += 'if(NOT SSE2 OR AVX2 OR BUILTIN_SSE4)\nmessage(FATAL_ERROR "A probe lied.")\nendif()\n'
    rules += "add_compile_options(-march=native)\n" + APP
    write_project(project, rules, test_platform_cpu.SOURCES, recipe=CLANG)
    assert output_of(cli, build(cli, arch="x86_64"), "app") == "any CPU"

    newer = "-march=armv8.2-a+dotprod"
    write_project(project, f"add_compile_options({newer})\n{APP}", {}, recipe=CLANG)
    assert f"bin/app is compiled with {newer}" in refusal(cli)


def test_conan_packages_are_built_with_it_too(cli, project, tmp_path):
    home = support.write(tmp_path / "conan", {"remotes.json": '{"remotes": []}'})
    conan = "{requires: [answer/1.0], index: ../index}"
    support.write(project, conan_support.package("answer", "__clang_major__"))
    support.write(project, conan_support.program("answer", conan, more=CLANG))
    bundle = build(cli, "./app", env={"CONAN_HOME": str(home)})
    assert output_of(cli, bundle, "app") == "23"
