"""These tests cover this machine and qemu, and the rules that need no device."""

import pytest

from buildctl.core import process
from buildctl.core.errors import MissingError, UsageError
from buildctl.devices import bundles, compatibility, connect
from buildctl.devices.compatibility import DeviceInfo
from buildctl.devices.remote.transfer import FileTransfer
from buildctl.recipe.device import Device
from buildctl.workflows.run import run
from tests import support
from tests.devices import rigs


def test_the_default_is_this_machine_else_the_oldest_cpu(context, bundle_for):
    for platform, name in (("linux-x86_64", "local"), ("linux-aarch64", "qemu:cortex-a53")):
        outcome = run(bundle_for(platform), ["probe", "reap"], timeout=20, context=context)
        assert (outcome.device, outcome.status) == (name, 0)


def test_qemu_prefers_the_bundles_own_cxx_library(context, tmp_path):
    sources = {
        "own.c": "int own(void) { return 42; }",
        "main.c": "int own(void); int main(void) { return own(); }",
    }
    support.write(tmp_path, sources | {"tree/bin/.keep": "", "tree/lib/.keep": ""})
    gcc, library = rigs.compiler("linux-aarch64", "gcc"), "tree/lib/libstdc++.so.6"
    process.run(
        [gcc, "-shared", "-Wl,-soname,libstdc++.so.6", "own.c", "-o", library], cwd=tmp_path
    )
    runpath = "-Wl,--enable-new-dtags,-rpath,$ORIGIN/../lib"
    process.run([gcc, "main.c", library, runpath, "-o", "tree/bin/main"], cwd=tmp_path)
    assert (
        run(support.make_bundle(tmp_path / "tree", tmp_path), ["main"], context=context).status
        == 42
    )


def test_qemu_has_the_glibc_that_a_recipe_asks_for(cli, context, project):
    source = """
        #include <gnu/libc-version.h>
        #include <stdio.h>
        int main(void) { puts(gnu_get_libc_version()); }
    """
    recipe = support.recipe("hello", "device: {glibc: 2.31}")
    support.write(project, support.HELLO | {"recipe.yaml": recipe, "src/main.c": source})
    bundle = cli.build(".", "--arch", "aarch64")["path"]
    assert cli("run", bundle, "hello").stdout == "2.34\n"
    board = DeviceInfo("aarch64", glibc="2.28")
    error = compatibility.mismatch(bundles.unpacked(context, bundle), "board", board)
    assert "needs glibc 2.31" in str(error) and "`device.glibc`" in str(error)


def test_mistakes_get_a_suggestion(context, bundle_for):
    bundle = bundle_for("linux-aarch64")
    with pytest.raises(UsageError, match="did you mean `probe`"):
        run(bundle, ["prob"], context=context)
    with pytest.raises(UsageError, match="did you mean `neoverse-n1`"):
        run(bundle, ["probe"], on="qemu:neoversen1", context=context)
    with pytest.raises(MissingError, match="--on qemu"):
        run(bundle, ["probe"], on="local", context=context)


@pytest.mark.parametrize(
    "word",
    [
        "",
        "board",
        "ssh://",
        "ssh://-oX=y",
        "ssh://-l@x",
        "ssh://a b",
        "ssh://x:99999",
        "adb:-d",
        "qemu:",
        "local:x",
    ],
)
def test_a_word_that_is_no_device_is_refused(word):
    with pytest.raises(UsageError, match="is not a device"):
        connect.check(word)


@pytest.mark.parametrize(
    ("info", "said"),
    [
        (DeviceInfo("aarch64", glibc="2.28"), None),
        (DeviceInfo("aarch64", glibc="2.100", soc="sm8650P"), None),
        (
            DeviceInfo("aarch64", glibc="2.9"),
            "needs glibc 2.28, and the device has 2.9",
        ),
        (DeviceInfo("aarch64"), "another C library"),
        (DeviceInfo("armv7l", glibc="2.36"), "runs a 32-bit one"),
        (DeviceInfo("riscv64", glibc="2.36"), "is linux-riscv64"),
        (
            DeviceInfo("aarch64", glibc="2.36", soc="SM86501"),
            "SM86501, which is not known to have it",
        ),
    ],
)
def test_a_device_is_compared_with_the_bundle(context, bundle_for, info, said):
    bundle = bundles.unpacked(context, bundle_for("linux-aarch64", device=Device(soc="SM8650")))
    error = compatibility.mismatch(bundle, "board", info)
    assert said in str(error) if said else error is None


@pytest.mark.parametrize(
    ("built_for", "found", "fits"),
    [
        ("SM8550", "SM8635", True),
        ("SM8550", "QCS9100", True),
        ("SM8550", "SM7675P", True),
        ("SM8550", "SM8650", False),
        ("SM8650", "SM8550", False),
        ("Ascend310B1", "Ascend310B1", True),
        ("Ascend310B1", "SM8550", False),
    ],
)
def test_chips_with_one_hexagon_version_are_alike(context, bundle_for, built_for, found, fits):
    bundle = bundles.unpacked(context, bundle_for("linux-aarch64", device=Device(soc=built_for)))
    error = compatibility.mismatch(bundle, "board", DeviceInfo("aarch64", "2.36", soc=found))
    assert (error is None) == fits


@pytest.mark.parametrize(
    "word", ["/", "/word", "/dev/null", "/no/such/folder", "http://x/y", "x" * 5000, "/b/bin/x"]
)
def test_words_that_name_no_local_file_are_left_alone(tmp_path, word):
    transfer = FileTransfer(tmp_path, "/mirror", "/b")
    assert transfer.translate(word) == word and not transfer.files


def test_a_folder_that_links_to_itself_travels_once(tmp_path):
    support.write(tmp_path, {"data/a": ""})
    (tmp_path / "data/loop").symlink_to(".")
    transfer = FileTransfer(tmp_path, "/mirror", "/b")
    assert transfer.translate(f"--in={tmp_path}/data") == f"--in=/mirror{tmp_path}/data"
    assert transfer.files.keys() == {tmp_path / "data/a"}


def test_executorch_passes_its_own_tests(cli, executorch_bundle):
    assert (
        " 0 failed, 0 skipped"
        in cli("test", executorch_bundle, "--on", "qemu", "--on", "qemu:max").stdout
    )
