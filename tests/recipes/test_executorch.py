"""The main job: the runner from the built-in executorch recipe, on real models."""

import json
import shutil
from pathlib import Path

import numpy
import pytest

from buildctl.bundle import archive
from buildctl.devices import bundles
from buildctl.devices.connect import connect
from buildctl.inputs import conda
from buildctl.profiling import etdump
from tests import support

MODELS = support.DATA / "models"
INDEX = json.loads((MODELS / "index.json").read_text())["models"]
OWN = Path(__file__).parent / "models"


@pytest.fixture(scope="module")
def unpacked(executorch_bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle") / "my café"
    archive.unpack(executorch_bundle, folder)
    return folder


@pytest.fixture
def runner(unpacked, context, project):
    def run(*arguments, on="qemu:cortex-a53", bundle=unpacked, status=0):
        with connect(context, bundles.unpacked(context, bundle), on) as device:
            outcome = device.run(
                ["executor_runner", *map(str, arguments)], folder=project, timeout=120
            )
        assert outcome.status == status, outcome.stderr
        return outcome

    return run


def assert_gives_pytorchs_outputs(runner, folder, name, **where):
    model = INDEX[name]
    inputs = ",".join(str(MODELS / tensor["file"]) for tensor in model["inputs"])
    runner(
        f"--model_path={MODELS / model['pte']}",
        f"--inputs={inputs}",
        f"--output_file={name}",
        "--num_executions=2",
        **where,
    )
    for index, tensor in enumerate(model["outputs"]):
        found = numpy.fromfile(folder / f"{name}-{index}.bin", tensor["dtype"])
        wanted = numpy.fromfile(MODELS / tensor["file"], tensor["dtype"])
        numpy.testing.assert_allclose(found, wanted, rtol=0, atol=model["atol"], err_msg=name)


@pytest.mark.parametrize(
    ("cpu", "packed"), [("cortex-a53", "QD8"), ("neoverse-n1", "QP8"), ("max", "QP8")]
)
def test_every_model_gives_pytorchs_outputs(runner, project, cpu, packed):
    assert len(INDEX) == 10
    for name in INDEX:
        assert_gives_pytorchs_outputs(runner, project, name, on=f"qemu:{cpu}")
        if name == "fc_qd8":
            _, _, second_run = etdump.read(project / "model.etdump")
            assert second_run.spans[0].name == f"Fully Connected (NC, {packed}, F32, QC8W) GEMM #1"


def test_it_builds_for_x86_64_too(runner, project):
    support.require(conda.HOST == "x86_64", "needs an x86-64 machine")
    bundle = support.Cli(project, support.SHARED_STORE).build("executorch", "--arch", "x86_64")[
        "path"
    ]
    for name in INDEX:
        assert_gives_pytorchs_outputs(runner, project, name, on="local", bundle=bundle)


def test_the_recipes_own_tests_pass(cli, executorch_bundle):
    assert "3 passed, 0 failed, 0 skipped" in cli("test", executorch_bundle).stdout


def test_inputs_and_outputs_of_every_dtype(runner, project):
    # bfloat16 is the upper half of a float32.
    dtypes = ["float64", "float16", "bfloat16", "int64", "int32", "int16", "int8", "uint8"]

    def raw(values, dtype):
        if dtype == "bfloat16":
            return numpy.array(values, "float32").view("uint16")[1::2].tobytes()
        return numpy.array(values, dtype).tobytes()

    inputs = {"flags": raw([1, 0, 1], "bool")} | {dtype: raw([1, 2, 3], dtype) for dtype in dtypes}
    support.write(project, inputs)
    runner("-model_path", OWN / "dtypes.pte", "-inputs", ",".join(inputs), "-output_file", "out")
    wanted = [raw([0, 1, 0], "bool"), *(raw([2, 4, 6], dtype) for dtype in dtypes)]
    assert [(project / f"out-{index}.bin").read_bytes() for index in range(9)] == wanted


def test_inputs_are_ones_by_default_and_outputs_are_printed(runner):
    summary = runner("--model_path", OWN / "dtypes.pte").stdout.splitlines()
    assert summary[0] == "OutputX 0: tensor(sizes=[3], [false, false, false])"
    assert summary[1:] == [
        f"OutputX {index}: tensor(sizes=[3], [2, 2, 2])" for index in range(1, 9)
    ]
    assert (
        "Output[2][1]: (half) 2.000000\n"
        in runner("--model_path", OWN / "dtypes.pte", "--print_all_output").stdout
    )
    assert runner("--model_path", MODELS / "fc_f32.pte").stdout.split(", ").index("...") == 102


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        ([OWN / "methods.pte"], "[7, 7, 7])\nOutputX 1: 7\n"),
        ([OWN / "methods.pte", "--method_name=weigh"], "[1, 2, 3]"),
        ([OWN / "apart.pte", "--data_path", OWN / "apart.ptd"], "[1, 2, 3]"),
        ([OWN / "unplanned.pte", "--num_executions=3", "--cpu_threads=1"], "[1, 2, 3]"),
    ],
    ids=["scalars", "method", "weights-apart", "unplanned-memory"],
)
def test_other_kinds_of_model(runner, project, arguments, printed):
    assert printed in runner("--etdump_path=", "--model_path", *arguments).stdout
    assert not list(project.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model_path=gone.pte"], "cannot read the model gone.pte: No such file"),
        (["--model_path=input.bin"], "the model input.bin is not an ExecuTorch .pte file"),
        (["--model_path=cut.pte"], "cannot load cut.pte: the file is damaged or cut short"),
        (
            ["--model_path=backend.pte"],
            "was exported for UnknownBackend, which this runner does not have",
        ),
        (["--model_path=operator.pte"], "aten::tanx"),
        (["--model_path", OWN / "apart.pte"], "name their .ptd file with --data_path"),
        (
            ["--inputs=input.bin,input.bin"],
            "input.bin has 5 bytes, but input 0 is Float[2, 32, 32], which takes 8192",
        ),
        (["--inputs=input.bin"], "--inputs names 1 file(s), but the model takes 2 tensor(s)"),
        (["--inputs=gone.bin,gone.bin"], "cannot read the input gone.bin"),
        (["--method_name=backward"], "has no method `backward`; it has: forward"),
        (["--output_file=gone/out"], "cannot write the output gone/out-0.bin"),
        (["model.pte"], "unexpected argument `model.pte`"),
    ],
)
def test_errors_name_their_cause(runner, project, arguments, message):
    model = shutil.copyfile(MODELS / "bmm_f32.pte", project / "model.pte").read_bytes()
    broken = {
        "input.bin": b"hello",
        "cut.pte": model[:1000],
        "backend.pte": model.replace(b"XnnpackBackend", b"UnknownBackend"),
        "operator.pte": (MODELS / "mlp_portable.pte")
        .read_bytes()
        .replace(b"aten::tanh", b"aten::tanx"),
    }
    support.write(project, broken)
    assert message in runner(*arguments, status=1).stderr
