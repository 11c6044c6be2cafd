"""These tests check that memory does not grow with the bundle, and that size is no obstacle."""

import os
import random
import shutil
import subprocess
import sys

import pytest

from buildctl.core import digests
from tests import support

pytestmark = pytest.mark.slow
LIMIT = 200_000_000
PACK = """
import sys
from pathlib import Path
from tests import support
support.make_bundle(*map(Path, sys.argv[1:]))
"""
# A child's peak starts at its parent's, so the measuring is left to a small process.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def peak(title, command):
    used = int(subprocess.check_output([sys.executable, "-c", MEASURE, *command], cwd=support.ROOT))
    print(f"PEAK {title}: {used / 1e6:.0f} MB")
    return used


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder, noise = tmp_path_factory.mktemp("large"), random.Random(0)
    (folder / "tree").mkdir()
    with (folder / "tree/weights.bin").open("wb") as file:
        file.writelines(noise.randbytes(1 << 20) for _ in range(1024))
    assert peak("pack", [sys.executable, "-c", PACK, folder / "tree", folder]) < LIMIT
    shutil.rmtree(folder / "tree")
    yield next(folder.glob("*.tar.zst"))
    shutil.rmtree(folder)


def test_a_gigabyte_is_packed_published_and_pulled_in_200_mb(large, direct, cli, keys, out):
    assert large.stat().st_size > 1 << 30
    publish = cli.command("publish", large, "--to", direct.url, "--key", keys.private)
    pull = cli.command("pull", "sample", "--from", direct.url, "--key", keys.public, "--out", out)
    assert peak(f"publish to {direct.kind}", publish) < LIMIT
    assert peak(f"pull from {direct.kind}", pull) < LIMIT
    assert digests.of_file(out / large.name) == digests.of_file(large)
    for folder in (out, direct.url):
        shutil.rmtree(folder, ignore_errors=True)


def test_a_bundle_of_zeros_is_verified_pulled_and_unpacked(cli, project):
    """It shrinks 30,000 times, for which an archive from elsewhere would be refused."""
    recipe = support.recipe("zeros", "bundle: {share/zeros: $(sources.zeros)/zeros}")
    support.write(project, {"recipe.yaml": recipe, "src/zeros": b""})
    os.truncate(project / "src/zeros", 2_300_000_000)
    bundle = cli.build(".", "--arch", "aarch64")["path"]
    cli("verify", bundle)
    cli("publish", bundle, "--to", "shelf")
    cli("pull", "zeros", "--from", "shelf", "--out", "pulled")
    cli("audit", bundle)
    cli("inspect", bundle)
    shutil.rmtree(cli.store)
