"""A wheel is held to what its tags promise."""

import pytest

from buildctl.workflows.audit import audit
from tests.audit import samples
from tests.audit.samples import audited, brief, library, zipped

MODULE = "a/core.cpython-311-aarch64-linux-gnu.so"


def wheel(folder, tag, members, metadata="Name: a"):
    return zipped(
        folder / f"a-1-cp311-cp311-{tag}.whl", members | {"a-1.dist-info/METADATA": metadata}
    )


def test_a_wheel_is_held_to_its_tag(tmp_path, context):
    members = {
        MODULE: samples.needing_version(
            tmp_path / "core.so", "libc.so.6", "GLIBC_2.27", "expf", tmp_path
        )
    }
    assert audit(wheel(tmp_path, "manylinux_2_28_aarch64", members), context=context).findings == []
    [finding] = audit(wheel(tmp_path, "manylinux2014_aarch64", members), context=context).findings
    assert finding.cause == "needs GLIBC_2.27 (expf) of libc.so.6; manylinux_2_17_aarch64 has 2.18"


@pytest.mark.parametrize(
    "tag",
    ["linux_x86_64", "manylinux_2_34_aarch64", "android_24_arm64_v8a", "musllinux_1_2_aarch64"],
)
def test_a_wheel_in_a_bundle_that_pip_would_refuse(tmp_path, tag):
    path = wheel(tmp_path / "tree/wheels", tag, {MODULE: library(tmp_path / "core.so")})
    assert brief(audited(tmp_path / "tree")) == [("error", "wheel-tag", f"wheels/{path.name}")]


def test_arm_code_under_x86_names(tmp_path, context):
    members = {"a/core.cpython-311-x86_64-linux-gnu.so": library(tmp_path / "core.so")}
    for tag, code in [("linux_x86_64", "wrong-machine"), ("linux_aarch64", "wheel-tag")]:
        [finding] = audit(wheel(tmp_path, tag, members), context=context).findings
        assert finding.code == code


@pytest.mark.parametrize(
    ("metadata", "severity"), [("Name: a", "error"), ("Requires-Dist: torch", "warning")]
)
def test_a_dependency_may_provide_a_library(tmp_path, metadata, severity):
    module = library(
        tmp_path / "core.so", library(tmp_path / "libtorch.so"), library(tmp_path / "libz.so.1")
    )
    path = wheel(tmp_path / "tree", "manylinux_2_28_aarch64", {MODULE: module}, metadata)
    [finding] = audited(tmp_path / "tree")
    assert brief([finding]) == [(severity, "missing-library", f"{path.name}!/{MODULE}")]
    assert finding.cause.startswith("needs libtorch.so, which")


def test_native_code_in_a_wheel_for_any_platform(tmp_path, context):
    path = wheel(tmp_path, "any", {MODULE: library(tmp_path / "core.so")})
    assert brief(audit(path, context=context).findings) == [("warning", "wheel-tag", path.name)]


@pytest.mark.parametrize(
    ("abi", "suffixes", "is_sound"),
    [
        ("abi3", ["cpython-311-aarch64-linux-gnu.so"], False),
        ("abi3", ["abi3.so"], True),
        ("abi3", ["cpython-311-aarch64-linux-gnu.so", "abi3.so"], True),
        ("cp312", ["cpython-311-aarch64-linux-gnu.so"], False),
        ("cp312", ["cpython-311-aarch64-linux-gnu.so", "cpython-312-aarch64-linux-gnu.so"], True),
        ("none", ["cpython-311-aarch64-linux-gnu.so"], True),
    ],
)
def test_a_module_is_named_for_the_pythons_of_its_wheel(tmp_path, abi, suffixes, is_sound):
    module = library(tmp_path / "core.so")
    members = {f"a/core.{suffix}": module for suffix in suffixes}
    zipped(tmp_path / f"tree/a-1-cp311-{abi}-linux_aarch64.whl", members)
    codes = [finding.code for finding in audited(tmp_path / "tree")]
    assert codes == ([] if is_sound else ["wheel-tag"])
