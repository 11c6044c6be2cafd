import signal

import pytest
from hypothesis import settings

from buildctl.store.context import Context
from buildctl.store.store import Store
from tests import support

# A job in the background ignores Ctrl-C, and so would every program that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def store(tmp_path):
    return support.new_store(tmp_path / "store")


@pytest.fixture
def project(tmp_path):
    """The folder that `cli` runs in."""
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def cli(project, store):
    return support.Cli(project, store)


@pytest.fixture
def context(project, store):
    opened = Store(store)
    yield Context(opened, project=project)
    opened.close()


@pytest.fixture(scope="session")
def executorch_bundle(tmp_path_factory):
    """The main job's bundle for linux-aarch64, built once in the shared store."""
    cli = support.Cli(tmp_path_factory.mktemp("executorch"), support.SHARED_STORE)
    return cli.build("executorch", "--arch", "aarch64")["path"]
