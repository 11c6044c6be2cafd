"""These tests write recipes for existing CMake projects."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from buildctl.core.errors import UsageError
from buildctl.recipe import cmake_project
from buildctl.workflows.new import new
from tests import support


def recipe_for(folder, files):
    return yaml.load(new(support.write(folder, files)).path.read_text(), yaml.BaseLoader)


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
