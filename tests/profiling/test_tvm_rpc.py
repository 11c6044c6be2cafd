"""Profiling TVM models, on the real runtime of the recipe `tvm`."""

import shutil

import numpy
import pytest

from tests.devices import rigs
from tests.recipes import tvm_support

ONES = numpy.ones((1, 64, 56, 56), "float32")
POOLED_ONES = numpy.ones((1, 64, 27, 27), "float32")
SAME_VERSION = "compile the model with the version of TVM that the bundle was built from"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    tvm_support.require_tvm()
    return tvm_support.official_bundle(tmp_path_factory, "x86_64")


@pytest.fixture
def model(tmp_path):
    """A copy of the example's max pooling for x86-64, with a sample of ones."""
    _, max_pool = tvm_support.exported("pooling.py", "--target=linux-x86_64")
    model = shutil.copy(max_pool, tmp_path / "a pool.so")
    save_sample(model, input0=ONES, output0=POOLED_ONES)
    return model


def save_sample(model, **arrays):
    numpy.savez(model.with_suffix(".npz"), **arrays)


def replace_bytes(model, old, new):
    content = model.read_bytes()
    assert old in content
    model.write_bytes(content.replace(old, new))


def test_a_model_is_timed(cli, bundle, model):
    done = cli.json("profile", bundle, model, "--runs=4", "--warmup=2", "--threads=1")
    (run,) = done["profiles"][0]["events"]
    assert run["median"] > 0
    assert run["unit"] == "us"
    assert len(run["samples"]) == 4


def test_a_model_is_checked_and_timed_over_ssh(cli, bundle, model, tmp_path):
    with rigs.sshd(tmp_path / "ssh") as board:
        assert "whole run" in board(cli, "profile", bundle, model).stdout


def test_a_model_is_checked_and_timed_over_adb(cli, bundle, model, tmp_path_factory):
    with (
        rigs.adb_network(tmp_path_factory.mktemp("adb")) as network,
        network.device(android=False) as board,
    ):
        assert "whole run" in board(cli, "profile", bundle, model).stdout


def test_a_wrong_result_is_an_error(cli, bundle, model):
    wrong = POOLED_ONES.copy()
    wrong[0, 0, 0, 0] = 3
    save_sample(model, input0=ONES, output0=wrong)
    error = cli("profile", bundle, model, status=1).stderr
    assert "wrong output0: 1 of 46,656 values, by up to 2" in error


def test_a_wrong_input_is_explained_with_tvm_s_words(cli, bundle, model):
    save_sample(model, input0=POOLED_ONES)
    error = cli("profile", bundle, model, status=1).stderr
    assert "27 vs. 56" in error
    assert "check the inputs" in error


def test_a_model_for_another_platform_is_explained(cli, bundle):
    _, arm_model = tvm_support.exported("pooling.py", "--target=linux-aarch64")
    error = cli("profile", bundle, arm_model, status=1).stderr
    assert "compile the model for the bundle's platform" in error


def test_a_model_in_another_version_s_format_is_explained(cli, bundle, model):
    replace_bytes(model, b"\x000.14", b"\x000.99")
    error = cli("profile", bundle, model, status=1).stderr
    assert "Invalid VM file format in the version section" in error
    assert SAME_VERSION in error


def test_a_model_that_calls_what_this_version_does_not_offer_is_explained(cli, bundle, model):
    # The runtime fills in a model's pointers by their names, and leaves an unknown one null.
    replace_bytes(model, b"__TVMBackendParallelLaunch", b"__TVMBackendParallelLunch2")
    error = cli("profile", bundle, model, status=1).stderr
    assert "the session ended with: Segmentation fault" in error
    assert SAME_VERSION in error


@pytest.mark.parametrize(
    ("write", "complaint"),
    [
        (lambda path: None, "has no inputs"),
        (lambda path: path.write_bytes(b""), "not a file of arrays"),
        (lambda path: path.write_bytes(b"PK\3\4 cut"), "not a file of arrays"),
        (lambda path: numpy.savez(path, input0=numpy.array([{}])), "not a file of arrays"),
        (lambda path: numpy.savez(path, input0=1, input2=1), "unknown array `input2`"),
    ],
)
def test_a_bad_sample_is_explained(cli, bundle, tmp_path, write, complaint):
    (tmp_path / "model.so").touch()
    write(tmp_path / "model.npz")
    assert complaint in cli("profile", bundle, tmp_path / "model.so", status=2).stderr
