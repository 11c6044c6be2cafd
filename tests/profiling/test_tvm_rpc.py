"""Profiling with TVM. The quick tests use the RPC server of TVM's own wheel; the slow ones, the tvm-runtime bundle."""

import importlib.util
import os
import subprocess
import sys

import numpy
import pytest

from buildctl.core.errors import BuildctlError, UsageError
from buildctl.recipe.profile import Profile
from buildctl.workflows.profile import profile
from tests import manual, support
from tests.devices import rigs
from tests.recipes.upstream_sources import packed, tvm_source

EXAMPLES = support.ROOT / "examples" / "tvm"


@pytest.fixture(autouse=True)
def example_modules(monkeypatch):
    support.require(importlib.util.find_spec("tvm"), "needs the extra `tvm`")
    monkeypatch.syspath_prepend(EXAMPLES)


def example(cli, script, *arguments, **options):
    command = [sys.executable, EXAMPLES / script, *arguments]
    return subprocess.run(
        command, cwd=cli.cwd, env=cli.environment, text=True, **{"check": True} | options
    )


@pytest.fixture
def server(tmp_path):
    tree = support.write(
        tmp_path / "tree",
        {"bin/rpc": f'#!/bin/sh\nexec {sys.executable} -m tvm.exec.rpc_server "$@"\n'},
    )
    how = Profile("tvm-rpc", ["bin/rpc", "--host=127.0.0.1", "--port=$(port)", "--port-end=65535"])
    return support.make_bundle(tree, tmp_path, platform="linux-x86_64", profile=how)


@pytest.fixture
def pool(tmp_path):
    """Max pooling for this machine."""
    import export
    import pooling
    import tvm

    compiled = export.compile_for_cpu(
        pooling.model(tvm.relax.op.nn.max_pool2d), tvm.target.Target("llvm")
    )
    compiled.export_library(
        str(tmp_path / "a pool.so"), cc=str(rigs.compiler("linux-x86_64", "g++"))
    )
    return tmp_path / "a pool.so"


def test_a_model_is_checked_and_timed(context, server, pool):
    ones, right = numpy.ones((1, 64, 56, 56), "float32"), numpy.ones((1, 64, 27, 27), "float32")
    numpy.savez(pool.with_suffix(".npz"), input0=ones, output0=right)
    (found,) = profile(server, [pool], runs=4, warmup=2, threads=1, context=context)
    assert found.run.median > 0 and len(found.run.samples) == 4

    right[0, 0, 0, 0] = 3
    numpy.savez(pool.with_suffix(".npz"), input0=ones, output0=right)
    with pytest.raises(BuildctlError, match="wrong output0: 1 of 46,656 values, by up to 2"):
        profile(server, [pool], context=context)

    pool.write_bytes(b"no library")
    with pytest.raises(BuildctlError, match="TVM could not run"):
        profile(server, [pool], context=context)


@pytest.mark.parametrize(
    ("write", "said"),
    [
        (lambda path: None, "has no inputs"),
        (lambda path: path.write_bytes(b""), "not a file of arrays"),
        (lambda path: path.write_bytes(b"PK\3\4 cut"), "not a file of arrays"),
        (lambda path: numpy.savez(path, input0=numpy.array([{}])), "not a file of arrays"),
        (lambda path: numpy.savez(path, input0=1, input2=1), "unknown array `input2`"),
    ],
)
def test_a_bad_sample_is_explained(context, server, tmp_path, write, said):
    (tmp_path / "model.so").touch()
    write(tmp_path / "model.npz")
    with pytest.raises(UsageError, match=said):
        profile(server, [tmp_path / "model.so"], context=context)


def test_the_adreno_target_says_what_it_needs(cli):
    done = example(
        cli, "network.py", "resnet-18", "--target", "adreno-clml", check=False, capture_output=True
    )
    assert done.returncode == 1 and "USE_CLML" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "millions"),
    {
        "resnet-18": 11.69,
        "resnet-34": 21.8,
        "resnet-50": 25.56,
        "densenet-121": 7.98,
        "inception-v3": 23.8,
        "mobilenet-v1": 4.23,
        "squeezenet-1.0": 1.248,
        "squeezenet-1.1": 1.235,
    }.items(),
)
def test_each_network_has_its_published_size_and_runs(name, millions):
    import export
    import layers
    import network

    class Counting(layers.Layers):
        count = 0

        def _weights(self, shape, *arguments, **options):
            self.count += numpy.prod(shape)
            return super()._weights(shape, *arguments, **options)

    shape, counting = network.input_shape(name), Counting("float32")
    scores = export.run_here(
        counting.model(network.NETWORKS[name], shape), numpy.ones(shape, "float32")
    )
    assert counting.count == pytest.approx(millions * 1e6, rel=0.005)
    assert scores.shape == (1, 1000) and 0.01 < abs(scores).max() < 1000


@pytest.fixture(scope="module")
def tvm_runtime(tmp_path_factory):
    """BUILDCTL_TEST_TVM_BUNDLE names one that was built before, which saves many minutes."""
    cli = support.Cli(tmp_path_factory.mktemp("tvm"), support.SHARED_STORE)
    if given := os.environ.get("BUILDCTL_TEST_TVM_BUNDLE"):
        return given
    return cli.build("tvm-runtime", "--arch", "aarch64", f"--source=tvm={packed(tvm_source())}")[
        "path"
    ]


@pytest.mark.slow
def test_the_examples_are_right_on_the_tvm_runtime_bundle_under_qemu(cli, tvm_runtime):
    example(cli, "pooling.py")
    example(cli, "network.py", "squeezenet-1.1")
    models = sorted((cli.cwd / "models").glob("*.so"))
    profiles = cli.json("profile", tvm_runtime, *models, "--runs", "1", "--warmup", "0")["profiles"]
    assert [found["model"] for found in profiles] == [
        "avg_pool.so",
        "max_pool.so",
        "squeezenet-1.1-fp32.so",
    ]
    assert all(
        found["device"] == "qemu:cortex-a53" and found["events"][0]["median"] > 0
        for found in profiles
    )
    assert (
        "timed out after 2 s"
        in cli("profile", tvm_runtime, models[2], "--timeout", "2", status=1).stderr
    )


@pytest.mark.slow
def test_the_guide(project):
    (project / "examples").symlink_to(EXAMPLES.parent)
    swap = {
        "pip install": "#",
        "build tvm-runtime": f"build tvm-runtime --source tvm={tvm_source()}",
    }
    said = manual.follow(
        support.Cli(project, support.SHARED_STORE), "docs/tvm.md", ("pip ", "python "), swap
    )
    assert all(
        f"profiling {model}.so on qemu" in said
        for model in ("max_pool", "avg_pool", "squeezenet-1.1-fp16")
    )


@pytest.mark.slow
def test_float16_for_a_newer_cpu_runs_only_there(cli, tvm_runtime):
    example(cli, "network.py", "squeezenet-1.1", "--precision", "fp16", "--cpu", "neoverse-n1")
    once = ("profile", tvm_runtime, "models/squeezenet-1.1-fp16.so", "--runs", "1", "--warmup", "0")
    cli(*once, "--on", "qemu:neoverse-n1")
    assert "illegal instruction" in cli(*once, status=1).stderr
