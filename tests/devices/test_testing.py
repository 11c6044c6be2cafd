"""These tests cover `buildctl test`: verdicts, reports and the comparison of outputs."""

import math
import struct
from xml.etree import ElementTree

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from buildctl.devices import comparing
from buildctl.recipe import device
from buildctl.recipe.device import Output
from buildctl.workflows import test as workflow
from tests import support

COPY = ["probe", "join", "$(bundle)/near", "out"]
FILES = {"near": struct.pack("<2f", 1, 2.01), "right": struct.pack("<2f", 1, 2)}
TESTS = {
    "prints": device.Test(["probe", "echo", "<a>"], stdout_contains=["<a>"]),
    "silent": device.Test(["probe", "echo", "x"], stdout_contains=["y"]),
    "refuses": device.Test(["probe", "exit", "4"], status=4, stderr_contains=["leaving"]),
    "exits": device.Test(["probe", "exit", "4"]),
    "close": device.Test(COPY, outputs={"out": Output("right", "float32", atol=0.1)}),
    "far": device.Test(COPY, outputs={"out": Output("right", "float32", atol=0.001)}),
    "unwritten": device.Test(["probe", "echo"], outputs={"out": Output("right")}),
    "slow": device.Test(["probe", "hang"], timeout=0.2, status=137),
    "absent": device.Test(["nothing"]),
    "real": device.Test(["probe", "echo"], hardware=True),
    "own": device.Test(
        ["probe", "join", "model", "out"], given=["model"], outputs={"out": Output("model")}
    ),
}


def test_each_verdict_has_its_reason_in_json_and_junit(cli, bundle_for, project):
    bundle = bundle_for("linux-aarch64", FILES, tests=TESTS)
    results = {
        result["test"]: result
        for result in cli.json("test", bundle, "--junit", "r.xml", status=1)["results"]
    }
    expected = {
        "prints": ("passed", ""),
        "silent": ("failed", "lacks 'y'"),
        "refuses": ("passed", ""),
        "exits": ("failed", "exited with status 4"),
        "close": ("passed", ""),
        "far": ("failed", "out differs in 1 of 2 values"),
        "unwritten": ("failed", "did not write out"),
        "slow": ("failed", "timed out"),
        "absent": ("failed", "has no program"),
        "real": ("skipped", "needs a real device"),
        "own": ("skipped", "--given model=PATH"),
    }
    assert {result["device"] for result in results.values()} == {"qemu:cortex-a53"}
    for name, (verdict, reason) in expected.items():
        assert results[name]["verdict"] == verdict and reason in results[name]["reason"], name
    suite = ElementTree.parse(project / "r.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["11", "6", "2"]
    assert (
        len(suite.findall("testcase/failure")) == 6 and len(suite.findall("testcase/skipped")) == 2
    )
    assert suite.find("testcase[@name='prints']/system-out").text.startswith("<a>")


def test_a_real_device_runs_what_qemu_skips(cli, remote, bundle_for, project):
    support.write(project, {"my model": "weights"})
    arguments = ("--only", "real", "--only", "own", "--only", "close", "--given", "model=my model")
    assert (
        "3 passed"
        in remote(cli, "test", bundle_for(remote.platform, FILES, tests=TESTS), *arguments).stdout
    )


def test_several_devices(context, bundle_for):
    bundle = bundle_for("linux-aarch64", tests={"dot": device.Test(["probe", "dotprod"])})
    report = workflow.test(bundle, on=["qemu", "local", "qemu:neoverse-n1"], context=context)
    assert [result.verdict for result in report.results] == ["failed", "skipped", "passed"]
    assert "illegal instruction" in report.results[0].reason and report.unavailable == ["local"]
    assert workflow.test(bundle, on=["local", "qemu:max"], context=context).status == 3


def test_the_report_never_overwrites_the_bundle(cli, bundle_for):
    bundle = bundle_for("linux-aarch64", tests=TESTS)
    assert "would overwrite" in cli("test", bundle, "--junit", bundle, status=2).stderr


def test_skipped_is_never_success(cli, bundle_for):
    assert (
        "0 passed"
        in cli("test", bundle_for("linux-aarch64", tests=TESTS), "--only", "real", status=3).stdout
    )
    assert "--on adb" in cli("test", bundle_for("android-aarch64", tests=TESTS), status=3).stdout
    assert "has no tests" in cli("test", bundle_for("linux-aarch64"), status=2).stderr


@pytest.fixture(scope="module")
def difference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")

    def compare(found, expected, *rule, **tolerance):
        support.write(folder, {"found": found, "expected": expected})
        return comparing.difference(
            folder / "found", folder / "expected", Output("", *rule, **tolerance)
        )

    return compare


@given(
    st.lists(st.tuples(st.floats(width=16), st.floats(width=16)), max_size=3),
    st.sampled_from(["float16", "float32", "float64"]),
    st.sampled_from([0, 1, 1e4]),
    st.sampled_from([0, 0.5]),
)
def test_the_tolerance_is_numpys(difference, pairs, dtype, atol, rtol):
    found, expected = numpy.array(pairs).reshape(-1, 2).T
    said = difference(
        found.astype(dtype).tobytes(), expected.astype(dtype).tobytes(), dtype, atol=atol, rtol=rtol
    )
    assert (not said) == numpy.allclose(found, expected, atol=atol, rtol=rtol, equal_nan=True)


def test_a_difference_is_placed(difference):
    zeros = bytes(3 << 20)
    assert f"[{3 << 18}] is nan, not 0" in difference(
        zeros + struct.pack("<f", math.nan), zeros + bytes(4), "float32"
    )
    assert "[0] is 1, not 2" in difference(b"\x80\x3f", b"\x00\x40", "bfloat16")
    assert "has 1 bytes, not 2" in difference(b"a", b"ab")
