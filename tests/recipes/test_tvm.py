"""The recipe `tvm`: the official runtime with our server, and the examples on it."""

import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest

from buildctl.bundle import archive
from tests import manual, support
from tests.recipes import tvm_support
from tests.recipes.tvm_support import NETWORKS, checked_models, exported, small_network

MAGIC = 0xFF271


@pytest.fixture(scope="module")
def arm_bundle(tmp_path_factory):
    return tvm_support.official_bundle(tmp_path_factory, "aarch64")


@pytest.fixture(scope="module")
def server_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked") / "bundle"
    archive.unpack(tvm_support.official_bundle(tmp_path_factory, "x86_64"), folder)
    return folder / "bin/tvm_server"


@pytest.fixture
def port(server_program, project):
    """The port of a server that runs in the project's folder."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([server_program, str(port)], cwd=project) as server:
        while not listening_addresses(port):
            assert server.poll() is None
            time.sleep(0.02)
        yield port
        server.send_signal(signal.SIGTERM)


def listening_addresses(port):
    lines = Path("/proc/net/tcp").read_text().splitlines()
    sockets = [line.split() for line in lines]
    return [row[1] for row in sockets if row[1].endswith(f":{port:04X}") and row[3] == "0A"]


def answer(port, greeting):
    """Give all that the server sends to a client before it hangs up."""
    with socket.create_connection(("127.0.0.1", port), timeout=60) as client:
        client.sendall(greeting)
        return client.makefile("rb").read()


def test_its_own_test_runs_a_model_under_qemu(cli, arm_bundle):
    assert "2 passed" in cli("test", arm_bundle, "--on", "qemu").stdout


def test_it_has_the_licence_texts_of_what_it_holds(arm_bundle):
    names = {Path(name).name for name in archive.read_manifest(arm_bundle).files}
    assert {"LICENSE", "NOTICE", "LICENSE.builtin_fp16.txt"} <= names


def test_the_guide_gives_right_results_for_both_poolings_under_qemu(project):
    tvm_support.require_tvm()
    (project / "examples").symlink_to(tvm_support.EXAMPLES.parent)
    cli = support.Cli(project, support.SHARED_STORE)
    printed = manual.follow(cli, "docs/tvm.md", "pip ", {"pip install": "#"})
    assert "profiling max_pool.so on qemu" in printed
    assert "profiling avg_pool.so on qemu" in printed
    assert "not checked" not in printed


def test_the_count_of_instructions_repeats_exactly(cli, arm_bundle):
    _, model = exported("pooling.py", "--target=linux-aarch64")
    (first,) = cli.json("profile", arm_bundle, model)["profiles"][0]["events"]
    (second,) = cli.json("profile", arm_bundle, model)["profiles"][0]["events"]
    assert first["unit"] == "instructions"
    # Each of the model's outputs is the largest of nine values.
    assert first["median"] == second["median"] > 64 * 27 * 27


def test_the_server_listens_only_on_loopback(port):
    assert listening_addresses(port) == [f"0100007F:{port:04X}"]


@pytest.mark.parametrize("arguments", [[], ["0"], ["65536"], ["80x"], ["--host=::", "9090"]])
def test_the_server_takes_a_port_and_nothing_else(server_program, arguments):
    done = subprocess.run([server_program, *arguments], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert done.stderr.startswith("usage: tvm_server PORT")


def test_the_server_outlives_bad_and_idle_clients_and_leaves_no_files(port, project):
    assert answer(port, b"GET / HT") == b""
    assert answer(port, struct.pack("<ii", MAGIC, -1)) == b""
    key = b"client: -timeout=1"
    greeted = answer(port, struct.pack("<ii", MAGIC, len(key)) + key)
    assert greeted.startswith(struct.pack("<ii", MAGIC, 7) + b"server:")
    assert not list(project.iterdir())


def test_the_self_test_model_is_what_its_script_writes(tmp_path):
    tvm_support.require_tvm()
    kept = support.ROOT / "recipes/tvm/project/selftest"
    manual.shell(support.Cli(tmp_path, tmp_path), f"cp {kept}/export.py .; python export.py")
    for name in ("lib0.c", "devc.c"):
        assert (tmp_path / name).read_text() == (kept / name).read_text()


def test_the_clml_target_says_what_it_needs(cli):
    tvm_support.require_tvm()
    command = f"python {tvm_support.EXAMPLES}/network.py resnet-18 --target adreno-clml"
    assert "USE_CLML" in manual.shell(cli, command, status=1)


@pytest.mark.slow
def test_the_bundle_reproduces(cli, arm_bundle):
    assert cli.build("tvm", "--arch", "aarch64")["path"].read_bytes() == arm_bundle.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_has_its_published_size(monkeypatch, name):
    tvm_support.require_tvm()
    monkeypatch.syspath_prepend(tvm_support.EXAMPLES)
    import network
    import numpy

    layers = network.Layers(network.NumpyOperators())
    scores = network.NETWORKS[name](layers, numpy.ones((1, 3, 80, 80), "float32"))
    assert layers.weight_count == pytest.approx(NETWORKS[name] * 1e6, rel=0.005)
    assert scores.shape == (1, 1000)
    assert 0.01 < abs(scores).max() < 1000


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "cpu"), [("fp32", "cortex-a53"), ("fp16", "neoverse-n1")])
@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_is_right_on_an_arm_cpu(cli, arm_bundle, name, precision, cpu):
    model = small_network(name, f"--precision={precision}", f"--cpu={cpu}")
    assert checked_models(cli, arm_bundle, model, f"--on=qemu:{cpu}") == [model.name]


@pytest.mark.slow
def test_a_model_for_a_newer_cpu_is_explained(cli, arm_bundle):
    model = small_network("squeezenet-1.1", "--precision=fp16", "--cpu=neoverse-n1")
    error = cli("profile", arm_bundle, model, "--on=qemu:cortex-a53", status=1).stderr
    assert "the session ended with: Illegal instruction" in error
    assert "compile the model for this device's CPU" in error


@pytest.mark.slow
def test_a_slow_model_times_out(cli, arm_bundle):
    model = small_network("resnet-50", "--precision=fp32", "--cpu=cortex-a53")
    error = cli("profile", arm_bundle, model, "--timeout=2", status=1).stderr
    assert "timed out after 2 s" in error
