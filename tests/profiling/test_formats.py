"""The readers of tensors and of models, and the measures of accuracy, against NumPy."""

import random

import numpy
import pytest

from buildctl.core import accuracy, tensors
from buildctl.core.accuracy import Tolerance
from buildctl.devices import comparing
from buildctl.profiling.executorch import program
from buildctl.recipe.device import Output
from tests import support

OWN = support.ROOT / "tests/recipes/models"


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16", "float64"])
@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
def test_npy_files_are_read_as_numpy_wrote_them(tmp_path, dtype, shape):
    array = (numpy.random.default_rng(0).random(shape) * 100 + numpy.zeros(shape)).astype(dtype)
    numpy.save(tmp_path / "a.npy", array)
    found = tensors.read(tmp_path / "a.npy")
    assert (found.dtype, found.shape) == (dtype, shape)
    assert list(found.values()) == array.ravel().tolist()


def test_the_measures_are_numpys():
    right, noise = numpy.random.default_rng(0).normal(size=(2, 1000))
    found = right + noise / 50
    measured = accuracy.measure(found.tolist(), right.tolist(), Tolerance())
    norm = numpy.linalg.norm
    assert measured.max_error == pytest.approx(abs(found - right).max())
    assert measured.cosine == pytest.approx(found @ right / norm(found) / norm(right))
    assert measured.snr == pytest.approx(20 * numpy.log10(norm(right) / norm(found - right)))


def test_noise_where_zeros_are_expected_meets_no_minimum():
    assert accuracy.measure([0.1], [0.0], Tolerance(min_snr=-100)).failure
    assert accuracy.measure([0.0], [0.1], Tolerance(min_cosine=0.1)).failure
    assert not accuracy.measure([0.0], [0.0], Tolerance(min_snr=100, min_cosine=1)).failure


def test_a_recipes_test_has_the_same_measures(tmp_path):
    right = numpy.arange(10, dtype="float32")
    numpy.save(tmp_path / "right.npy", right)
    (right * 1.01).tofile(tmp_path / "found.bin")

    def difference(**rule):
        output = Output("", **rule)
        return comparing.difference(tmp_path / "found.bin", tmp_path / "right.npy", output)

    assert not difference(min_cosine=0.9999, min_snr=39)
    assert "ratio below 41 dB (largest error 0.09, cosine 1.000000" in difference(min_snr=41)
    assert "differs in 9 of 10 values" in difference()


@pytest.mark.parametrize("name", ["half_delegated.pte", "layers.bpte"])
def test_a_damaged_model_is_read_or_left_to_the_runner(tmp_path, name):
    original = (OWN / name).read_bytes()
    chance = random.Random(0)
    readable = 0
    for _ in range(500):
        content = bytearray(original)
        for _ in range(4):
            content[chance.randrange(3000)] = chance.randrange(256)
        (tmp_path / name).write_bytes(content)
        readable += program.read_method(tmp_path / name, None) is not None
    assert 0 < readable < 500
