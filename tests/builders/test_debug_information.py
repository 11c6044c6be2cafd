"""Debug information lies beside the bundle, and the build's messages reach the user."""

import re

import pytest

from buildctl.audit import elf_reader
from buildctl.builders.records import build_id
from buildctl.bundle import archive, debug
from buildctl.core import archives, digests, files
from tests.builders.toolchain_support import (
    build,
    output_of,
    prebuild,
    refusal,
    tool,
    unpacked,
    write_project,
)

SOURCES = {
    "main.c": 'int printf(const char *, ...); int v(void); int main(void) { printf("%d", v()); }',
    "v.c": "static __attribute__((noipa)) int hidden(void) { return 7; }\n"
    "int v(void) { return hidden(); }",
}
RULES = """
add_library(v SHARED v.c)
add_executable(app main.c)
target_link_libraries(app v)
install(TARGETS app v)
"""
WITH_DEBUG = "cmake: {build-type: RelWithDebInfo}\n"


def sections(path):
    return {section.name for section in elf_reader.read(path).sections}


def debug_file_of(bundle, file, folder):
    """Return a file's debug information, found as gdb finds it."""
    files.remove(folder)
    archives.unpack(debug.path_of(bundle), folder)
    identity = tool("readelf", "--notes", file).partition("Build ID: ")[2].split()[0]
    return folder / f".build-id/{identity[:2]}/{identity[2:]}.debug"


def test_debug_information_is_split_off(cli, project, tmp_path):
    vendor = prebuild(project / "src/libvendor.so", "int vendor;", "-g", "-Wl,--build-id")
    rules = RULES + "add_library(s STATIC v.c)\ninstall(TARGETS s)\n"
    rules += "install(FILES libvendor.so DESTINATION lib)"
    recipe = WITH_DEBUG + "checks: {symbols: {lib/libv.so: [hidden]}}"
    write_project(project, rules, SOURCES, recipe=recipe)
    bundle = build(cli)
    tree = unpacked(bundle, tmp_path / "out")
    assert output_of(cli, bundle, "app") == "7"
    assert archive.read_manifest(bundle).debug == digests.of_file(debug.path_of(bundle))
    for name in ("bin/app", "lib/libv.so"):
        assert ".debug_info" not in sections(tree / name)
        assert ".debug_line" in sections(debug_file_of(bundle, tree / name, tmp_path / "debug"))
    assert (tree / "lib/libvendor.so").read_bytes() == vendor.read_bytes()
    assert b".debug_info" in (tree / "lib/libs.a").read_bytes()

    debug.path_of(bundle).write_text("damaged")
    assert cli.build("--arch", "aarch64")["cached"]
    cli("verify", bundle)

    write_project(project, RULES, SOURCES)
    assert build(cli) == bundle
    assert not debug.path_of(bundle).exists()
    assert build_id(unpacked(bundle, tmp_path / "release") / "bin/app")


def test_a_stripped_file_has_its_names_in_the_debug_file(cli, project, tmp_path):
    write_project(project, "add_link_options(-s -Wl,--build-id=none)" + RULES, SOURCES)
    bundle = build(cli)
    library = unpacked(bundle, tmp_path / "out") / "lib/libv.so"
    assert ".symtab" not in sections(library)
    assert " hidden" in tool("nm", debug_file_of(bundle, library, tmp_path / "debug"))


def test_a_sanitized_file_stays_whole(cli, project, tmp_path):
    recipe = "cmake: {build-type: Debug, flags: [-fsanitize=undefined]}"
    write_project(project, RULES, SOURCES, recipe=recipe)
    assert ".debug_info" in sections(unpacked(build(cli), tmp_path / "out") / "bin/app")


def test_the_library_of_a_need_brings_its_debug_information(cli, project, tmp_path):
    rules = "add_library(v SHARED v.c)\ninstall(TARGETS v)"
    write_project(project / "base", rules, SOURCES, recipe=WITH_DEBUG)
    rules = "find_library(V v)\nadd_executable(app main.c)\ntarget_link_libraries(app ${V})\n"
    write_project(project, rules + "install(TARGETS app)", SOURCES, recipe="needs: [./base]")
    bundle = build(cli)
    library = unpacked(bundle, tmp_path / "out") / "lib/libv.so"
    assert ".debug_line" in sections(debug_file_of(bundle, library, tmp_path / "debug"))


@pytest.mark.parametrize("arch", ["aarch64", "x86_64"])
def test_the_bytes_are_the_same_without_a_sandbox(cli, project, arch):
    recipe = "cmake: {build-type: RelWithDebInfo, flags: [-flto]}"
    write_project(project, RULES, SOURCES, recipe=recipe)
    first = digests.of_file(build(cli, arch=arch))
    second = build(cli, "--no-cache", arch=arch, env={"BUILDCTL_SANDBOX": "off"})
    assert digests.of_file(second) == first


def test_a_misspelt_build_type_is_refused_unless_the_project_has_it(cli, project):
    recipe = "cmake: {build-type: RelWithDebugInfo}"
    write_project(project, RULES, SOURCES, recipe=recipe)
    error = refusal(cli, status=2)
    assert "recipe.yaml:6" in error
    assert "did you mean `RelWithDebInfo`" in error
    rules = "set(CMAKE_C_FLAGS_RELWITHDEBUGINFO -g)" + RULES
    write_project(project, rules, SOURCES, recipe=recipe)
    assert debug.path_of(build(cli)).is_file()


def test_the_build_type_of_the_call_overrides_the_recipes(cli, project):
    write_project(project, RULES, SOURCES, recipe="cmake: {build-type: MinSizeRel}")
    bundle = build(cli, "--build-type", "debug")
    assert bundle.name == "project-1-linux-aarch64-debug.tar.zst"
    assert debug.path_of(bundle).is_file()
    assert "did you mean `Release`" in refusal(cli, "--build-type", "Relase", status=2)


def test_warnings_are_counted_and_the_log_is_shown_on_request(cli, project):
    sources = SOURCES | {"v.c": "#warning one\n#warning two\n" + SOURCES["v.c"]}
    write_project(project, RULES, sources)
    quiet = cli("build", "--arch", "aarch64")
    assert "2 compiler warnings" in quiet.stdout
    assert "#warning" not in quiet.stderr

    write_project(project, RULES, sources | {"main.c": SOURCES["main.c"] + "\nint edited;"})
    verbose = cli("build", "--arch", "aarch64", "--verbose")
    assert re.search(r"reused \S*v\.c", verbose.stderr)
    assert "src/v.c:2:2: warning: #warning two" in verbose.stderr
    assert "2 compiler warnings" in verbose.stdout
