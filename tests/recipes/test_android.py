"""The android-aarch64 platform, on a stand-in NDK."""

import os
import shutil

import pytest
import yaml

from buildctl.core import digests
from tests import support
from tests.recipes import upstream_sources
from tests.standins import builds, ndk

APP = {
    "recipe.yaml": """
        schema: 1
        name: app
        version: 1
        sources:
          app: {path: src}
    """,
    "src/CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        project(app CXX)
        include(CheckIPOSupported)
        check_ipo_supported()
        find_library(LOG log REQUIRED)
        add_library(core SHARED core.cpp)
        add_executable(app main.cpp)
        target_link_libraries(app core ${LOG})
        install(TARGETS app core)
    """,
    "src/core.cpp": "int *make() { return new int; }",
    "src/main.cpp": """
        #include <stdio.h>
        int *make();
        int main() { puts(STDIO_GREETING __FILE__); return !make(); }
    """,
}


@pytest.fixture(autouse=True)
def no_sdks(monkeypatch):
    builds.forget_sdks(monkeypatch)


def android(folder):
    return ".", "--os", "android", "--sdk", f"ndk={folder}"


@pytest.mark.parametrize("release", [26, 27, 28, pytest.param(29, marks=pytest.mark.slow), 30])
def test_every_ndk_gives_16_kb_pages_and_a_cxx_runtime_that_has_them(
    cli, project, tmp_path, release
):
    support.write(project, APP)
    bundle = cli.build(*android(ndk.make(tmp_path / "ndk", release)))
    libraries = ["lib/libcore.so"] if release == 26 else ["lib/libc++_shared.so", "lib/libcore.so"]
    assert builds.names(bundle, "lib") == libraries
    tree = builds.unpack(bundle)
    assert {builds.page_size(tree / name) for name in ["bin/app", *libraries]} == {16384}
    assert builds.api_level(tree / "bin/app") == 26
    assert "restricted" not in builds.manifest(bundle)


def test_the_ndk_counts_by_content_and_not_by_place(cli, project, tmp_path):
    support.write(project, support.HELLO)
    builds.edit(project / "src/main.c", '"hello"', "STDIO_GREETING")
    first = cli.build(*android(ndk.make(tmp_path / "ndk")))
    assert builds.names(first, "lib") == []

    moved = (tmp_path / "ndk").rename(tmp_path / "Android Studio ünd so")
    again = cli.build(".", "--os", "android", env={"ANDROID_NDK_HOME": str(moved)})
    assert again == first | {"cached": True}
    elsewhere = support.Cli(project, support.new_store(tmp_path / "other store"))
    assert elsewhere.build(*android(moved)) == first

    builds.edit(moved / ndk.INCLUDE / "stdio.h", '"hello"', '"howdy"')
    assert b"howdy" in (builds.unpack(cli.build(*android(moved))) / "bin/hello").read_bytes()


def test_an_ndk_that_is_too_old_is_refused_before_compiling(cli, project, tmp_path):
    support.write(project, support.HELLO)
    error = cli("build", *android(ndk.make(tmp_path / "ndk", 25)), status=3).stderr
    assert "is version 25.2.9519653" in error
    assert "wants >=26" in error


def test_a_platform_of_your_own_sets_the_api_level_and_the_cxx_runtime(cli, project, tmp_path):
    phone = """
        schema: 1
        extends: android-aarch64
        api: 30
        toolchain:
          defines: {ANDROID_STL: c++_static}
    """
    support.write(project, APP | {"toolchains/phone.yaml": phone})
    bundle = cli.build(".", "--platform", "phone", "--sdk", f"ndk={ndk.make(tmp_path / 'ndk')}")
    assert builds.names(bundle, "lib") == ["lib/libcore.so"]
    assert builds.api_level(builds.unpack(bundle) / "bin/app") == 30


@pytest.mark.slow
def test_a_copy_of_the_ndks_stub_for_a_system_library_is_refused(cli, project, tmp_path):
    support.write(project, support.HELLO)
    folder = ndk.make(tmp_path / "ndk")
    shutil.copy(folder / ndk.LIBRARIES / "26/liblog.so", project / "src")
    with (project / "src/CMakeLists.txt").open("a") as file:
        file.write("install(FILES liblog.so DESTINATION lib)\n")
    assert "liblog.so" in cli("build", *android(folder), status=1).stderr


def test_the_ndk_is_downloaded_once_its_licence_is_accepted(cli, project, tmp_path):
    """The built-in description, with the archive and the usual folders changed."""
    ndk.make(tmp_path / "packed/android-ndk-r28c")
    archive = shutil.make_archive(tmp_path / "served/ndk", "zip", tmp_path / "packed")
    with support.serving(tmp_path / "served") as address:
        description = yaml.safe_load((support.ROOT / "toolchains/sdks/ndk.yaml").read_text())
        description["folders"] = []
        download = description["downloads"]["x86_64"] | {
            "url": f"{address}/ndk.zip",
            "sha256": digests.of_file(archive),
        }
        description["downloads"] = {os.uname().machine: download}
        support.write(
            project, support.HELLO | {"toolchains/sdks/ndk.yaml": yaml.safe_dump(description)}
        )
        assert "--accept-license ndk" in cli("build", ".", "--os", "android", status=3).stderr
        bundle = cli.build(".", "--os", "android", "--accept-license", "ndk")
    assert cli.build(".", "--os", "android", "--offline") == bundle | {"cached": True}


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["xnnpack", "tvm-runtime"])
def test_real_sources_compile_for_android_and_pass_the_audit(cli, tmp_path, recipe):
    if recipe == "xnnpack":
        sources = upstream_sources.xnnpack_sources()
    else:
        sources = {"tvm": upstream_sources.tvm_source()}
    folder = ndk.furnish(ndk.make(tmp_path / "ndk"))
    bundle = cli.build(
        recipe, "--os", "android", "--sdk", f"ndk={folder}", *upstream_sources.arguments(sources)
    )
    (program,) = builds.names(bundle, "bin")
    assert builds.page_size(builds.unpack(bundle) / program) == 16384


CONAN = {
    "index/recipes/greeting/config.yml": 'versions: {"1.0": {folder: all}}',
    "index/recipes/greeting/all/conanfile.py": """
        from conan import ConanFile
        from conan.tools.cmake import CMake, cmake_layout

        class Greeting(ConanFile):
            name = "greeting"
            package_type = "shared-library"
            settings = "os", "arch", "compiler", "build_type"
            generators = "CMakeToolchain"
            exports_sources = "CMakeLists.txt", "*.cpp"

            def layout(self):
                cmake_layout(self)

            def build(self):
                cmake = CMake(self)
                cmake.configure()
                cmake.build()

            def package(self):
                CMake(self).install()

            def package_info(self):
                self.cpp_info.libs = ["greeting"]
                self.cpp_info.includedirs = []
    """,
    "index/recipes/greeting/all/CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        project(greeting CXX)
        add_library(greeting SHARED greeting.cpp)
        install(TARGETS greeting)
    """,
    "index/recipes/greeting/all/greeting.cpp": """
        #include <stdio.h>
        int *make() { puts(STDIO_GREETING __FILE__); return new int; }
    """,
    "recipe.yaml": APP["recipe.yaml"] + "    conan: {requires: [greeting/1.0], index: index}",
    "src/CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        project(app CXX)
        find_package(greeting REQUIRED)
        add_executable(app main.cpp)
        target_link_libraries(app greeting::greeting)
        install(TARGETS app)
    """,
    "src/main.cpp": APP["src/main.cpp"],
}


@pytest.mark.parametrize("release", [pytest.param(26, marks=pytest.mark.slow), 27])
def test_conan_dependencies_get_the_same_api_level_pages_and_ndk(cli, project, tmp_path, release):
    support.write(project, CONAN)
    folder = ndk.make(tmp_path / "ndk", release)
    bundle = cli.build(*android(folder))
    library = builds.unpack(bundle) / "lib/libgreeting.so"
    assert (builds.page_size(library), builds.api_level(library)) == (16384, 26)
    assert ("lib/libc++_shared.so" in builds.names(bundle, "lib")) == (release > 26)

    builds.edit(folder / ndk.INCLUDE / "stdio.h", '"hello"', '"howdy"')
    library = builds.unpack(cli.build(*android(folder))) / "lib/libgreeting.so"
    assert b"howdy" in library.read_bytes()
