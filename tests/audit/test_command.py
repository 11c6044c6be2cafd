"""The `audit` command takes any kind of path."""

import os

import pytest

from buildctl.core import archives
from buildctl.recipe.checks import Checks
from buildctl.recipe.device import Device
from tests import support
from tests.audit import samples
from tests.audit.samples import library, program, runpath


def test_a_bundle_is_held_to_its_own_platform_and_recipe(cli, project, tmp_path):
    program(tmp_path / "tree/bin/main", library(tmp_path / "libboard.so"))
    declared = {"device": Device(libraries=["libboard.so"]), "checks": Checks(files=["bin/main"])}
    bundle = support.make_bundle(tmp_path / "tree", project, **declared)
    assert (
        cli("audit", bundle).stdout
        == "1 native file checked against linux-aarch64: no errors, no warnings\n"
    )
    assert (
        "bin/main is for aarch64, not x86_64"
        in cli("audit", bundle, "--platform", "linux-x86_64", status=1).stdout
    )
    archives.unpack_top(bundle, project / "unpacked")
    (project / "unpacked/bin/main").unlink()
    [finding] = cli.json("audit", "unpacked", status=1)["findings"]
    assert (
        finding.keys() == {"severity", "code", "file", "cause", "remedy"}
        and finding["code"] == "missing-file"
    )


def test_a_file_is_audited_where_it_lies_and_warnings_pass(cli, project):
    program(
        project / "bin/main", library(project / "lib/libf.so"), runpath("$ORIGIN/../lib:/opt/x")
    )
    result = cli.json("audit", "bin/main", "--soc", "SM8650")
    assert result["ok"] and [finding["code"] for finding in result["findings"]] == [
        "absolute-runpath",
        "no-device-code",
    ]


def test_a_folder_of_anything(cli, project):
    support.write(
        project,
        {"manifest.json": '{"name": "a web app"}', os.fsdecode(b"caf\xe9\x1b[2J.so"): b"\x7fELF"},
    )
    os.mkfifo(project / "pipe.so")
    (project / "loop").symlink_to("loop")
    samples.android(project / "libf.so")
    assert "caf\\udce9\\x1b[2J.so cannot be used" in cli("audit", ".", status=1).stdout
    result = cli.json("audit", ".", status=1)
    assert (result["platform"], [f["code"] for f in result["findings"]]) == (
        "android-aarch64",
        ["damaged", "broken-link"],
    )


def test_wrong_calls(cli, project):
    assert "there is no file or folder at absent" in cli("audit", "absent", status=2).stderr
    assert (
        "did you mean `linux-aarch64`"
        in cli("audit", ".", "--platform", "linux-arch64", status=2).stderr
    )
    support.write(project, {"notes.txt": "hello"})
    assert (
        "notes.txt is neither native code nor a sound package"
        in cli("audit", "notes.txt", status=1).stdout
    )


def test_without_the_systems_libraries_it_says_what_it_left_out(project, tmp_path):
    library(project / "libg.so", source="int f(void); int g(void) { return f(); }")
    cli = support.Cli(project, tmp_path / "empty store")
    [finding] = cli.json("audit", "libg.so", "--offline")["findings"]
    assert (finding["severity"], finding["code"]) == ("warning", "unchecked-symbols")


@pytest.mark.slow
def test_the_systems_libraries_are_fetched_without_the_compiler(project, tmp_path):
    library(project / "libg.so", "-lstdc++", source="int f(void); int g(void) { return f(); }")
    cli = support.Cli(project, tmp_path / "empty store")
    for flags in ([], ["--offline"]):
        [finding] = cli.json("audit", "libg.so", *flags)["findings"]
        assert finding["code"] == "undefined-symbol"
    assert list(cli.store.glob("conda/*/bin/*-gcc")) == []
    assert list(project.iterdir()) == [project / "libg.so"]
