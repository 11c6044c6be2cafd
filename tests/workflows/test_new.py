"""These tests write recipes for existing CMake projects."""

import json
import shutil

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from buildctl.core.errors import UsageError
from buildctl.recipe import cmake_project
from buildctl.workflows.new import new
from tests import support


def recipe_for(folder, files):
    written = new(support.write(folder, files), configure=False)
    return yaml.load(written.path.read_text(), yaml.BaseLoader)


def test_the_recipe_builds_as_written_and_once_only(cli, project):
    lists = """
        cmake_minimum_required(VERSION 3.20)
        set(NUMBER 1.10)
        PROJECT("Hello World" VERSION ${NUMBER} LANGUAGES C)  # project(other)
        option(HELLO_BUILD_TESTS "Build (all) tests" ON)
        if(HELLO_BUILD_TESTS)
          find_package(GTest REQUIRED)
        endif()
        add_executable(hello main.c)
        include(cmake/install.cmake)
    """
    files = {
        "CMakeLists.txt": lists,
        "cmake/install.cmake": "install(TARGETS hello)",
        "main.c": support.HELLO["src/main.c"],
    }
    support.write(project, files)

    assert "buildctl build recipe.yaml --arch aarch64" in cli("new").stdout
    built = cli.build("recipe.yaml", "--arch", "aarch64")

    assert built["path"].name == "hello-world-1.10-linux-aarch64.tar.zst"
    assert cli("run", built["path"], "--", "bin/hello").stdout == "hello\n"
    assert cli.build("recipe.yaml", "--arch", "aarch64")["cached"]


def test_a_project_that_installs_nothing_bundles_what_it_builds(cli, project):
    files = {
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.20)
            project(tool C)
            add_library(words SHARED words.c)
            set_target_properties(words PROPERTIES VERSION 1.2 SOVERSION 1)
            add_subdirectory(app)
            if(WIN32)
              add_executable(installer installer.c)
            endif()
        """,
        "words.c": 'const char *word(void) { return "hi"; }',
        "app/CMakeLists.txt": """
            add_executable(${PROJECT_NAME}_cli main.c)
            set_target_properties(tool_cli PROPERTIES OUTPUT_NAME tool)
            target_link_libraries(tool_cli words)
        """,
        "app/main.c": """
            #include <stdio.h>
            const char *word(void);
            int main(void) { puts(word()); }
        """,
    }
    support.write(project / "my tool", files)

    assert len(cli.json("new", "my tool")["notes"]) == 2
    bundle = cli.build("./my tool", "--arch", "aarch64")["path"]
    assert cli("run", bundle, "--", "bin/tool").stdout == "hi\n"


def test_a_conanfile_and_a_python_project_are_taken_up(tmp_path):
    pyproject = """
        [build-system]
        requires = ["scikit-build-core>=0.10", "ninja", "cython>=3"]
        build-backend = "scikit_build_core.build"
        [project]
        name = "Fast.Thing"
        version = "2.0rc1"
    """
    files = {
        "CMakeLists.txt": "project(${SKBUILD_PROJECT_NAME})",
        "pyproject.toml": pyproject,
        "conanfile.txt": "",
    }
    recipe = recipe_for(tmp_path, files)

    assert (recipe["name"], recipe["version"]) == ("fast.thing", "2.0rc1")
    assert recipe["conan"] == {"conanfile": "conanfile.txt"}
    assert recipe["packages"] == {"pypi": ["cython>=3"]} and "wheel" in recipe


@pytest.mark.parametrize(
    ("text", "is_used"),
    [
        ("from conan import ConanFile\nclass A(ConanFile):\n  requires = 'zlib/1.3'", True),
        ("from conan import ConanFile\nclass A(ConanFile):\n  name = 'requires'", False),
        ("from conans import ConanFile\nclass A(ConanFile):\n  requires = 'zlib/1.3'", False),
    ],
)
def test_a_conanfile_counts_only_if_it_brings_dependencies(tmp_path, text, is_used):
    files = {"CMakeLists.txt": "project(a)\ninstall(FILES a)", "conanfile.py": text}
    assert ("conan" in recipe_for(tmp_path, files)) == is_used


def test_files_as_windows_saves_them_are_read(tmp_path):
    text = "project(demo\n  VERSION 2.30)\n#[[ project(no)\n]]\ninstall(FILES a)\n"
    lists = text.replace("\n", "\r\n").encode("utf-8-sig") + b"# \xe9"
    assert recipe_for(tmp_path, {"CMakeLists.txt": lists})["version"] == "2.30"


def test_an_option_that_switches_tests_off_is_left_alone(tmp_path):
    lists = """
        project(a)
        option(A_DISABLE_TESTS "" ON)
        option(A_DOCS "" OFF)
        include(CTest)
        install(FILES a)
    """
    recipe = recipe_for(tmp_path, {"CMakeLists.txt": lists})
    assert recipe["cmake"] == {"defines": {"BUILD_TESTING": "OFF"}}


def test_a_releases_folder_tells_what_the_project_does_not(tmp_path):
    written = recipe_for(
        tmp_path / "lz4-1.9.4", {"CMakeLists.txt": "project(${NAME})\ninstall(FILES a TYPE DOC)"}
    )
    assert (written["name"], written["version"]) == ("lz4", "1.9.4")


def test_a_file_may_hold_the_version(tmp_path):
    files = {"CMakeLists.txt": "project(a)\ninstall(FILES a)", "VERSION_NUMBER": "1.17.0\n"}
    assert recipe_for(tmp_path, files)["version"] == "1.17.0"


def test_cmake_files_in_a_folder_of_their_own(tmp_path):
    files = {
        "build/cmake/CMakeLists.txt": "project(a)\ninstall(FILES a TYPE DOC)",
        "contrib/x/CMakeLists.txt": "",
    }
    assert recipe_for(tmp_path, files)["cmake"] == {"source": "build/cmake"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"main.c": ""}, "no CMakeLists.txt"),
        ({"CMakeLists.txt": "project(a)", "recipe.yml": "mine"}, "exists already"),
        (
            {"CMakeLists.txt": "project(a)\nadd_subdirectory(.)\nadd_executable(${UNKNOWN} a.c)"},
            "no install",
        ),
        ({"CMakeLists.txt": "project(a)", "pyproject.toml": "[["}, "not valid TOML"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, files, message):
    with pytest.raises(UsageError, match=message):
        new(support.write(tmp_path, files))
    assert {path.name for path in tmp_path.iterdir()} == set(files)


WORDS = (
    "project( include( add_subdirectory( set( option( add_library( if( endif( if endif "
    '( ) ) " [[ ]] # \\ ${a} a .. / \0'
)


@given(st.lists(st.sampled_from([*WORDS.split(), "\n", "x" * 300]), min_size=8))
def test_any_text_can_be_read(tmp_path_factory, words):
    folder = support.write(
        tmp_path_factory.mktemp("text"), {"CMakeLists.txt": " ".join(words).encode()}
    )
    assert not cmake_project.read(folder).installs


def test_configuring_shows_the_version_the_extras_and_the_downloads(cli, project, tmp_path):
    served = support.write(tmp_path / "served", {"labels": "cat"})
    with support.serving(served) as address:
        lists = f"""
            cmake_minimum_required(VERSION 3.20)
            file(STRINGS VERSION number)
            project(late VERSION ${{number}} LANGUAGES NONE)
            if(PROJECT_IS_TOP_LEVEL)
              option(LATE_TESTS "" ON)
            endif()
            if(LATE_TESTS)
              file(DOWNLOAD {address}/test-data test-data)
            endif()
            include(FetchContent)
            FetchContent_Declare(labels URL {address}/labels DOWNLOAD_NO_EXTRACT ON)
            FetchContent_MakeAvailable(labels)
            install(FILES ${{labels_SOURCE_DIR}}/labels DESTINATION share)
        """
        support.write(project, {"CMakeLists.txt": lists, "VERSION": "3.1.4"})
        written = cli.json("new")
        assert written["version"] == "3.1.4" and len(written["notes"]) == 1
        recipe = yaml.safe_load((project / "recipe.yaml").read_text())
        assert recipe["downloads"] == [f"{address}/labels"]
        assert not (project / "buildctl.lock").exists()
        cli.build(".", "--arch", "aarch64")


def test_a_package_that_the_project_requires_is_named(cli, project):
    body = "find_package(Optional QUIET)\nfind_package(Acme REQUIRED)\ninstall(FILES a TYPE DOC)"
    support.write(
        project, {"CMakeLists.txt": support.cmake_lists(body, "VERSION 1 LANGUAGES NONE")}
    )
    (note,) = cli.json("new")["notes"]
    assert "requires the package Acme" in note


def test_a_preset_gives_its_variables_but_not_its_compiler(cli, project):
    base = {"CMAKE_BUILD_TYPE": "Debug", "CMAKE_C_COMPILER": "icc", "UNUSED": "$(a)"}
    presets = [
        {"name": "base", "hidden": True, "cacheVariables": base},
        {"name": "mine", "inherits": "base", "cacheVariables": {"NOTE": "${sourceDir}/note"}},
    ]
    files = {
        "CMakePresets.json": json.dumps({"version": 3, "configurePresets": presets}),
        "CMakeLists.txt": support.cmake_lists("install(FILES ${NOTE} TYPE DATA)", "NONE"),
        "note": "",
    }
    support.write(project, files)
    assert '"mine"' in cli("new", "--preset", "other", status=2).stderr
    assert "CMAKE_C_COMPILER" in cli("new", "--preset", "mine", "--no-configure").stdout
    text = (project / "recipe.yaml").read_text()
    assert "build-type: Debug" in text and "icc" not in text and str(project) not in text
    cli.build(".")


@pytest.mark.parametrize("kind", ["repository", "archive", "address"])
def test_a_recipe_is_written_for_a_project_from_elsewhere(cli, project, tmp_path, kind):
    lists = support.cmake_lists("install(FILES CMakeLists.txt TYPE DATA)", "NONE")
    upstream = support.repository(tmp_path / "lib", {"cmake/CMakeLists.txt": lists, "README": ""})
    support.git(upstream, "tag", "v2.5")
    shutil.make_archive(tmp_path / "served/lib-2.5", "gztar", tmp_path, "lib")
    with support.serving(tmp_path / "served") as address:
        origin = {
            "repository": ("../lib", "--tag", "v2.5"),
            "archive": ("../served/lib-2.5.tar.gz",),
            "address": (f"{address}/lib-2.5.tar.gz",),
        }
        cli("new", "recipes/sample", "--no-configure", "--from", *origin[kind])
    assert cli.build("sample", "--offline")["version"] == "2.5"
