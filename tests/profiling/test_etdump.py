"""The ETDump reader, on real, made-up and damaged dumps."""

import random
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from buildctl.core.errors import BuildctlError
from buildctl.profiling import findings
from buildctl.profiling.executorch import etdump
from buildctl.profiling.executorch.events import from_blocks
from buildctl.profiling.reports import exports, page
from buildctl.profiling.results import ModelProfile
from tests import support
from tests.profiling.dumps import dump, event, run

SAMPLES = sorted((support.DATA / "etdump").glob("*.etdump"))


def test_reads_a_real_dump():
    load, *runs = etdump.read(support.DATA / "etdump/fc_qd8.cortex-a53.etdump")
    assert (load.name, [span.name for span in load.spans]) == (
        "Default",
        ["Method::init", "Program::load_method"],
    )
    assert [block.spans[-1].length for block in runs] == [11_233_723, 653_135, 367_489]
    assert runs[0].spans[0] == etdump.Span(
        "Fully Connected (NC, QD8, F32, QC8W) GEMM #1", 0, True, 92652994, 5214000
    )


@given(
    st.lists(
        st.lists(
            st.tuples(
                st.text(), st.integers(-1, 2**31 - 1), st.booleans(), *[st.integers(0, 2**62)] * 2
            ),
            max_size=4,
        ),
        max_size=4,
    )
)
def test_what_is_written_is_read(blocks):
    events = [
        [event(name, at, at + length, place, by) for name, place, by, at, length in block]
        for block in blocks
    ]
    found = etdump.parse(dump(*events), "x")
    assert [block.spans for block in found] == [
        [etdump.Span(*span) for span in block] for block in blocks
    ]


def test_a_32_bit_clock_may_wrap():
    assert etdump.parse(dump([event("op", 2**32 - 10, 5)]), "x")[0].spans[0].length == 15


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_dump_cut_anywhere_is_called_truncated(sample):
    content = sample.read_bytes()
    for size in range(len(content)):
        with pytest.raises(BuildctlError, match="x is truncated"):
            etdump.parse(content[:size], "x")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((support.DATA / "models/fc_qd8.pte").read_bytes(), "is not an ETDump"),
        (dump(run(1)).replace(b"ED00", b"ED01"), "format ED01, and this buildctl reads ED00"),
        (dump(run(1), version=1), "format 1, and this buildctl reads 0"),
        (dump([event("x" * 5000, 0, 1)]), "longer than 4096 bytes"),
        (dump([event("op", 2**40, 1)]), "ends before it starts"),
    ],
    ids=["model", "identifier", "version", "name", "backwards"],
)
def test_refusals_name_the_cause(content, message):
    with pytest.raises(BuildctlError, match=message):
        etdump.parse(content, "x")


def test_blocks_that_all_point_at_the_same_events_are_refused():
    count = 5000
    content = bytearray(dump(run(*[1] * count), *[[]] * (count - 1)))
    first = content.index(struct.pack("<I", count)) + 4
    (distance,) = struct.unpack_from("<I", content, first)
    struct.pack_into(f"<{count}I", content, first, *range(distance, distance - 4 * count, -4))
    with pytest.raises(BuildctlError, match="more than it has room for"):
        etdump.parse(bytes(content), "x")


@pytest.mark.parametrize("rounds", [1500, pytest.param(100_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_damaged_dump_is_read_or_refused(sample, rounds):
    chance, original, profiles = random.Random(0), sample.read_bytes(), []
    for _ in range(rounds):
        content = bytearray(original)
        for _ in range(chance.randint(1, 4)):
            patch = chance.choice(
                [chance.randbytes(1), chance.randbytes(4), b"\0" * 8, b"\xff" * 4, b"\0\0\0\x80"]
            )
            position = chance.randrange(len(content) - len(patch))
            content[position : position + len(patch)] = patch
        try:
            events = from_blocks(etdump.parse(bytes(content), "x"), 1, "x")
        except BuildctlError:
            continue
        profile = ModelProfile(model=str(len(profiles)), device="", events=events)
        profiles.append(replace(profile, findings=findings.find(profile)))
    assert 0 < len(profiles) < rounds
    for render in (page.as_html, exports.as_csv, exports.as_trace, exports.as_markdown):
        assert render(profiles[:300])


@pytest.mark.slow
def test_a_million_events(cli, project):
    (project / "big.etdump").write_bytes(dump(*[run(*range(1, 100))] * 10_000))
    (profile,) = cli.json("profile", "--etdump", "big.etdump", "--html", "big.html")["profiles"]
    assert sum(len(event["warmup"] + event["samples"]) for event in profile["events"]) == 1_000_000
    assert (project / "big.html").stat().st_size < 100_000
