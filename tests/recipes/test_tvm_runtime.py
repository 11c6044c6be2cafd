"""The recipe `tvm-runtime`, from real source, with OpenCL on a real driver for the CPU."""

import os

import pytest

from tests import support
from tests.recipes import tvm_support
from tests.recipes.tvm_support import NETWORKS, checked_models, exported, small_network
from tests.recipes.upstream_sources import packed, tvm_source
from tests.standins import builds

pytestmark = pytest.mark.xdist_group("tvm-runtime")

FOR_OPENCL = ("--target=linux-x86_64", "--opencl")


@pytest.fixture(scope="module")
def opencl_bundle(tmp_path_factory):
    """The recipe with no optimisation, which is much quicker to build.

    BUILDCTL_TEST_TVM_BUNDLE may name one that was built before.
    """
    if "BUILDCTL_TEST_TVM_BUNDLE" in os.environ:
        return os.environ["BUILDCTL_TEST_TVM_BUNDLE"]
    project = tmp_path_factory.mktemp("opencl")
    recipe = builds.copy_recipe("tvm-runtime", project)
    builds.edit(recipe, "\ncmake:\n", "\ncmake:\n  build-type: None\n")
    cli = support.Cli(project, support.SHARED_STORE)
    source = f"--source=tvm={packed(tvm_source())}"
    return cli.build("tvm-runtime", "--arch=x86_64", "-o", "opencl=true", source)["path"]


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    """The environment in which a program finds PoCL, a driver that runs OpenCL on the CPU."""
    return driver_environment("pocl-cpu 7.1.*", tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="module")
def intel_driver(tmp_path_factory):
    """The same for Intel's driver, which has fp16, but also a licence of its own."""
    if not os.environ.get("BUILDCTL_TEST_ACCEPT_INTEL_LICENSE"):
        pytest.skip("set BUILDCTL_TEST_ACCEPT_INTEL_LICENSE=1 to download intel-opencl-rt")
    return driver_environment("intel-opencl-rt 2026.2.*", tmp_path_factory.mktemp("intel"))


def driver_environment(package, folder):
    prefix = support.conda_programs(__file__, package, "ocl-icd").parent
    # The package's other libraries must not hide the machine's.
    (folder / "libOpenCL.so").symlink_to(prefix / "lib/libOpenCL.so")
    return {
        "LD_LIBRARY_PATH": str(folder),
        "OCL_ICD_VENDORS": str(prefix / "etc/OpenCL/vendors"),
        "POCL_CACHE_DIR": str(folder / "kernels"),
    }


def test_a_network_is_right_through_opencl(cli, opencl_bundle, driver):
    model = small_network("squeezenet-1.1", *FOR_OPENCL)
    assert checked_models(cli, opencl_bundle, model, env=driver) == [model.name]


def test_a_driver_without_fp16_is_explained_with_its_own_words(cli, opencl_bundle, driver):
    model = small_network("squeezenet-1.1", *FOR_OPENCL, "--precision=fp16")
    error = cli("profile", opencl_bundle, model, env=driver, status=1).stderr
    assert "CL_BUILD_PROGRAM_FAILURE" in error
    assert "Half precision floating point not supported" in error
    assert "compile the model in float32" in error


def test_a_missing_driver_is_explained(cli, opencl_bundle, driver, tmp_path):
    model = small_network("squeezenet-1.1", *FOR_OPENCL)
    (tmp_path / "empty").mkdir()
    only_the_loader = driver | {"OCL_ICD_VENDORS": str(tmp_path / "empty")}
    error = cli("profile", opencl_bundle, model, env=only_the_loader, status=3).stderr
    assert "no working driver" in error

    # A file of this name ends the loader's search, and so hides one that the machine has.
    support.write(tmp_path / "broken", {"libOpenCL.so": "no library"})
    no_loader = {"LD_LIBRARY_PATH": str(tmp_path / "broken")}
    error = cli("profile", opencl_bundle, model, env=no_loader, status=3).stderr
    assert "Cannot open libOpenCL" in error
    assert "install an OpenCL driver" in error


def test_a_bundle_without_opencl_is_explained(cli, tmp_path_factory):
    bundle = tvm_support.official_bundle(tmp_path_factory, "x86_64")
    model = small_network("squeezenet-1.1", *FOR_OPENCL)
    assert "tvm-runtime -o opencl=true" in cli("profile", bundle, model, status=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_is_right_through_opencl(cli, opencl_bundle, driver, name):
    model = small_network(name, *FOR_OPENCL)
    assert checked_models(cli, opencl_bundle, model, env=driver) == [model.name]


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_is_right_in_fp16_on_intel_s_driver(cli, intel_driver, opencl_bundle, name):
    model = small_network(name, *FOR_OPENCL, "--precision=fp16")
    assert checked_models(cli, opencl_bundle, model, env=intel_driver) == [model.name]


@pytest.mark.slow
def test_both_poolings_are_right_through_opencl(cli, opencl_bundle, driver):
    models = exported("pooling.py", *FOR_OPENCL)
    assert checked_models(cli, opencl_bundle, *models, env=driver) == ["avg_pool.so", "max_pool.so"]


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["aarch64", "x86_64"])
def test_it_runs_models_and_gives_the_same_bytes_from_another_store_with_no_network(
    cli, tmp_path, arch
):
    wanted = ("tvm-runtime", "--arch", arch, f"--source=tvm={packed(tvm_source())}")
    bundle = support.Cli(tmp_path, support.SHARED_STORE).build(*wanted)
    assert "1 passed" in cli("test", bundle["path"]).stdout
    models = exported("pooling.py", f"--target=linux-{arch}")
    assert checked_models(cli, bundle["path"], *models) == ["avg_pool.so", "max_pool.so"]

    cli("fetch", *wanted)
    again = cli.build(*wanted, "--offline", prefix=support.without_network())
    assert not again["cached"]
    assert again["sha256"] == bundle["sha256"]


@pytest.mark.upstream
def test_apache_s_release_runs_a_model_on_arm(cli):
    bundle = cli.build("tvm-runtime", "--arch=aarch64")["path"]
    models = exported("pooling.py", "--target=linux-aarch64")
    assert checked_models(cli, bundle, *models) == ["avg_pool.so", "max_pool.so"]


@pytest.mark.upstream
def test_apache_s_release_runs_a_network_through_opencl(cli, driver):
    bundle = cli.build("tvm-runtime", "--arch=x86_64", "-o", "opencl=true")["path"]
    model = small_network("squeezenet-1.1", *FOR_OPENCL)
    assert checked_models(cli, bundle, model, env=driver) == [model.name]
