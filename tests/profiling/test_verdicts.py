"""What `profile` concludes with the real runner: counts, accuracy, memory and regressions."""

import shutil
from itertools import chain

import numpy
import pytest

from buildctl.core import documents
from buildctl.core.errors import UsageError
from buildctl.workflows.profile import profile
from tests import support

MODELS = support.DATA / "models"
CASES = MODELS / "runner-inputs"
OWN = support.ROOT / "tests/recipes/models"
FC = MODELS / "fc_qd8.pte"
FC_INPUT = f"--input={MODELS / 'fc_qd8.in0.bin'}"
FC_OUTPUT = MODELS / "fc_qd8.out0.bin"


def record(path, profiles):
    path.write_bytes(documents.pretty({"profiles": profiles}))
    return path


def test_counts_are_the_same_wherever_things_lie(cli, project, executorch_bundle, tmp_path):
    def events(runner, bundle, models, **options):
        found = runner.json("profile", bundle, *models, "--on=qemu:neoverse-n1", **options)
        return [each["events"] for each in found["profiles"]]

    models = [FC, MODELS / "conv2d_3x3_f32.pte", MODELS / "mlp_portable.pte"]
    here = events(cli, executorch_bundle, models)
    far = support.Cli(project, support.new_store(tmp_path / f"a store, {'far ' * 9}away"))
    copies = [shutil.copyfile(model, project / f"another {model.name}") for model in models]
    there = events(far, executorch_bundle, copies, env={"PADDING": "x" * 1234})
    for first, second in zip(chain(*here), chain(*there), strict=True):
        assert first["unit"] == "instructions"
        assert (first["samples"], first.get("warmup")) == (second["samples"], second.get("warmup"))
    (run,) = [event for event in here[0] if event["kind"] == "run"]
    assert (len(run["warmup"]), len(run["samples"])) == (1, 1)


def test_newer_cpus_take_fewer_instructions(context, executorch_bundle):
    cpus = ["qemu:cortex-a53", "qemu:neoverse-n1", "qemu:neoverse-v1", "qemu:max"]
    profiles = profile(executorch_bundle, [FC], on=cpus, context=context)
    counts = [each.operators[-1].median for each in profiles]
    assert counts == sorted(set(counts), reverse=True)
    # The layer has 8 * 128 * 128 products, and one of a Cortex-A53's instructions makes 4 to 8.
    assert 8 * 128 * 128 / 8 < counts[0] < 8 * 128 * 128


def test_memory_is_the_runners_and_not_the_emulators(context, executorch_bundle):
    (found,) = profile(executorch_bundle, [FC], on=["qemu"], context=context)
    assert 2 * 4096 <= found.memory.planned < 3 * 4096  # The input and the output take 4096 each.
    assert 2e6 < found.memory.peak < 15e6


def test_each_miss_of_kleidiai_has_its_reason(context, executorch_bundle):
    models = [MODELS / "conv2d_3x3_f32.pte", OWN / "half_delegated.pte"]
    on = ["qemu:neoverse-n1", "qemu:max"]
    profiles = profile(executorch_bundle, models, on=on, context=context)
    old_cpu, new_cpu, _, half = [each.findings for each in profiles]
    assert "needs a CPU with SME2" in old_cpu.kleidiai.misses[0].reason
    assert (new_cpu.kleidiai.served, new_cpu.kleidiai.eligible) == (1, 1)
    (miss,) = half.kleidiai.misses
    assert "outside the delegate" in miss.reason and "addmm" in miss.layers[0]
    assert (half.delegate_calls, half.outside_delegate.count) == (1, 2)


def test_operators_have_their_modules_and_shapes(context, executorch_bundle):
    model = OWN / "half_delegated.pte"
    (found,) = profile(
        executorch_bundle, [model], etrecord=model.with_suffix(".etrecord"), context=context
    )
    origins = [(event.module, event.shapes) for event in found.operators]
    assert origins[0] == ("wide", "4×32 → 4×64")
    assert origins[-1][0] == "narrow" and origins[-1][1].endswith("→ 4×4")
    with pytest.raises(UsageError, match="is not the ETRecord of"):
        profile(executorch_bundle, [model], etrecord=OWN / "layers.etrecord", context=context)


@pytest.mark.parametrize(
    ("scale", "tolerance", "verdict"),
    [
        (1, [], "right: largest error 0.0"),
        (1, ["--atol=0.001"], "by more than atol 0.001"),
        (2, [], "signal-to-noise ratio below 20 dB"),
        (2, ["--min-cosine=0.999"], "right: "),
        (-1, ["--min-cosine=0.999"], "cosine similarity below 0.999"),
        (numpy.nan, ["--min-cosine=0"], "not nan"),
    ],
)
def test_outputs_are_judged(cli, project, executorch_bundle, scale, tolerance, verdict):
    right = numpy.fromfile(FC_OUTPUT, "float32").reshape(8, 128).astype("float64")
    numpy.save(project / "right.npy", right * scale)
    status = 0 if verdict.startswith("right") else 1
    call = "profile", executorch_bundle, FC, FC_INPUT, "--expect=right.npy", *tolerance
    assert verdict in cli(*call, status=status).stdout


def test_json_is_printed_for_a_wrong_output_too(cli, executorch_bundle):
    call = "profile", executorch_bundle, FC, f"--expect={FC_OUTPUT}"
    (found,) = cli.json(*call, status=1)["profiles"]
    assert found["outputs"][0]["cosine"] < 0.9 and found["memory"].keys() == {"planned", "peak"}


def test_methods_bundled_programs_and_dynamic_shapes(cli, executorch_bundle):
    first = cli("profile", executorch_bundle, CASES / "multi.pte")
    assert "method decode" in first.stdout and "chooses another: encode" in first.stderr
    chosen = cli("profile", executorch_bundle, CASES / "multi.pte", "--method=encode").stdout
    assert "method encode" in chosen and chosen != first.stdout.replace("decode", "encode")
    assert "right: " in cli("profile", executorch_bundle, CASES / "fc.bpte").stdout
    assert "WRONG" in cli("profile", executorch_bundle, OWN / "wrong.bpte", status=1).stdout

    def layer_count(*inputs):
        (found,) = cli.json("profile", executorch_bundle, CASES / "dyn.pte", *inputs)["profiles"]
        return found["findings"]["operator-types"][0]["total"]

    assert layer_count(f"--input={CASES / 'dyn.in0.bin'}") < layer_count() / 2


def test_a_layer_that_leaves_the_delegate_is_a_regression(cli, project, executorch_bundle):
    call = "profile", executorch_bundle, "--on=qemu"
    (project / "base.json").write_text(cli(*call, OWN / "layers.pte", "--json").stdout)
    same = cli(*call, OWN / "layers.pte", "--baseline=base.json", "--threshold=0").stdout
    assert "no regression" in same and "as before" in same
    changed = OWN / "half_delegated.pte", "--baseline=base.json", "--markdown=summary.md"
    said = cli(*call, *changed, "--threshold=1000", status=1).stderr
    assert "more operators outside the delegate: " in said and "addmm" in said
    assert "**Baseline:** REGRESSION" in (project / "summary.md").read_text()


def test_one_percent_more_instructions_is_a_regression(context, project, executorch_bundle):
    profiles = profile(executorch_bundle, [FC], on=["qemu"], context=context)
    count = profiles[0].run.median
    for growth, fails in ((1.01, True), (1.004, False), (0.5, False)):
        text = record(project / "base.json", profiles).read_text()
        (project / "base.json").write_text(text.replace(f": {count},", f": {count / growth},"))
        (found,) = profile(executorch_bundle, [FC], baseline=project / "base.json", context=context)
        assert bool(found.failures) is fails


def test_a_baseline_of_another_device_or_in_emulated_time_is_refused(
    context, project, executorch_bundle
):
    base = record(project / "base.json", profile(executorch_bundle, [FC], context=context))
    with pytest.raises(UsageError, match=r"no profile to compare with fc_qd8\.pte on qemu:max"):
        profile(executorch_bundle, [FC], on=["qemu:max"], baseline=base, context=context)
    base.write_text(base.read_text().replace('"instructions"', '"us"'))
    with pytest.raises(UsageError, match="was not measured as this profile is"):
        profile(executorch_bundle, [FC], baseline=base, context=context)
