"""These tests check what provenance records, and that `verify` checks it."""

import json

import pytest
from msgspec.structs import replace

from buildctl.bundle import archive, provenance
from buildctl.core import digests
from buildctl.core.errors import BuildctlError
from buildctl.recipe.model import Source
from buildctl.recipe.step import CondaPackage, LocalInput
from buildctl.workflows.verify import verify
from tests import support

SOURCES = {
    "demo": Source(git="https://me:hunter2@example.com/demo.git", commit="1" * 40),
    "json": Source(url="https://example.com/json.tar.xz?token=hunter2", sha256="2" * 64),
    "mine": Source(url="https://example.com/replaced.tar.xz", sha256="3" * 64),
}


@pytest.fixture
def bundle(tmp_path):
    return support.make_bundle(
        support.write(tmp_path / "tree", {"a": "a"}), tmp_path, sources=SOURCES
    )


def statement(bundle, sha256):
    manifest, gcc = archive.read_manifest(bundle), [CondaPackage("linux-64/gcc.conda", "5" * 64, 1)]
    step = replace(
        manifest.build,
        local={"sources.mine": LocalInput("folder", "4" * 64)},
        conda={"a": gcc, "b": gcc},
    )
    return provenance.statement(
        replace(manifest, build=step),
        sha256,
        bundle.name,
        started=1,
        finished=61.5,
        isolation="bubblewrap",
        paths={"sources.mine": "/src/mine"},
    )


def test_it_records_inputs_paths_and_isolation_and_no_secret(bundle):
    content = statement(bundle, "0" * 64)
    assert b"hunter2" not in content
    found = json.loads(content)
    assert found["subject"] == [{"name": bundle.name, "digest": {"sha256": "0" * 64}}]
    definition = found["predicate"]["buildDefinition"]
    assert [item["digest"] for item in definition["resolvedDependencies"]] == [
        {"gitCommit": "1" * 40},
        {"sha256": "2" * 64},
        {"buildctlContent": "4" * 64},
        {"sha256": "5" * 64},
    ]
    assert definition["externalParameters"]["paths"] == {"sources.mine": "/src/mine"}
    assert definition["internalParameters"]["isolation"] == "bubblewrap"
    assert found["predicate"]["runDetails"]["metadata"]["finishedOn"] == "1970-01-01T00:01:01Z"


def test_verify_checks_the_provenance_that_is_there(bundle):
    assert not verify(bundle).provenance
    provenance.path_of(bundle).write_bytes(statement(bundle, digests.of_file(bundle)))
    assert verify(bundle).provenance
    for content, message in (
        (statement(bundle, "0" * 64), "for other bytes"),
        (b"", "damaged"),
        (b"[" * 9999, "damaged"),
    ):
        provenance.path_of(bundle).write_bytes(content)
        with pytest.raises(BuildctlError, match=message):
            verify(bundle)
