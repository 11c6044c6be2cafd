"""A recipe can declare the features whose loss would otherwise go unnoticed."""

import pytest

from buildctl.recipe.checks import Checks
from buildctl.recipe.device import Device
from tests import support
from tests.audit import samples
from tests.audit.samples import audited, brief, library, program, runpath

BACKEND = """
    #include <stdio.h>
    __attribute__((constructor)) void register_backend(void) { puts("FastBackend"); }
"""


@pytest.mark.parametrize(
    ("flags", "checks", "code"),
    [
        ([], Checks(symbols={"main": ["register_back*"]}), "missing-symbol"),
        (["-s"], Checks(strings={"main": ["FastBackend"]}), "missing-text"),
    ],
)
def test_a_backend_that_the_linker_dropped(tmp_path, flags, checks, code):
    backend = samples.archive(
        tmp_path / "libbackend.a", program(tmp_path / "backend.o", "-c", source=BACKEND)
    )
    program(tmp_path / "dropped/main", backend, *flags)
    program(
        tmp_path / "kept/main", "-Wl,--whole-archive", backend, "-Wl,--no-whole-archive", *flags
    )
    [finding] = audited(tmp_path / "dropped", checks=checks)
    assert finding.code == code and "--whole-archive" in finding.remedy
    assert audited(tmp_path / "kept", checks=checks) == []


def test_a_backend_that_as_needed_dropped(tmp_path):
    backend = library(tmp_path / "libbackend.so", source=BACKEND)
    checks = Checks(loads={"main": ["libbackend.so"]})
    program(tmp_path / "main", "-Wl,--as-needed", backend, runpath("$ORIGIN"))
    assert brief(audited(tmp_path, checks=checks)) == [("error", "not-loaded", "main")]
    program(
        tmp_path / "main",
        library(tmp_path / "libmiddle.so", backend, runpath("$ORIGIN")),
        runpath("$ORIGIN"),
    )
    assert audited(tmp_path, checks=checks) == []


def test_a_symbol_that_is_only_called_is_not_defined(tmp_path):
    library(tmp_path / "libf.so", source="int tracer(void); int f(void) { return tracer(); }")
    [finding] = audited(
        tmp_path,
        checks=Checks(symbols={"libf.so": ["f", "tracer"]}),
        device=Device(symbols=["tracer"]),
    )
    assert finding.cause.startswith("does not define tracer,")


def test_any_file_of_a_glob_may_define_a_symbol(tmp_path):
    library(tmp_path / "lib/liba.so", "-s", source="int a;")
    samples.archive(tmp_path / "lib/libb.a", program(tmp_path / "b.o", "-c", source="int b = 1;"))
    assert audited(tmp_path, checks=Checks(symbols={"lib/lib*": ["a", "b"]})) == []
    assert brief(audited(tmp_path, checks=Checks(symbols={"lib/*.so": ["b"]}))) == [
        ("error", "missing-symbol", "lib/*.so")
    ]


def test_files_that_must_be_there(tmp_path):
    support.write(tmp_path, {"include/a/a.h": "", "licenses/a/LICENSE": ""})
    checks = Checks(
        files=["include", "include/*.h", "licenses/a/LICENSE", "lib/libplugin.so"],
        symbols={"bin/a": ["f"]},
    )
    assert brief(audited(tmp_path, checks=checks)) == [
        ("error", "missing-file", "bin/a"),
        ("error", "missing-file", "lib/libplugin.so"),
    ]


def test_the_size_budget_counts_what_the_device_gets(tmp_path):
    support.write(
        tmp_path, {"small": bytes(400), "large": bytes(600), "recipe/source": bytes(5000)}
    )
    assert audited(tmp_path, checks=Checks(max_size="1kB")) == []
    assert brief(audited(tmp_path, checks=Checks(max_size="999"))) == [
        ("error", "too-large", "large")
    ]


def test_only_what_is_marked_as_firmware_is_let_be(tree):
    for name in ("lib/firmware/m4.o", "lib/stray.o"):
        samples.clang(tree / name, "thumbv7em-none-eabi", "-c")
    findings = audited(tree, checks=Checks(firmware=["lib/firmware", "lib/typo/*"]))
    assert brief(findings) == [
        ("error", "wrong-machine", "lib/stray.o"),
        ("error", "missing-file", "lib/typo/*"),
    ]
