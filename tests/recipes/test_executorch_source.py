"""The recipe executorch-source, on a small tree that makes upstream's demands.

Those are submodules, its folder's name, a flatcc for the build machine that writes into the tree,
a download while configuring, torch's headers, and code generation in Python.
"""

import re
import shutil

import pytest

from buildctl.core import files
from buildctl.recipe import decoding
from tests import support
from tests.standins import builds, ndk, upstream


@pytest.fixture
def recipe(project):
    return builds.with_small_torch("executorch-source", project)


@pytest.fixture
def checkout(tmp_path):
    sha256 = upstream.kleidiai(tmp_path / "served/kleidiai.zip")
    with support.serving(tmp_path / "served") as address:
        yield upstream.executorch(tmp_path / "my checkout", f"{address}/kleidiai.zip", sha256)


def test_from_git_and_offline_after_fetch(cli, recipe, checkout, tmp_path):
    source = decoding.read_versioned(recipe)["sources"]["executorch"]
    submodules = [upstream.XNNPACK, "third-party/flatcc", "third-party/pocketfft"]
    (tmp_path / "origins").mkdir()
    commit = upstream.repository(checkout, submodules, tmp_path / "origins")
    builds.edit(recipe, source["git"], checkout.as_uri())
    builds.edit(recipe, source["commit"], commit)

    cli("fetch", "executorch-source", "--arch", "aarch64")
    for folder in (checkout, tmp_path / "origins", tmp_path / "served"):
        shutil.rmtree(folder)
    bundle = cli.build(
        "executorch-source", "--arch", "aarch64", "--offline", env={"CC": "false", "CXX": "false"}
    )

    printed = cli("run", bundle["path"], "--", "bin/executor_runner").stdout
    assert printed.splitlines() == [
        "executor_runner: schema by flatcc, 2 kernels, flatcc",
        "ETDump written to file",
    ]
    assert "lib/libkleidiai.a" in builds.names(bundle, "lib")
    assert builds.manifest(bundle)["build"]["recipe"]["profile"]["kind"] == "etdump"


def test_for_android_from_a_checkout_which_is_left_untouched(cli, recipe, checkout, tmp_path):
    before = files.walk(checkout)
    given = ("--source", f"executorch={checkout}", "--sdk", f"ndk={ndk.make(tmp_path / 'ndk')}")
    bundle = cli.build("executorch-source", "--os", "android", "-o", "profiling=off", *given)
    runner = builds.unpack(bundle) / "bin/executor_runner"
    assert builds.page_size(runner) == 16384
    assert b"ETDump" not in runner.read_bytes()
    assert "profile" not in builds.manifest(bundle)["build"]["recipe"]
    assert files.walk(checkout) == before


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("$<LINK_LIBRARY:WHOLE_ARCHIVE,xnnpack_backend>", "xnnpack_backend", "XnnpackBackend"),
        pytest.param(
            "PRIVATE ET_EVENT_TRACER_ENABLED",
            "PRIVATE RENAMED",
            "ETDump written",
            marks=pytest.mark.slow,
        ),
    ],
    ids=["backend dropped by the linker", "tracer compiled out"],
)
def test_a_feature_that_is_silently_lost_fails_the_build(
    cli, recipe, checkout, old, new, complaint
):
    builds.edit(checkout / "CMakeLists.txt", old, new)
    arguments = ("executorch-source", "--arch", "x86_64", "--source", f"executorch={checkout}")
    assert complaint in cli("build", *arguments, status=1).stderr


@pytest.mark.slow
def test_the_built_in_recipe_with_the_real_torchgen(cli, checkout):
    bundle = cli.build(
        "executorch-source", "--arch", "aarch64", "--source", f"executorch={checkout}"
    )
    assert re.search(
        r" \d{4} kernels", cli("run", bundle["path"], "--", "bin/executor_runner").stdout
    )
