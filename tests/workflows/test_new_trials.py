"""`new` configures a project, and changes the recipe until that works."""

import json
import os
import pty
import shutil
import subprocess

import pytest
import yaml

from benchmarks.projects import PINS
from buildctl.inputs.project_downloads import addresses
from buildctl.workflows.new import versions
from tests import support
from tests.builders.test_downloads import UPSTREAM, archive, bundled
from tests.support import cmake_lists, write

INSTALLS = "install(FILES CMakeLists.txt TYPE DATA)\n"
APP = "add_executable(app main.c)\ninstall(TARGETS app)\n"
NO_CODE = "VERSION 1 LANGUAGES NONE"


def run_new(cli, body, *arguments, languages=NO_CODE, files=None):
    """Return the recipe and the notes for a project with this body."""
    write(cli.cwd, {"CMakeLists.txt": cmake_lists(body, languages)} | (files or {}))
    notes = cli.json("new", *arguments).get("notes", [])
    return written(cli), "\n".join(notes)


def written(cli):
    return yaml.load((cli.cwd / "recipe.yaml").read_text(), yaml.BaseLoader)


def defines(recipe):
    return {name: define["value"] for name, define in recipe["cmake"]["defines"].items()}


def fetches(name):
    return f"""
        include(FetchContent)
        FetchContent_Declare({name} URL {UPSTREAM}/{name}.tar.gz)
        FetchContent_MakeAvailable({name})
    """


@pytest.fixture
def asked(tmp_path, monkeypatch):
    """Serve a mirror of UPSTREAM, and give the paths that it is asked for."""
    served = write(tmp_path / "served", {"late.txt": "late"})
    archive(served / "outer.tar.gz", {"CMakeLists.txt": fetches("inner")})
    archive(served / "inner.tar.gz", {"CMakeLists.txt": "install(FILES a TYPE DATA)", "a": "a"})
    archive(served / "second.tar.gz", {"b": "b"})
    paths = []

    class Files(support._QuietFiles):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=served)

        def do_GET(self):
            paths.append(self.path)
            super().do_GET()

    with support.serving(Files) as address:
        monkeypatch.setenv(addresses.MIRRORS, f"{UPSTREAM}/={address}/")
        yield paths


DOWNLOADS = f"""
    {fetches("outer")}
    {fetches("second")}
    include(ExternalProject)
    ExternalProject_Add(late URL {UPSTREAM}/late.txt DOWNLOAD_NO_EXTRACT ON
      CONFIGURE_COMMAND "" BUILD_COMMAND "" INSTALL_COMMAND "")
    {INSTALLS}
"""


def test_every_download_of_the_project_itself_is_listed_and_none_is_fetched_unasked(cli, asked):
    recipe, notes = run_new(cli, DOWNLOADS)
    names = ["outer.tar.gz", "second.tar.gz", "late.txt"]
    assert recipe["downloads"] == [f"{UPSTREAM}/{name}" for name in names]
    assert "were not fetched" in notes and not asked


def test_what_the_user_allows_is_pinned_with_all_that_it_downloads(cli, asked):
    recipe, notes = run_new(cli, DOWNLOADS, "--download", f"{UPSTREAM}/*")
    assert recipe["downloads"] == [f"{UPSTREAM}/*"] and not notes
    assert asked == ["/outer.tar.gz", "/inner.tar.gz", "/second.tar.gz", "/late.txt"]
    assert bundled(cli.build(".", "--arch", "aarch64", "--offline"), "share/a") == "a"


def test_at_a_terminal_the_user_is_asked_about_each_address(cli, asked):
    write(cli.cwd, {"CMakeLists.txt": cmake_lists(fetches("outer") + INSTALLS, NO_CODE)})
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\nn\n")
    said = subprocess.check_output(
        cli.command("new", "--json"),
        cwd=cli.cwd,
        env=cli.environment | {"TERM": "dumb"},
        stdin=terminal,
        stderr=terminal,
    )
    os.close(keyboard)
    os.close(terminal)
    assert asked == ["/outer.tar.gz"]
    assert written(cli)["downloads"] == [f"{UPSTREAM}/outer.tar.gz"]
    assert f"needs {UPSTREAM}/inner.tar.gz" in json.loads(said)["notes"][0]


def test_each_missing_package_gets_a_suggestion_of_its_own(cli):
    body = """
        find_package(Optional QUIET)
        find_package(Acme 2.1 REQUIRED)
        find_package(BISON 99 REQUIRED)
        find_package(absl)
        if(NOT absl_FOUND)
          message(FATAL_ERROR "Install Abseil")
        endif()
    """
    _, notes = run_new(cli, body + INSTALLS)
    acme, bison, absl = [line for line in notes.splitlines() if "requires the package" in line]
    assert "Acme" in acme and "needs: [acme]" in acme
    assert "conda: [bison]" in bison
    assert "abseil/[*]" in absl


def test_an_option_that_avoids_a_package_or_an_error_is_set_and_the_recipe_builds(cli):
    body = """
        option(WITH_CORE "" ON)
        option(WITH_NET "" ON)
        option(OWN_ZIP "" OFF)
        option(WITH_GPU "" ON)
        find_package(PNG)
        option(SMALL "Disable sample's tests" OFF)
        if(WITH_CORE)
          add_subdirectory(net)
          if(OWN_ZIP)
          else()
            find_package(Zip REQUIRED)
          endif()
        endif()
        if(WITH_GPU)
          enable_language(CUDA)
        endif()
    """
    files = {"net/CMakeLists.txt": "if(WITH_NET)\n  find_package(Net REQUIRED)\nendif()"}
    recipe, notes = run_new(cli, body + INSTALLS, files=files)
    assert defines(recipe) == {"SMALL": "ON", "WITH_NET": "OFF", "OWN_ZIP": "ON", "WITH_GPU": "OFF"}
    assert "WITH_NET is set to OFF, as the project otherwise requires the package Net" in notes
    assert "goes without the package PNG" in notes
    assert "# WITH_GPU is set to OFF" in (cli.cwd / "recipe.yaml").read_text()
    cli.build(".", "--arch", "aarch64")


def test_a_check_of_the_projects_is_never_overruled(cli):
    body = 'option(RISKY "" OFF)\nif(NOT RISKY)\nmessage(FATAL_ERROR "Not on Arm")\nendif()\n'
    # This folder must not be taken for the Python package of the same name.
    recipe, notes = run_new(cli, body + INSTALLS, files={"cmake/__init__.py": ""})
    assert "cmake" not in recipe and "CMakeLists.txt:5 (Not on Arm)" in notes


def test_the_version_can_come_from_the_projects_own_variables(cli):
    body = "set(OTHER_VERSION 9)\nset(SAMPLE_VERSION_MAJOR 2)\nset(SAMPLE_VERSION_MINOR 7)\n"
    assert run_new(cli, body + INSTALLS, languages="NONE")[0]["version"] == "2.7"


def test_the_version_can_come_from_the_tag_of_a_checkout(cli):
    support.repository(cli.cwd, {"CMakeLists.txt": cmake_lists(INSTALLS, "NONE")})
    support.git(cli.cwd, "tag", "--delete", "v1")
    support.git(cli.cwd, "tag", "b6100")
    assert cli.json("new", "--no-configure")["version"] == "6100"


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("llama.cpp-b6100", "6100"),
        ("llama.cpp_5882+dfsg.orig", "5882"),
        ("curl-curl-8_5_0", "8.5.0"),
        ("re2-2024-07-02", "2024-07-02"),
        ("kaldi-native-fbank-1.22.3", "1.22.3"),
        ("onnx-v1.17.0rc2", "1.17.0rc2"),
        ("ruy_0.0.0~git20230215.21a85fe.orig", "0.0.0~git20230215.21a85fe"),
        ("ggml-957b4b0", ""),
        ("ggml-95714b0", ""),
        ("lz4-main", ""),
    ],
)
def test_the_version_in_the_name_of_a_release(name, version):
    assert versions.split_release(name, is_release=True)[1] == version


def test_cmake_tells_what_is_built_when_the_text_does_not(cli):
    body = "foreach(name a)\n  add_executable(${name} main.c)\nendforeach()"
    files = {"main.c": support.HELLO["src/main.c"]}
    recipe, _ = run_new(cli, body, "--compiler", "gcc", languages="C", files=files)
    assert (recipe["bundle"], recipe["compiler"]) == ({"bin/a": "$(build)/a"}, "gcc")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("if(CMAKE_COMPILER_IS_GNUCC)\n  add_compile_options(-Wlogical-op)\nendif()", ""),
        ("find_package(OpenMP QUIET)", "OpenMP"),
        (
            "if(CMAKE_COMPILER_IS_GNUCC)\n  set(FAST ON)\n  target_sources(app PRIVATE fast.c)\n"
            'endif()\nfile(CONFIGURE OUTPUT config.h CONTENT "#cmakedefine01 FAST")',
            "lack the source fast.c in app, the macro FAST in config.h",
        ),
        ("target_compile_options(app PRIVATE -fipa-pta)", "-fipa-pta"),
    ],
)
def test_clang_is_chosen_unless_the_project_fails_or_loses_something_with_it(cli, body, reason):
    files = {"main.c": support.HELLO["src/main.c"], "fast.c": ""}
    recipe, notes = run_new(cli, APP + body, languages="VERSION 1 LANGUAGES C", files=files)
    assert recipe["compiler"] == ("gcc" if reason else "clang")
    assert reason in notes


@pytest.mark.slow
@pytest.mark.parametrize("name", ["brotli", "json-c", "leveldb", "libjpeg-turbo", "yaml-cpp"])
def test_an_ordinary_project_builds_with_clang_from_the_recipe_as_written(cli, name):
    path, sha256 = PINS[name]
    release = shutil.copy(support.debian_file(path, sha256), cli.cwd / path.rpartition("/")[2])
    cli("new", "--from", release)
    assert written(cli)["compiler"] == "clang"
    assert cli.build(".", "--arch", "aarch64")["version"].startswith(path.split("_")[1][:3])
