"""These tests build with conan packages from an index."""

import io
import subprocess
import tarfile
import threading
import time
from http.server import BaseHTTPRequestHandler

import pytest

from buildctl import api
from buildctl.bundle import archive
from buildctl.core import digests
from buildctl.inputs.conan import fetching, pinning
from tests import support
from tests.builders.conan_support import package, program
from tests.builders.rebuilding import compiled, reused
from tests.standins import ndk

ARM = ("--arch", "aarch64")
ANSWER = "{requires: [answer/1.0], index: ../index}"


@pytest.fixture(autouse=True)
def no_remotes(tmp_path, monkeypatch):
    monkeypatch.setenv(
        "CONAN_HOME", str(support.write(tmp_path / "conan", {"remotes.json": '{"remotes": []}'}))
    )


def answer_of(cli, recipe="./app", *arguments):
    return cli("run", cli.build(recipe, *(arguments or ARM))["path"], "--", "bin/app").stdout


def packages_built(store):
    return len(list(store.glob("conan/*/p/b/*/p/conanmanifest.txt")))


def edit_program(project, old, new):
    (project / "app/src/main.c").write_text(
        (project / "app/src/main.c").read_text().replace(old, new)
    )


def start(cli, *arguments):
    return subprocess.Popen(
        cli.command(*arguments), cwd=cli.cwd, env=cli.environment, stderr=subprocess.DEVNULL
    )


def test_a_graph_with_debug_information_gives_the_same_bytes_from_any_store(cli, project, tmp_path):
    conan = "{requires: [top/1.0], index: ../index, options: {'top/*:shared': true}}"
    debug = "cmake: {build-type: RelWithDebInfo}"
    support.write(project, package("base", 40) | package("top", "base() + 2", uses="base"))
    support.write(project, program("top", conan, more=debug))
    elsewhere = support.Cli(
        project, support.new_store(tmp_path / "another störe of another length")
    )

    first, second = cli.build("./app", *ARM), elsewhere.build("./app", *ARM, "--out", "other")

    assert first["sha256"] == second["sha256"]
    assert cli("run", first["path"], "--", "bin/app").stdout == "42"
    manifest = archive.read_manifest(first["path"])
    assert "lib/libtop.so" in manifest.files
    assert {(c.name, c.license) for c in manifest.components if c.origin == "conan"} == {
        ("base", "MIT"),
        ("top", "MIT"),
    }
    assert any(name.startswith("licenses/") and "base" in name for name in manifest.files)


def test_an_edit_of_the_index_or_of_a_toolchains_header_rebuilds_the_package(cli, project, store):
    board = """
        schema: 1
        extends: linux-aarch64
        toolchain:
          file: board.cmake
          conda: [gxx_impl_linux-aarch64 14.3.*, sysroot_linux-aarch64 2.28.*]
          defines: {CONDA_TOOLCHAIN: $(toolchain), HEADERS: $(folders.0)}
          folders: [headers]
          conan: {compiler: gcc, compiler.version: 14, compiler.libcxx: libstdc++11}
    """
    own = {
        "board.yaml": board,
        "board.cmake": f"""
            set(CMAKE_SYSTEM_PROCESSOR aarch64)
            {(support.ROOT / "toolchains/conda-gcc.cmake").read_text()}
            add_compile_options(-include "${{HEADERS}}/board.h")
        """,
        "headers/board.h": "#define BOARD 1",
    }
    support.write(project / "toolchains", own)
    support.write(project, package("answer", "BOARD") | program("answer", ANSWER))
    assert answer_of(cli, "./app", "--platform", "board") == "1"
    support.write(project, {"toolchains/headers/board.h": "#define BOARD 2"})
    assert answer_of(cli, "./app", "--platform", "board") == "2"
    support.write(project, package("answer", "BOARD + 1"))
    assert answer_of(cli, "./app", "--platform", "board") == "3"

    edit_program(project, "%d", "=%d")
    assert answer_of(cli, "./app", "--platform", "board") == "=3"
    assert packages_built(store) == 3
    assert "answer/" not in (project / "buildctl.lock").read_text()


def test_a_package_that_was_changed_in_the_store_is_never_used(cli, project, store):
    support.write(project, package("answer", 42) | program("answer", ANSWER))
    cli.build("./app", *ARM)
    (header,) = store.glob("conan/*/p/b/*/p/include/answer.h")
    header.write_text(header.read_text() + "#define answer() 0\n")
    edit_program(project, "%d", "=%d")

    assert "run again" in cli("build", "./app", *ARM, status=1).stderr
    assert answer_of(cli) == "=42"


@pytest.mark.slow
def test_a_package_that_went_without_qemu_is_built_again_with_it(project, tmp_path):
    check = """
        include(CheckCSourceRuns)
        check_c_source_runs("int main(void) { return 0; }" RUNS)
        target_compile_definitions(answer PRIVATE RUNS=$<BOOL:${RUNS}>)
    """
    support.write(project, package("answer", "RUNS", cmake=check) | program("answer", ANSWER))
    assert answer_of(support.Cli(project, tmp_path / "empty store")) == "1"


def test_builds_at_once_make_their_shared_package_once(cli, project, store):
    names = ["one", "two", "three"]
    support.write(project, package("answer", 42))
    for name in names:
        support.write(project, program("answer", ANSWER, name=name))

    running = [start(cli, "build", f"./{name}", *ARM) for name in names]

    assert [build.wait() for build in running] == [0, 0, 0]
    assert packages_built(store) == 1


def test_a_build_killed_inside_conan_recovers_and_reuses_its_objects(cli, project, store):
    pause = "add_custom_command(TARGET answer POST_BUILD COMMAND touch reached COMMAND sleep 2)"
    support.write(project, package("answer", 42, cmake=pause) | program("answer", ANSWER))
    with start(cli, "build", "./app", *ARM) as build:
        while not any(store.glob("conan/*/p/b/*/b/build/Release/reached")):
            assert build.poll() is None
            time.sleep(0.02)
        build.kill()

    assert answer_of(cli) == "42"
    assert (compiled(cli), reused(cli)) == (["main.c"], ["answer.c"])
    assert len(list(store.glob("conan/*/p/b/*"))) == 1


def test_a_package_made_with_no_sandbox_has_the_same_bytes_and_serves_no_sandbox(cli, project):
    support.write(project, package("answer", 42) | program("answer", ANSWER))
    without = cli.build("./app", *ARM, env={"BUILDCTL_SANDBOX": "off"})
    edit_program(project, "int main", "int  main")
    within = cli.build("./app", *ARM, "--out", "within")
    assert "answer.c" in compiled(cli) + reused(cli)
    programs = [archive.read_manifest(each["path"]).files["bin/app"] for each in (without, within)]
    assert programs[0] == programs[1]


def test_a_package_that_failed_reuses_its_objects(cli, project):
    fail = "add_custom_command(TARGET answer POST_BUILD COMMAND false)"
    support.write(project, package("answer", 42, cmake=fail) | program("answer", ANSWER))
    cli("build", "./app", *ARM, status=1)
    assert compiled(cli) == ["answer.c"]
    cli("build", "./app", *ARM, status=1)
    assert (compiled(cli), reused(cli)) == ([], ["answer.c"])


def test_a_bundle_with_an_empty_conan_lock_reproduces(cli, project, context, monkeypatch, tmp_path):
    """0.1.0 stored no lock for packages that all came from the index."""
    support.write(project, package("answer", 42) | program("answer", ANSWER))
    monkeypatch.setattr(pinning, "pin", lambda *request: {})
    (built,) = api.build(project / "app", arch="aarch64", out=project / "dist", context=context)
    assert archive.read_manifest(built.path).build.conan_lock == {}

    elsewhere = support.Cli(project / "app", support.new_store(tmp_path / "other"))
    assert elsewhere.json("reproduce", built.path, "--offline")["reproduced"]


def test_a_source_comes_from_the_backup_server_of_the_user_s_conan(cli, project, tmp_path):
    header = f"#define NUMBER 42 // {tmp_path}"
    sha256 = digests.of_bytes(header.encode())
    (tmp_path / "backup").mkdir()
    (tmp_path / "backup" / sha256).write_text(header)
    source = (
        "def source(self): from conan.tools.files import download;"
        " download(self, filename='number.h', **self.conan_data['sources']['1.0'])"
    )
    include = "target_compile_options(answer PRIVATE -include ${PROJECT_SOURCE_DIR}/number.h)"
    files = package("answer", "NUMBER", attributes=source, cmake=include)
    with support.serving(tmp_path / "backup") as address:
        data = f"sources: {{'1.0': {{url: '{address}/gone.h', sha256: '{sha256}'}}}}"
        files["index/recipes/answer/all/conandata.yml"] = data
        support.write(project, files | program("answer", ANSWER))
        setting = f"core.sources:download_urls=['{address}/', 'origin']"
        support.write(tmp_path / "conan", {"global.conf": setting})
        assert answer_of(cli) == "42"


def test_a_fetch_killed_inside_conan_recovers_and_the_build_then_needs_no_network(cli, project):
    tarball, asked, killed = io.BytesIO(), threading.Event(), threading.Event()
    with tarfile.open(fileobj=tarball, mode="w:gz") as tar:
        tar.add(support.write(project, {"number.h": "#define NUMBER 42"}) / "number.h", "number.h")

    class Stalling(BaseHTTPRequestHandler):
        def do_GET(self):
            if not asked.is_set():
                asked.set()
                killed.wait()
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(tarball.getvalue())

    with support.serving(Stalling) as address:
        sha256 = digests.of_bytes(tarball.getvalue())
        source = f"def source(self): get(self, '{address}/number.tgz', sha256='{sha256}')"
        include = "target_compile_options(answer PRIVATE -include ${PROJECT_SOURCE_DIR}/number.h)"
        support.write(project, package("answer", "NUMBER", attributes=source, cmake=include))
        support.write(project, program("answer", ANSWER))
        cli("build", "./app", *ARM, "--offline", status=3)
        assert not asked.is_set()
        with start(cli, "fetch", "./app", *ARM) as fetch:
            while fetch.poll() is None and not asked.wait(0.05):
                pass
            fetch.kill()
        killed.set()
        assert asked.is_set()
        cli("fetch", "./app", *ARM)

    assert answer_of(cli, "./app", *ARM, "--offline") == "42"


def test_a_package_does_not_find_the_build_machines_headers(cli, project, tmp_path):
    look = """
        find_path(FOUND version PATHS /proc)
        if(FOUND)
          message(FATAL_ERROR "found a file of the build machine")
        endif()
        message(FATAL_ERROR "the package's own complaint")
    """
    support.write(project, package("answer", 42, cmake=look) | program("answer", ANSWER))
    assert "the package's own complaint" in cli("build", "./app", *ARM, status=1).stderr


def test_a_conanfile_txt_is_followed_through_edits(cli, project):
    files = package("answer", 42) | program("answer", "{conanfile: conanfile.txt, index: ../index}")
    files["app/src/CMakeLists.txt"] += (
        "find_package(PkgConfig REQUIRED)\npkg_check_modules(PC REQUIRED answer=1.0)"
    )
    support.write(project, files)
    text = (
        "[requires]\nanswer/1.0\n[generators]\nCMakeDeps\nCMakeToolchain\n[layout]\ncmake_layout\n"
    )
    support.write(project, {"app/conanfile.txt": text})
    assert "lib/libanswer.so" not in archive.read_manifest(cli.build("./app", *ARM)["path"]).files
    support.write(project, {"app/conanfile.txt": text + "[options]\nanswer/*:shared=True\n"})
    assert "lib/libanswer.so" in archive.read_manifest(cli.build("./app", *ARM)["path"]).files


def test_a_conanfile_py_gets_tools_built_for_the_build_machine(cli, project):
    tool = package("tool", 0, cmake="add_executable(say say.c)\ninstall(TARGETS say)")
    tool["index/recipes/tool/all/say.c"] = '#include <stdio.h>\nint main(void) { printf("42"); }'
    ask = """
        execute_process(COMMAND say OUTPUT_VARIABLE said COMMAND_ERROR_IS_FATAL ANY)
        target_compile_definitions(answer PRIVATE SAID=${said})
    """
    answer = package(
        "answer", "SAID", attributes='tool_requires = "tool/1.0", "cmake/[>=3.16 <4]"', cmake=ask
    )
    conanfile = """
        from conan import ConanFile
        from conan.tools.cmake import CMakeDeps

        class App(ConanFile):
            settings = "os", "arch", "compiler", "build_type"
            requires = "answer/1.0"
            tool_requires = "tool/1.0"

            def generate(self):
                CMakeDeps(self).generate()
    """
    app = program("answer", "{conanfile: conanfile.py, index: ../index}")
    app["app/src/CMakeLists.txt"] += (
        "find_program(SAY say REQUIRED)\nadd_custom_target(use ALL ${SAY})"
    )
    support.write(project, tool | answer | app | {"app/conanfile.py": conanfile})

    assert answer_of(cli) == "42"


def test_a_package_built_with_make_gets_the_cross_compiler_and_a_count_of_jobs(cli, project):
    files = package("answer", "BOARD") | program("answer", ANSWER)
    files["toolchains/board.yaml"] = "schema: 1\nextends: linux-aarch64\nflags: [-DBOARD=42]"
    files["index/recipes/answer/all/Makefile"] = "libanswer.a: answer.o\n\t$(AR) rc $@ $^\n"
    files["index/recipes/answer/all/conanfile.py"] = """
        from conan import ConanFile
        from conan.tools.files import copy
        from conan.tools.build import build_jobs
        # Recipes that use CMake on Windows alone have this too.
        from conan.tools.cmake import CMakeToolchain
        from conan.tools.gnu import Autotools

        class Package(ConanFile):
            name = "answer"
            settings = "os", "arch", "compiler", "build_type"
            exports_sources = "Makefile", "answer.*"
            generators = "AutotoolsToolchain"

            def build(self):
                self.run(f"make -j{build_jobs(self)} answer.o")
                Autotools(self).make()

            def package(self):
                copy(self, "*.a", self.build_folder, self.package_folder + "/lib")
                copy(self, "*.h", self.build_folder, self.package_folder + "/include")

            def package_info(self):
                self.cpp_info.libs = ["answer"]
    """
    support.write(project, files)
    assert answer_of(cli, "./app", "--platform", "board") == "42"


def test_a_package_is_built_for_android_with_the_platforms_api_level(cli, project, tmp_path):
    files = package("answer", "__ANDROID_MIN_SDK_VERSION__") | program("answer", ANSWER)
    files["app/src/main.c"] = "#include <answer.h>\nint main(void) { return answer(); }"
    files["index/recipes/answer/all/answer.c"] += (
        '_Static_assert(__ANDROID_MIN_SDK_VERSION__ == 26, "API level");'
    )
    support.write(project, files)

    bundle = cli.build(
        "./app", "--platform", "android-aarch64", "--sdk", f"ndk={ndk.make(tmp_path / 'ndk')}"
    )

    assert "bin/app" in archive.read_manifest(bundle["path"]).files


def test_only_the_downloads_for_this_version_and_these_machines_are_fetched():
    def entry(name):
        return {"url": name, "sha256": name.upper()}

    sources = {
        "1.0": {
            "Linux": {"armv8": [entry("a"), entry("b")], "x86": entry("c")},
            "Windows": entry("d"),
        },
        "2.0": entry("e"),
    }
    found = fetching.listed_downloads(sources, {"1.0", "Linux", "armv8"})
    assert list(found) == [(["a"], "a"), (["b"], "b")]
