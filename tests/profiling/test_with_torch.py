"""Against ExecuTorch's own Python tools, installed as examples/executorch/README.md says."""

import json
import subprocess
import sys

import pytest

from tests import support

pytestmark = pytest.mark.slow

EXAMPLE = support.ROOT / "examples/executorch"
SAMPLES = sorted((support.DATA / "etdump").glob("*.etdump"))
INSPECT = """
import json, sys
from executorch.devtools import Inspector
from executorch.devtools.inspector import TimeScale

def events(path):
    blocks = Inspector(path, source_time_scale=TimeScale.NS, target_time_scale=TimeScale.NS).event_blocks
    return sorted((event.name, event.perf_data.raw) for block in blocks for event in block.events if event.perf_data)

print(json.dumps([events(path) for path in sys.argv[1:]]))
"""


@pytest.fixture(scope="module")
def python():
    venv = support.SHARED_STORE / "executorch-python"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    for what in (["-r", EXAMPLE / "requirements.txt"], ["--no-deps", "executorch==1.6.0"]):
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
