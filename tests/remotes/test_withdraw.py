"""These tests withdraw releases from every kind of remote."""

import pytest

from buildctl.core.errors import BuildctlError, UsageError
from buildctl.workflows.publish import publish
from buildctl.workflows.published import published
from buildctl.workflows.pull import pull
from buildctl.workflows.withdraw import withdraw


def test_a_withdrawn_release_is_skipped_but_keeps_its_bytes_and_name(direct, make, cli, out):
    bad = make(version="2.0")
    _, result = publish([make(), bad], to=direct.url)
    source = ("sample", "--from", direct.url)
    said = cli("withdraw", *source, "--version", "2.0", "--reason", "wrong results").stdout
    assert said == "sample-2.0-linux-aarch64: withdrawn\n"

    assert pull("sample", remote=direct.url, pre=True, out=out)[0].version == "1.0"
    assert "withdrawn: wrong results" in cli("published", direct.url).stdout
    assert "was withdrawn: wrong results" in cli("pull", *source, "--version", "2.0").stderr
    [pinned] = pull("sample", remote=direct.url, digest=result.sha256, out=out)
    assert pinned.path.read_bytes() == bad.read_bytes()

    with pytest.raises(BuildctlError, match="other bytes"):
        publish([make("mended", version="2.0")], to=direct.url)
    assert "stays withdrawn" in cli("publish", bad, "--to", direct.url).stderr
    withdraw("sample", remote=direct.url, version="2.0", reason="a second time")
    assert [each.reason for each in published(direct.url)] == ["", "wrong results"]

    publish([make("mended", version="2.0", revision=1)], to=direct.url)
    assert "2.0-r1" in pull("sample", remote=direct.url, out=out)[0].path.name


def test_one_revision_or_one_platform_can_be_withdrawn(make, tmp_path, out):
    remote = tmp_path / "remote"
    first, _, _ = publish([make(), make(revision=1), make(platform="linux-x86_64")], to=remote)
    withdraw("sample", remote=remote, version="1.0-r1")
    [pulled] = pull("sample", remote=remote, version="1.0", arch="aarch64", out=out)
    assert pulled.sha256 == first.sha256

    withdraw("sample", remote=remote, version="1.0", platforms=["linux-arm64"])
    assert pull("sample", remote=remote, arch="x86_64", out=out)
    with pytest.raises(UsageError, match="was withdrawn"):
        pull("sample", remote=remote, arch="aarch64", out=out)
    with pytest.raises(UsageError, match="several platforms"):
        pull("sample", remote=remote, out=out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "--version or --digest"),
        ({"version": "3"}, "no sample for --version 3"),
        ({"version": "1.0", "platforms": ["linux-aarch64", "board"]}, "--platform board"),
        ({"version": "1.0", "reason": "two\nlines"}, "one line"),
    ],
)
def test_a_wrong_call_withdraws_nothing(make, tmp_path, arguments, message):
    remote = tmp_path / "remote"
    publish([make()], to=remote)
    with pytest.raises(UsageError, match=message):
        withdraw("sample", remote=remote, **arguments)
    assert not published(remote)[0].withdrawn
