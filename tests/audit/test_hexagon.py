"""QNN's stubs and skels must pair up, and suit the chip."""

import pytest

from buildctl.recipe.device import Device
from tests.audit.samples import ANDROID, android, audited, brief, skel

STUB, SKEL = "lib/libQnnHtpV73Stub.so", "dsp/libQnnHtpV73Skel.so"


def of_release(path, release, *flags):
    return android(path, *flags, source=f'const char version[] = "AISW_VERSION: {release}";')


@pytest.fixture
def tree(tmp_path):
    of_release(tmp_path / "tree" / STUB, "2.37.0", android(tmp_path / "libcdsprpc.so"))
    skel(tmp_path / "tree" / SKEL, 73)
    return tmp_path / "tree"


@pytest.mark.parametrize(
    ("soc", "found"),
    [
        ("sm8550", []),
        ("SM8650", [("error", "wrong-soc", SKEL)]),
        ("SM855", [("warning", "unknown-soc", SKEL)]),
    ],
)
def test_the_chip_picks_the_version(tree, soc, found):
    assert brief(audited(tree, ANDROID, device=Device(soc=soc))) == found


def test_each_half_needs_the_other(tree):
    (tree / SKEL).unlink()
    skel(tree / "dsp/libQnnHtpV69Skel.so", 69)
    assert brief(audited(tree, ANDROID)) == [
        ("error", "missing-skel", STUB),
        ("warning", "missing-stub", "dsp/libQnnHtpV69Skel.so"),
    ]


def test_files_from_two_sdks(tree):
    skel(tree / SKEL, 73, "2.40.0")
    of_release(tree / "lib/libQnnHtp.so", "2.28.0")
    assert [finding.cause for finding in audited(tree, ANDROID)] == [
        f"is from QNN 2.37.0, and {SKEL} is from 2.40.0",
        "is from QNN 2.37.0, and lib/libQnnHtp.so is from 2.28.0",
    ]


def test_a_skel_that_is_not_what_its_name_says(tree):
    android(tree / SKEL)
    assert brief(audited(tree, ANDROID)) == [("error", "wrong-machine", SKEL)]
    skel(tree / SKEL, 73)
    of_release(tree / "lib/libQnnHtpV68Stub.so", "2.37.0")
    skel(tree / "dsp/libQnnHtpV68Skel.so", 73)
    assert brief(audited(tree, ANDROID)) == [("error", "wrong-soc", "dsp/libQnnHtpV68Skel.so")]


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("$(bundle)/dsp/;/vendor/dsp", True),
        ("$(bundle)/dsp:/vendor/dsp", False),
        ("$(bundle)", False),
    ],
)
def test_the_skel_must_be_on_its_search_path(tree, path, found):
    findings = audited(tree, ANDROID, device=Device(environment={"ADSP_LIBRARY_PATH": path}))
    assert brief(findings) == ([] if found else [("error", "unreachable-library", SKEL)])
