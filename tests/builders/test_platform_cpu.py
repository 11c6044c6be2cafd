"""A bundle is for the platform's CPU, whatever the project asks and the build machine has."""

import pytest

from tests import support
from tests.builders.toolchain_support import build, output_of, refusal, write_project

APP = "add_executable(app main.c)\ninstall(TARGETS app)\n"
MAIN = """
    #include <stdio.h>
    int main(void) {
    #if defined __SSE4_2__ || defined __ARM_FEATURE_DOTPROD
      puts("new CPU");
    #else
      puts("any CPU");
    #endif
    }
"""
KERNEL = "int n; int kernel(void) { return __atomic_fetch_add(&n, 1, 5); }"
SOURCES = {"main.c": MAIN, "kernel.c": KERNEL}
NEWER = {"aarch64": "-march=armv8.2-a+dotprod", "x86_64": "-mavx2"}
ARCHITECTURES = pytest.mark.parametrize("arch", list(NEWER))


def probe(name, body, flags="", headers=""):
    return f"""
include(CheckCSourceRuns)
set(CMAKE_REQUIRED_FLAGS "{flags}")
check_c_source_runs([[{headers}\nint main(void) {{ {body} }}]] {name})
if({name})
  file(APPEND ${{CMAKE_BINARY_DIR}}/passed "{name} ")
endif()
"""


def passed_probes(cli, project, arch, probes):
    rules = "".join(probes) + "file(READ ${CMAKE_BINARY_DIR}/passed PASSED)\n" + APP
    rules += 'target_compile_definitions(app PRIVATE "PASSED=\\"${PASSED}\\"")'
    main = "int puts(const char *); int main(void) { puts(PASSED); }"
    write_project(project, rules, {"main.c": main})
    return output_of(cli, build(cli, arch=arch), "app").split()


def test_a_probe_that_crashes_has_failed(cli, project):
    probes = [
        probe("PLAIN", "return 0;"),
        probe("DOTPROD", 'asm volatile("sdot v0.4s, v1.16b, v2.16b");', NEWER["aarch64"]),
        probe("NULL_POINTER", "*(volatile int *)0 = 1;"),
    ]
    assert passed_probes(cli, project, "aarch64", probes) == ["PLAIN"]


def test_a_probe_learns_nothing_of_the_build_machine(cli, project):
    leaf = "unsigned a, b, c, d; __get_cpuid(1, &a, &b, &c, &d);"
    probes = [
        probe("SSE2", 'asm volatile("paddd %xmm0, %xmm1");', "-pipe"),
        probe("SSE4", 'asm volatile("pmulld %xmm0, %xmm1");'),
        probe("AVX2", 'asm volatile("vpaddd %ymm0, %ymm1, %ymm2");', "-mavx2"),
        probe("BUILTIN_SSE2", '__builtin_cpu_init(); return !__builtin_cpu_supports("sse2");'),
        probe("BUILTIN_SSE4", 'return !__builtin_cpu_supports("sse4.2");'),
        probe("CPUID_SSE2", leaf + "return !(d & bit_SSE2);", headers="#include <cpuid.h>"),
        probe("CPUID_SSE4", leaf + "return !(c & bit_SSE4_2);", headers="#include <cpuid.h>"),
        probe("NULL_POINTER", "*(volatile int *)0 = 1;"),
    ]
    assert passed_probes(cli, project, "x86_64", probes) == ["SSE2", "BUILTIN_SSE2", "CPUID_SSE2"]


@ARCHITECTURES
def test_native_means_the_platforms_cpu(cli, project, arch):
    rules = "add_compile_options(-march=native -mcpu=native -mtune=native)\n" + APP
    write_project(project, rules, SOURCES)
    assert output_of(cli, build(cli, arch=arch), "app") == "any CPU"


@ARCHITECTURES
def test_a_program_for_a_newer_cpu_is_refused(cli, project, arch):
    rules = APP + f"target_compile_options(app PRIVATE {NEWER[arch]})\n"
    write_project(project, rules + "add_library(plain kernel.c)", SOURCES)
    assert f"bin/app is compiled with {NEWER[arch]}" in refusal(cli, arch=arch)
    # This time the objects come from the cache.
    support.write(project, {"src/unused.txt": ""})
    assert "a platform of your own" in refusal(cli, arch=arch)


def test_a_platform_with_that_cpu_is_the_remedy(cli, project):
    rules = "add_library(kernel kernel.c)\ninstall(TARGETS kernel)"
    write_project(project, rules, SOURCES, recipe=f"cmake: {{flags: [{NEWER['aarch64']}]}}")
    assert "all of project is compiled with" in refusal(cli)
    board = "schema: 1\nextends: linux-aarch64\ncpu: cortex-a76\n"
    support.write(project, {"toolchains/board.yaml": board})
    assert build(cli, "--platform", "board").is_file()


@ARCHITECTURES
def test_kernels_that_are_chosen_at_run_time_are_allowed(cli, project, arch):
    harmless = {"aarch64": "-mbranch-protection=standard", "x86_64": "-mtune=haswell"}
    rules = f"""
        add_compile_options({harmless[arch]})
        add_executable(app main.c kernel.c)
        set_source_files_properties(kernel.c PROPERTIES COMPILE_OPTIONS {NEWER[arch]})
        add_library(module MODULE kernel.c)
        install(TARGETS app module DESTINATION bin)
    """
    write_project(project, rules, SOURCES)
    assert output_of(cli, build(cli, arch=arch), "app") == "any CPU"
