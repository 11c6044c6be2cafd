"""The executorch bundle with Qualcomm's HTP emulator, on models that were lowered for the NPU."""

import pytest

from buildctl.inputs import conda
from tests import support

SELFTEST = support.ROOT / "recipes/executorch/qnn-selftest"
WITH_QNN = "executorch", "--arch=x86_64", "-o", "qnn=true"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    support.require(conda.HOST == "x86_64", "needs an x86-64 machine")
    cli = support.Cli(tmp_path_factory.mktemp("qnn"), support.SHARED_STORE)
    return cli.build(*WITH_QNN, "--accept-license=qnn")["path"]


def test_it_is_not_built_without_the_licence_or_for_arm(cli):
    assert "--accept-license qnn" in cli("build", *WITH_QNN, status=3).stderr
    said = cli("build", "executorch", "--arch=aarch64", "-o", "qnn=true", status=2).stderr
    assert "the HTP emulator is for x86-64" in said


def test_both_precisions_match_pytorch(cli, bundle):
    assert "5 passed, 0 failed, 0 skipped" in cli("test", bundle).stdout


def test_operators_have_cycles_and_only_the_npu_is_emulated(cli, project, bundle):
    tensors = f"--input={SELFTEST / 'small.in0.npy'}", f"--expect={SELFTEST / 'small.out0.npy'}"
    call = "profile", bundle, *sorted(SELFTEST.glob("*.pte")), *tensors, "--atol=0.02"
    (project / "base.json").write_text(cli(*call, "--json").stdout)
    profiles = cli.json(*call, "--baseline=base.json")["profiles"]
    assert [profile["emulated"] for profile in profiles] == [True, True]
    for profile in profiles:
        types = {group["name"]: group for group in profile["findings"]["operator-types"]}
        assert types["aten_linear_default"]["unit"] == "cycles"
        assert types["aten_linear_default"]["total"] > 0
        assert "is not compared" in profile["baseline"]["changes"][0]

    (on_cpu,) = cli.json("profile", bundle, support.DATA / "models/fc_qd8.pte")["profiles"]
    assert on_cpu["emulated"] is False and on_cpu["findings"]["kleidiai"] is None
    assert on_cpu["memory"]["peak"] > on_cpu["memory"]["planned"]


def test_qualcomms_files_are_published_only_on_request(cli, bundle):
    manifest = cli.json("inspect", bundle)
    assert manifest["restricted"] == ["lib/libQnnHtp.so", "lib/libQnnSystem.so"]
    assert any(name.endswith("Qualcomm_LICENSE.pdf") for name in manifest["files"])
    refused = cli("publish", bundle, "--to=releases", status=None)
    assert refused.returncode and "--allow-restricted" in refused.stderr
    cli("publish", bundle, "--to=releases", "--allow-restricted")


def test_a_bundle_without_the_backend_says_so_before_running(cli, executorch_bundle):
    said = cli("profile", executorch_bundle, SELFTEST / "small_qnn_int8.pte", status=2).stderr
    assert "was lowered for QnnBackend" in said and "-o qnn=true" in said
    assert "profiling" not in said


@pytest.mark.slow
def test_the_bundle_reproduces(cli, bundle):
    assert "reproduced" in cli("reproduce", bundle, "--accept-license=qnn").stdout
