import pytest

from tests import support
from tests.recipes.upstream_sources import packed, tvm_source


@pytest.mark.slow
def test_it_runs_and_gives_the_same_bytes_from_another_store_with_no_network(cli, tmp_path):
    wanted = ("tvm-runtime", "--arch", "aarch64", f"--source=tvm={packed(tvm_source())}")
    # The shared store keeps this bundle for the tests of profiling.
    bundle = support.Cli(tmp_path, support.SHARED_STORE).build(*wanted)
    assert "1 passed" in cli("test", bundle["path"], "--on", "qemu").stdout
    cli("fetch", *wanted)
    again = cli.build(*wanted, "--offline", prefix=support.without_network())
    assert (again["cached"], again["sha256"]) == (False, bundle["sha256"])


@pytest.mark.upstream
def test_apache_s_release_builds_with_opencl_and_runs(cli):
    bundle = cli.build("tvm-runtime", "--arch", "aarch64", "-o", "opencl=true")
    assert "1 passed" in cli("test", bundle["path"], "--on", "qemu").stdout
