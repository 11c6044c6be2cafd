"""Truncated and odd files give findings, never a crash or a hang."""

import random

import pytest

from buildctl.audit import elf_reader, parts
from buildctl.recipe.checks import Checks
from buildctl.workflows.audit import audit
from tests.audit import samples
from tests.audit.samples import audited, brief

EXTREMES = [
    b"\0",
    b"\1",
    b"\x7f",
    b"\xff",
    b"\xff" * 2,
    b"\xff" * 4,
    b"\xff" * 8,
    b"\0" * 8,
    b"\0" * 7 + b"\x80",
    b"/",
    b"9" * 9,
]
EVERYTHING = Checks(
    symbols={"*": ["f*"]}, loads={"*": ["libc*"]}, strings={"*": ["f"]}, kernels=["k"]
)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    dense = ["-Wl,-z,max-page-size=16,-z,norelro", samples.runpath("$ORIGIN")]
    words = "1, 1, 1, 20, 20, 0x464c457f, 0x0102, 0, 0, 0x10290002"
    source = f'int f; __asm__(".section .ascend.kernel.ascend910b1.k,\\"a\\"; .long {words}");'
    member = samples.program(folder / "a_member_with_a_long_name.o", "-c")
    return {
        "program": samples.cxx_program(folder / "main", *dense),
        "library": samples.library(
            folder / "libk.so", *dense, "-Wl,--default-symver", source=source
        ),
        "skel": samples.skel(folder / "libQnnHtpV73Skel.so", 73),
        "archive": samples.archive(folder / "liba.a", member, member, flags="qcs"),
        "apk": samples.zipped(
            folder / "a.apk", {"lib/arm64-v8a/liba.so": "x" * 40, "a/b": "y"}, align=4
        ),
        "wheel": samples.zipped(
            folder / "a-1-py3-none-linux_aarch64.whl", {"a-1.dist-info/METADATA": "Name: a" * 9}
        ),
    }


def mutated(content, chance):
    data = bytearray(content)
    for _ in range(chance.randint(1, 6)):
        # Tables lie at the two ends of these formats.
        at = chance.choice(
            [
                chance.randrange(64),
                chance.randrange(2500),
                -1 - chance.randrange(2500),
                chance.getrandbits(30),
            ]
        )
        patch = chance.choice([*EXTREMES, chance.randbytes(1), chance.randbytes(2)])
        data[at % len(data) : at % len(data) + len(patch)] = patch
    return bytes(data)


@pytest.mark.parametrize("kind", ["program", "library", "skel", "archive", "apk", "wheel"])
@pytest.mark.parametrize("rounds", [250, pytest.param(10_000, marks=pytest.mark.slow)])
def test_odd_files(originals, tmp_path, kind, rounds):
    original, chance = originals[kind], random.Random(rounds)
    content, path = original.read_bytes(), tmp_path / original.name
    codes = set()
    for _ in range(rounds):
        path.write_bytes(mutated(content, chance))
        findings = audited(
            tmp_path, samples.ANDROID if kind == "apk" else samples.LINUX, checks=EVERYTHING
        )
        assert all(str(finding).count("\n") == 1 for finding in findings)
        codes |= {finding.code for finding in findings}
        parts.differing(original, path)
    assert "damaged" in codes


@pytest.mark.parametrize("kind", ["program", "library", "skel"])
def test_every_truncation_is_an_error(originals, tmp_path, kind):
    content = originals[kind].read_bytes()
    for length in [*range(70), *range(70, len(content), len(content) // 40), len(content) - 1]:
        (tmp_path / "lib.so").write_bytes(content[:length])
        assert brief(audited(tmp_path)) == [("error", "damaged", "lib.so")], length


@pytest.mark.parametrize("kind", ["program", "archive", "apk", "wheel"])
def test_a_truncated_file_alone(originals, tmp_path, context, kind):
    path = tmp_path / originals[kind].name
    path.write_bytes(originals[kind].read_bytes()[:-30])
    assert brief(audit(path, context=context).findings) == [("error", "damaged", path.name)]


def test_a_file_without_sections_is_read_by_its_segments(originals, tmp_path):
    data = bytearray(originals["program"].read_bytes())
    data[0x28:0x30], data[0x3C:0x40] = bytes(8), bytes(4)
    (tmp_path / "main").write_bytes(data)
    assert (
        elf_reader.read(tmp_path / "main").needed_versions
        == elf_reader.read(originals["program"]).needed_versions
        != []
    )
