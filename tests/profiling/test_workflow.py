"""`profile` with a bundle."""

import shutil

import numpy
import pytest

from buildctl.core.errors import BuildctlError, UsageError
from buildctl.inputs import conda
from buildctl.recipe.profile import Profile
from buildctl.workflows.profile import profile
from tests import support

MODELS = support.DATA / "models"
MODEL = MODELS / "fc_qd8.pte"
BMM_INPUTS = [MODELS / "bmm_f32.in0.bin", MODELS / "bmm_f32.in1.bin"]


def test_the_kernel_changes_between_two_cpus(cli, project, executorch_bundle):
    devices = "--on", "qemu:cortex-a53", "--on", "qemu:neoverse-n1"
    printed = cli("profile", executorch_bundle, MODEL, *devices, "--html", "r.html").stdout
    plain, kleidi = [line for line in printed.splitlines() if line.startswith("Fully Connected")]
    assert "QD8" in plain and "cortex-a53" in plain and plain.endswith("no")
    assert "QP8" in kleidi and "neoverse-n1" in kleidi and kleidi.endswith("yes")
    page = (project / "r.html").read_text()
    assert "Where the kernel changes" in page
    for text in (printed, page):
        # The terminal wraps sentences to its width.
        text = " ".join(text.split())
        assert "Instructions are not cycles" in text and "µs" not in text
        assert "0 of 1 eligible layer" in text and "needs a CPU with dotprod" in text
        assert "1 of 1 eligible layer" in text and "8×128 → 8×128" in text


def test_inputs_runs_and_kept_dumps(cli, project, executorch_bundle):
    model = shutil.copyfile(MODELS / "bmm_f32.pte", project / "my, é $(etdump).pte")
    left = shutil.copyfile(MODELS / "bmm_f32.in0.bin", project / "a, b.bin")
    options = "--input", left, "--input", left, "--runs=4", "--warmup=2", "--keep=dumps"
    (found,) = cli.json("profile", executorch_bundle, model.name, "--on=qemu", *options)["profiles"]
    assert (found["model"], found["device"]) == (model.name, "qemu:cortex-a53")
    assert found["emulated"] is True
    (whole,) = [event for event in found["events"] if event["kind"] == "run"]
    assert (len(whole["warmup"]), len(whole["samples"])) == (2, 4)
    (kept,) = (project / "dumps").iterdir()
    (reread,) = cli.json("profile", "--etdump", kept, "--warmup", "2")["profiles"]
    for again, event in zip(reread["events"], found["events"], strict=True):
        assert (again["name"], again["samples"]) == (event["name"], event["samples"])


def test_bundles_and_models_side_by_side(cli, project, executorch_bundle):
    other = shutil.copyfile(executorch_bundle, project / "patched.tar.zst")
    arguments = (
        executorch_bundle,
        MODEL,
        MODELS / "mlp_portable.pte",
        "--against",
        other,
        "--on",
        "qemu",
        "--runs",
        "2",
    )
    header, first, second = cli("profile", *arguments).stdout.split("\n\n")[-2].splitlines()
    assert "executorch-1.6.0-linux-aarch64" in header and "patched" in header
    assert [(line.split()[0], line.count("instructions")) for line in (first, second)] == [
        (MODEL.name, 2),
        ("mlp_portable.pte", 2),
    ]


def test_the_runners_own_error_is_shown(cli, executorch_bundle):
    error = cli(
        "profile", executorch_bundle, MODELS / "index.json", "--on", "qemu", status=1
    ).stderr
    assert "is not an ExecuTorch .pte file" in error


@pytest.fixture
def scripted(tmp_path):
    """Make a bundle whose runner is a script, to show what `profile.run` passes to it."""

    def make(script, *arguments):
        tree = support.write(tmp_path / "tree", {"bin/runner": f"#!/bin/sh\n{script}\n"})
        how = Profile(kind="etdump", run=["bin/runner", *arguments]) if arguments else None
        return support.make_bundle(tree, tmp_path, platform=f"linux-{conda.HOST}", profile=how)

    return make


def test_flags_come_from_the_recipe(scripted, context, tmp_path):
    sample = support.DATA / "etdump/qnn_htp_emulator_int8.etdump"
    script = f'echo "$@" $(cat inputs.txt) > "{tmp_path}/seen"; cp "{sample}" "$1"'
    bundle = scripted(
        script,
        "$(etdump)",
        "--iteration=$(iterations)",
        "--list=$(input-list)",
        "--cpus=$(threads)",
    )
    (found,) = profile(bundle, [MODELS / "bmm_f32.pte"], inputs=BMM_INPUTS, runs=5, context=context)
    seen = (tmp_path / "seen").read_text()
    assert seen == "model.etdump --iteration=8 --list=inputs.txt input-0.bin input-1.bin\n"
    assert found.emulated is False and "QNN (execute) time" in [
        event.name for event in found.events
    ]


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ([], {}, UsageError, "add `profile:` to its recipe"),
        (["$(modle)"], {}, UsageError, "did you mean `model`"),
        (["$(model)"], {"threads": 2}, UsageError, "takes no --threads"),
        (["$(model)"], {"on": ["phone"]}, UsageError, "is not a device"),
        (["$(model)"], {"inputs": [MODELS / "gone.bin"]}, UsageError, "there is no file"),
        (["$(model)"], {"etdumps": [MODEL]}, UsageError, "runs nothing"),
        (["$(model)"], {"expect": [MODEL]}, UsageError, "takes no --expect"),
        (["$(model)"], {"atol": 0.1}, UsageError, "nothing to compare"),
        (["$(model)"], {"method": "x"}, UsageError, "has no method `x`"),
        (["$(model)"], {"etrecord": MODEL}, UsageError, "is not an ETRecord"),
        (["$(model)"], {"baseline": MODEL}, UsageError, "is not a baseline"),
        (["$(model)"], {}, BuildctlError, "wrote no ETDump"),
    ],
)
def test_mistakes_are_named(scripted, context, arguments, options, error, message):
    with pytest.raises(error, match=message):
        profile(scripted("true", *arguments), [MODEL], context=context, **options)


def test_a_runner_of_raw_files_is_given_the_data_of_a_npy_file(scripted, context, tmp_path):
    values = numpy.arange(1024, dtype="float32").reshape(8, 128)
    numpy.save(tmp_path / "values.npy", values)
    dump = support.DATA / "etdump/fc_qd8.neoverse-n1.etdump"
    bundle = scripted(
        f'cp "{dump}" "$1"; cp "$2" "$3-0.bin"', "$(etdump)", "$(inputs)", "$(outputs)"
    )
    given = [tmp_path / "values.npy"]
    (found,) = profile(bundle, [MODEL], inputs=given, expect=given, context=context)
    assert (found.outputs[0].max_error, found.failures) == (0, [])
