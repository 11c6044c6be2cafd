"""The real builds from upstream's git, with the SDKs that `buildctl doctor` finds."""

import os

import pytest

from tests import support

pytestmark = pytest.mark.upstream


@pytest.fixture
def cli(project):
    return support.Cli(project, support.SHARED_STORE)


def build_with_sdks(cli, sdks, *arguments):
    """Build and audit a bundle, if the machine has the SDKs."""
    found = {sdk["name"] for sdk in cli.json("doctor")["sdks"] if sdk["path"]}
    for sdk in sdks:
        support.require(sdk in found, f"needs the SDK {sdk}: see `buildctl doctor`")
    cli("audit", cli.build(*arguments)["path"])


@pytest.mark.parametrize("recipe", ["executorch-source", "xnnpack", "tvm-runtime"])
def test_it_builds_for_android(cli, recipe):
    build_with_sdks(cli, ["ndk"], recipe, "--os=android")


def test_executorch_builds_with_qnn(cli):
    build_with_sdks(cli, ["ndk", "qnn"], "executorch-qnn", "-o", "soc=SM8650")


def test_tvm_builds_with_clml(cli):
    build_with_sdks(cli, ["ndk", "clml"], "tvm-clml")


@pytest.mark.parametrize("mode", ["npu", "sim"])
def test_ascendc_with_cann(cli, mode):
    options = ("-o", "soc=Ascend910B1", "-o", f"mode={mode}")
    build_with_sdks(cli, ["cann"], "ascendc-kernels", "--arch", os.uname().machine, *options)


@pytest.mark.parametrize("profiling", ["true", "false"])
def test_executorch_from_source_runs_a_model(cli, profiling):
    bundle = cli.build("executorch-source", "--arch=aarch64", f"-oprofiling={profiling}")["path"]
    model = support.DATA / "models/fc_qd8.pte"
    cli("test", bundle, "--given", f"model={model}")
    if profiling == "true":
        (profile,) = cli.json("profile", bundle, model, "--on", "qemu:neoverse-v1")["profiles"]
        assert any(event["kleidiai"] for event in profile["events"])
