"""These tests check what provenance records, and that `verify` checks it."""

import json

import pytest

from buildctl.bundle import provenance
from buildctl.core import digests
from buildctl.core.errors import BuildctlError
from buildctl.workflows.verify import verify
from tests import support
from tests.remotes import samples

RECIPE = """
schema: 1
name: sample
version: 1
sources:
  demo: {{git: "{repository}", tag: v1}}
  data: {{url: "{server}/data.txt?token=hunter2", sha256: "{sha256}"}}
  mine: {{url: "{server}/replaced.txt", sha256: "{sha256}"}}
bundle:
  share/a: $(sources.demo)/a
"""


def test_it_records_inputs_paths_and_isolation_and_no_secret(cli, project, tmp_path):
    repository = support.repository(tmp_path / "demo", {"a": "a"})
    support.write(tmp_path, {"served/data.txt": "data", "mine/b": "b"})
    sha256 = digests.of_bytes(b"data")
    with support.serving(tmp_path / "served") as server:
        with_login = server.replace("://", "://me:hunter2@")
        recipe = RECIPE.format(repository=repository.as_uri(), server=with_login, sha256=sha256)
        support.write(project, {"recipe.yaml": recipe})
        built = cli.build(".", "--arch", "aarch64", "--source", f"mine={tmp_path / 'mine'}")

    content = provenance.path_of(built["path"]).read_text()
    assert "hunter2" not in content
    found = json.loads(content)
    assert found["subject"] == [{"name": built["path"].name, "digest": {"sha256": built["sha256"]}}]
    definition = found["predicate"]["buildDefinition"]
    inputs = {item["name"]: item["digest"] for item in definition["resolvedDependencies"]}
    assert len(inputs) == len(definition["resolvedDependencies"])
    commit = support.git(repository, "rev-parse", "HEAD")
    assert inputs["sample/sources.demo"] == {"gitCommit": commit}
    assert inputs["sample/sources.data"] == {"sha256": sha256}
    assert list(inputs["sample/sources.mine"]) == ["buildctlContent"]
    assert any(name.startswith("conda/") for name in inputs)
    assert definition["externalParameters"]["paths"] == {"sources.mine": str(tmp_path / "mine")}
    assert definition["internalParameters"]["isolation"]
    times = found["predicate"]["runDetails"]["metadata"]
    assert "2020" < times["startedOn"] <= times["finishedOn"]


def test_verify_checks_the_provenance_that_is_there(context, tmp_path):
    bundle = samples.build_sample(context, tmp_path / "one")
    other = samples.build_sample(context, tmp_path / "other", b"other")
    assert verify(bundle).provenance
    for content, message in (
        (provenance.path_of(other).read_bytes(), "for other bytes"),
        (b"", "damaged"),
        (b"[" * 9999, "damaged"),
    ):
        provenance.path_of(bundle).write_bytes(content)
        with pytest.raises(BuildctlError, match=message):
            verify(bundle)
    provenance.path_of(bundle).unlink()
    assert not verify(bundle).provenance
