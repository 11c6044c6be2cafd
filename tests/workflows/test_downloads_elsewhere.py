"""A build in a container or on a worker has its downloads pinned by the caller."""

import pytest

from tests import support
from tests.builders.test_downloads import (
    bundled,
    installs_content,
    installs_download,
    lay_out,
    pins,
    publish,
)
from tests.isolation import engines
from tests.isolation.test_containers import with_shared_wheels
from tests.workflows.test_cluster import started

ARM = ("--arch", "aarch64")


@pytest.fixture
def downloading(project, tmp_path):
    """Lay out a project that downloads a file and a repository, and serve both."""
    served = support.write(tmp_path / "served", {"labels.txt": str(tmp_path)})
    publish(support.repository(tmp_path / "dep", {"note": str(tmp_path)}), served)
    with support.serving(served) as address:
        body = installs_download(f"{address}/labels.txt")
        body += installs_content(f"GIT_REPOSITORY {address}/dep.git GIT_TAG v1")
        lay_out(project, body, f"downloads: ['{address}/*']")
        yield


def check(built, cli, project, tmp_path):
    assert len(pins(project)) == 2
    assert bundled(built, "share/labels.txt") == bundled(built, "share/note") == str(tmp_path)
    assert cli.build(".", *ARM, "--out", "local")["sha256"] == built["sha256"]


def test_a_worker_fetches_what_the_caller_has_pinned(downloading, cli, project, tmp_path):
    caller = support.Cli(project, support.new_store(tmp_path / "caller"))
    with started(tmp_path) as cluster:
        cluster.worker("one")
        built = caller.build(".", *ARM, "--cluster", cluster.address)
    check(built, cli, project, tmp_path)


@pytest.mark.slow
@pytest.mark.xdist_group("containers")
def test_a_container_is_served_what_the_caller_has_pinned(downloading, cli, project, tmp_path):
    with_shared_wheels(cli.store)
    with engines.docker() as docker:
        built = cli.build(".", *ARM, "--docker", env=docker.env)
    check(built, cli, project, tmp_path)
