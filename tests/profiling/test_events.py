"""What the spans of a dump come to mean."""

import pytest

from buildctl.core.errors import BuildctlError
from buildctl.profiling.executorch import etdump
from buildctl.profiling.executorch.events import from_blocks
from tests import support
from tests.profiling.dumps import RUN, dump, event, run


def events(*blocks, warmup=0):
    return from_blocks(etdump.parse(dump(*blocks), "x"), warmup, "x")


def test_warm_up_counts_in_no_statistic():
    operator, whole = events(run(900), run(800), run(9), run(10), run(14), warmup=2)
    assert (operator.warmup, operator.samples, operator.median, operator.spread) == (
        [900, 800],
        [9, 10, 14],
        10,
        1,
    )
    assert operator.share == pytest.approx(10 / 11, abs=1e-6)
    assert (whole.kind, whole.median, whole.share) == ("run", 11, None)


def test_the_last_run_is_never_warm_up():
    assert events(run(5), run(7), warmup=3)[0].samples == [7]


def test_operators_of_one_name_stay_apart():
    assert [(found.instruction, found.median) for found in events(run(2, 7))[:2]] == [
        (0, 2),
        (1, 7),
    ]


def test_an_operator_in_a_loop_has_the_share_of_all_its_calls():
    looped = [event("op", 0, 2000), event("op", 2000, 4000), event(RUN, 0, 8000)]
    assert events(looped, looped)[0].share == 0.5


def test_a_call_is_an_operator_only_if_nothing_inside_it_was_timed():
    found = events(
        [
            event("inner", 1, 2, 0, True),
            event("DELEGATE_CALL", 0, 3),
            event("DELEGATE_CALL", 3, 6, 1),
        ]
    )
    assert [item.kind for item in found] == ["operator", "call", "operator"]


@pytest.mark.parametrize(
    ("name", "kleidiai"),
    [
        ("Fully Connected (NC, QP8, F32, QB4W) GEMM #1", True),
        ("Fully Connected (NC, PF16) GEMM #1", True),
        ("Batch Matrix Multiply (NC, PF32) GEMM #1", True),
        ("Convolution (NHWC, PQS8, QS8, QC8W) IGEMM #1", True),
        ("Fully Connected (NC, QD8, F32, QC8W) GEMM #1", False),
        ("Convolution (NHWC, F32) IGEMM #1", False),
        ("my_QP8_layer", False),
    ],
)
def test_kleidiai_is_known_by_its_packed_types(name, kleidiai):
    assert events(run(1, name=name, delegated=True))[0].kleidiai is kleidiai


def test_qnn_events_keep_their_own_units():
    found = from_blocks(etdump.read(support.DATA / "etdump/qnn_htp_emulator_int8.etdump"), 1, "x")
    values = {(item.name, item.unit): item.median for item in found}
    assert values["QNN (execute) time", "us"] == 33_106
    assert values["Accelerator (execute) time", "us"] == 32_914
    assert values["Accelerator (execute) time", "cycles"] == 231_510
    assert values["Number of HVX threads used", "count"] == 0
    operators = {
        item.name: item for item in found if item.kind == "operator" and item.unit == "cycles"
    }
    assert sum(item.median for item in operators.values()) == 231_510
    assert operators["aten_relu_default:OpId_27"].share == pytest.approx(
        107_688 / 231_510, abs=1e-6
    )


def test_a_phones_rpc_time_is_a_counter():
    (found,) = events([event("RPC (execute) time (us)", 0, 2500, delegated=True)])
    assert (found.name, found.kind, found.median, found.unit) == (
        "RPC (execute) time",
        "counter",
        2500,
        "us",
    )


def test_a_dump_without_events_says_why():
    with pytest.raises(BuildctlError, match="EVENT_TRACER"):
        events([])
