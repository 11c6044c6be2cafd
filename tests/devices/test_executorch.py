"""The real runner works over ssh and adb. The servers are local, so it is the x86-64 one."""

import numpy
import pytest

from tests import support

MODELS = support.DATA / "models"


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    cli = support.Cli(tmp_path_factory.mktemp("executorch"), support.SHARED_STORE)
    return cli.build("executorch", "--arch", "x86_64")["path"]


@pytest.mark.parametrize("kind", ["ssh", "board"])
def test_run_test_and_profile(cli, request, kind, runner, project):
    rig = request.getfixturevalue(kind)
    inputs = f"--inputs={MODELS}/bmm_f32.in0.bin,{MODELS}/bmm_f32.in1.bin"
    model = ("--model_path", MODELS / "bmm_f32.pte")
    rig(cli, "run", runner, "--", "executor_runner", *model, inputs, "--output_file=it's out")
    found, right = (
        numpy.fromfile(path, "float32")
        for path in (project / "it's out-0.bin", MODELS / "bmm_f32.out0.bin")
    )
    numpy.testing.assert_allclose(found, right, atol=1e-4)
    assert " 0 failed, 0 skipped" in rig(cli, "test", runner).stdout
    said = rig(cli, "profile", runner, MODELS / "fc_f32.pte").stdout
    assert "Fully Connected" in said and "emulated" not in said
