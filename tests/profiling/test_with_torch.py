"""Against ExecuTorch's own Python tools, installed as examples/executorch/README.md says."""

import json
import subprocess
import sys

import numpy
import pytest

from tests import manual, support

# The tests share one environment, which two workers must not install at once.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("torch")]

EXAMPLE = support.ROOT / "examples/executorch"
SAMPLES = sorted((support.DATA / "etdump").glob("*.etdump"))
INSPECT = """
import json, sys
from executorch.devtools import Inspector
from executorch.devtools.inspector import TimeScale

def events(path):
    inspector = Inspector(path, source_time_scale=TimeScale.NS, target_time_scale=TimeScale.NS)
    found = [event for block in inspector.event_blocks for event in block.events]
    return sorted((event.name, event.perf_data.raw) for event in found if event.perf_data)

print(json.dumps([events(path) for path in sys.argv[1:]]))
"""


@pytest.fixture(scope="module")
def python():
    venv = support.SHARED_STORE / "executorch-python"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    without_dependencies = ["--no-deps", "executorch==1.6.0", "onnxruntime-qnn==2.7.0"]
    for what in (["-r", EXAMPLE / "requirements.txt"], without_dependencies):
        subprocess.run([venv / "bin/pip", "install", "-q", *what], check=True)
    return venv / "bin/python"


def as_written(event):
    """An event's name and numbers before buildctl gave them a unit."""
    values = event.get("warmup", []) + event["samples"]
    if "starts" in event:
        return [event["name"], [round(value * 1000) for value in values]]
    return [f"{event['name']} ({event['unit']})", values]


def test_raw_numbers_equal_the_inspectors(python, cli, project, executorch_bundle):
    models = [support.DATA / "models" / name for name in ("mlp_portable.pte", "conv2d_3x3_f32.pte")]
    cli("profile", executorch_bundle, *models, "--on", "qemu:max", "--keep", "dumps")
    dumps = [*SAMPLES, *(project / "dumps").iterdir()]
    theirs = json.loads(subprocess.check_output([python, "-c", INSPECT, *dumps]).splitlines()[-1])
    ours = cli.json("profile", *(word for dump in dumps for word in ("--etdump", dump)))["profiles"]
    assert len(ours) == 5
    assert [sorted(map(as_written, profile["events"])) for profile in ours] == theirs


def test_the_example_reaches_kleidiai_in_every_precision(python, cli, project, executorch_bundle):
    subprocess.run([python, EXAMPLE / "export.py"], cwd=project, check=True)
    models = sorted(path.name for path in project.glob("models/*.pte"))
    cpus = "cortex-a53", "neoverse-n1", "neoverse-v1", "max"
    options = [word for cpu in cpus for word in ("--on", f"qemu:{cpu}")] + [
        "--runs",
        "1",
        "--warmup",
        "0",
    ]
    profiles = cli.json("profile", executorch_bundle, *models, *options, cwd=project / "models")[
        "profiles"
    ]
    served = [
        profile for profile in profiles if any(event["kleidiai"] for event in profile["events"])
    ]
    found = [
        [profile["model"] for profile in served if profile["device"] == f"qemu:{cpu}"]
        for cpu in cpus
    ]
    dynamic = ["fc_qb4w.pte", "fc_qc4w.pte", "fc_qd8.pte"]
    assert len(models) == 12 and found == [[], dynamic, dynamic, models]


def given(stem):
    """Return the options that name what the examples save beside a model."""
    return f"--input={stem}.in0.npy", f"--expect={stem}.out0.npy", f"--etrecord={stem}.etrecord"


@pytest.mark.parametrize(
    ("name", "eligible", "module"),
    [
        ("resnet18", 21, "layer1.0.conv1"),
        ("resnet18_int8", 21, "layer1.0.conv1"),
        ("minilm", 48, "model.encoder.layer.0.intermediate.dense"),
        ("distilgpt2", 37, "model.lm_head"),
    ],
)
def test_one_call_answers_five_questions(
    python, cli, project, executorch_bundle, name, eligible, module
):
    subprocess.run([python, EXAMPLE / "export_pretrained.py", name, "--out", project], check=True)
    call = "profile", executorch_bundle, f"{name}.pte", "--on=qemu:neoverse-n1", *given(name)
    (project / "base.json").write_text(cli(*call, "--json").stdout)
    (profile,) = cli.json(*call, "--baseline=base.json", "--threshold=0")["profiles"]
    assert profile["outputs"][0]["cosine"] > 0.999
    assert sum(group["share"] for group in profile["findings"]["operator-types"]) > 0.95
    assert any(event.get("module") == module and event["shapes"] for event in profile["events"])
    kleidiai = profile["findings"]["kleidiai"]
    assert (kleidiai["served"], kleidiai["eligible"]) == (0, eligible)
    assert "SME2" in kleidiai["misses"][0]["reason"]
    assert profile["memory"]["peak"] > (project / f"{name}.pte").stat().st_size
    assert profile["baseline"]["changes"][0].endswith("as before")


def test_the_guide_to_qnn_takes_resnet_to_cycles(python, cli, project):
    subprocess.run([python, EXAMPLE / "export_qnn.py", "resnet18"], cwd=project, check=True)
    shared = support.Cli(project, support.SHARED_STORE)
    starts = (
        "buildctl build executorch --arch",
        "buildctl run",
        "buildctl profile dist/executorch-1",
    )
    printed = manual.follow(shared, "docs/qnn.md", starts)
    assert "cycles in operators" in printed and "layer4.0.conv2" in printed

    (bundle,) = project.glob("dist/*.tar.zst")
    for stem in ("models/resnet18_qnn_int8", "models/resnet18_qnn_fp16"):
        files = f"--model_path={stem}.pte", f"--inputs={stem}.in0.npy", "--output_file=out.npy"
        cli("run", bundle, "--", "executor_runner", *files)
        found, right = numpy.load(project / "out-0.npy"), numpy.load(project / f"{stem}.out0.npy")
        assert numpy.linalg.norm(found - right) < 0.1 * numpy.linalg.norm(right)
        call = "profile", bundle, f"{stem}.pte", *given(stem), "--runs=1", "--warmup=0"
        (profile,) = cli.json(*call)["profiles"]
        costliest = profile["findings"]["operator-types"][0]
        assert costliest["unit"] == "cycles" and costliest["count"] > 10
