"""These tests check what provenance records, and that `verify` checks it."""

import json

import pytest

from buildctl.bundle import archive, provenance
from buildctl.core import digests
from buildctl.core.errors import BuildctlError
from buildctl.inputs import checkouts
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


def local_source_in(bundle):
    predicate = json.loads(provenance.path_of(bundle).read_text())["predicate"]
    inputs = predicate["buildDefinition"]["resolvedDependencies"]
    (source,) = [each for each in inputs if each["name"] == "notes/sources.notes"]
    return source, predicate["runDetails"]


def test_it_names_the_repository_the_commit_and_the_ci_run_and_the_bundle_does_not(
    cli, project, tmp_path
):
    recipe = support.recipe("notes", "bundle: {a: $(sources.notes)/a}")
    support.repository(project, {"recipe.yaml": recipe, "src/a": "a"})
    support.git(project, "remote", "add", "origin", "https://ci:hun/ter2@example.com/team/notes")
    commit = support.git(project, "rev-parse", "HEAD")
    run = {
        "GITHUB_SERVER_URL": "https://example.com",
        "GITHUB_REPOSITORY": "team/notes",
        "GITHUB_RUN_ID": "77",
        "GITHUB_RUN_ATTEMPT": "2",
    }
    built = cli.build("--arch=aarch64", env=run)
    source, details = local_source_in(built["path"])
    assert source["uri"] == "git+https://example.com/team/notes"
    assert source["digest"]["gitCommit"] == commit
    assert source["annotations"] == {"path": "src", "modified": False}
    address = "https://example.com/team/notes/actions/runs/77/attempts/2"
    assert details["metadata"]["invocationId"] == address
    assert "ter2" not in provenance.path_of(built["path"]).read_text()
    builder = provenance.builder_in(provenance.path_of(built["path"]).read_bytes())
    assert builder.code and str(builder) == cli("--version").stdout.strip()

    plain = support.write(tmp_path / "plain", {"recipe.yaml": recipe, "src/a": "a"})
    assert cli.build("--arch=aarch64", "--no-cache", cwd=plain)["sha256"] == built["sha256"]
    assert commit not in str(archive.read_manifest(built["path"]))


@pytest.mark.parametrize("file", ["a", "build.log"])
def test_a_change_is_named_and_marked_until_it_is_committed(cli, project, file):
    recipe = support.recipe("notes", "bundle: {a: $(sources.notes)/a}", "{path: .}")
    support.repository(project, {"recipe.yaml": recipe, "a": "a"})
    assert "git does not track" not in cli("build", "--arch=aarch64").stderr
    support.write(project, {file: "more"})
    said = cli("build", "--arch=aarch64").stderr
    assert f"was built again: sources.notes: {file} " in said
    assert ("each changes the bundle: build.log;" in said) == (file == "build.log")
    (bundle,) = project.glob("dist/*.tar.zst")
    assert local_source_in(bundle)[0]["annotations"]["modified"]

    support.git(project, "add", file)
    support.git(project, "commit", "--message=More")
    assert cli.build("--arch=aarch64")["cached"]
    source, _ = local_source_in(bundle)
    assert source["digest"]["gitCommit"] == support.git(project, "rev-parse", "HEAD")
    assert not source["annotations"]["modified"]


def test_the_file_that_the_call_logs_to_is_no_part_of_the_source(cli, project):
    recipe = support.recipe("notes", "bundle: {a: $(sources.notes)/a}", "{path: .}")
    support.write(project, {"recipe.yaml": recipe, "a": "a"})
    cli("build", "--arch=aarch64", prefix=("sh", "-c", '"$@" > build.log 2>&1', "sh"))
    assert "built:" in (project / "build.log").read_text()
    (project / "build.log").unlink()
    assert cli.build("--arch=aarch64")["cached"]


@pytest.mark.parametrize(
    ("address", "public"),
    [
        ("https://token@example.com:8443/a.git?access=secret#b", "https://example.com:8443/a.git"),
        ("https://me:p@ss?w@example.com/a", "https://example.com/a"),
        ("me@example.com:a/b", "ssh://example.com/a/b"),
        ("/home/me/a:b", ""),
        ("file:///home/me/a", ""),
        ("ext::helper --password secret", ""),
    ],
)
def test_an_address_is_recorded_with_no_secret_and_no_local_path(address, public):
    assert checkouts.public_address(address) == public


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
