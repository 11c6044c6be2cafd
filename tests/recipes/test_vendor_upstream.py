"""The real builds. Each needs upstream's git and the vendor's SDK, found as `buildctl doctor` finds it."""

import os

import pytest

from tests import support

pytestmark = pytest.mark.upstream


@pytest.fixture
def cli(project):
    return support.Cli(project, support.SHARED_STORE)


@pytest.mark.parametrize(
    ("sdks", "arguments"),
    [
        (["ndk"], "executorch-source --os android"),
        (["ndk"], "xnnpack --os android"),
        (["ndk"], "tvm-runtime --os android"),
        (["ndk", "qnn"], "executorch-qnn -o soc=SM8650"),
        (["ndk", "clml"], "tvm-clml"),
        (["cann"], f"ascendc-kernels --arch {os.uname().machine} -o soc=Ascend910B1"),
        (["cann"], f"ascendc-kernels --arch {os.uname().machine} -o soc=Ascend910B1 -o mode=sim"),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(value),
)
def test_it_builds_with_the_real_sdks(cli, sdks, arguments):
    found = {sdk["name"] for sdk in cli.json("doctor")["sdks"] if sdk["path"]}
    if missing := set(sdks) - found:
        pytest.skip(f"needs {', '.join(sorted(missing))}: see `buildctl doctor`")
    cli("audit", cli.build(*arguments.split())["path"])


@pytest.mark.parametrize("profiling", ["true", "false"])
def test_executorch_from_source_runs_a_model(cli, profiling):
    bundle = cli.build("executorch-source", "--arch", "aarch64", "-o", f"profiling={profiling}")[
        "path"
    ]
    model = support.DATA / "models/fc_qd8.pte"
    cli("test", bundle, "--given", f"model={model}")
    if profiling == "true":
        (profile,) = cli.json("profile", bundle, model, "--on", "qemu:neoverse-v1")["profiles"]
        assert any(event["kleidiai"] for event in profile["events"])
