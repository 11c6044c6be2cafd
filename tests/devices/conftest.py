"""These fixtures give the tests each kind of device, and a program to run there."""

import shutil

import pytest

from buildctl.core import process
from tests import support
from tests.devices import rigs


@pytest.fixture(scope="session")
def probes(tmp_path_factory):
    """Compile probe.cpp for each platform. The phone is really an x86-64 Linux."""
    folder = tmp_path_factory.mktemp("probes")
    # This machine's libstdc++ may be older than the compiler's.
    # qemu's is not, and is part of what is tested.
    for platform, flag in (("linux-aarch64", "-s"), ("linux-x86_64", "-static-libstdc++")):
        process.run(
            [rigs.compiler(platform, "g++"), flag, rigs.HERE / "probe.cpp", "-o", folder / platform]
        )
    shutil.copy(folder / "linux-x86_64", folder / "android-aarch64")
    return folder


@pytest.fixture
def bundle_for(probes, tmp_path):
    def make(platform, files=(), **recipe):
        tree = support.write(tmp_path / "tree", {"share/data": "data", **dict(files)})
        (tree / "bin").mkdir(exist_ok=True)
        shutil.copy(probes / platform, tree / "bin/probe")
        return support.make_bundle(tree, tmp_path / "dist", platform=platform, **recipe)

    return make


@pytest.fixture(scope="session")
def adb(tmp_path_factory):
    with rigs.adb_network(tmp_path_factory.mktemp("adb")) as network:
        yield network


@pytest.fixture
def local():
    return rigs.Rig("local")


@pytest.fixture
def qemu():
    return rigs.Rig("qemu", "linux-aarch64")


@pytest.fixture
def ssh(tmp_path):
    with rigs.sshd(tmp_path / "ssh") as rig:
        yield rig


@pytest.fixture
def board(adb):
    with adb.device(android=False) as rig:
        yield rig


@pytest.fixture
def phone(adb):
    with adb.device(android=True) as rig:
        yield rig


@pytest.fixture(params=["local", "qemu", "ssh", "board", "phone"])
def rig(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["ssh", "board", "phone"])
def remote(request):
    return request.getfixturevalue(request.param)
