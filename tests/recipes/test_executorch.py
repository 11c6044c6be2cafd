"""The main job: the runner from the built-in executorch recipe, on real models."""

import json
import shutil
from pathlib import Path

import numpy
import pytest
from elftools.elf.elffile import ELFFile

from buildctl.bundle import archive
from buildctl.devices import bundles
from buildctl.devices.connect import connect
from buildctl.inputs import conda
from buildctl.profiling.executorch import etdump
from tests import manual, support

MODELS = support.DATA / "models"
INDEX = json.loads((MODELS / "index.json").read_text())["models"]
CASES = MODELS / "runner-inputs"
QNN_MODEL = support.ROOT / "recipes/executorch/qnn-selftest/small_qnn_int8.pte"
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
            "input.bin has 5 bytes, but input 0 is float32[2, 32, 32], which takes 8192",
        ),
        (["--inputs=input.bin"], "--inputs gives 1 tensor(s), but the model takes 2"),
        (["--inputs=gone.bin,gone.bin"], "cannot read the input gone.bin"),
        (["--method_name=backward"], "has no method `backward`; it has: forward"),
        (["--output_file=gone/out"], "cannot write the output gone/out-0.bin"),
        (["--etdump_path=model.pte"], "the ETDump model.pte would overwrite an input"),
        (["--operator_library=input.bin"], "cannot load the operator library input.bin"),
        (["--model_path=cut.bpte"], "cannot load cut.bpte: the file is damaged or cut short"),
        (["--model_path", OWN / "wrong.bpte"], "but the bundled program expects"),
        (["--model_path", OWN / "layers.bpte", "--test_case=1"], "has 1 test case(s)"),
        (["--model_path", QNN_MODEL], "-o qnn=true"),
        (["model.pte"], "unexpected argument `model.pte`"),
    ],
)
def test_errors_name_their_cause(runner, project, arguments, message):
    model = shutil.copyfile(MODELS / "bmm_f32.pte", project / "model.pte").read_bytes()
    broken = {
        "input.bin": b"hello",
        "cut.pte": model[:1000],
        "cut.bpte": (OWN / "layers.bpte").read_bytes()[:1000],
        "backend.pte": model.replace(b"XnnpackBackend", b"UnknownBackend"),
        "operator.pte": (MODELS / "mlp_portable.pte")
        .read_bytes()
        .replace(b"aten::tanh", b"aten::tanx"),
    }
    support.write(project, broken)
    assert message in runner(*arguments, status=1).stderr


def test_a_dynamic_model_runs_below_its_bound(runner, project):
    rows = numpy.fromfile(CASES / "dyn.in0.bin", "float32").reshape(16, 8)
    numpy.save(project / "three.npy", rows[:3])
    model = f"--model_path={CASES / 'dyn.pte'}"
    runner(model, "--inputs=three.npy", "--output_file=three.npy", "--num_executions=2")
    said = runner(model, f"--inputs={CASES / 'dyn.in0.bin'}", "--output_file=all.npy").stderr
    assert "as float32[16, 8]" in said
    three, sixteen = numpy.load(project / "three-0.npy"), numpy.load(project / "all-0.npy")
    assert (three.shape, sixteen.shape) == ((3, 4), (16, 4))
    numpy.testing.assert_allclose(three, sixteen[:3], atol=1e-6)


def test_npy_files_are_row_major_whatever_the_models_order(runner, project):
    image = numpy.arange(-4, 8, dtype="float32").reshape(1, 2, 2, 3)
    numpy.save(project / "in.npy", image)
    model = f"--model_path={OWN / 'channels_last.pte'}"
    runner(model, "--inputs=in.npy", "--output_file=out.npy")
    runner(model, "--inputs=in.npy", "--output_file=raw")
    assert (numpy.load(project / "out-0.npy") == image.clip(0)).all()
    assert (project / "raw-0.bin").read_bytes() == image.clip(0).transpose(0, 2, 3, 1).tobytes()


@pytest.mark.parametrize(
    ("array", "cut", "message"),
    [
        (numpy.ones((3, 8)), 0, "is float64[3, 8], but input 0 is float32[64, 8] or smaller"),
        (numpy.ones((65, 8), "float32"), 0, "is float32[65, 8], but input 0"),
        (numpy.ones((3, 8), "float32", order="F"), 0, "is in Fortran order"),
        (numpy.ones((3, 8), ">f4"), 0, "has the type >f4"),
        (numpy.ones((3, 8), "float32"), 1, "is a damaged .npy file"),
        (numpy.ones((3, 8), "float32"), 150, "is a damaged .npy file"),
    ],
)
def test_a_wrong_input_is_described_alike_by_run_and_profile(
    runner, cli, project, executorch_bundle, array, cut, message
):
    path = project / "mine.npy"
    numpy.save(path, array)
    path.write_bytes(path.read_bytes()[: path.stat().st_size - cut])
    model = CASES / "dyn.pte"
    assert (
        f"mine.npy {message}" in runner("-model_path", model, "-inputs=mine.npy", status=1).stderr
    )
    said = cli("profile", executorch_bundle, model, "--input=mine.npy", status=2).stderr
    assert f"mine.npy {message}" in said.replace(f" of {model}", "")


def test_a_bundled_program_runs_and_checks_its_test_case(runner, project):
    said = runner("--model_path", CASES / "fc.bpte").stderr
    assert "The outputs match those of the bundled program" in said
    own_input = f"--inputs={CASES / 'fc.in0.npy'}"
    bundled = runner("--model_path", CASES / "fc.bpte", own_input).stdout
    assert bundled == runner("--model_path", CASES / "fc.pte", own_input).stdout


def test_the_runner_is_hardened_and_has_the_torchao_kernels(unpacked):
    with (unpacked / "bin/executor_runner").open("rb") as file:
        elf = ELFFile(file)
        symbols = {symbol.name for symbol in elf.get_section_by_name(".dynsym").iter_symbols()}
        tags = list(elf.get_section_by_name(".dynamic").iter_tags())
        assert elf["e_type"] == "ET_DYN" and list(elf.iter_segments("PT_GNU_RELRO"))
    assert {"__stack_chk_fail", "__fprintf_chk"} <= symbols
    assert any(tag["d_tag"] == "DT_FLAGS_1" and tag["d_val"] & 1 for tag in tags)  # DF_1_NOW
    assert "libexecutorch_kernels_torchao.so" in [getattr(tag, "needed", "") for tag in tags]


def test_the_bundle_is_an_sdk_for_an_application_and_a_custom_operator(project, executorch_bundle):
    shutil.copytree(support.ROOT / "examples/executorch-sdk", project, dirs_exist_ok=True)
    cli = support.Cli(project, support.SHARED_STORE)
    printed = manual.follow(cli, "examples/executorch-sdk/README.md", ("buildctl ", "tar "))
    assert "rows 1\n2 4 6 8\n" in printed
    assert "twice.out" in printed and "right: no error" in printed
    (bundle,) = project.glob("dist/myapp-*.tar.zst")
    assert cli("run", bundle, "--", "app", CASES / "dyn.pte", "3", "8").stdout.startswith("rows 3")
    said = cli("profile", executorch_bundle, "twice.pte", status=1).stderr
    assert "cannot load twice.pte: it uses an operator that this runner does not have" in said
