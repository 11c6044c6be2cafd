"""Users add a board, a toolchain file, a Yocto SDK or a vendor's SDK, and write no Python."""

import re
import shutil

import pytest

from buildctl.bundle import archive
from tests import manual, support
from tests.standins import builds, yocto

BOARD = {
    **support.HELLO,
    "src/main.c": """
        #include <board.h>
        #include <stdio.h>
        int main(void) {
        #ifdef __ARM_FEATURE_CRC32
          puts(BOARD " with crc");
        #endif
        }
    """,
}
ATOMICS = {
    **support.HELLO,
    "recipe.yaml": support.HELLO["recipe.yaml"] + "    tests:\n          count: {run: [bin/hello]}",
    "src/main.c": """
        int count;
        int main(void) { return __atomic_fetch_add(&count, 1, __ATOMIC_SEQ_CST); }
    """,
}


def output(cli, bundle):
    return cli("run", bundle["path"], "--", "bin/hello").stdout.strip()


def test_the_example_works_as_its_readme_says(cli, project):
    shutil.copytree(support.ROOT / "examples/extend", project, dirs_exist_ok=True)
    assert not list(project.rglob("*.py"))
    assert "ACME_SDK_ROOT" in cli("build", "tinyrt", "--platform", "acme-devkit", status=3).stderr
    assert "qemu:cortex-a76" in manual.follow(cli, project / "README.md")
    assert archive.read_manifest(next(project.glob("dist/*.tar.zst"))).restricted == [
        "share/npu.fw"
    ]


def test_flags_for_a_newer_cpu_than_the_boards_fail_its_tests(cli, project):
    board = "schema: 1\nextends: linux-aarch64\ncpu: cortex-a72\nflags: [-march=armv8.2-a]"
    support.write(project, ATOMICS | {"toolchains/pi4.yaml": board})
    bundle = cli.build(".", "--platform", "pi4")["path"]
    assert re.search("SIGILL|[Ii]llegal instruction", cli("test", bundle, status=1).stdout)
    cli("test", bundle, "--on", "qemu:cortex-a76")


def test_a_board_with_an_older_glibc_than_the_program_needs(cli, project):
    board = "schema: 1\nextends: linux-aarch64\nglibc: 2.23"
    source = """
        #include <sys/random.h>
        int main(int count, char **) { return getrandom(&count, 4, 0) < 0; }
    """
    support.write(project, support.HELLO | {"toolchains/old.yaml": board, "src/main.c": source})
    assert re.search(
        r"GLIBC_2\.25.*getrandom", cli("build", ".", "--platform", "old", status=1).stderr
    )


@pytest.mark.slow
def test_a_board_with_an_older_sysroot_gets_programs_for_it(cli, project):
    sysroot = "toolchain:\n  conda: [gxx_impl_linux-aarch64 14.3.*, sysroot_linux-aarch64 2.17.*]"
    board = f"schema: 1\nextends: linux-aarch64\nglibc: 2.17\n{sysroot}"
    support.write(project, support.HELLO | {"toolchains/old.yaml": board})
    builds.edit(project / "src/main.c", 'puts("hello")', 'printf("%d", __GLIBC_MINOR__)')
    assert output(cli, cli.build(".", "--platform", "old")) == "17"


def test_a_yocto_sdk_counts_by_content(cli, project, tmp_path):
    support.write(project, BOARD)
    sdk = yocto.make(tmp_path / "poky")
    arguments = (".", "--platform", "yocto-aarch64", "--sdk", f"yocto={sdk}")
    assert output(cli, cli.build(*arguments)) == "rev A with crc"
    assert cli.build(*arguments)["cached"]

    builds.edit(sdk / yocto.SYSROOT / "usr/include/board.h", "rev A", "rev B")
    assert output(cli, cli.build(*arguments)) == "rev B with crc"

    # The compiler keeps its path and its version.
    builds.edit(sdk / yocto.BIN / "aarch64-poky-linux-gcc", '"$@"', '"$@" -U__ARM_FEATURE_CRC32')
    assert output(cli, cli.build(*arguments)) == ""


class TestAnExistingToolchainFile:
    FILE = """
        set(CMAKE_SYSTEM_NAME Linux)
        set(CMAKE_SYSTEM_PROCESSOR aarch64)
        set(CMAKE_SYSROOT "{root}/{sysroot}")
        set(CMAKE_C_COMPILER "{root}/{bin}/aarch64-poky-linux-gcc")
        set(CMAKE_C_FLAGS_INIT -mcpu=cortex-a72)
    """

    @pytest.fixture
    def sdk(self, project, tmp_path):
        sdk = yocto.make(tmp_path / "cross")
        file = self.FILE.format(root=sdk, sysroot=yocto.SYSROOT, bin=yocto.BIN)
        support.write(project, BOARD | {"cmake/board.cmake": file})
        return sdk

    def platform(self, project, more=""):
        text = "schema: 1\nextends: linux-aarch64\nflags: []\n"
        text += f"toolchain:\n  file: ../cmake/board.cmake\n{more}"
        support.write(project, {"toolchains/board.yaml": text})
        return ".", "--platform", "board"

    def test_works_unchanged_once_its_folder_is_named(self, cli, project, sdk):
        arguments = self.platform(project, f"  folders: [{sdk}]")
        assert output(cli, cli.build(*arguments)) == "rev A with crc"
        builds.edit(sdk / yocto.SYSROOT / "usr/include/board.h", "rev A", "rev B")
        assert output(cli, cli.build(*arguments)) == "rev B with crc"
        builds.edit(project / "cmake/board.cmake", "-mcpu=cortex-a72", "-march=armv8-a")
        assert output(cli, cli.build(*arguments)) == ""

    @pytest.mark.slow
    def test_gets_the_platforms_flags_too(self, cli, project, sdk):
        arguments = self.platform(project, f"  folders: [{sdk}]")
        builds.edit(
            project / "toolchains/board.yaml", "flags: []", "flags: [-U__ARM_FEATURE_CRC32]"
        )
        assert output(cli, cli.build(*arguments)) == ""

    def test_says_which_cpu_the_board_has(self, cli, project, sdk):
        builds.edit(project / "cmake/board.cmake", "_INIT -mcpu=cortex-a72", " -mcpu=cortex-a76")
        cli.build(*self.platform(project, f"  folders: [{sdk}]"))
        builds.edit(
            project / "recipe.yaml", "sources:", "cmake: {flags: [-march=armv9-a]}\nsources:"
        )
        assert "for a newer CPU" in cli("build", ".", "--platform", "board", status=1).stderr

    def test_is_refused_while_its_compiler_is_in_no_keyed_folder(self, cli, project, sdk):
        assert "toolchain.folders" in cli("build", *self.platform(project), status=1).stderr


@pytest.mark.slow
def test_an_assembler_that_lacks_what_the_recipe_needs_is_named_before_the_project_compiles(
    cli, project, tmp_path
):
    sdk = yocto.make(tmp_path / "poky")
    complaint = 'echo "Error: unknown architectural extension" >&2; exit 1'
    refusal = f'case "$*" in *+i8mm*) {complaint};; esac\nexec'
    builds.edit(sdk / yocto.BIN / "aarch64-poky-linux-gcc", "exec", refusal)
    support.write(project, BOARD)
    builds.edit(
        project / "recipe.yaml", "sources:", "cmake: {accepts: [-march=armv8.2-a+i8mm]}\nsources:"
    )
    error = cli(
        "build", ".", "--platform", "yocto-aarch64", "--sdk", f"yocto={sdk}", status=1
    ).stderr
    assert error.count("error: configuring failed") == 1
    assert re.search(r"(?s)\+i8mm.*Clang 19.*unknown\s+architectural\s+extension", error)
