"""Android's loader has rules of its own, and so have APKs and AARs."""

import pytest

from buildctl.recipe.device import Device
from buildctl.workflows.audit import audit
from tests.audit import samples
from tests.audit.samples import ANDROID, android, audited, brief, rpath, runpath, zipped


def test_api_level(tree):
    android(tree / "libf.so", api=30)
    assert brief(audited(tree, ANDROID)) == [("error", "android-api", "libf.so")]
    assert audited(tree, ANDROID, device=Device(api=30)) == []


def test_a_library_or_symbol_of_a_later_android(tree, tmp_path):
    android(
        tree / "libnn.so",
        android(tmp_path / "libneuralnetworks.so"),
        android(tmp_path / "libvulkan.so"),
    )
    samples.needing_version(tree / "libmem.so", "libc.so", "LIBC_R", "memfd_create", tmp_path)
    assert [finding.cause for finding in audited(tree, ANDROID)] == [
        "needs LIBC_R (memfd_create) of libc.so; android-aarch64 has API level 26",
        "needs libneuralnetworks.so, which came with API level 27; android-aarch64 has 26",
    ]
    assert audited(tree, ANDROID, device=Device(api=30)) == []


def test_what_android_refuses(tree):
    android(tree / "libsmall.so", page_size=4096)
    android(tree / "libtext.so", "-Wl,-z,notext", source='__asm__(".text; .globl f; f: .quad f");')
    samples.library(tree / "libglibc.so")
    assert brief(audited(tree, ANDROID)) == [
        ("error", "wrong-system", "libglibc.so"),
        ("error", "page-size", "libsmall.so"),
        ("error", "text-relocations", "libtext.so"),
    ]


@pytest.mark.parametrize(
    ("flag", "loads"), [(runpath("$ORIGIN/../lib"), True), (rpath("$ORIGIN/../lib"), False)]
)
def test_android_reads_runpath_only(tree, flag, loads):
    android(tree / "bin/main", android(tree / "lib/libc++_shared.so"), flag, shared=False)
    assert brief(audited(tree, ANDROID)) == (
        [] if loads else [("error", "unreachable-library", "bin/main")]
    )


def test_an_apk_with_several_abis(tmp_path, context):
    stl = android(tmp_path / "libc++_shared.so")
    members = {
        "lib/arm64-v8a/libapp.so": android(tmp_path / "64/libapp.so", stl, api=29),
        "lib/arm64-v8a/libc++_shared.so": stl,
        "lib/armeabi-v7a/libapp.so": android(
            tmp_path / "32/libapp.so", machine="armv7a", page_size=4096
        ),
        "assets/tool": samples.program(tmp_path / "tool"),
    }
    assert (
        audit(zipped(tmp_path / "good.apk", members, align=16384), context=context).findings == []
    )
    apk = zipped(
        tmp_path / "bad.apk", members | {"lib/x86_64/libapp.so": stl, "lib/x86_64/libextra.so": stl}
    )
    assert brief(audit(apk, context=context).findings) == [
        ("error", "wrong-machine", "lib/x86_64/libapp.so"),
        ("error", "wrong-machine", "lib/x86_64/libextra.so"),
        ("warning", "missing-library", "lib/arm64-v8a"),
    ]
    found = audit(tmp_path / "good.apk", platform="android-aarch64", context=context).findings
    assert brief(found) == [("error", "android-api", "lib/arm64-v8a/libapp.so")]


def test_an_apk_without_the_devices_abi(tmp_path, context):
    apk = zipped(
        tmp_path / "a.apk",
        {"lib/x86_64/libapp.so": android(tmp_path / "libapp.so", machine="x86_64")},
    )
    assert audit(apk, context=context).ok
    assert brief(audit(apk, platform="android-aarch64", context=context).findings) == [
        ("error", "wrong-machine", "a.apk")
    ]


def test_a_stored_library_must_start_on_a_page(tmp_path, context):
    apk = zipped(
        tmp_path / "a.apk", {"lib/arm64-v8a/libapp.so": android(tmp_path / "libapp.so")}, align=4096
    )
    assert brief(audit(apk, context=context).findings) == [
        ("warning", "page-size", "lib/arm64-v8a/libapp.so")
    ]


@pytest.mark.parametrize(
    ("name", "folder", "severity"), [("a.apk", "lib", "error"), ("a.aar", "jni", "warning")]
)
def test_only_an_app_must_be_complete(tmp_path, context, name, folder, severity):
    member = f"{folder}/arm64-v8a/libapp.so"
    package = zipped(
        tmp_path / name,
        {member: android(tmp_path / "libapp.so", android(tmp_path / "libc++_shared.so"))},
    )
    assert brief(audit(package, context=context).findings) == [
        (severity, "missing-library", member)
    ]
