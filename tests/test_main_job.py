"""`buildctl build executorch --arch aarch64`, and the promises that come with it."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from buildctl import api
from buildctl.bundle import archive
from buildctl.core import digests
from tests import support
from tests.support import HELLO, Cli, write

ELSEWHERE = {
    "TZ": "Asia/Kolkata",
    "LC_ALL": "de_DE.UTF-8",
    "CXXFLAGS": "-O0 -DOTHER",
    "CFLAGS": "-O0",
    "CC": "/bin/false",
}
OTHER_UMASK = ("sh", "-c", 'umask 077; exec "$@"', "sh")


def test_a_second_run_builds_nothing_and_says_so(executorch_bundle, project):
    cli = Cli(project, support.SHARED_STORE)
    again = cli.build("executorch", "--arch", "ARM64")
    assert again == {
        "recipe": "executorch",
        "version": "1.6.0",
        "platform": "linux-aarch64",
        "path": project / "dist/executorch-1.6.0-linux-aarch64.tar.zst",
        "sha256": digests.of_file(executorch_bundle),
        "cached": True,
    }
    assert "nothing built" in cli("build", "executorch", "--arch", "aarch64").stdout
    assert [path.name for path in project.iterdir()] == ["dist"]


def test_the_bundle_records_its_inputs_and_carries_licences(executorch_bundle, cli):
    manifest = cli.json("inspect", executorch_bundle)
    assert manifest["build"]["recipe"]["sources"]["executorch"]["sha256"].startswith("74ab5443")
    assert any("gxx_impl" in package["file"] for package in manifest["build"]["conda"]["toolchain"])
    assert {"licenses/NOTICE.txt", "licenses/gflags/COPYING.txt", "sbom.cdx.json"} < manifest[
        "files"
    ].keys()
    assert str(support.ROOT) not in json.dumps(manifest)
    assert "bin/executor_runner" in cli("inspect", executorch_bundle).stdout
    cli("verify", executorch_bundle)


def test_from_an_installed_wheel_in_other_surroundings_the_bytes_are_the_same(
    executorch_bundle, tmp_path
):
    """The store, toolchain, folder, umask, time zone, locale, job count and flags all differ."""
    pip = [
        sys.executable,
        "-m",
        "pip",
        "--quiet",
        "install",
        "--no-deps",
        "--target",
        tmp_path / "site",
    ]
    subprocess.run([*pip, support.ROOT], check=True)
    assert (tmp_path / "site/buildctl/data/recipes/executorch/recipe.yaml").is_file()
    folder = tmp_path / "un été"
    folder.mkdir()
    cli = Cli(folder, folder / "a store with a much longer name")
    surroundings = ELSEWHERE | {"PYTHONPATH": str(tmp_path / "site"), "BUILDCTL_SANDBOX": "off"}
    assert str(tmp_path / "site") in cli("show", "executorch", env=surroundings).stdout
    built = cli.build(
        "executorch", "--arch", "aarch64", "--jobs", "1", env=surroundings, prefix=OTHER_UMASK
    )
    assert not built["cached"]
    assert built["sha256"] == digests.of_file(executorch_bundle), cli(
        "diff", built["path"], executorch_bundle
    ).stdout
    shutil.rmtree(cli.store)


@pytest.mark.parametrize("arch", ["aarch64", "x86_64"])
def test_a_project_with_debug_information_has_the_same_bytes_anywhere(tmp_path, arch):
    files = HELLO | {
        "src/CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.20)
            project(hello C CXX ASM)
            set(CMAKE_CXX_FLAGS "-g")
            set(CMAKE_BUILD_WITH_INSTALL_RPATH FALSE)
            set(CMAKE_INSTALL_RPATH "${CMAKE_INSTALL_PREFIX}/lib")
            add_compile_options(-g)
            add_library(greet SHARED greet.cpp empty.S)
            set_target_properties(greet PROPERTIES VERSION 1.2.3 SOVERSION 1)
            add_library(still STATIC greet.cpp)
            add_executable(hello main.c)
            target_link_libraries(hello greet)
            install(TARGETS hello greet still)
        """,
        "src/empty.S": '.text\nnop\n.section .note.GNU-stack,"",%progbits\n',
        "src/greet.cpp": """
            #include <iostream>
            extern "C" void greet() { std::cout << __FILE__ " " __DATE__ << std::endl; }
        """,
        "src/main.c": "void greet(void);\nint main(void) { greet(); }\n",
    }
    near = Cli(write(tmp_path / "a", files), support.new_store(tmp_path / "s"))
    far = Cli(
        write(tmp_path / "un autre dossier é", files),
        support.new_store(tmp_path / "a store é far away"),
    )
    first = near.build(".", "--arch", arch)
    second = far.build(
        "recipe.yaml",
        "--arch",
        arch,
        "-j1",
        env=ELSEWHERE | {"BUILDCTL_SANDBOX": "off"},
        prefix=OTHER_UMASK,
    )
    assert first["path"].name == f"hello-1.10-linux-{arch}.tar.zst"
    assert first["sha256"] == second["sha256"], near(
        "diff", first["path"], second["path"], status=None
    ).stdout
    listed = archive.read_manifest(first["path"]).files
    assert (listed["lib/libgreet.so"].link, listed["lib/libgreet.so.1"].link) == (
        "libgreet.so.1",
        "libgreet.so.1.2.3",
    )
    assert (
        near("run", first["path"], "--", "bin/hello").stdout
        == "/buildctl/src/hello/greet.cpp Jan  1 1980\n"
    )
    assert near.json("audit", first["path"])["findings"] == []


def test_a_newer_libstdcxx_comes_along_unasked(cli, project):
    cmake = (
        HELLO["src/CMakeLists.txt"].replace("hello C", "hello CXX").replace("main.c", "main.cpp")
    )
    program = """
        #include <filesystem>
        #include <iostream>
        int main() { std::cout << std::filesystem::exists("/"); }
    """
    write(project, HELLO | {"src/CMakeLists.txt": cmake, "src/main.cpp": program})
    bundle = cli.build(".", "--arch", "aarch64")["path"]
    listed = archive.read_manifest(bundle).files
    assert listed["lib/libstdc++.so.6"].size < 4_000_000
    assert any(name.startswith("licenses/toolchain/") for name in listed)
    assert cli("run", bundle, "--", "hello").stdout == "1"


def test_a_failed_compile_shows_the_compilers_error_and_opens_in_a_shell(cli, project):
    write(project, HELLO | {"src/main.c": "int main(void) {\n  return missing;\n}\n"})
    said = cli("build", ".", "--arch", "aarch64", status=1).stderr
    assert "src/main.c:2:10: error: 'missing' undeclared" in said.replace("‘", "'").replace(
        "’", "'"
    )
    log = said.partition("the whole log is ")[2].partition(";")[0]
    assert "undeclared" in (project / log).read_text()
    assert not (project / "dist").exists()
    assert "undeclared" in cli("shell", ".", "--arch", "aarch64", "-c", "ninja", status=1).stdout


def test_mistakes_get_their_status_and_leave_a_working_store(cli, project, tmp_path):
    write(project, HELLO)
    assert "did you mean `executorch`?" in cli("build", "executorh", status=2).stderr
    assert (
        "unknown architecture `mips`"
        in cli("build", "executorch", "--arch", "mips", status=2).stderr
    )
    assert "unknown platform" in cli("build", ".", "--platform", "linux-arm", status=2).stderr
    assert "is not for android" in cli("build", "executorch", "--os", "android", status=2).stderr
    assert "unknown option `fast`" in cli("build", ".", "-o", "fast=1", status=2).stderr
    assert "did you mean `hello`?" in cli("build", ".", "--source", "helo=src", status=2).stderr
    assert "which is a file" in cli("build", ".", "--out", "recipe.yaml", status=2).stderr
    content = os.urandom(16)
    with support.serving(write(tmp_path / "served", {"a.tar.gz": content})) as address:
        remote = f"""
            schema: 1
            name: far
            version: 1
            sources:
              a:
                url: {address}/a.tar.gz
                sha256: {"0" * 64}
        """
        write(project, {"far.yaml": remote})
        said = cli("build", "far.yaml", "--arch", "aarch64", status=1).stderr
        assert "far.yaml:7" in said and digests.of_bytes(content) in said
    assert "check the network" in cli("build", "far.yaml", "--arch", "aarch64", status=3).stderr
    assert (
        "--offline forbids"
        in cli("build", "far.yaml", "--arch", "aarch64", "--offline", status=3).stderr
    )
    assert not cli.build(".", "--arch", "aarch64")["cached"]


def test_with_no_network_and_an_empty_store_the_status_is_3(project, tmp_path):
    cli = Cli(project, tmp_path / "empty")
    said = cli(
        "build", "executorch", "--arch", "aarch64", status=3, prefix=support.without_network()
    ).stderr
    assert "check the network" in said


def test_the_python_api_builds_and_raises(context, project):
    write(project, HELLO)
    (bundle,) = api.build(".", arch="aarch64", context=context)
    assert bundle.path == project / "dist/hello-1.10-linux-aarch64.tar.zst"
    assert api.inspect(bundle.path).version == "1.10"
    assert api.explain(api.Request(["."], arch="aarch64"), context=context)[0].up_to_date
    with pytest.raises(api.UsageError, match="unknown recipe"):
        api.build("nothing", context=context)


def test_a_toolchain_file_works_by_hand(cli, project):
    import cmake
    import ninja

    support.toolchain()
    command = cli.json("show", "linux-aarch64")["by-hand"]
    environment = os.environ | {"PATH": f"{cmake.CMAKE_BIN_DIR}:{ninja.BIN_DIR}:{os.defpath}"}
    for words in ([*command, "-GNinja", "-Ssrc", "-Bby-hand"], ["cmake", "--build", "by-hand"]):
        subprocess.run(
            words, cwd=write(project, HELLO), env=environment, check=True, capture_output=True
        )
    assert (project / "by-hand/hello").read_bytes()[18] == 183  # EM_AARCH64


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("bu", "build"), ("build xn", "xnnpack"), ("build xnnpack --platform and", "android-aarch64")],
)
def test_the_shell_completes_commands_recipes_and_platforms(cli, typed, offered):
    asking = {"_BUILDCTL_COMPLETE": "complete_bash", "COMP_WORDS": f"buildctl {typed}"}
    assert cli(env=asking | {"COMP_CWORD": str(len(typed.split()))}).stdout.split() == [offered]
