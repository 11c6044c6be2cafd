"""The library in a bundle is the very file that the linker used."""

import pytest

from buildctl.bundle import archive
from tests.builders.toolchain_support import (
    build,
    output_of,
    prebuild,
    refusal,
    unpacked,
    write_project,
)

MAIN = "int puts(const char *); const char *v(void); int main(void) { puts(v()); }"
OUTER = "const char *inner(void); const char *v(void) { return inner(); }"
LINKS_RELEASE = """
add_executable(app main.c)
target_link_libraries(app ${CMAKE_SOURCE_DIR}/release/libv.so)
install(TARGETS app)
"""


def saying(path, text, function="v"):
    return prebuild(path, f'const char *{function}(void) {{ return "{text}"; }}')


@pytest.fixture
def two_copies(project):
    return {kind: saying(project / f"src/{kind}/libv.so", kind) for kind in ("debug", "release")}


def test_the_linked_copy_is_bundled_unchanged(cli, project, two_copies, tmp_path):
    write_project(project, LINKS_RELEASE, {"main.c": MAIN})
    bundle = build(cli)
    assert output_of(cli, bundle, "app") == "release"
    bundled = unpacked(bundle, tmp_path / "out") / "lib/libv.so"
    assert bundled.read_bytes() == two_copies["release"].read_bytes()


@pytest.mark.parametrize(
    "rules",
    [
        "install(FILES debug/libv.so DESTINATION lib)",
        """
        add_executable(other main.c)
        target_link_libraries(other -L${CMAKE_SOURCE_DIR}/debug v)
        install(TARGETS other)
        """,
    ],
    ids=["installed", "linked"],
)
def test_two_files_cannot_claim_one_name(cli, project, two_copies, rules):
    write_project(project, LINKS_RELEASE + rules, {"main.c": MAIN})
    error = refusal(cli)
    assert "two different files are called libv.so" in error
    assert "src/release/libv.so" in error


def test_a_prebuilt_file_is_followed_along_its_runpath(cli, project):
    saying(project / "src/a/libinner.so", "decoy", "inner")
    inner = saying(project / "src/z/libinner.so", "meant", "inner")
    outer = prebuild(project / "src/lib/libv.so", OUTER, inner, "-Wl,-rpath,$ORIGIN/../z")
    prebuild(project / "src/bin/app", MAIN, outer)
    write_project(project, "", {}, recipe="bundle: {bin/app: $(sources.project)/bin/app}")
    assert output_of(cli, build(cli), "app") == "meant"


def test_a_library_is_not_taken_from_just_anywhere(cli, project):
    prebuild(project / "src/bin/app", MAIN, saying(project / "src/tests/data/libv.so", "stray"))
    write_project(project, "", {}, recipe="bundle: {bin/app: $(sources.project)/bin/app}")
    assert "libv.so" in refusal(cli)


def test_an_installed_vendor_library_brings_its_neighbour(cli, project):
    inner = saying(project / "src/release/libinner.so", "beside", "inner")
    prebuild(project / "src/release/libv.so", OUTER, inner)
    rules = LINKS_RELEASE + "install(FILES release/libv.so DESTINATION lib)"
    write_project(project, rules, {"main.c": MAIN})
    assert output_of(cli, build(cli), "app") == "beside"


def test_a_library_without_a_soname_is_known_by_its_file(cli, project):
    bare = prebuild(project / "src/release/v", 'char *v(void) { return "bare"; }', "-shared")
    bare.rename(bare.with_name("libv.so"))
    write_project(project, LINKS_RELEASE, {"main.c": MAIN})
    assert output_of(cli, build(cli), "app") == "bare"


@pytest.mark.parametrize("arch", ["aarch64", "x86_64"])
def test_the_toolchains_libraries_come_only_when_the_device_lacks_them(cli, project, arch):
    rules = "add_executable(app main.cc)\ninstall(TARGETS app)\n"
    write_project(project, rules, {"main.cc": "int main() { delete new int; }"}, languages="CXX")
    names = archive.read_manifest(build(cli, arch=arch)).files
    assert not [name for name in names if name.startswith("lib/")]

    main = """
        #include <filesystem>
        #include <omp.h>
        int main() { return !std::filesystem::exists("/") || omp_get_thread_num(); }
    """
    rules += "target_link_options(app PRIVATE -fopenmp)"
    write_project(project, rules, {"main.cc": main}, languages="CXX")
    bundle = build(cli, arch=arch)
    manifest = archive.read_manifest(bundle)
    assert manifest.files["lib/libstdc++.so.6"].size < 4_000_000
    from_toolchain = {each.name for each in manifest.components if each.origin == "toolchain"}
    assert {"libstdc++.so.6", "libgomp.so.1"} <= from_toolchain
    assert output_of(cli, bundle, "app") == ""
