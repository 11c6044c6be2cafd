"""Files that others built are audited here, each pinned by its digest."""

import shutil

import pytest

from buildctl.audit import elf_reader
from buildctl.core import archives
from buildctl.workflows.audit import audit
from tests.audit.samples import brief, from_npm, from_pypi

SLOW = pytest.mark.slow
VLLM_ASCEND = (
    "vllm_ascend-0.9.1-cp311-cp311-manylinux2014_aarch64.manylinux_2_17_aarch64.whl",
    "81908c1ea6b25b5b358bb478ccc134aa286ecfe8184e62bd418b9541ff255708",
)
QUALCOMM = (
    "qai_appbuilder-2.51.40-cp311-cp311-manylinux_2_39_aarch64.whl",
    "60b1238061cdafc6041980575e219ed802578a3d5f9185eb146463875a51f787",
)
PARCEL = (
    "@parcel/watcher-android-arm64@2.6.0",
    "64ed6a4161f66c18faff71eb604933eddab5b5aed188003520b20df80870fc05",
)
ROLLUP = (
    "@rollup/rollup-android-arm64@4.67.4",
    "e14b76daca43a651cc88a49a3017ad9539499b5a46c9ea0d59f0b30916ee16aa",
)
HERMES = (
    "hermes-engine@0.11.0",
    "be46cc8cfcdd8376472f4ecf0e4a2548bb3986525559b1580494afc40e20ec2c",
)
ESBUILD = (
    "@esbuild/android-arm64@0.28.2",
    "faf07e1f4ffd327051edaa982cceacff8a15138d4b7cdaa91064a1f0fe6f0943",
)
LIGHTNINGCSS = (
    "lightningcss-android-arm64@1.33.0",
    "e6fd2befa439a4934dd50a9283820a7b95725246a3251c60588f074aff20509a",
)
LIBVIPS = (
    "@img/sharp-libvips-linux-arm64@1.3.5",
    "f84ec2e063e030d8aaa223f6461b01788544a8aac4b989d7e33b0c6e3797bc1b",
)
KERNELS = "vllm_ascend/libvllm_ascend_kernels.so"
SOUND_WHEELS = {
    "apache_tvm_ffi-0.1.16-cp311-cp311-manylinux_2_26_aarch64.manylinux_2_28_aarch64.whl": (
        "fe3733856dd99770ad0ebb62d9c1c1a18ef716672cf9f9c35635da56cc3ac575"
    ),
    "ninja-1.13.2-py3-none-manylinux2014_aarch64.manylinux_2_17_aarch64.whl": (
        "d775a5e43e9088f507a6250d57fcf5678eb31268c545feb5064ffeee33735622"
    ),
    "pybase64-1.6.0-cp313-cp313-android_24_arm64_v8a.whl": (
        "e9417f167c16054e6302072c43f97956743da424dfc9a34807c96f18d941e362"
    ),
    "pyzmq-27.3.0-cp311-cp311-manylinux_2_26_aarch64.manylinux_2_28_aarch64.whl": (
        "f3d14fc8a7b85156c67e3f6ebbe8f2af2f89da2a407997a66e2a578e1bdabf6a"
    ),
    "xxhash-4.1.0-cp313-cp313-android_24_arm64_v8a.whl": (
        "88e6264cd2d9b5e1c37152f6e2b4612c3581c868e866a8e5d74cbeca8d92e6a7"
    ),
    "executorch-1.6.0-cp311-cp311-manylinux_2_28_aarch64.whl": (
        "74ab544352a6c8034fac51f16855c9b07d50c48ea3c2fb9953e49c4991d4a11f"
    ),
}
LARGE_SOUND_WHEELS = {
    "cryptography-51.0.1-cp311-abi3-manylinux_2_28_aarch64.whl": (
        "ebbced27e4707c8871ba65533b3375a2686592f14a5e928d8006ecce8d548c95"
    ),
    "numpy-2.4.6-cp311-cp311-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl": (
        "0ab0a9c4ffb1a6d95ef519fe4247dba8eb6b18ad93999f76b7f657039acabd47"
    ),
    "onnxruntime-1.32.0-cp311-cp311-manylinux_2_28_aarch64.whl": (
        "2303372a85299b6757b0e11e1cbf13e410ddf7e10c37f4b37e99d1c90e7daf7c"
    ),
    "pillow-13.0.0-cp311-cp311-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl": (
        "7c88c10dd432f3b39ccdafc9ed81d0c21b8fd634502574da76d1bfa4fe2c76d0"
    ),
}


@pytest.mark.parametrize(
    "name", [*SOUND_WHEELS, *(pytest.param(name, marks=SLOW) for name in LARGE_SOUND_WHEELS)]
)
def test_sound_wheels(name, tmp_path, context):
    sha256 = (SOUND_WHEELS | LARGE_SOUND_WHEELS)[name]
    result = audit(from_pypi(name, sha256, tmp_path), context=context)
    assert result.ok and result.files
    # executorch loads libtorch and CUDA from other packages.
    expected = {"missing-library"} if name.startswith("executorch") else set()
    assert {finding.code for finding in result.findings} == expected


@pytest.mark.parametrize(
    ("pin", "platform"),
    [
        (ROLLUP, "android-aarch64"),
        pytest.param(ESBUILD, "android-aarch64", marks=SLOW),
        pytest.param(LIGHTNINGCSS, "android-aarch64", marks=SLOW),
        pytest.param(LIBVIPS, "linux-aarch64", marks=SLOW),
    ],
)
def test_sound_npm_packages(pin, platform, tmp_path, context):
    result = audit(from_npm(*pin, tmp_path), context=context)
    assert (result.platform, result.files, result.findings) == (platform, 1, [])


def test_small_pages_and_a_missing_stl(tmp_path, context):
    archives.unpack_top(from_npm(*PARCEL, tmp_path), tmp_path / "parcel")
    library = tmp_path / "parcel/watcher.node"
    stl, pages = audit(library, platform="android-aarch64", context=context).findings
    assert brief([stl, pages]) == [
        ("error", "missing-library", "watcher.node"),
        ("error", "page-size", "watcher.node"),
    ]
    assert "libc++_shared.so" in stl.cause and elf_reader.read(library).android_api == 23


@SLOW
def test_an_aar_from_before_large_pages(tmp_path, context):
    findings = audit(from_npm(*HERMES, tmp_path), context=context).findings
    errors = [each for each in findings if each.severity == "error" and "s-release" in each.file]
    assert [(each.code, each.file.partition("!/")[2]) for each in errors] == [
        ("page-size", "jni/arm64-v8a/libhermes.so"),
        ("page-size", "jni/x86_64/libhermes.so"),
    ]


@pytest.fixture
def kernels(tmp_path):
    archives.unpack(from_pypi(*VLLM_ASCEND, tmp_path), tmp_path / "vllm")
    return tmp_path / "vllm" / KERNELS


@pytest.mark.parametrize(
    ("soc", "severities"),
    [
        ("Ascend910B1", []),
        ("910b1", []),
        ("Ascend910B3", ["warning"]),
        ("Ascend910B", ["error"]),
        ("310P", ["error"]),
        ("Ascend310P3", ["error"]),
    ],
)
def test_ascend_kernels_and_their_chip(kernels, context, soc, severities):
    findings = audit(
        kernels, soc=soc, kernels=["AdvanceStepFlashAttnKernel", "rope_*"], context=context
    ).findings
    assert brief(findings) == [(severity, "wrong-soc", kernels.name) for severity in severities]


def test_ascend_kernels_in_their_wheel(cli, project):
    wheel = from_pypi(*VLLM_ASCEND, project)
    cli("audit", wheel, "--soc", "Ascend910B1")
    text = cli("audit", wheel, "--soc", "Ascend310P3", "--kernel", "sample", status=1).stdout
    assert f"{KERNELS} has kernels for ascend910b1, not for Ascend310P3" in text
    assert "lacks the kernel sample; it has AdvanceStepFlashAttnKernel" in text


def test_ascend_device_code_that_was_overwritten(kernels, context):
    sections = elf_reader.read(kernels).sections
    [section] = [section for section in sections if section.name.startswith(".ascend")]
    with kernels.open("r+b") as file:
        file.seek(section.offset + 20)
        file.write(bytes(64))
    assert brief(audit(kernels, context=context).findings) == [("error", "damaged", kernels.name)]


@SLOW
def test_qualcomms_stubs_and_skels(tmp_path, context):
    wheel = from_pypi(*QUALCOMM, tmp_path)
    findings = audit(wheel, soc="SM8650", context=context).findings
    assert {finding.code for finding in findings} == {"build-path"}
    archives.unpack(wheel, tmp_path / "wheel")
    libs, folder = tmp_path / "wheel/qai_appbuilder/libs", tmp_path / "pair"
    folder.mkdir()

    def codes(soc):
        # These stubs were built for a newer Linux than the built-in platform.
        findings = audit(folder, soc=soc, context=context).findings
        return [finding.code for finding in findings if finding.code != "symbol-version"]

    shutil.copy(libs / "libQnnHtpV75Stub.so", folder)
    assert codes("SM8650") == ["missing-skel"]
    skel = folder / "libQnnHtpV75Skel.so"
    shutil.copy(libs / skel.name, skel)
    assert (codes("SM8650"), codes("SM8550")) == ([], ["wrong-soc"])
    skel.write_bytes(skel.read_bytes().replace(b"2.51.40", b"2.50.40"))
    assert codes("SM8650") == ["mixed-sdk"]
    shutil.copy(libs / "libQnnHtpV79Skel.so", skel)
    assert codes("SM8650") == ["wrong-soc"]
